"""Lazy votes, made of the steps in `fusion.election`."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from topovote._core import fusion as core
from topovote._members import Array
from topovote.chunked.blocks import Blocks
from topovote.chunked.graphs import derive
from topovote.chunked.layout import Lazy
from topovote.chunked.reader import Box, Reader
from topovote.chunked.seams import map_with_halo
from topovote.fusion import election
from topovote.fusion.election import Product
from topovote.fusion.ensemble import Ensemble
from topovote.fusion.options import Reading, Rule, Scoring
from topovote.fusion.regions import index_labels


class Table(NamedTuple):
    """One row for each region, in the order of their labels."""

    labels: Array
    rows: Array


def count(masks: Any, reading: Reading, product: Product, out: Array | None) -> Array:
    blocks = Blocks(masks, reading)
    work = partial(election.count_heads, product=product)
    like, layer_axis = describe(blocks, work, product, out)
    result: Array = blocks.map(partial(vote_on, blocks.reader, work, like.dtype), like, layer_axis)
    return result


def pairwise(masks: Any, reading: Reading, scoring: Scoring) -> Array:
    compare = election.jaccard_matrix
    blocks = Blocks(masks, reading)
    like = compare(blocks.reader.rehearse(partial(election.whole_image_sums, scoring=scoring)))
    result: Array = derive(_sums(blocks, scoring), lambda sums: compare(sums.rows[0]), like)
    return result


def elect(
    masks: Any, reading: Reading, scoring: Scoring, rule: Rule, product: Product, out: Array | None
) -> Array:
    if not scoring.is_bounded:
        raise ValueError(
            f"distance={scoring.distance!r} compares whole members, so it cannot work in chunks"
        )
    if isinstance(scoring.regions, str):
        raise ValueError(
            f"regions={scoring.regions!r} cannot work in chunks; pass a label image, or a radius"
        )
    blocks = Blocks(masks, reading, scoring.radius, scoring.regions)
    run = _by_region if scoring.radius is None else _by_window
    result: Array = run(blocks, scoring._replace(regions=None), rule, product, out)
    return result


def describe(
    blocks: Blocks, work: Callable[[Ensemble], Array], product: Product, out: Array | None
) -> tuple[Array, int | None]:
    """The result for one pixel, and the axis of its layers. Raises what every block would."""
    if out is not None:
        raise ValueError("out cannot work in chunks: store the lazy result, as with its to_zarr()")
    reader = blocks.reader
    if product is Product.probability:
        reader.require_kind("output='probability'")
    like = reader.rehearse(work)
    layer_axis = reader.class_axis if product is Product.probability else 0
    return like, layer_axis if like.ndim > len(blocks.shape) else None


def vote_on(
    reader: Reader,
    work: Callable[[Ensemble], Array],
    dtype: np.dtype[Any],
    blocks: Sequence[Array],
    box: Box,
) -> Array:
    def widened(ensemble: Ensemble) -> Array:
        result = work(ensemble)
        # Where values choose the dtype in memory, a block's may be other than the whole's.
        cast = result.astype(dtype, copy=False)
        if not np.can_cast(result.dtype, dtype) and not np.array_equal(cast, result):
            raise ValueError(f"the labels do not fit {dtype}; give the members one integer dtype")
        return cast

    return reader.read(blocks, box, widened)


def _by_window(
    blocks: Blocks, scoring: Scoring, rule: Rule, product: Product, out: Array | None
) -> Lazy:
    scoring = scoring._replace(radius=blocks.radius)
    work = partial(election.hold, scoring=scoring, rule=rule, product=product)
    like, layer_axis = describe(blocks, work, product, out)
    vote = partial(vote_on, blocks.reader, work, like.dtype)
    return map_with_halo(blocks, vote, like, layer_axis)


def _by_region(
    blocks: Blocks, scoring: Scoring, rule: Rule, product: Product, out: Array | None
) -> Lazy:
    reader, one_region = blocks.reader, np.zeros((1,) * len(blocks.shape), np.int32)
    rehearsed = scoring._replace(regions=one_region if blocks.regions else None)
    like, layer_axis = describe(
        blocks, partial(election.hold, scoring=rehearsed, rule=rule, product=product), product, out
    )
    table = derive(_sums(blocks, scoring), partial(_tabulate, reader, scoring, rule, product))
    if like.ndim < len(blocks.shape):
        return derive(table, lambda t: reader.rehearse(partial(_apply, t, product, None)), like)
    return blocks.map(partial(_vote_by_table, reader, product, like.dtype), like, layer_axis, table)


def _sums(blocks: Blocks, scoring: Scoring) -> Lazy:
    pixels = math.prod(blocks.shape)
    blocks.reader.rehearse(lambda ensemble: ensemble.core_scoring(scoring, pixels))
    return blocks.total(partial(_sum_block, blocks.reader, scoring), _add)


def _sum_block(
    reader: Reader, scoring: Scoring, blocks: Sequence[Array], box: Box, labels: Array | None = None
) -> Table:
    def work(ensemble: Ensemble) -> Table:
        if labels is None:
            return Table(np.zeros(1), election.whole_image_sums(ensemble, scoring)[np.newaxis])
        index, values = index_labels(labels)
        core_scoring = ensemble.core_scoring(scoring, ensemble.pixels)
        sums = core.region_sums(ensemble.core, core_scoring, index, len(values), ensemble.threads)
        present = sums[:, -1] > 0
        return Table(values[present].astype(labels.dtype), sums[present])

    return reader.read(blocks, box, work)


def _add(parts: Sequence[Table]) -> Table:
    labels, index = np.unique(np.concatenate([part.labels for part in parts]), return_inverse=True)
    sums = np.zeros((len(labels), parts[0].rows.shape[1]), np.uint64)
    np.add.at(sums, index, np.concatenate([part.rows for part in parts]))
    return Table(labels, sums)


def _tabulate(reader: Reader, scoring: Scoring, rule: Rule, product: Product, sums: Table) -> Table:
    rows = reader.rehearse(lambda e: election.tabulate(e, scoring, rule, product, sums.rows))
    return Table(sums.labels, rows)


def _apply(table: Table, product: Product, labels: Array | None, ensemble: Ensemble) -> Array:
    index, rows = None, table.rows
    if labels is not None:
        index, values = index_labels(labels)
        rows = rows[np.searchsorted(table.labels, values.astype(labels.dtype))]
    result = election.apply_table(ensemble, rows, product, index)
    return election.in_callers_numbering(result, ensemble.members, product)


def _vote_by_table(
    reader: Reader,
    product: Product,
    dtype: np.dtype[Any],
    blocks: Sequence[Array],
    box: Box,
    *rest: Any,
) -> Array:
    labels, table = rest[0] if len(rest) == 2 else None, rest[-1]
    return vote_on(reader, partial(_apply, table, product, labels), dtype, blocks, box)
