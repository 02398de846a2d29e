"""What lies behind a vote: scores, winners, who was dropped and where members differ."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from topovote._docstrings import documented
from topovote.reference._average import plurality, shares_of
from topovote.reference._ensemble import Array, Masks, read
from topovote.reference._items import looped
from topovote.reference._ranking import Distance, Ranking
from topovote.reference._similarity import DEFAULT_RAMP, Ramp, Similarity
from topovote.reference._windows import Radius, Regions, WholeImage


@documented
@looped("layers")
def agreement(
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
) -> Array:
    """Score each member by how well it agrees with all the others.

    This is `topovote.agreement` in plain NumPy.

    Parameters
    ----------
    $parameters

    Returns
    -------
    ndarray
        The scores: float64 ``(n,)``, or float32 ``(n, *shape)`` with a radius or regions. A member
        of weight 0 scores 0.

    References
    ----------
    $paper

    Examples
    --------
    $example
    >>> tv.reference.agreement(masks).round(2)
    array([2.  , 2.33, 2.  , 1.  ])
    """
    ensemble = read(masks, kind, class_axis, weights, cutoff, abstain)
    ranking = Ranking(ensemble, radius, distance, ramp, hard, regions, spacing, overall=True)
    scores = ensemble.in_callers_order(ranking.scores)
    return scores.ravel() if ranking.whole_image else scores.astype(np.float32)


@documented
@looped("table")
def pairwise_jaccard(
    masks: Masks,
    *,
    kind: str | None = None,
    abstain: float | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
    cutoff: float = 0.5,
    ramp: Ramp = DEFAULT_RAMP,
    hard: bool = False,
) -> Array:
    """Compare each member with each other over the whole image.

    This is `topovote.pairwise_jaccard` in plain NumPy.

    Parameters
    ----------
    $parameters

    Returns
    -------
    ndarray
        The ``(n, n)`` matrix of Jaccard indices, in which empty against empty is 1. It is NaN
        for two members that speak at no common pixel.

    Examples
    --------
    $example
    >>> tv.reference.pairwise_jaccard(masks)[0].round(2)
    array([1.  , 0.67, 0.33, 0.  ])
    """
    ensemble = read(masks, kind, class_axis, None, cutoff, abstain)
    found = Similarity(ensemble, WholeImage(), ramp, hard).matrix("jaccard")
    matrix = np.full((len(masks),) * 2, np.nan)
    matrix[np.ix_(ensemble.present, ensemble.present)] = np.where(ensemble.meet, found, np.nan)
    return matrix


@documented
@looped("image")
def winner(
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
) -> int | Array:
    """Find the member that `topological_vote` takes.

    This is `topovote.winner` in plain NumPy.

    Parameters
    ----------
    $parameters

    Returns
    -------
    int or ndarray
        Its index, or with a radius or regions an int16 map of indices. It is -1 where all abstain.

    Examples
    --------
    $example
    >>> tv.reference.winner(masks)
    1
    """
    ensemble = read(masks, kind, class_axis, weights, cutoff, abstain)
    ranking = Ranking(ensemble, radius, distance, ramp, hard, regions, spacing, overall=True)
    best = ensemble.in_callers_order(ranking.best(1))
    index = np.where(best.any(axis=0), best.argmax(axis=0), -1)
    return int(index.item()) if ranking.whole_image else np.asarray(index, np.int16)


@documented
@looped("layers")
def kept(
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
) -> Array:
    """Tell which members take part in `hybrid_vote`.

    This is `topovote.kept` in plain NumPy.

    Parameters
    ----------
    $parameters

    Returns
    -------
    ndarray
        True for a member that votes: ``(n,)``, or ``(n, *shape)`` with a radius or regions.

    Examples
    --------
    $example
    >>> tv.reference.kept(masks)
    array([ True,  True,  True, False])
    """
    ensemble = read(masks, kind, class_axis, weights, cutoff, abstain)
    ranking = Ranking(ensemble, radius, distance, ramp, hard, regions, spacing, overall=True)
    voters = ensemble.in_callers_order(ranking.kept(threshold, n_select))
    return voters.ravel() if ranking.whole_image else voters


@documented
@looped("image")
def disagreement(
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
) -> Array:
    """Map how much the members disagree.

    This is `topovote.disagreement` in plain NumPy.

    Parameters
    ----------
    $parameters

    Returns
    -------
    ndarray
        At each pixel, as float32, the share of the members whose own label is not the plurality's.

    Examples
    --------
    $example
    >>> tv.reference.disagreement(masks)
    array([[0.5 , 0.25, 0.5 , 0.25]], dtype=float32)
    """
    ensemble = read(masks, kind, class_axis, weights, cutoff, abstain)
    shares = shares_of(ensemble, np.ones(1))
    dissent = ensemble.labels != plurality(ensemble.labels, shares)[0]
    return np.asarray((shares * dissent).sum(axis=0), np.float32)
