"""Sends each kind of job to `chunked` if a member is a Dask or zarr array, and else to `fusion`.

`chunked` is imported only then, because it loads Dask.
"""

from collections.abc import Callable
from typing import TypeVar

from topovote._members import Array, Masks, find_chunks, is_chunked
from topovote.fusion import election
from topovote.fusion.election import Product
from topovote.fusion.ensemble import Ensemble, with_ensemble
from topovote.fusion.options import BEST, Reading, Rule, Scoring, check_scoring
from topovote.fusion.patterns import Fit, Histogram, paint

Result = TypeVar("Result")


def elect(
    masks: Masks,
    reading: Reading,
    scoring: Scoring,
    rule: Rule | None,
    product: Product,
    out: Array | None = None,
) -> Array:
    """A product of the members' scores. `rule` is None if it is the scores themselves."""
    check_scoring(scoring, rule)
    masks, in_chunks = find_chunks(masks)
    if in_chunks or (scoring.regions is not None and is_chunked(scoring.regions)):
        from topovote.chunked import votes

        return votes.elect(masks, reading, scoring, rule or BEST, product, out)
    return with_ensemble(
        masks, reading, lambda e: election.hold(e, scoring, rule or BEST, product, out)
    )


def count(masks: Masks, reading: Reading, product: Product, out: Array | None) -> Array:
    """A product of the vote in which every member has just its prior weight."""
    masks, in_chunks = find_chunks(masks)
    if in_chunks:
        from topovote.chunked import votes

        return votes.count(masks, reading, product, out)
    return with_ensemble(masks, reading, lambda e: election.count_heads(e, product, out))


def compare_pairs(masks: Masks, reading: Reading, scoring: Scoring) -> Array:
    masks, in_chunks = find_chunks(masks)
    if in_chunks:
        from topovote.chunked import votes

        return votes.pairwise(masks, reading, scoring)
    sums = with_ensemble(masks, reading, lambda e: election.whole_image_sums(e, scoring))
    return election.jaccard_matrix(sums)


def fuse(masks: Masks, reading: Reading, fit: Fit, product: Product, out: Array | None) -> Array:
    """Fits a model to the histogram of vote patterns, and paints what it decides."""
    masks, in_chunks = find_chunks(masks)
    if in_chunks:
        from topovote.chunked import patterns

        return patterns.fuse(masks, reading, fit, product, out)
    return examine(masks, reading, lambda found, e: paint(e, fit(found, e), product, out, found))


def examine(
    masks: Masks, reading: Reading, work: Callable[[Histogram, Ensemble], Result]
) -> Result:
    """Calls `work` on the histogram of vote patterns."""
    masks, in_chunks = find_chunks(masks)
    if in_chunks:
        from topovote.chunked import patterns

        return patterns.examine(masks, reading, work)
    return with_ensemble(masks, reading, lambda ensemble: work(Histogram.of(ensemble), ensemble))
