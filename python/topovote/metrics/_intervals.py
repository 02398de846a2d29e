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
from topovote._inputs.numbers import integer, number

CONFIDENCE = 0.9
RESAMPLES = 10_000
_DRAWS_AT_ONCE = 1 << 20
_FEW_CASES = 16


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


@functools.lru_cache(8)
def _distinct_draws(cases: int, resamples: int, seed: int) -> tuple[Array, Array]:
    """Few cases can be drawn in few ways, and each of a thousand labels asks for the same ones."""
    return np.unique(next(_draws(cases, resamples, seed)), axis=1, return_inverse=True)


def bootstrap_rows(
    scores: Array, confidence: float = CONFIDENCE, resamples: int = RESAMPLES, seed: int = 0
) -> list[Estimate]:
    """The percentile bootstrap of each row's mean. The rows share their draws of the columns."""
    tail, cases = _tail(confidence), scores.shape[1]
    integer("resamples", resamples, 1)
    if cases * resamples <= _DRAWS_AT_ONCE:
        times, which = _distinct_draws(cases, resamples, seed)
        # BLAS pays only with many cases. With few, waking its threads takes longer than the sums.
        sums = np.einsum("rc,cs->rs", scores, times, optimize=cases > _FEW_CASES)
        sums = sums.take(which.ravel(), axis=1)
    else:
        sums = np.hstack([scores @ times for times in _draws(cases, resamples, seed)])
    # Sorting uses vector lanes, and so is several times quicker than `np.quantile`.
    sums.sort(axis=1)
    places = np.array([tail, 1 - tail]) * (resamples - 1)
    below, above = sums[:, np.floor(places).astype(int)], sums[:, np.ceil(places).astype(int)]
    low, high = (below + (above - below) * (places % 1)).T / cases
    return list(map(Estimate, scores.mean(axis=1).tolist(), low.tolist(), high.tolist()))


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
        The ``mean`` of ``scores - baseline``, and the ``low`` and ``high`` ends of its percentile
        interval.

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
