"""How far a mean over cases can be trusted."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from topovote._inputs.members import Array
from topovote._inputs.numbers import integer, must_be, number

CONFIDENCE = 0.9
RESAMPLES = 10_000
_DRAWS_AT_ONCE = 1 << 20
_FEW_CASES = 16
UNBOUNDED = (-math.inf, math.inf)


class Estimate(NamedTuple):
    """A mean over cases, and its interval.

    Attributes
    ----------
    mean : float
        The mean.
    low, high : float
        The ends of the interval.
    """

    mean: float
    low: float
    high: float


def _tail(confidence: float) -> float:
    return (1 - number("confidence", confidence, lambda c: 0 < c < 1, "between 0 and 1")) / 2


def wilson_interval(score: float, n: int, *, confidence: float = CONFIDENCE) -> tuple[float, float]:
    """Give Wilson's interval for a mean score, which is taken as a share of successes.

    Parameters
    ----------
    score : float
        The mean, from 0 to 1.
    n : int
        The number of cases.
    confidence : float, default 0.9
        The level of the interval.

    Returns
    -------
    low, high : float
        Its ends.

    Examples
    --------
    >>> from topovote import metrics
    >>> [round(end, 3) for end in metrics.wilson_interval(0.7253, 1000)]
    [0.701, 0.748]
    """
    score = number("score", score, lambda s: 0 <= s <= 1, "from 0 to 1")
    integer("n", n, 1)
    spread = NormalDist().inv_cdf(_tail(confidence)) ** 2 / n
    centre = (score + spread / 2) / (1 + spread)
    half = math.sqrt(spread * (score * (1 - score) + spread / 4)) / (1 + spread)
    return max(min(centre - half, score), 0.0), min(max(centre + half, score), 1.0)


def _draws(cases: int, resamples: int, seed: int) -> Iterator[Array]:
    """How often each case is drawn in each resample, in blocks of `(cases, resamples)`."""
    rng, step = np.random.default_rng(seed), max(_DRAWS_AT_ONCE // cases, 1)
    for done in range(0, resamples, step):
        count = min(step, resamples - done)
        draws = rng.integers(0, cases, (count, cases)) + cases * np.arange(count)[:, None]
        times = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
        yield times.T.astype(np.float64, "C")


@functools.lru_cache(16)
def _distinct_draws(cases: int, resamples: int, seed: int) -> tuple[Array, Array]:
    """Few cases can be drawn in few ways, and each of a thousand labels asks for the same ones."""
    return np.unique(next(_draws(cases, resamples, seed)), axis=1, return_inverse=True)


def _resampled(rows: Array, resamples: int, seed: int) -> Array:
    """The mean of each row in each resample. The rows share their draws of the columns."""
    cases = rows.shape[1]
    if cases * resamples > _DRAWS_AT_ONCE:
        return np.hstack([rows @ times / cases for times in _draws(cases, resamples, seed)])
    times, which = _distinct_draws(cases, resamples, seed)
    # BLAS pays only with many cases. With few, waking its threads takes longer than the sums.
    sums: Array = np.einsum("rc,cs->rs", rows / cases, times, optimize=cases > _FEW_CASES)
    return sums.take(which.ravel(), axis=1)


def _reaches(standard: Array, tail: float, resamples: int, seed: int) -> Array:
    """For rows of mean 0 and variance 1, how far below and above the true mean may lie."""
    means, squares = np.split(_resampled(np.vstack([standard, standard**2]), resamples, seed), 2)
    # A resample of equal scores has no deviation, and so lies at the far end.
    pivots = means / np.sqrt(np.maximum(squares - means**2, 1e-12))
    # Sorting uses vector lanes, and so is several times quicker than `np.quantile`.
    pivots.sort(axis=1)
    outside = int(tail * resamples)
    below, above = pivots[:, -1 - outside], -pivots[:, outside]
    # Few cases may hide a long tail, so no side is shorter than that of the symmetric interval.
    either = np.sort(np.abs(pivots), axis=1)[:, -1 - 2 * outside]
    return np.asarray(np.maximum([below, above], either))


def bootstrap_rows(
    scores: Array,
    confidence: float = CONFIDENCE,
    resamples: int = RESAMPLES,
    seed: int = 0,
    bounds: tuple[float, float] = UNBOUNDED,
) -> list[Estimate]:
    """The studentised bootstrap of the mean of each row, which has two or more scores."""
    from scipy.special import stdtrit

    tail, cases = _tail(confidence), scores.shape[1]
    integer("resamples", resamples, 1)
    means, deviations = scores.mean(axis=1), scores.std(axis=1)
    standard = (scores - means[:, None]) / np.where(deviations > 0, deviations, 1)[:, None]
    below, above = _reaches(standard, tail, resamples, seed)
    # With ties the bootstrap runs off, and with two or three cases their range falls short.
    half = stdtrit(cases - 1, 1 - tail) * deviations / math.sqrt(cases - 1)
    low = np.minimum(np.maximum(means - below * deviations, scores.min(axis=1)), means - half)
    high = np.maximum(np.minimum(means + above * deviations, scores.max(axis=1)), means + half)
    estimates = map(Estimate, means.tolist(), low.tolist(), high.tolist())
    return [_bounded(estimate, bounds, cases, confidence) for estimate in estimates]


def _bounded(found: Estimate, bounds: tuple[float, float], n: int, confidence: float) -> Estimate:
    """Wilson's interval is that of scores which all lie on the bounds, and none spread more."""
    least, greatest = bounds
    if math.isfinite(width := greatest - least):
        share = min(max((found.mean - least) / width, 0), 1)
        ends = wilson_interval(share, n, confidence=confidence)
        least, greatest = (least + width * end for end in ends)
        # Ten perfect scores have no spread to resample, yet do not show that none would fail.
        if share in (0, 1):
            return Estimate(found.mean, least, greatest)
    return Estimate(found.mean, max(found.low, least), min(found.high, greatest))


def bootstrap_mean(
    scores: ArrayLike,
    *,
    bounds: tuple[float, float] = UNBOUNDED,
    confidence: float = CONFIDENCE,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Estimate:
    """Estimate a mean score and its interval, by resampling the cases.

    The interval is the studentised bootstrap, or bootstrap-t, which allows for few and skewed
    scores. Each side is the longer of the equal-tailed and the symmetric interval's. It is kept
    within the range of the scores, but is no narrower than Student's interval.

    Parameters
    ----------
    scores : array_like
        One score per case.
    bounds : tuple of float, optional
        The least and the greatest score that is possible, such as ``(0, 1)`` for Dice. If both are
        finite, the interval is no wider than Wilson's, and is that if all scores lie on one bound.
    confidence : float, default 0.9
        The level of the interval.
    resamples : int, default 10000
        How many times the cases are drawn.
    seed : int, default 0
        The same seed gives the same interval.

    Returns
    -------
    Estimate
        The ``mean``, and the ``low`` and ``high`` ends of its interval.

    Examples
    --------
    >>> from topovote import metrics
    >>> dice = [0.79, 0.80, 0.81, 0.81, 0.82, 0.82, 0.83, 0.83, 0.84, 0.85]
    >>> [round(each, 2) for each in metrics.bootstrap_mean(dice, bounds=(0, 1))]
    [0.82, 0.81, 0.83]
    """
    values = np.asarray(scores, np.float64)
    if values.ndim != 1 or len(values) < 2 or not np.isfinite(values).all():
        raise ValueError("scores must hold one finite number for each of two or more cases")
    is_range = np.shape(bounds) == (2,) and bounds[0] < bounds[1]
    if not is_range or values.min() < bounds[0] or values.max() > bounds[1]:
        raise must_be("bounds", "two numbers between which all scores lie", bounds)
    return bootstrap_rows(values[None], confidence, resamples, seed, bounds)[0]


def paired_bootstrap(
    scores: ArrayLike,
    baseline: ArrayLike,
    *,
    confidence: float = CONFIDENCE,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Estimate:
    """Estimate by how much one method beats another, by resampling the cases.

    Parameters
    ----------
    scores, baseline : array_like
        One score per case for each method, in the same order.
    confidence : float, default 0.9
        The level of the interval.
    resamples : int, default 10000
        How many times the cases are drawn.
    seed : int, default 0
        The same seed gives the same interval.

    Returns
    -------
    Estimate
        The ``mean`` of ``scores - baseline``, and the ``low`` and ``high`` ends of its interval,
        which is that of `bootstrap_mean` for the differences.

    Examples
    --------
    >>> from topovote import metrics
    >>> gain = metrics.paired_bootstrap([0.9, 0.8, 0.7, 0.9], [0.8, 0.6, 0.6, 0.7])
    >>> round(gain.mean, 2), gain.low > 0
    (0.15, True)
    """
    ours, theirs = np.asarray(scores, np.float64), np.asarray(baseline, np.float64)
    if ours.ndim != 1 or ours.shape != theirs.shape or len(ours) < 2:
        raise ValueError(
            "scores and baseline must each hold one number for the same two or more cases; "
            f"got shapes {ours.shape} and {theirs.shape}"
        )
    if not (np.isfinite(ours).all() and np.isfinite(theirs).all()):
        raise ValueError("scores and baseline must be finite")
    return bootstrap_rows((ours - theirs)[None], confidence, resamples, seed)[0]
