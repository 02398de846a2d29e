"""STAPLE and SIMPLE in chunks: merge the blocks' histograms, fit once, and paint each block."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from topovote._core.fusion import Product
from topovote._kinds import decide
from topovote._members import Array, Members
from topovote.chunked.blocks import Blocks
from topovote.chunked.graphs import derive
from topovote.chunked.layout import Lazy
from topovote.chunked.reader import Box, Reader
from topovote.chunked.votes import describe, vote_on
from topovote.fusion.ensemble import Ensemble
from topovote.fusion.options import Reading
from topovote.fusion.patterns import Fit, Histogram, Model, paint

Result = TypeVar("Result")


def fuse(masks: Any, reading: Reading, fit: Fit, product: Product, out: Array | None) -> Array:
    blocks = Blocks(masks, reading)
    like, layer_axis = describe(
        blocks, lambda e: paint(e, fit(Histogram.of(e), e), product), product, out
    )
    fitted = _on_histogram(blocks, lambda histogram, e: (fit(histogram, e), histogram.is_binary))
    work = partial(_paint_block, blocks.reader, product, like.dtype)
    result: Array = blocks.map(work, like, layer_axis, fitted)
    return result


def examine(masks: Any, reading: Reading, work: Callable[[Histogram, Ensemble], Result]) -> Result:
    """`work` on the histogram, computed at once, as its result is not an array."""
    blocks = Blocks(masks, reading)
    blocks.reader.rehearse(lambda ensemble: work(Histogram.of(ensemble), ensemble))
    result: Result = _on_histogram(blocks, work).to_delayed().item().compute()
    return result


def _on_histogram(blocks: Blocks, work: Callable[[Histogram, Ensemble], Any]) -> Lazy:
    reader = blocks.reader
    dtype = reader.rehearse(lambda ensemble: ensemble.meaning.mask_dtype)

    def count(arrays: Sequence[Array], box: Box) -> Histogram:
        return reader.read(arrays, box, lambda e: Histogram.of(_alike(reader, dtype, e)))

    def conclude(histogram: Histogram) -> Any:
        if reader.assumes_labels:
            histogram = _binary_if_it_is(histogram)
        return reader.rehearse(partial(work, histogram))

    return derive(blocks.total(count, Histogram.merge), conclude)


def _alike(reader: Reader, dtype: np.dtype[Any], ensemble: Ensemble) -> Ensemble:
    """Label maps as `dtype`, whatever this block holds, so that all blocks pack patterns alike."""
    if not reader.assumes_labels and ensemble.meaning.kind != "labels":
        return ensemble
    meaning = ensemble.meaning._replace(
        kind="labels", row_dtype=dtype, on=(0,) * len(ensemble.members), mask_dtype=dtype, mask_on=1
    )
    return Ensemble(ensemble.members, meaning, ensemble.cutoff, ensemble.threads)


def _binary_if_it_is(histogram: Histogram) -> Histogram:
    """The patterns hold every value of the members, so they tell if these are binary masks."""
    if not 0 < len(histogram.keys) <= 2 ** min(histogram.members, 62):
        return histogram
    votes = histogram.keys.view(histogram.dtype)[:, : histogram.members]
    values = np.unique(votes).reshape(1, 1, -1)
    if decide(Members(values), None, sample=False).kind != "binary":
        return histogram
    bits = np.packbits(votes != 0, axis=1, bitorder="little")
    keys = np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8))).view(np.uint64)
    return Histogram.merge([histogram._replace(keys=keys, dtype=np.dtype(bool))])


def _paint_block(
    reader: Reader,
    product: Product,
    dtype: np.dtype[Any],
    blocks: Sequence[Array],
    box: Box,
    fitted: tuple[Model, bool],
) -> Array:
    model, is_binary = fitted
    labels = reader.rehearse(lambda ensemble: ensemble.meaning.mask_dtype)

    def work(ensemble: Ensemble) -> Array:
        return paint(ensemble if is_binary else _alike(reader, labels, ensemble), model, product)

    return vote_on(reader, work, dtype, blocks, box)
