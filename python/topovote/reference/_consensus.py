"""The consensus vote. Its sums are integers, so that the fast path can match it exactly."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from topovote._docstrings import documented
from topovote.reference._ensemble import Array, Ensemble, Masks, read
from topovote.reference._instances import instance_vote

_LEVELS = 32
_EVEN = _LEVELS // 2
_ONE = 1 << 24  # of a Jaccard index
_GREATEST_PRIOR = 1 << 16
_WEIGHT_SUM = 4096
_FULL_MASS = 65535
_EIGHTHS = 8  # supports are in eighths of a weight


@documented
def consensus_vote(
    masks: Masks,
    *,
    kind: str | None = None,
    class_axis: int | None = None,
    weights: ArrayLike | None = None,
    output: str = "mask",
) -> Array:
    """Find the mask that agrees best with the members.

    This is `topovote.consensus_vote` in plain NumPy.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $fused

    Examples
    --------
    $example
    >>> tv.reference.consensus_vote(masks)
    array([[1, 1, 1, 0]])
    """
    if output not in ("mask", "probability"):
        raise ValueError(f'output must be "mask" or "probability", got {output!r}')
    if (kind or getattr(masks, "kind", None)) == "instances":
        return instance_vote(masks, weights, output)
    ensemble = read(masks, kind, class_axis, weights, 0.5)
    is_soft = ensemble.kind in ("probabilities", "classes")
    votes = ensemble.labels
    member_weights = _member_weights(votes, ensemble.weights, is_soft)

    # Layer k of these is about the label that member k votes for at each pixel.
    supports = (_soft_supports if is_soft else _hard_supports)(ensemble, member_weights)
    rivals = np.stack([np.where(votes != own, supports, 0).max(axis=0) for own in votes])
    levels = np.minimum(_LEVELS * supports // np.maximum(supports + rivals, 1), _LEVELS - 1)
    agreed = (votes == votes[0]).all(axis=0)
    levels[:, agreed] = _LEVELS

    passes = np.zeros(votes.shape, bool)
    for label in np.unique(votes[votes != 0]):
        own = votes == label
        passes |= own & (levels >= _best_level(own, levels, member_weights, is_soft))

    # Labels that pass come first, then the background, then labels that do not.
    ranks = np.where(passes, 2, votes == 0) * _ONE + supports
    leading = ranks == ranks.max(axis=0)
    mask = np.where(leading, votes, votes.min(axis=0)).max(axis=0)
    if output == "probability":
        support = np.where(leading, supports, 0).max(axis=0)
        return _probability(ensemble, member_weights, mask, support, agreed)
    if ensemble.kind == "classes":
        return np.asarray(mask, np.uint8 if ensemble.values.shape[1] <= 256 else np.uint16)
    return np.asarray(mask if ensemble.kind == "labels" else mask * ensemble.foreground)


def _jaccard(both: Array, one_area: Array, other_area: Array) -> Array:
    either = one_area + other_area - both
    ratio = np.where(either > 0, both / np.maximum(either, 1), 1)
    return np.asarray(ratio * _ONE).astype(np.int64)


def _rounded_above_zero(values: Array) -> Array:
    return np.asarray(np.maximum(np.rint(values), 1), np.int64)


def _member_weights(votes: Array, priors: Array, is_soft: bool) -> Array:
    """A member's prior times a power of its total Jaccard index to all members."""
    both = np.array([[np.count_nonzero((a == b) & (a != 0)) for a in votes] for b in votes])
    areas = both.diagonal()
    priors = _rounded_above_zero(priors / priors.max() * _GREATEST_PRIOR)
    scores = _jaccard(both, areas[:, None], areas) @ priors
    relative = scores / scores.max()
    squared = relative * relative
    says = priors * ((relative if is_soft else squared * squared) * _ONE).astype(np.int64)
    return _rounded_above_zero(says / says.sum() * _WEIGHT_SUM)


def _hard_supports(ensemble: Ensemble, weights: Array) -> Array:
    """The weight of a label's votes, moved a bounded way toward that at the face neighbours."""
    votes = ensemble.labels

    def weight_among(others: Array) -> Array:
        return np.stack([np.tensordot(weights, others == own, 1) for own in votes])

    at_pixel = weight_among(votes)
    shift = np.zeros_like(at_pixel)
    for axis, extent in enumerate(ensemble.shape, 1):
        for step in (-1, 1):
            beside = votes.take(np.arange(extent) + step, axis, mode="clip")
            shift += weight_among(beside) - at_pixel
    limit = _EIGHTHS * weights.sum() * 3 // 16
    return np.asarray(_EIGHTHS * at_pixel + np.clip(shift, -limit, limit))


def _soft_supports(ensemble: Ensemble, weights: Array) -> Array:
    """A label's weighted probability."""
    masses = np.rint(ensemble.values * _FULL_MASS).astype(np.int64)
    sums = np.tensordot(weights, masses, 1) * _EIGHTHS // _FULL_MASS
    if ensemble.kind == "classes":
        return np.take_along_axis(sums, ensemble.labels, axis=0)
    return np.asarray(np.where(ensemble.labels, sums, _EIGHTHS * weights.sum() - sums))


def _best_level(own: Array, levels: Array, weights: Array, is_soft: bool) -> int:
    """The cut for one label, whose pixels in each member are `own`."""
    voted = own.any(axis=0)
    members, level = own[:, voted], np.where(own, levels, 0).max(axis=0)[voted]
    penalty_at_the_ends = 4 * _ONE if is_soft else _ONE // 4

    def rank(cut: int) -> tuple[int, int, int]:
        kept = level >= cut
        jaccards = _jaccard(members[:, kept].sum(axis=1), members.sum(axis=1), kept.sum())
        is_empty_mask = cut == _LEVELS and not kept.any()
        penalty = 0 if is_empty_mask else penalty_at_the_ends * (cut - _EVEN) ** 2 // _EVEN**2
        return weights @ (jaccards - penalty), -abs(cut - _EVEN), -cut

    return max(range(_LEVELS + 1), key=rank)


def _probability(
    ensemble: Ensemble, weights: Array, mask: Array, support: Array, agreed: Array
) -> Array:
    """`support` is that of the label in `mask`."""
    dtype = ensemble.probability_dtype
    full = _EIGHTHS * weights.sum()
    if ensemble.kind == "labels":
        return np.where(agreed, 1, support / full).astype(dtype)
    mean = np.tensordot(weights / weights.sum(), ensemble.values, 1)
    if ensemble.class_axis is not None:
        return np.moveaxis(mean, 0, ensemble.class_axis).astype(dtype)
    if ensemble.kind == "binary":
        mean = np.where(agreed, mask, np.where(mask, support, full - support) / full)
    mean = mean.astype(dtype)
    below_half = np.nextafter(dtype(0.5), dtype(0))
    return np.asarray(np.where(mask, np.maximum(mean, 0.5), np.minimum(mean, below_half)))
