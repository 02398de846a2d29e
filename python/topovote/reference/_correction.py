"""A tuned model's correction of the consensus vote, with every feature of every label in full."""

from typing import Any

import numpy as np

from topovote.reference._ensemble import Array, Ensemble, last_true
from topovote.reference._windows import Box

_FULL = 255
_NEAR_RADII = (1, 3)
_WIDE_RADII = {2: (2, 8, 32), 3: (2, 4, 8)}


def _means(images: Array, radius: int, members: int = 1) -> Array:
    """In float32, because it decides to which level of the logit a mean is rounded."""
    box = Box(radius, images.shape[1:])
    sizes = members * box.sum(np.ones_like(images[:1]))
    return np.asarray(box.sum(images).astype(np.float32) / sizes.astype(np.float32))


def _centred(supports: Array) -> Array:
    return np.asarray(2 * supports.astype(float) / _FULL - 1)


def _logit(supports: Array) -> Array:
    levels = np.floor(supports + np.float32(0.5)).astype(float)
    return np.asarray(np.round(np.log((levels + 2) / (_FULL + 2 - levels)) / 4, 4))


def _score(supports: Array, held: Array, agreement: Array, model: Any, label: int) -> Array:
    """What speaks for one label at each pixel."""
    count, values, total = len(supports), _centred(supports), supports.sum(axis=0, keepdims=True)
    own = [values, *(values - _centred(_means(supports, r)) for r in _NEAR_RADII)]
    own += [_logit(supports), np.abs(values) - 1]
    shared = [_logit(_means(total, 0, count)[0]), values.min(axis=0), values.max(axis=0)]
    for radius in _WIDE_RADII[held.ndim]:
        around = _means(total, radius, count)[0]
        shared += [_centred(around), _logit(around)]
    shared += [_centred(_means(_FULL * held[None], r)[0]) for r in _NEAR_RADII]
    tilts = 4 * (agreement**4 / np.sum(agreement**4) - 1 / count)
    shared += [np.tensordot(tilts, own[row], 1) for row in (0, 2)]
    score = np.tensordot(model.shared[2 : 2 + len(shared)], shared, 1)
    score += np.tensordot(model.members, own[: len(model.members)])
    if label in model.labels:
        bias, *weights = model.sides[model.labels.index(label)]
        score += bias + np.tensordot(weights, values, 1)
    return np.asarray(score)


def rivals_and_leads(
    ensemble: Ensemble, consensus: Array, agreement: Array, model: Any
) -> tuple[Array, Array]:
    """Each pixel's rival, and its log odds against the consensus: -inf where it has no chance.

    `agreement` is each member's mean Jaccard index to all, and `model` a recipe's calibration.
    """
    values, is_binary = ensemble.values, ensemble.kind in ("binary", "probabilities")
    if ensemble.kind == "labels":
        labels = np.unique(values)
        supports = np.array([_FULL * (values == label) for label in labels])
    else:
        levels = (values.astype(np.float32) * _FULL + np.float32(0.5)).astype(np.int64)
        supports = np.array([_FULL - levels, levels]) if is_binary else levels.swapaxes(0, 1)
        labels = np.arange(len(supports))
    held = np.equal.outer(labels, consensus != 0 if is_binary else consensus)

    totals, window = supports.sum(axis=1), 3**consensus.ndim
    strengths = np.where(held, -1, Box(1, consensus.shape).sum(totals) + window * totals)
    rivals = last_true(strengths == strengths.max(axis=0), axis=0)
    is_open = strengths.max(axis=0) >= window * _FULL * len(values) // 50

    each = zip(supports, held, labels.tolist(), strict=True)
    scores = np.array([_score(own, holds, agreement, model, label) for own, holds, label in each])
    if is_binary:
        empty = np.mean([not member.any() for member in ensemble.labels])
        of_case = np.array([1, agreement.mean() - 0.75, empty])
        score = scores[1] + of_case @ model.shared[-3:]
        scores = np.array([-score, score])
    leads = (np.take_along_axis(scores, rivals[None], 0)[0] - np.sum(scores * held, axis=0)) / 2
    is_new = np.array(
        [label != 0 and not own.any() for label, own in zip(labels, held, strict=True)]
    )
    stay, for_new = model.shared[0], model.shared[1] if model.adds_labels else np.inf
    leads -= stay + np.where(is_new[rivals], for_new, 0)
    return labels[rivals], np.where(is_open, leads, -np.inf)
