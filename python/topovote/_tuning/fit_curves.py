"""Calibration and weights for probabilities and binary masks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from topovote._inputs.members import Array
from topovote._tuning.curves import Curves
from topovote._tuning.odds import CONTRAST_RADIUS, Odds, chance
from topovote._tuning.sampling import Sample

_PIECES = 8
_MAX_FEATURES = 160
_RIDGE = 1e-4
# Divided by the number of cases.
_CONTRAST_RIDGE = 2e-3
_NEWTON_STEPS = 25


class Separate(NamedTuple):
    """Curves that make each member a probability on its own, and weights for their mean."""

    curves: Curves
    weights: list[float]


def fit_curves(samples: Sequence[Sample]) -> tuple[Odds, Separate] | None:
    """None if the truths are all background or all foreground."""
    votes = np.concatenate([sample.votes for sample in samples], axis=1)
    truth = np.concatenate([sample.truth for sample in samples])
    if truth.all() or not truth.any():
        return None
    weights = _per_case_weights(samples)
    weights /= weights[truth].sum()
    pieces = int(np.clip(_MAX_FEATURES // len(votes), 1, _PIECES))
    balanced = np.where(truth, weights, weights / weights[~truth].sum())
    knots = [_knots(member, balanced, pieces) for member in votes]
    ramps = [_ramps(member, at) for member, at in zip(votes, knots, strict=True)]
    contrasts = np.concatenate([sample.contrasts for sample in samples], axis=1)
    # A member with a compressed range has smaller contrasts, and needs a larger multiple of them.
    ranges = np.maximum(np.ptp(np.quantile(votes, [0.02, 0.98], axis=1), axis=0), 0.05)
    joint = _joint(
        knots, ramps, contrasts, _CONTRAST_RIDGE / len(samples) * ranges**2, truth, weights
    )
    return joint, _separate(knots, ramps, truth, weights)


def _per_case_weights(samples: Sequence[Sample]) -> Array:
    """A wrong pixel costs a case's Jaccard index more, the smaller the case's objects are."""
    areas = np.array([sample.weights[sample.truth].sum() for sample in samples])
    sizes = areas + 0.25 * np.median(areas[areas > 0])
    return np.concatenate([s.weights / size for s, size in zip(samples, sizes, strict=True)])


def _knots(values: Array, weights: Array, pieces: int) -> Array:
    """0, 1 and quantiles between, so that the curve can bend wherever the member's values lie."""
    inner = (values > 0) & (values < 1)
    if not inner.any() or pieces == 1:
        return np.array([0.0, 1.0])
    shares = np.linspace(0.03, 0.97, pieces - 1) if pieces > 2 else [0.5]
    quantiles = np.quantile(values[inner], shares, weights=weights[inner], method="inverted_cdf")
    return np.unique([0.0, 1.0, *(float(f"{max(value, 1e-30):.5g}") for value in quantiles)])


def _ramps(values: Array, knots: Array) -> Array:
    """One row per piece. Any sum of them with factors >= 0 is a rising curve."""
    starts = knots.astype(np.float32)[:, np.newaxis]
    return np.asarray(np.clip((values - starts[:-1]) / np.diff(starts, axis=0), 0, 1))


def _least_not_negative(gram: Array, target: Array) -> Array:
    """The x >= 0 that minimises ``x @ gram @ x / 2 - target @ x``."""
    values, vectors = np.linalg.eigh(gram)
    roots = np.sqrt(np.maximum(values, 1e-9 * values[-1] + 1e-30))
    solution = nnls((vectors * roots).T, target @ vectors / roots, maxiter=100 * len(target))
    return np.asarray(solution[0])


def _partly_free(gram: Array, target: Array, free: int) -> Array:
    """The same, where the first `free` entries of x may be negative."""
    solved = np.linalg.solve(
        gram[:free, :free], np.column_stack([gram[:free, free:], target[:free]])
    )
    left = np.column_stack([gram[free:, free:], target[free:]]) - gram[free:, :free] @ solved
    bound = _least_not_negative(left[:, :-1], left[:, -1])
    return np.append(solved[:, -1] - solved[:, :-1] @ bound, bound)


def _normal_equations(rows: Array, weights: Array, weighted_goal: Array) -> tuple[Array, Array]:
    scaled = rows * np.sqrt(weights).astype(np.float32)
    return (scaled @ scaled.T).astype(float), (rows @ weighted_goal.astype(np.float32)).astype(
        float
    )


def _logistic(rows: Array, truth: Array, weights: Array, ridge: Array, free: int) -> Array:
    """Newton's method. The first row is 1, and all factors but the first `free` are >= 0."""

    def loss(factors: Array) -> tuple[float, Array]:
        odds = factors.astype(np.float32) @ rows
        misfit = np.maximum(np.where(truth, -odds, odds), 0) + np.log1p(np.exp(-np.abs(odds)))
        return float(np.sum(weights * misfit) + ridge @ factors**2 / 2), odds

    factors = np.zeros(len(rows))
    factors[0] = -np.log(weights[~truth].sum())
    before, odds = loss(factors)
    for _ in range(_NEWTON_STEPS):
        likely = chance(odds)
        gram, slope = _normal_equations(
            rows, weights * likely * (1 - likely), weights * (truth - likely)
        )
        step = _partly_free(gram + np.diag(ridge), gram @ factors + slope, free) - factors
        after, odds = loss(factors + step)
        while after > before and np.abs(step).max() > 1e-6:
            step /= 2
            after, odds = loss(factors + step)
        factors += step
        if before - after < 1e-4 * before:
            break
        before = after
    return factors


def _curves(knots: Sequence[Array], heights: Sequence[Array]) -> Curves:
    outputs = (each.round(5) for each in heights)
    return Curves(*(tuple(tuple(each.tolist()) for each in side) for side in (knots, outputs)))


def _mean_one(weights: Array) -> list[float]:
    scaled = weights / weights.mean() if weights.any() else np.ones(len(weights))
    return [round(weight, 4) for weight in scaled.tolist()]


def _joint(
    knots: Sequence[Array],
    ramps: Sequence[Array],
    contrasts: Array,
    contrast_ridge: Array,
    truth: Array,
    weights: Array,
) -> Odds:
    rows = np.concatenate([np.ones((1, len(truth)), np.float32), contrasts, *ramps])
    free = 1 + len(contrasts)
    ridge = np.concatenate([[1e-9], contrast_ridge, np.full(len(rows) - free, _RIDGE)])
    factors = _logistic(rows, truth, weights, ridge, free)
    offset, *multiples = factors[:free].round(5).tolist()
    rises = np.split(factors[free:], np.cumsum([len(each) for each in ramps])[:-1])
    curves = _curves(knots, [np.cumsum([0, *rise]) for rise in rises])
    return Odds(curves, tuple(multiples), CONTRAST_RADIUS, offset)


def _separate(
    knots: Sequence[Array], ramps: Sequence[Array], truth: Array, weights: Array
) -> Separate:
    heights, calibrated = [], []
    for own in ramps:
        rows = np.concatenate([np.ones((1, len(truth)), np.float32), own])
        rises = _least_not_negative(*_normal_equations(rows, weights, weights * truth))
        heights.append(np.cumsum(rises).clip(0, 1))
        calibrated.append(np.minimum(rises.astype(np.float32) @ rows, 1))
    shares = _least_not_negative(*_normal_equations(np.array(calibrated), weights, weights * truth))
    # Few cases overstate how much the members differ.
    return Separate(_curves(knots, heights), _mean_one(shares + shares.mean() / 3))
