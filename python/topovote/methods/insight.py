"""How the members agree, who wins and who is dropped. Options are those of the votes."""

from numpy.typing import ArrayLike

from topovote._kinds import Kind
from topovote._members import Array, Masks, is_chunked
from topovote.fusion.election import Product
from topovote.fusion.options import (
    BEST,
    DEFAULT_CUTOFF,
    DEFAULT_RAMP,
    Distance,
    Radius,
    Ramp,
    Reading,
    Regions,
    Scoring,
    Spacing,
    check_scoring,
    hybrid_rule,
)
from topovote.methods.engines import compare_pairs, count, elect


def pairwise_jaccard(
    masks: Masks,
    *,
    ramp: Ramp = DEFAULT_RAMP,
    hard: bool = False,
    kind: Kind | None = None,
    class_axis: int | None = None,
    cutoff: float = DEFAULT_CUTOFF,
    threads: int | None = None,
) -> Array:
    """The ``(n, n)`` matrix of Jaccard indices over the whole image. Empty against empty is 1."""
    scoring = Scoring(ramp=ramp, hard=hard)
    check_scoring(scoring, None)
    reading = Reading(kind, class_axis, None, cutoff, threads)
    return compare_pairs(masks, reading, scoring)


def agreement(
    masks: Masks,
    radius: Radius = None,
    *,
    distance: Distance = "jaccard",
    ramp: Ramp = DEFAULT_RAMP,
    hard: bool = False,
    regions: Regions = None,
    spacing: Spacing = None,
    kind: Kind | None = None,
    class_axis: int | None = None,
    weights: ArrayLike | None = None,
    cutoff: float = DEFAULT_CUTOFF,
    threads: int | None = None,
) -> Array:
    """Each member's score, from 1 (like no other) to n (like all).

    The shape is ``(n,)``, or ``(n, *shape)`` in float32 with a radius or regions. A member of
    weight 0 scores 0.
    """
    reading = Reading(kind, class_axis, weights, cutoff, threads)
    scoring = Scoring(radius, distance, ramp, hard, regions, spacing)
    return elect(masks, reading, scoring, None, Product.scores)


def winner(
    masks: Masks,
    radius: Radius = None,
    *,
    distance: Distance = "jaccard",
    ramp: Ramp = DEFAULT_RAMP,
    hard: bool = False,
    regions: Regions = None,
    spacing: Spacing = None,
    kind: Kind | None = None,
    class_axis: int | None = None,
    weights: ArrayLike | None = None,
    cutoff: float = DEFAULT_CUTOFF,
    threads: int | None = None,
) -> int | Array:
    """The index of the member that `topological_vote` takes; a map with a radius or regions."""
    reading = Reading(kind, class_axis, weights, cutoff, threads)
    scoring = Scoring(radius, distance, ramp, hard, regions, spacing)
    winners = elect(masks, reading, scoring, BEST, Product.winner)
    return winners if winners.ndim or is_chunked(winners) else int(winners)


def kept(
    masks: Masks,
    radius: Radius = None,
    *,
    threshold: float | None = None,
    n_select: int | None = None,
    distance: Distance = "jaccard",
    ramp: Ramp = DEFAULT_RAMP,
    hard: bool = False,
    regions: Regions = None,
    spacing: Spacing = None,
    kind: Kind | None = None,
    class_axis: int | None = None,
    weights: ArrayLike | None = None,
    cutoff: float = DEFAULT_CUTOFF,
    threads: int | None = None,
) -> Array:
    """Whether each member takes part in `hybrid_vote`; the others are dropped.

    The shape is ``(n,)``, or ``(n, *shape)`` with a radius or regions.
    """
    reading = Reading(kind, class_axis, weights, cutoff, threads)
    scoring = Scoring(radius, distance, ramp, hard, regions, spacing)
    return elect(masks, reading, scoring, hybrid_rule(threshold, n_select), Product.kept)


def disagreement(
    masks: Masks,
    *,
    out: Array | None = None,
    kind: Kind | None = None,
    class_axis: int | None = None,
    weights: ArrayLike | None = None,
    cutoff: float = DEFAULT_CUTOFF,
    threads: int | None = None,
) -> Array:
    """At each pixel, the share of the members whose own label is not the plurality's (float32)."""
    reading = Reading(kind, class_axis, weights, cutoff, threads)
    return count(masks, reading, Product.disagreement, out)
