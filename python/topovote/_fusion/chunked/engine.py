"""The steps of a method as Dask graphs."""

import operator
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

import numpy as np

from topovote._boxes import Box
from topovote._errors import InputError, Option
from topovote._fusion.chunked import graphs, seams
from topovote._fusion.chunked.blocks import Blocks
from topovote._fusion.chunked.layout import Lazy, with_layers
from topovote._fusion.chunked.reader import Known, Reader
from topovote._fusion.method import Measure, Painter, Results, Vote
from topovote._fusion.voters import Product, Voters
from topovote._inputs.evidence import Evidence
from topovote._inputs.kinds import Kind, are_logits
from topovote._inputs.members import Array


class InChunks:
    """An `Engine` whose models are lazy `Known` values.

    The dtypes give a guess at the kind. The first pass also gathers evidence, and a result is not
    complete until that has confirmed the guess. Only where the guess would not do, which
    `needs_kind` says, does the evidence get a pass of its own.
    """

    def __init__(
        self,
        vote: Vote,
        masks: Any,
        declared: Kind | None,
        class_axis: int | None,
        threads: int | None,
        out: Array | None,
        needs_kind: bool,
        abstain: float | None,
    ) -> None:
        if out is not None:
            advice = " cannot work in chunks: store the lazy result, as with its to_zarr()"
            raise InputError(Option("out"), advice)
        if obstacle := vote.needs_memory:
            raise InputError(obstacle, " needs whole members, so it cannot work in chunks")
        self.blocks = Blocks(masks, class_axis, vote["weights"], vote["radius"], vote["regions"])
        self.reader = Reader(
            self.blocks.outlines,
            vote,
            declared,
            threads,
            abstain,
            self.blocks.are_masked,
            are_logits(masks),
        )
        self.known: Lazy | None = None
        if needs_kind and self.reader.guesses_labels:
            found = self.blocks.map(partial(self.reader.visit, None, True))
            self.known = graphs.derive(_total_evidence(found), self.reader.decide)
        # A cutoff suits integers only if they prove to be binary masks.
        is_binary = self.known is not None and "cutoff" in vote.options
        guess = self.reader.guess
        self.outline = self.reader.outline(
            guess._replace(kind=Kind.BINARY, row_dtype=np.dtype(bool)) if is_binary else guess
        )

    def _visit(self, work: Callable[[Voters, Any, Box], Any], known: Lazy | None) -> Lazy:
        """For each block, the result of `work`, and its evidence if that is yet to be gathered."""
        gathers = known is None and self.reader.is_unconfirmed
        return self.blocks.map(partial(self.reader.visit, work, gathers), known)

    def fit(
        self,
        measure: Callable[[Voters], Any],
        merge: Callable[[list[Any]], Any],
        conclude: Callable[[Voters, Any], Any],
    ) -> Lazy:
        parts = self._visit(lambda voters, *_: measure(voters), self.known)
        total = graphs.merged(parts, partial(_merge_both, merge))
        return graphs.derive(total, partial(_conclude, self.reader, conclude), also=self.known)

    def refit(
        self,
        model: Lazy,
        measure: Measure,
        merge: Callable[[list[Any]], Any],
        conclude: Callable[[Voters, Any, Any], Any],
        radius: Sequence[int],
    ) -> Lazy:
        reader, joints = self.reader, seams.Seams(self.reader, self.blocks.shape, radius)
        measuring = seams.Measuring(joints, measure, merge)
        if seams.are_needed(self.blocks, radius):
            begun = graphs.item(self._visit(measuring.begin, model), 0)
            parts = seams.finish_all(measuring.finish, radius, begun)
        else:
            parts = graphs.item(self._visit(measuring.inside, model), 0)

        def concluded(total: Any, known: Known) -> Known:
            outline = reader.outline(known.decision)
            return known._replace(model=conclude(outline, known.model, total))

        return graphs.derive(graphs.merged(parts, merge), concluded, also=model)

    def tell(self, model: Lazy, work: Callable[[Voters, Any], Any], like: Array | None) -> Any:
        reader = self.reader
        told = graphs.derive(model, lambda k: work(reader.outline(k.decision), k.model), like)
        return graphs.boxed(told).compute()[0] if like is None else told

    def paint(
        self,
        work: Painter,
        products: Collection[Product],
        model: Lazy | None = None,
        radius: Sequence[int] | None = None,
        layers: int | None = None,
    ) -> Results:
        known, blocks = self.known if model is None else model, self.blocks
        layouts = {product: self.outline.layout(product, layers) for product in products}
        layer_axes = {p: each.layer_axis if each.layers else None for p, each in layouts.items()}
        fill = partial(_fill, work, tuple(products), layers)
        if radius and seams.are_needed(blocks, radius):
            joints = seams.Seams(self.reader, blocks.shape, radius)
            painting = seams.Painting(joints, fill, layer_axes)
            visited = self._visit(painting.begin, known)
            painted = seams.finish_all(painting.finish, radius, graphs.item(visited, 0))
        else:
            visited = self._visit(fill, known)
            painted = graphs.item(visited, 0)
        check = None
        if known is None and self.reader.is_unconfirmed:
            check = graphs.derive(_total_evidence(visited), self.reader.confirm)
        return {
            product: graphs.assembled(
                painted,
                operator.itemgetter(product),
                with_layers(blocks.chunks, layer_axes[product], (layout.layers,)),
                layout.dtype,
                layer_axes[product],
                check,
            )
            for product, layout in layouts.items()
        }


def _total_evidence(visited: Lazy) -> Lazy:
    return graphs.merged(graphs.item(visited, 1), Evidence.merge)


def _merge_both(merge: Callable[[list[Any]], Any], parts: Sequence[Any]) -> tuple[Any, Any]:
    measures, evidence = zip(*parts, strict=True)
    return merge(list(measures)), None if evidence[0] is None else Evidence.merge(evidence)


def _conclude(
    reader: Reader,
    conclude: Callable[[Voters, Any], Any],
    total: tuple[Any, Evidence | None],
    known: Known | None = None,
) -> Known:
    measure, evidence = total
    if evidence is not None:
        reader.confirm(evidence)
    decision = known.decision if known else reader.guess
    return Known(decision, conclude(reader.outline(decision), measure))


def _fill(
    work: Painter,
    products: Sequence[Product],
    layers: int | None,
    voters: Voters,
    model: Any,
    _: Box,
) -> dict[Product, Array]:
    targets = {product: voters.empty(product, layers) for product in products}
    work(voters, model, targets)
    return targets
