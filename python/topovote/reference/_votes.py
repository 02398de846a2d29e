"""The four votes. They differ only in how much say each member gets."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from topovote._docstrings import documented
from topovote.reference._average import average
from topovote.reference._ensemble import Array, Masks, read
from topovote.reference._items import looped
from topovote.reference._ranking import Distance, Ranking
from topovote.reference._similarity import DEFAULT_RAMP, Ramp
from topovote.reference._windows import Radius, Regions


@documented
@looped("image")
def arithmetic_vote(
    masks: Masks,
    *,
    kind: str | None = None,
    abstain: float | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
    keepdims: bool = False,
    weights: ArrayLike | None = None,
    cutoff: float = 0.5,
    ties: str | int = "object",
    output: str = "mask",
) -> Array:
    """Fuse masks by their mean, or label maps by their plurality.

    This is `topovote.arithmetic_vote` in plain NumPy.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $fused

    Examples
    --------
    $example
    >>> tv.reference.arithmetic_vote(masks)
    array([[1, 1, 1, 0]])
    """
    ensemble = read(masks, kind, class_axis, weights, cutoff, abstain)
    return average(ensemble, np.ones(1), output, ties, getattr(masks, "lower_wins", False))


@documented
@looped("image")
def topological_vote(
    masks: Masks,
    radius: Radius = None,
    *,
    kind: str | None = None,
    abstain: float | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
    keepdims: bool = False,
    weights: ArrayLike | None = None,
    cutoff: float = 0.5,
    distance: Distance = "jaccard",
    ramp: Ramp = DEFAULT_RAMP,
    hard: bool = False,
    regions: Regions = None,
    spacing: ArrayLike | None = None,
    output: str = "mask",
) -> Array:
    """Take the value of the member that agrees best with all the others.

    This is `topovote.topological_vote` in plain NumPy.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $fused

    References
    ----------
    $paper

    Examples
    --------
    $example
    >>> tv.reference.topological_vote(masks)
    array([[1, 1, 1, 0]])
    """
    ensemble = read(masks, kind, class_axis, weights, cutoff, abstain)
    ranking = Ranking(ensemble, radius, distance, ramp, hard, regions, spacing)
    return average(ensemble, ranking.best(1), output)


@documented
@looped("image")
def hybrid_vote(
    masks: Masks,
    radius: Radius = None,
    *,
    threshold: float | None = None,
    n_select: int | None = None,
    kind: str | None = None,
    abstain: float | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
    keepdims: bool = False,
    weights: ArrayLike | None = None,
    cutoff: float = 0.5,
    distance: Distance = "jaccard",
    ramp: Ramp = DEFAULT_RAMP,
    hard: bool = False,
    regions: Regions = None,
    spacing: ArrayLike | None = None,
    ties: str | int = "object",
    output: str = "mask",
) -> Array:
    """Drop the members that disagree with the others, and take the mean of the rest.

    This is `topovote.hybrid_vote` in plain NumPy.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $fused

    References
    ----------
    $paper

    Examples
    --------
    $example
    >>> tv.reference.hybrid_vote(masks)
    array([[1, 1, 1, 0]])
    >>> tv.reference.hybrid_vote(masks, output="probability").round(2)
    array([[0.67, 1.  , 0.67, 0.  ]], dtype=float32)
    """
    ensemble = read(masks, kind, class_axis, weights, cutoff, abstain)
    ranking = Ranking(ensemble, radius, distance, ramp, hard, regions, spacing)
    return average(ensemble, ranking.kept(threshold, n_select), output, ties)


@documented
@looped("image")
def weighted_vote(
    masks: Masks,
    radius: Radius = None,
    *,
    power: float = 2.0,
    kind: str | None = None,
    abstain: float | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
    keepdims: bool = False,
    weights: ArrayLike | None = None,
    cutoff: float = 0.5,
    distance: Distance = "jaccard",
    ramp: Ramp = DEFAULT_RAMP,
    hard: bool = False,
    regions: Regions = None,
    spacing: ArrayLike | None = None,
    ties: str | int = "object",
    output: str = "mask",
) -> Array:
    """Take the mean of the members, each weighted by how well it agrees with the others.

    This is `topovote.weighted_vote` in plain NumPy.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $fused

    Examples
    --------
    $example
    >>> tv.reference.weighted_vote(masks, output="probability").round(2)
    array([[0.65, 0.93, 0.65, 0.07]], dtype=float32)
    """
    ensemble = read(masks, kind, class_axis, weights, cutoff, abstain)
    scores = Ranking(ensemble, radius, distance, ramp, hard, regions, spacing).scores
    return average(
        ensemble, (scores / np.maximum(scores.max(axis=0), 1e-300)) ** power, output, ties
    )
