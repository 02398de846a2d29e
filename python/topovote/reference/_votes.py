"""The four votes. They differ only in how much say each member gets."""

import numpy as np
from numpy.typing import ArrayLike

from topovote.reference._average import average
from topovote.reference._ensemble import Array, Masks, read
from topovote.reference._ranking import Distance, Ranking
from topovote.reference._similarity import DEFAULT_RAMP, Ramp
from topovote.reference._windows import Radius, Regions


def arithmetic_vote(
    masks: Masks,
    *,
    kind: str | None = None,
    class_axis: int | None = None,
    weights: ArrayLike | None = None,
    cutoff: float = 0.5,
    output: str = "mask",
) -> Array:
    """The mean of the members; for label maps, their plurality."""
    ensemble = read(masks, kind, class_axis, weights, cutoff)
    return average(ensemble, np.ones(1), output)


def topological_vote(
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
    output: str = "mask",
) -> Array:
    """The value of the member with the highest score."""
    ensemble = read(masks, kind, class_axis, weights, cutoff)
    ranking = Ranking(ensemble, radius, distance, ramp, hard, regions, spacing)
    return average(ensemble, ranking.best(1), output)


def hybrid_vote(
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
    output: str = "mask",
) -> Array:
    """The arithmetic vote of the members with S_k >= n / threshold, or of the `n_select` best."""
    ensemble = read(masks, kind, class_axis, weights, cutoff)
    ranking = Ranking(ensemble, radius, distance, ramp, hard, regions, spacing)
    return average(ensemble, ranking.kept(threshold, n_select), output)


def weighted_vote(
    masks: Masks,
    radius: Radius = None,
    *,
    power: float = 2.0,
    kind: str | None = None,
    class_axis: int | None = None,
    weights: ArrayLike | None = None,
    cutoff: float = 0.5,
    distance: Distance = "jaccard",
    ramp: Ramp = DEFAULT_RAMP,
    hard: bool = False,
    regions: Regions = None,
    spacing: ArrayLike | None = None,
    output: str = "mask",
) -> Array:
    """The arithmetic vote with weights S_k ** power."""
    ensemble = read(masks, kind, class_axis, weights, cutoff)
    scores = Ranking(ensemble, radius, distance, ramp, hard, regions, spacing).scores
    return average(ensemble, (scores / scores.max(axis=0)) ** power, output)
