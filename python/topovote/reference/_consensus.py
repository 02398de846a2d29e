"""The consensus vote. Its sums are integers, so that the fast path can match it exactly."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from topovote._docstrings import documented
from topovote.reference._average import tied_pixels, with_ties
from topovote.reference._ensemble import Array, Ensemble, Masks, read
from topovote.reference._instances import instance_vote
from topovote.reference._items import looped

_LEVELS = 32
_EVEN = _LEVELS // 2
_ONE = 1 << 24  # of a Jaccard index
_GREATEST_PRIOR = 1 << 16
_WEIGHT_SUM = 4096
_FULL_MASS = 65535
_EIGHTHS = 8  # supports are in eighths of a weight


@documented
@looped("image")
def consensus_vote(
    masks: Masks,
    *,
    kind: str | None = None,
    abstain: float | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
    keepdims: bool = False,
    weights: ArrayLike | None = None,
    ties: str | int = "object",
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
        return instance_vote(masks, weights, output, abstain)
    ensemble = read(masks, kind, class_axis, weights, 0.5, abstain)
    is_soft = ensemble.kind in ("probabilities", "classes")
    votes = ensemble.labels
    member_weights = _member_weights(ensemble, is_soft)
    # Where nobody speaks, all say background.
    speaks = ensemble.speaks | ~ensemble.speaks.any(axis=0)
    says = ensemble.per_pixel(member_weights) * speaks

    # Layer k of these is about the label that member k votes for at each pixel.
    supports = (_soft_supports if is_soft else _hard_supports)(ensemble, says) * speaks
    rivals = np.stack([np.where(votes != own, supports, 0).max(axis=0) for own in votes])
    levels = np.minimum(_LEVELS * supports // np.maximum(supports + rivals, 1), _LEVELS - 1)
    agreed = ~ensemble.differ(speaks)
    levels[:, agreed] = _LEVELS

    passes = np.zeros(votes.shape, bool)
    for label in np.unique(votes[votes != 0]):
        own = votes == label
        passes |= own & (
            levels >= _best_level(own, ensemble.speaks, levels, member_weights, is_soft)
        )

    # Labels that pass come first, then the background, then labels that do not.
    ranks = np.where(speaks, np.where(passes, 2, votes == 0) * _ONE + supports, -1)
    leading = ranks == ranks.max(axis=0)
    mask = np.where(leading, votes, votes.min(axis=0)).max(axis=0)
    if output == "probability":
        support = np.where(leading, supports, 0).max(axis=0)
        return _probability(ensemble, says, mask, support, agreed)
    if ensemble.kind == "classes":
        mask = mask.astype(np.uint8 if ensemble.values.shape[1] <= 256 else np.uint16)
    elif ensemble.kind != "labels":
        mask = mask * ensemble.foreground
    if ties == "object":
        return np.asarray(mask)
    return with_ties(
        mask, tied_pixels(ensemble, ensemble.per_pixel(member_weights / ensemble.weights)), ties
    )


def _jaccard(both: Array, one_area: Array, other_area: Array) -> Array:
    either = one_area + other_area - both
    ratio = np.where(either > 0, both / np.maximum(either, 1), 1)
    return np.asarray(ratio * _ONE).astype(np.int64)


def _rounded_above_zero(values: Array) -> Array:
    return np.asarray(np.maximum(np.rint(values), 1), np.int64)


def _member_weights(ensemble: Ensemble, is_soft: bool) -> Array:
    """A member's prior times a power of its total Jaccard index to the members that it meets."""
    votes, priors, meet = ensemble.labels, ensemble.weights, ensemble.meet
    if not meet.any():
        return np.ones(len(priors), np.int64)
    both = np.array([[np.count_nonzero((a == b) & (a != 0)) for a in votes] for b in votes])
    areas = np.array([[np.count_nonzero(a[speaks]) for speaks in ensemble.speaks] for a in votes])
    priors = _rounded_above_zero(priors / priors.max() * _GREATEST_PRIOR)
    scores = (_jaccard(both, areas, areas.T) * meet) @ priors
    scores = (scores * (priors.sum() / (meet @ priors))).astype(np.int64)
    relative = scores / scores.max()
    squared = relative * relative
    says = priors * ((relative if is_soft else squared * squared) * _ONE).astype(np.int64)
    return _rounded_above_zero(says / says.sum() * _WEIGHT_SUM)


def _hard_supports(ensemble: Ensemble, weights: Array) -> Array:
    """The weight of a label's votes, moved a bounded way toward that at the face neighbours.

    `weights` are per pixel. A member that abstains at a neighbour repeats its own vote.
    """
    votes = ensemble.labels

    def weight_among(others: Array) -> Array:
        return np.stack([(weights * (others == own)).sum(axis=0) for own in votes])

    at_pixel = weight_among(votes)
    shift = np.zeros_like(at_pixel)
    for axis, extent in enumerate(ensemble.shape, 1):
        for step in (-1, 1):
            beside, speaks = (
                each.take(np.arange(extent) + step, axis, mode="clip")
                for each in (votes, ensemble.speaks)
            )
            shift += weight_among(np.where(speaks, beside, votes)) - at_pixel
    limit = _EIGHTHS * weights.sum(axis=0) * 3 // 16
    return np.asarray(_EIGHTHS * at_pixel + np.clip(shift, -limit, limit))


def _weighted(ensemble: Ensemble, weights: Array, values: Array) -> Array:
    return np.asarray(
        ((weights[:, None] if ensemble.kind == "classes" else weights) * values).sum(0)
    )


def _soft_supports(ensemble: Ensemble, weights: Array) -> Array:
    """A label's weighted probability."""
    masses = np.rint(ensemble.values * _FULL_MASS).astype(np.int64)
    sums = _weighted(ensemble, weights, masses) * _EIGHTHS // _FULL_MASS
    if ensemble.kind == "classes":
        return np.take_along_axis(sums, ensemble.labels, axis=0)
    return np.asarray(np.where(ensemble.labels, sums, _EIGHTHS * weights.sum(axis=0) - sums))


def _best_level(own: Array, speaks: Array, levels: Array, weights: Array, is_soft: bool) -> int:
    """The cut for one label, whose pixels in each member are `own`."""
    voted = own.any(axis=0)
    members, level = own[:, voted], np.where(own, levels, 0).max(axis=0)[voted]
    penalty_at_the_ends = 4 * _ONE if is_soft else _ONE // 4

    def rank(cut: int) -> tuple[int, int, int]:
        kept = level >= cut
        sizes = speaks[:, voted][:, kept].sum(axis=1)
        jaccards = _jaccard(members[:, kept].sum(axis=1), members.sum(axis=1), sizes)
        is_empty_mask = cut == _LEVELS and not kept.any()
        penalty = 0 if is_empty_mask else penalty_at_the_ends * (cut - _EVEN) ** 2 // _EVEN**2
        return weights @ (jaccards - penalty), -abs(cut - _EVEN), -cut

    return max(range(_LEVELS + 1), key=rank)


def _probability(
    ensemble: Ensemble, weights: Array, mask: Array, support: Array, agreed: Array
) -> Array:
    """`support` is that of the label in `mask`."""
    dtype = ensemble.probability_dtype
    full = _EIGHTHS * weights.sum(axis=0)
    if ensemble.kind == "labels":
        return np.where(agreed, 1, support / full).astype(dtype)
    mean = _weighted(ensemble, weights / weights.sum(axis=0), ensemble.values)
    if ensemble.class_axis is not None:
        return np.moveaxis(mean, 0, ensemble.class_axis).astype(dtype)
    if ensemble.kind == "binary":
        mean = np.where(agreed, mask, np.where(mask, support, full - support) / full)
    mean = mean.astype(dtype)
    below_half = np.nextafter(dtype(0.5), dtype(0))
    return np.asarray(np.where(mask, np.maximum(mean, 0.5), np.minimum(mean, below_half)))
