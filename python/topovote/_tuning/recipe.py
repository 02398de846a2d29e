"""A fusion that was fitted to labelled cases."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from topovote._docstrings import VOTE_PARAMETERS, documented_with
from topovote._errors import InputError, Option
from topovote._fusion.batches import Gives, on_masks
from topovote._fusion.method import Engine, Method, Origin, Results, Vote
from topovote._fusion.options import Output
from topovote._fusion.run import product_of, run
from topovote._fusion.table import METHODS
from topovote._fusion.voters import Product, Voters
from topovote._inputs.items import WithinItem
from topovote._inputs.kinds import Kind, KindName, are_logits, as_known
from topovote._inputs.members import AnyArray, Array, Masks, find_chunks, scaled_weights, split
from topovote._tuning import recipe_file
from topovote._tuning.applying import Corrector
from topovote._tuning.cases import read
from topovote._tuning.model import NO_CORRECTION, Correction
from topovote._tuning.recipe_file import Validation
from topovote._tuning.scoring import Metric
from topovote._tuning.version1 import calibration as version1
from topovote._tuning.version1.credits import Credits
from topovote._tuning.version1.odds import Odds

_PARAMETERS = VOTE_PARAMETERS | {
    "names": """sequence of str, optional
        What the members are called, if they do not come in the recipe's order.""",
    "kind": """{"binary", "labels", "probabilities", "multilabel"}, optional
        What the values mean. By default it is what `tune` was told.""",
}


@dataclass(frozen=True)
class Recipe:
    """What `tune` found. Call it on the members of a new case.

    Attributes
    ----------
    members : int
        How many members it fuses.
    names : tuple of str or None
        What they are called, if `tune` was told.
    content : str
        ``"binary"``, ``"labels"``, ``"probabilities"`` or ``"classes"``.
    kind : str or None
    class_axis : int or None
        How the members are read, as for the votes.
    method : str
        The name of the vote. It is ``"consensus"``, unless the recipe's file has version 1.
    options : dict
        The keyword options of a version 1 recipe's vote.
    calibration : object or None
        The fitted model, if any.
    validation : tuple
        The ``cases`` and ``folds`` of the cross-validation, its ``plain`` and ``tuned`` scores, and
        the gain's 90% ``interval``.
    metric : str
        ``"jaccard"`` or ``"dice"``: what those scores are.
    """

    members: int
    names: tuple[str, ...] | None
    content: str
    kind: KindName | None
    class_axis: int | None
    method: str
    options: dict[str, Any]
    calibration: Correction | version1.Calibration | None = field(repr=False)
    validation: Validation
    metric: Metric = "jaccard"

    @property
    def gain(self) -> float:
        """The cross-validated gain in mean score over the plain vote; 0.01 is one point."""
        return self.validation.tuned - self.validation.plain

    @property
    def is_plain(self) -> bool:
        """Whether it is the consensus vote as it is, or in version 1 the arithmetic vote."""
        is_basic = self.method in ("consensus", "arithmetic")
        return is_basic and not self.options and self.calibration is None

    def order(self, names: Sequence[str]) -> list[int]:
        """Find the recipe's members among some others.

        Parameters
        ----------
        names : sequence of str
            The members at hand. They must be those of the recipe, in any order.

        Returns
        -------
        list of int
            Where each of the recipe's members is among them.
        """
        names = list(names)
        if self.names is not None and sorted(names) != sorted(self.names):
            raise InputError(
                f"the recipe is for the members {', '.join(self.names)}, "
                f"but these are {', '.join(map(str, names))}"
            )
        self._check_count(len(names))
        return [names.index(name) for name in self.names] if self.names else [*range(len(names))]

    @documented_with(_PARAMETERS)
    def __call__(
        self,
        masks: Masks,
        *,
        names: Sequence[str] | None = None,
        output: Output = "mask",
        out: AnyArray | None = None,
        kind: KindName | None = None,
        abstain: float | None = None,
        class_axis: int | None = None,
        logits: bool = False,
        batch_axis: int | None = None,
        keepdims: bool = False,
        threads: int | None = None,
    ) -> AnyArray:
        """Fuse a case.

        Parameters
        ----------
        $parameters

        Returns
        -------
        $fused
        """
        arguments = dict(locals())
        if as_known(masks, kind, class_axis)[1] is None and self.class_axis is not None:
            arguments["class_axis"] = WithinItem(self.class_axis)
        return Recipe._fuse(**arguments)

    @on_masks(Gives.IMAGE)
    def _fuse(
        self,
        masks: Masks,
        names: Sequence[str] | None,
        output: Output,
        kind: KindName | None,
        abstain: float | None,
        class_axis: int | None,
        threads: int | None,
        out: Array | None = None,
        logits: bool = False,
        batch_axis: int | None = None,
        keepdims: bool = False,
    ) -> Array:
        declared, class_axis = as_known(masks, kind, class_axis)
        masks, in_chunks = find_chunks(masks)
        if in_chunks and self._is_version_1:
            raise InputError(
                "a version 1 recipe cannot fuse Dask or zarr arrays: load them with np.asarray, "
                "or tune again"
            )
        given: Any = masks if in_chunks else split(masks)
        self._check_count(len(given) if isinstance(given, list | tuple) else given.shape[0])
        order = range(self.members) if names is None else self.order(names)
        # Masks that were found to be binary may be label maps or probabilities of few values.
        if kind is None and declared in (None, Kind.BINARY):
            declared = Kind(self.kind) if self.kind else declared
        product = product_of(output)
        reading = declared, class_axis, threads, out, abstain
        if self._is_version_1:
            if are_logits(given):
                voters = read(given, declared, class_axis, threads, abstain=abstain)
                _refuse_abstention(voters, None)
                given = voters.members.arrays
            results = self._fuse_version_1([given[k] for k in order], [product], *reading)
        else:
            results = run(self._corrected_vote(order), given, [product], *reading)
        result: Array = results[product]
        return result

    @property
    def _is_version_1(self) -> bool:
        return recipe_file.version_of(self.method) == 1

    @property
    def _vote(self) -> Vote:
        return Vote(METHODS[self.method], self.options)

    def _fuse_version_1(
        self,
        masks: Any,
        products: Collection[Product],
        kind: Kind | None,
        class_axis: int | None,
        threads: int | None,
        out: Array | None = None,
        abstain: float | None = None,
    ) -> Results:
        voters = read(masks, kind, class_axis, threads, self._vote["weights"], abstain=abstain)
        _refuse_abstention(voters, self._vote["weights"])
        self._check_content(voters)
        return version1.fuse(self.calibration, self._vote, masks, voters, products, kind, out)

    def _corrected_vote(self, order: Sequence[int], origin: Origin | None = None) -> Vote:
        model = self.calibration if isinstance(self.calibration, Correction) else NO_CORRECTION
        fuse = Corrector(model, Kind(self.content), order, self._check_content).fuse
        return Vote(Method("recipe", fuse, (), tells_kinds_apart=True), origin=origin)

    def __str__(self) -> str:
        plain = "arithmetic" if self._is_version_1 else self.method
        options = {name: value for name, value in self.options.items() if name != "weights"}
        steps = [f"{self.method} vote", *(f"{name} {value}" for name, value in options.items())]
        if isinstance(model := self.calibration, Correction):
            steps.append("corrected by a linear model")
            if model.limit < 1:
                steps.append(f"unless that changes a case by over {model.limit:.1%}")
        elif model is not None:
            steps.append("calibrated members")
        members = "1 member" if self.members == 1 else f"{self.members} members"
        lines = [f"{members}, {Kind(self.content).description}: {', '.join(steps)}"]
        if weights := model.weights if isinstance(model, Odds) else self.options.get("weights"):
            named = zip(self.names or range(self.members), weights, strict=True)
            lines.append("weights: " + ", ".join(f"{name} {w:.2f}" for name, w in named))
        cases, folds, before, after, (low, high) = self.validation
        metric = self.metric.title()
        lines.append(f"{folds}-fold cross-validated {metric} on {cases} cases: {after:.4f}")
        if self.is_plain:
            lines.append(f"nothing clearly beat the plain {plain} vote, so it is kept")
        else:
            lines.append(
                f"gain over the {plain} vote ({before:.4f}): {100 * self.gain:+.2f} points, "
                f"90% interval {100 * low:+.2f} to {100 * high:+.2f}"
            )
        return "\n".join(lines)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the recipe as JSON, which later releases will read.

        Parameters
        ----------
        path : str or path-like
            The file.
        overwrite : bool, default False
            Whether an existing file may be replaced.

        Returns
        -------
        None
        """
        recipe_file.save(vars(self), path, overwrite)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Recipe:
        """Read a saved recipe.

        Parameters
        ----------
        path : str or path-like
            The file.

        Returns
        -------
        Recipe

        Raises
        ------
        topovote.io.FileError
            If the file is no recipe, is damaged, or is from a later release.
        """
        return Recipe(**recipe_file.load(path))

    def _check_count(self, count: int) -> None:
        if count != self.members:
            raise InputError(f"the recipe is for {self.members} members, but there are {count}")

    def _check_content(self, voters: Voters) -> None:
        found, content = voters.kind, Kind(self.content)
        if found is not content and (found, content) != (Kind.BINARY, Kind.PROBABILITIES):
            raise InputError(
                f"the recipe is for {content.description}, but the members are "
                f"{found.description}; give ",
                Option("kind"),
                " if they are meant otherwise",
            )
        if found is Kind.CLASSES and isinstance(self.calibration, Credits | Correction):
            classes, expected = voters.members.classes, len(self.calibration.labels)
            if classes != expected:
                raise InputError(f"the recipe is for {expected} classes, but there are {classes}")


def as_vote(recipe: Recipe, names: Sequence[str]) -> Vote:
    """The recipe as a vote like any other, on members that are called `names`."""
    order, own = recipe.order(names), recipe._vote
    origin = Origin(dataclasses.asdict(recipe), order, own.is_local)
    if not recipe._is_version_1:
        return recipe._corrected_vote(order, origin)
    drops = "badly" if own.method.drops == "never" else own.method.drops
    fuse = partial(_fuse_in_order, recipe, order)
    method = Method("recipe", fuse, (), drops=drops, works_in_chunks=False)
    return Vote(method, origin=origin)


def _refuse_abstention(voters: Voters, weights: Any) -> None:
    members = voters.members
    if members.hidden or members.numbers != scaled_weights(weights, members.total)[0]:
        raise InputError("a version 1 recipe cannot fuse members that abstain: tune again")


def _fuse_in_order(
    recipe: Recipe, order: Sequence[int], engine: Engine, _: Vote, products: Collection[Product]
) -> Results:
    voters = engine.outline
    _refuse_abstention(voters, None)
    members, kind = voters.members, Kind(voters.kind.option)
    if kind is Kind.BINARY and recipe.content == Kind.LABELS:
        kind = Kind.LABELS
    masks = [members.arrays[place] for place in order]
    results = recipe._fuse_version_1(masks, products, kind, members.class_axis, voters.threads)
    if "kept" in results:
        results["kept"] = results["kept"][np.argsort(order)]
    return results
