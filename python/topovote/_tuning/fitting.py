"""Fits a model to samples, by the soft score of each case and a little cross-entropy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import linalg, optimize, sparse

from topovote._inputs.members import Array
from topovote._tuning.model import STAY, VALUE, Correction, Features, chance
from topovote._tuning.sampling import Sample
from topovote._tuning.scoring import BALANCE, Metric, denominator, moved

# The pull towards the consensus is fixed, while the loss grows with each case.
_SHARED_PULL = 0.003
_MEMBER_PULL = 0.0005
_LABEL_PULL = 0.002
_ENTROPY_WEIGHT = 0.15
# A small object among many disputed pixels would otherwise rule the cross-entropy.
_LEAST_SIZE_PER_DISPUTE = 0.3
_STEPS = 40
_DECIMALS = 4
# About the loss's second derivative by a pixel's lead, per unit of its cross-entropy's weight.
_CURVATURE = 0.6


class _Loss:
    """The sum over cases of 1 less the soft score, and of the cross-entropy, given the leads.

    Each label of each case is one entry of the counts.
    """

    def __init__(self, samples: Sequence[Sample], metric: Metric) -> None:
        sizes = [len(each.labels) for each in samples]
        starts = np.cumsum([0, *sizes[:-1]])
        self.labels = np.hstack([each.labels for each in samples])
        self.pairs = np.hstack([s.pairs + at for s, at in zip(samples, starts, strict=True)])
        self._metric = metric
        self._counts = np.hstack([each.counts for each in samples])
        self._weights = np.hstack([each.weights for each in samples])
        is_true = np.hstack([each.is_true for each in samples])
        self._true_weights = self._weights * is_true
        self._targets = is_true[0]

        true, found, shared = self._counts
        occurs = (self.labels != 0) & (true + found > 0)
        per_label = 1 / np.repeat(np.maximum(np.add.reduceat(occurs, starts, dtype=int), 1), sizes)
        self._shares = per_label * (occurs & (true > 0))

        unions = true + found - shared
        usual = np.median(unions[occurs]) if occurs.any() else 1
        unions = np.where(true > 0, unions, np.maximum(unions, usual))
        disputed = sum(np.bincount(side, self._weights, len(true)) for side in self.pairs)
        per_pixel = per_label / np.maximum(unions, _LEAST_SIZE_PER_DISPUTE * disputed)
        per_pixel[self.labels == 0] = 0
        # Where neither label is true, the pixel says nothing about which is likelier.
        entropy_weights = self._weights * per_pixel[self.pairs].sum(axis=0) * is_true.any(axis=0)
        self.entropy_weights = (_ENTROPY_WEIGHT * entropy_weights).astype(np.float32)

    def __call__(self, leads: Array) -> tuple[float, Array]:
        """The loss, and its slope by each lead."""
        chances = chance(leads)
        entropies = np.maximum(leads, 0) - np.log(np.maximum(chances, 1 - chances))
        entropies -= self._targets * leads

        true, found, shared = self._counts
        found = found + moved(self.pairs, self._weights * chances, len(true))
        shared = shared + moved(self.pairs, self._true_weights * chances, len(true))
        below = np.maximum(denominator(true, found, shared, self._metric), 0.5)
        scores, balance = shared / below, BALANCE[self._metric]
        by_found = self._shares * scores * balance / below
        by_shared = self._shares * (scores * (1 - 2 * balance) - 1) / below
        for_rival, for_holder = (
            self._weights * by_found[self.pairs] + self._true_weights * by_shared[self.pairs]
        )
        slopes = (for_rival - for_holder) * (chances * (1 - chances))
        slopes += self.entropy_weights * (chances - self._targets)
        loss = self.entropy_weights @ entropies + self._shares @ (1 - scores)
        return float(loss), slopes.astype(np.float32)


def fit(samples: Sequence[Sample], metric: Metric, margin: float) -> Correction:
    """The model that a few steps from the consensus vote lead to.

    A rival must lead by `margin`, in log odds, before it wins.
    """
    loss = _Loss(samples, metric)
    parts = zip(*(each.features for each in samples), strict=True)
    features = Features(*(np.concatenate(each, axis=-1) for each in parts))
    kinds, members, pixels = features.members.shape
    labels, places = np.unique(loss.labels, return_inverse=True)

    # A member's weight is a part that all have, and its own, which is held back on its own.
    common = features.members.mean(axis=1)
    own = (features.members - common[:, None]).reshape(kinds * members, pixels)
    dense = np.vstack([features.shared, common, own])
    first_common, first_own = len(features.shared), len(features.shared) + kinds
    pull = np.repeat([_SHARED_PULL, _MEMBER_PULL * members], [first_own, len(own)])
    # These weights give no rival a lead, not even one that has every vote.
    start = np.zeros(len(dense))
    start[STAY], start[first_common + VALUE] = 2, 2

    by_label = _by_label(features.sides, places[loss.pairs], len(labels))
    label_pull = np.full((len(labels), features.sides.shape[1]), _LABEL_PULL / len(labels))
    label_pull[:, 1:] *= members

    weights, sides = _descend(loss, dense, start, pull, by_label, label_pull.ravel())
    weights[STAY] += margin
    of_members = weights[first_own:].reshape(kinds, members)
    of_members -= of_members.mean(axis=1, keepdims=True)
    of_members += weights[first_common:first_own, None] / members
    known = labels.tolist() if sides.size else []
    of_labels = map(_short, sides.reshape(label_pull.shape)[: len(known)])
    shared = _short(weights[:first_common])
    return Correction(shared, tuple(map(_short, of_members)), tuple(known), tuple(of_labels))


def _by_label(sides: Array, places: Array, labels: int) -> sparse.csr_array:
    """A row for each pixel, which has its `sides` in the columns of its two labels."""
    _, width, pixels = sides.shape
    values = np.stack([sides[0].T, -sides[1].T], axis=1)
    columns = places.T[:, :, None] * width + np.arange(width)
    row_starts = np.arange(pixels + 1) * 2 * width
    return sparse.csr_array((values.ravel(), columns.ravel(), row_starts), (pixels, labels * width))


def _descend(
    loss: _Loss,
    dense: Array,
    start: Array,
    pull: Array,
    by_label: sparse.csr_array,
    label_pull: Array,
) -> tuple[Array, Array]:
    """The weights of `dense` and of `by_label`.

    Features are much alike, so the search runs in coordinates where the loss is nearly round.
    """
    curvatures = _CURVATURE * loss.entropy_weights
    scaled = dense * np.sqrt(curvatures, dtype=np.float64)
    factor = np.linalg.cholesky(scaled @ scaled.T + np.diag(pull))
    basis = linalg.solve_triangular(factor, np.eye(len(dense)), lower=True).T
    label_scale = 1 / np.sqrt(2 * (curvatures @ by_label.power(2)) + label_pull)
    to_labels = by_label.T

    def steps(point: Array) -> tuple[Array, Array]:
        return basis @ point[: len(dense)], label_scale * point[len(dense) :]

    def objective(point: Array) -> tuple[float, Array]:
        step, label_step = steps(point)
        leads = (start + step).astype(np.float32) @ dense
        leads += by_label @ label_step.astype(np.float32)
        value, slopes = loss(leads)
        value += (pull @ step**2 + label_pull @ label_step**2) / 2
        of_dense = (dense @ slopes + pull * step) @ basis
        of_labels = (to_labels @ slopes + label_pull * label_step) * label_scale
        return value, np.concatenate([of_dense, of_labels])

    origin = np.zeros(len(dense) + len(label_pull))
    options: Any = {"maxiter": _STEPS, "ftol": 1e-6}
    found = optimize.minimize(objective, origin, jac=True, method="L-BFGS-B", options=options)
    step, label_step = steps(found.x)
    return start + step, label_step


def _short(weights: Array) -> tuple[float, ...]:
    return tuple(weights.round(_DECIMALS).tolist())
