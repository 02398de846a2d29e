"""STAPLE and SIMPLE, pixel by pixel."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from topovote._docstrings import documented
from topovote.reference._average import plurality, shares_of, tied_pixels, with_ties
from topovote.reference._ensemble import Array, Ensemble, Masks, last_true, read
from topovote.reference._items import looped

_TOLERANCE = 1e-9


class StapleRates(NamedTuple):
    labels: Array
    prior: Array
    sensitivity: Array
    specificity: Array
    confusion: Array  # [member, true, said]
    iterations: int
    converged: bool


def _is_binary(ensemble: Ensemble) -> bool:
    return ensemble.kind in ("binary", "probabilities")


def _labels(ensemble: Ensemble) -> Array:
    return np.arange(2) if _is_binary(ensemble) else np.unique(ensemble.labels)


def _estimate(
    ensemble: Ensemble, tolerance: float, max_iterations: int | None
) -> tuple[StapleRates, Array]:
    """The rates, and the posterior (labels, pixels) at the pixels where some member speaks."""
    labels = np.arange(2) if _is_binary(ensemble) else np.unique(ensemble.labels[ensemble.speaks])
    heard = ensemble.speaks.any(axis=0)
    speaks = ensemble.speaks[:, heard]
    said = labels.searchsorted(ensemble.labels[:, heard]) * speaks
    says = (said[:, None] == np.arange(len(labels))[:, None]) & speaks[:, None]
    votes = np.einsum("k,klp->lp", ensemble.weights / ensemble.weights.sum(), says)
    prior = votes.sum(axis=1) / votes.sum()

    def maximise(truth: Array) -> Array:
        expected = np.stack([truth @ member.T for member in says])
        totals = expected.sum(axis=2, keepdims=True)
        return np.asarray(expected / np.where(totals > 0, totals, 1))

    def expect(confusion: Array) -> Array:
        with np.errstate(divide="ignore"):
            logs = np.log(prior)[:, None] + sum(
                np.where(speaks[k], weight * np.log(confusion[k])[:, said[k]], 0)
                for k, weight in enumerate(ensemble.weights)
            )
        top = logs.max(axis=0)  # -inf where a tied vote rules out every label
        # A possible label never underflows to 0, which would rule it out for ever.
        gaps = np.maximum(logs - np.where(np.isfinite(top), top, 0), -500)
        odds = np.exp(gaps) * np.isfinite(logs)
        return np.asarray(odds / np.maximum(odds.sum(axis=0), 1))

    leading = votes >= votes.max(axis=0) - _TOLERANCE / len(said)
    confusion = maximise(
        votes / votes.sum(axis=0)
        if _is_binary(ensemble)
        else 1.0 * leading * (leading.sum(axis=0) == 1)
    )
    iterations, converged = 0, False
    while not converged and iterations < (max_iterations or 1000):
        before, confusion = confusion, maximise(expect(confusion))
        iterations, converged = iterations + 1, bool(np.abs(confusion - before).max() <= tolerance)
    posterior = expect(confusion)
    posterior = np.where(posterior.any(axis=0), posterior, leading / leading.sum(axis=0))

    is_rated, identity = confusion.any(axis=2, keepdims=True), np.eye(len(labels))
    occurs = is_rated.any(axis=0)
    matrices = np.full((len(ensemble.present), *identity.shape), np.nan)
    matrices[ensemble.present] = np.where(is_rated, confusion, np.where(occurs, np.nan, identity))
    sensitivity = matrices.diagonal(axis1=1, axis2=2)
    others = prior[:, None] * is_rated * (1 - identity)
    false_alarms = (others * confusion).sum(axis=1) / np.maximum(others.sum(axis=1), 1e-300)
    specificity = np.where(
        np.isnan(sensitivity), np.nan, 1 - ensemble.in_callers_order(false_alarms)
    )
    if _is_binary(ensemble):
        sensitivity, specificity = sensitivity[:, 1], sensitivity[:, 0]
    rates = StapleRates(labels, prior, sensitivity, specificity, matrices, iterations, converged)
    return rates, posterior


def _result(
    ensemble: Ensemble,
    labels: Array,
    shares: Array,
    mask: Array,
    tied: Array,
    ties: str | int,
    output: str,
) -> Array:
    """`shares` is (labels, *shape)."""
    if output not in ("mask", "probability"):
        raise ValueError(f'output must be "mask" or "probability", got {output!r}')
    if _is_binary(ensemble):
        mask, probability = mask * ensemble.foreground, shares[1]
    elif ensemble.class_axis is None:
        probability = np.take_along_axis(shares, labels.searchsorted(mask)[None], axis=0)[0]
    else:
        per_class = np.zeros(ensemble.values.shape[1:])
        per_class[labels] = shares
        mask = mask.astype(np.uint8 if len(per_class) <= 256 else np.uint16)
        probability = np.moveaxis(per_class, 0, ensemble.class_axis)
    return (
        with_ties(mask, tied, ties)
        if output == "mask"
        else probability.astype(ensemble.probability_dtype)
    )


@documented
@looped("image")
def staple(
    masks: Masks,
    *,
    tolerance: float = 1e-7,
    max_iterations: int | None = None,
    ties: str | int = "object",
    output: str = "mask",
    kind: str | None = None,
    abstain: float | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
    keepdims: bool = False,
    weights: ArrayLike | None = None,
    cutoff: float = 0.5,
) -> Array:
    """Estimate the most probable truth, together with how reliable each member is.

    This is `topovote.staple` in plain NumPy.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $fused

    References
    ----------
    $staple_paper

    Examples
    --------
    $example
    >>> tv.reference.staple(masks)
    array([[1, 1, 1, 0]])
    """
    ensemble = read(masks, kind, class_axis, weights, cutoff, abstain)
    heard = np.asarray(ensemble.speaks.any(axis=0))
    labels = _labels(ensemble)
    posterior = np.multiply.outer(labels == 0, 1.0 * ~heard)
    if heard.any():
        rates, found = _estimate(ensemble, tolerance, max_iterations)
        posterior[labels.searchsorted(rates.labels)[:, None], *heard.nonzero()] = found
    if _is_binary(ensemble):
        mask = posterior[1] >= cutoff - _TOLERANCE
        tied = np.abs(posterior[1] - cutoff) <= _TOLERANCE
    else:
        leading = posterior >= posterior.max(axis=0) - _TOLERANCE
        mask, tied = labels[last_true(leading, axis=0)], leading.sum(axis=0) > 1
    is_disputed = ensemble.differ(ensemble.speaks)
    mask = np.where(is_disputed, mask, _majority(ensemble, np.ones(1)))
    return _result(ensemble, labels, posterior, mask, tied & is_disputed, ties, output)


@documented
@looped("record")
def staple_rates(
    masks: Masks,
    *,
    tolerance: float = 1e-7,
    max_iterations: int | None = None,
    kind: str | None = None,
    abstain: float | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
    weights: ArrayLike | None = None,
    cutoff: float = 0.5,
) -> StapleRates:
    """Estimate each member's sensitivity, specificity and confusion matrix, as `staple` does.

    This is `topovote.staple_rates` in plain NumPy.

    Parameters
    ----------
    $parameters

    Returns
    -------
    StapleRates
        The rates.

    References
    ----------
    $staple_paper

    Examples
    --------
    $example
    >>> tv.reference.staple_rates(masks).sensitivity.round(2)
    array([0.67, 1.  , 0.67, 0.  ])
    """
    return _estimate(
        read(masks, kind, class_axis, weights, cutoff, abstain), tolerance, max_iterations
    )[0]


def _say(ensemble: Ensemble, shares: Array) -> Array:
    """Where only members without a share speak, they vote with their prior weights."""
    say = ensemble.per_pixel(shares / ensemble.weights) * ensemble.speaks
    return np.where(say.any(axis=0), say, 1)


def _majority(ensemble: Ensemble, say: Array) -> Array:
    own, shares = ensemble.labels, shares_of(ensemble, say)
    if not _is_binary(ensemble):
        return plurality(own, shares)[0]
    mean = (shares * own).sum(axis=0)
    return np.asarray((mean > 0) & (mean >= ensemble.cutoff - 1e-12))


def _select(ensemble: Ensemble, alpha: float, reconsider: int) -> Array:
    def dice(a: Array, b: Array) -> float:
        areas = np.count_nonzero(a) + np.count_nonzero(b)
        return float(2 * np.count_nonzero((a == b) & (a != 0)) / areas) if areas else 1.0

    shares = np.asarray(ensemble.weights / ensemble.weights.sum())
    for iteration in range(100 if len(shares) > 1 else 0):
        fused = _majority(ensemble, _say(ensemble, shares))
        scores = np.array(
            [
                dice(own, fused * speaks)
                for own, speaks in zip(ensemble.labels, ensemble.speaks, strict=True)
            ]
        )
        good = scores >= scores.mean() - alpha * scores.std(ddof=1) - _TOLERANCE
        say = ensemble.weights * scores * good * ((shares > 0) | (iteration < reconsider))
        if not say.any() or np.array_equal(say / say.sum(), shares):
            break
        shares = say / say.sum()
    return shares


@documented
@looped("image")
def simple(
    masks: Masks,
    *,
    alpha: float = 1.0,
    reconsider: int = 3,
    ties: str | int = "object",
    output: str = "mask",
    kind: str | None = None,
    abstain: float | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
    keepdims: bool = False,
    weights: ArrayLike | None = None,
    cutoff: float = 0.5,
) -> Array:
    """Repeat a majority vote without the members that match it badly.

    This is `topovote.simple` in plain NumPy.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $fused

    References
    ----------
    $simple_paper

    Examples
    --------
    $example
    >>> tv.reference.simple(masks)
    array([[1, 1, 1, 0]])
    """
    ensemble = read(masks, kind, class_axis, weights, cutoff, abstain)
    say, labels = _say(ensemble, _select(ensemble, alpha, reconsider)), _labels(ensemble)
    shares = shares_of(ensemble, say)
    support = np.stack([(shares * (ensemble.labels == label)).sum(axis=0) for label in labels])
    hard = replace(
        ensemble, kind="binary" if _is_binary(ensemble) else "labels", values=ensemble.labels
    )
    mask = _majority(ensemble, say)
    return _result(ensemble, labels, support, mask, tied_pixels(hard, say), ties, output)


@documented
@looped("table")
def simple_weights(
    masks: Masks,
    *,
    alpha: float = 1.0,
    reconsider: int = 3,
    kind: str | None = None,
    abstain: float | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
    weights: ArrayLike | None = None,
    cutoff: float = 0.5,
) -> Array:
    """Give each member's share of the last round of `simple`.

    This is `topovote.simple_weights` in plain NumPy.

    Parameters
    ----------
    $parameters

    Returns
    -------
    ndarray
        The n shares, which sum to 1. A member that was dropped has 0.

    References
    ----------
    $simple_paper

    Examples
    --------
    $example
    >>> tv.reference.simple_weights(masks).round(2)
    array([0.31, 0.38, 0.31, 0.  ])
    """
    ensemble = read(masks, kind, class_axis, weights, cutoff, abstain)
    return ensemble.in_callers_order(_select(ensemble, alpha, reconsider))
