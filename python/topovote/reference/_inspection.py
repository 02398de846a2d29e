"""What lies behind a vote: scores, winners, who was dropped and where members differ."""

import numpy as np
from numpy.typing import ArrayLike

from topovote.reference._average import plurality, shares_of
from topovote.reference._ensemble import Array, Masks, read
from topovote.reference._ranking import Distance, Ranking
from topovote.reference._similarity import DEFAULT_RAMP, Ramp, Similarity
from topovote.reference._windows import Radius, Regions, WholeImage


def agreement(
    masks: Masks,
    radius: Radius = None,
    *,
    kind: str | None = None,
    class_axis: int | None = None,
    weights: ArrayLike | None = None,
    cutoff: float = 0.5,
    distance: Distance = "jaccard",
    ramp: Ramp = DEFAULT_RAMP,
    hard: bool = False,
    regions: Regions = None,
    spacing: ArrayLike | None = None,
) -> Array:
    """The scores S_k: float64 (n,), or float32 (n, *shape) with a radius or regions."""
    ensemble = read(masks, kind, class_axis, weights, cutoff)
    ranking = Ranking(ensemble, radius, distance, ramp, hard, regions, spacing)
    scores = ensemble.in_callers_order(ranking.scores)
    return scores.ravel() if ranking.whole_image else scores.astype(np.float32)


def pairwise_jaccard(
    masks: Masks,
    *,
    kind: str | None = None,
    class_axis: int | None = None,
    cutoff: float = 0.5,
    ramp: Ramp = DEFAULT_RAMP,
    hard: bool = False,
) -> Array:
    """The (n, n) matrix of J = sum min(a, b) / sum max(a, b) over the whole image."""
    ensemble = read(masks, kind, class_axis, None, cutoff)
    matrix = np.eye(len(masks))
    for k, others, jaccard in Similarity(ensemble, WholeImage(), ramp, hard).pairs("jaccard"):
        matrix[k, others] = matrix[others, k] = jaccard.ravel()
    return matrix


def winner(
    masks: Masks,
    radius: Radius = None,
    *,
    kind: str | None = None,
    class_axis: int | None = None,
    weights: ArrayLike | None = None,
    cutoff: float = 0.5,
    distance: Distance = "jaccard",
    ramp: Ramp = DEFAULT_RAMP,
    hard: bool = False,
    regions: Regions = None,
    spacing: ArrayLike | None = None,
) -> int | Array:
    """Who wins the topological vote: an index, or an int16 map with a radius or regions."""
    ensemble = read(masks, kind, class_axis, weights, cutoff)
    ranking = Ranking(ensemble, radius, distance, ramp, hard, regions, spacing)
    index = ensemble.in_callers_order(ranking.best(1)).argmax(axis=0)
    return int(index.item()) if ranking.whole_image else np.asarray(index, np.int16)


def kept(
    masks: Masks,
    radius: Radius = None,
    *,
    threshold: float | None = None,
    n_select: int | None = None,
    kind: str | None = None,
    class_axis: int | None = None,
    weights: ArrayLike | None = None,
    cutoff: float = 0.5,
    distance: Distance = "jaccard",
    ramp: Ramp = DEFAULT_RAMP,
    hard: bool = False,
    regions: Regions = None,
    spacing: ArrayLike | None = None,
) -> Array:
    """Who takes part in the hybrid vote: bool (n,), or (n, *shape) with a radius or regions."""
    ensemble = read(masks, kind, class_axis, weights, cutoff)
    ranking = Ranking(ensemble, radius, distance, ramp, hard, regions, spacing)
    voters = ensemble.in_callers_order(ranking.kept(threshold, n_select))
    return voters.ravel() if ranking.whole_image else voters


def disagreement(
    masks: Masks,
    *,
    kind: str | None = None,
    class_axis: int | None = None,
    weights: ArrayLike | None = None,
    cutoff: float = 0.5,
) -> Array:
    """The weighted share of the members whose own label is not the plurality label."""
    ensemble = read(masks, kind, class_axis, weights, cutoff)
    shares = shares_of(ensemble, np.ones(1))
    dissent = ensemble.labels != plurality(ensemble.labels, shares)[0]
    return np.asarray((shares * dissent).sum(axis=0), np.float32)
