"""STAPLE (Warfield, Zou and Wells 2004, https://doi.org/10.1109/TMI.2004.828354)."""

import dataclasses
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from topovote._core import patterns as core
from topovote._core.fusion import Product
from topovote._kinds import Kind
from topovote._members import Array, Masks, is_integer
from topovote.fusion.ensemble import Ensemble
from topovote.fusion.options import DEFAULT_CUTOFF, Output, Reading, number, product_of
from topovote.fusion.patterns import Histogram
from topovote.methods.engines import examine, fuse

DEFAULT_TOLERANCE = 1e-7
_DEFAULT_ITERATIONS = 1000
_DEFAULT_WORK = 2e9


class StapleModel(NamedTuple):
    """The fit to a histogram. `tables` are the prior and the core's sparse confusion matrices."""

    labels: Array
    weights: Sequence[float]
    tables: tuple[Array, Array, Array, Array]
    iterations: int
    converged: bool

    @classmethod
    def fit(
        cls,
        histogram: Histogram,
        weights: Sequence[float],
        threads: int,
        tolerance: float = DEFAULT_TOLERANCE,
        max_iterations: int | None = None,
    ) -> "StapleModel":
        stopping = _stopping(tolerance, max_iterations)
        if histogram.is_binary:
            fit = core.fit_binary(histogram.keys, histogram.pixels, weights, stopping, threads)
            return cls(np.arange(2), weights, *fit)
        labels = _labels_in(histogram)
        keys, code = _numbered(histogram, labels)
        fit = core.fit_labels(keys, histogram.pixels, code, len(labels), weights, stopping, threads)
        return cls(labels, weights, *fit)

    def decide(self, histogram: Histogram, ensemble: Ensemble, product: Product) -> Array:
        if histogram.is_binary:
            posterior = core.decide_binary(histogram.keys, self.weights, self.tables)
            least = ensemble.cutoff - core.POSTERIOR_TOLERANCE
            return posterior >= least if product is Product.mask else posterior
        classes = ensemble.result_type(product)[1]
        keys, code = _numbered(histogram, self.labels)
        best, shares = core.decide_labels(keys, code, self.weights, self.tables, bool(classes))
        if not classes:
            return self.labels[best] if product is Product.mask else shares
        per_class = np.zeros((classes, len(keys)))
        per_class[self.labels] = shares.reshape(len(self.labels), len(keys))
        return per_class


@dataclasses.dataclass(frozen=True, eq=False)
class StapleRates:
    """How STAPLE rates the members.

    A member of weight 0 has NaN. A label that is never estimated to be true cannot be missed, so
    its row of a confusion matrix is that of the identity.
    """

    labels: Array
    """The labels that occur, in rising order; 0 and 1 for binary masks and probabilities."""
    prior: Array
    """The mean share of the image that the members give to each label."""
    sensitivity: Array
    """The chance of saying a label where it is true: ``(n,)`` if binary, else ``(n, labels)``."""
    specificity: Array
    """The chance of not saying it where it is not true, in the same shape."""
    iterations: int
    converged: bool
    _entries: tuple[Array, Array, Array, Array] = dataclasses.field(repr=False)

    @cached_property
    def confusion(self) -> Array:
        """``confusion[member, true, said]``, over `labels`. Each row sums to 1."""
        member, true, said, rate = self._entries
        n, labels = len(self.sensitivity), len(self.labels)
        matrices = np.zeros((n, labels, labels))
        matrices[member, true, said] = rate
        member, never_true = np.nonzero(~matrices.any(axis=2))
        matrices[member, never_true, never_true] = 1
        matrices[np.isnan(self.sensitivity.reshape(n, -1)).any(axis=1)] = np.nan
        return matrices


def staple(
    masks: Masks,
    *,
    tolerance: float = DEFAULT_TOLERANCE,
    max_iterations: int | None = None,
    output: Output = "mask",
    out: Array | None = None,
    kind: Kind | None = None,
    class_axis: int | None = None,
    weights: ArrayLike | None = None,
    cutoff: float = DEFAULT_CUTOFF,
    threads: int | None = None,
) -> Array:
    """The most probable truth, estimated together with how reliable each member is.

    Probabilities are thresholded at `cutoff` first, and per-class probabilities give their argmax.
    A pixel on which all members agree keeps its label, and a tie goes to the higher label.

    Parameters
    ----------
    tolerance
        Stop when no rate changes by more than this.
    max_iterations
        By default 1000, or as few as 10 if very many distinct vote patterns make them slow.
    output
        ``"mask"``, or ``"probability"``: the posterior of the foreground, of the winning label, or
        of each class.
    weights
        Powers of the members' likelihoods, scaled to mean 1. Weight 0 removes a member.
    cutoff
        A posterior of at least this is foreground.

    The other parameters and the result are those of `arithmetic_vote`.

    Examples
    --------
    >>> staple([[[0, 2, 2, 5]], [[0, 2, 2, 5]], [[0, 0, 2, 5]]])
    array([[0, 2, 2, 5]])
    """

    def fit(histogram: Histogram, ensemble: Ensemble) -> StapleModel:
        priors = ensemble.members.weights
        return StapleModel.fit(histogram, priors, ensemble.threads, tolerance, max_iterations)

    reading = Reading(kind, class_axis, weights, cutoff, threads)
    return fuse(masks, reading, fit, product_of(output), out)


def staple_rates(
    masks: Masks,
    *,
    tolerance: float = DEFAULT_TOLERANCE,
    max_iterations: int | None = None,
    kind: Kind | None = None,
    class_axis: int | None = None,
    weights: ArrayLike | None = None,
    cutoff: float = DEFAULT_CUTOFF,
    threads: int | None = None,
) -> StapleRates:
    """Each member's sensitivity, specificity and confusion matrix, as `staple` estimates them."""

    def work(histogram: Histogram, ensemble: Ensemble) -> StapleRates:
        model = StapleModel.fit(
            histogram, ensemble.members.weights, ensemble.threads, tolerance, max_iterations
        )
        return _rates(model, histogram, ensemble)

    return examine(masks, Reading(kind, class_axis, weights, cutoff, threads), work)


def _rates(model: StapleModel, histogram: Histogram, ensemble: Ensemble) -> StapleRates:
    prior, starts, true, rate = model.tables
    members, labels = ensemble.members, len(model.labels)
    place, said = np.divmod(np.repeat(np.arange(len(starts) - 1), np.diff(starts)), max(labels, 1))
    member, right = np.array(members.numbers)[place], true == said
    occurs = np.bincount(true, rate, labels) > 0
    sensitivity = np.full((members.total, labels), np.nan)
    sensitivity[members.numbers] = ~occurs
    hit = right & occurs[true]
    sensitivity[member[hit], said[hit]] = rate[hit]

    # Mistaking other labels for one counts by how common they are.
    common = prior * occurs
    others = common.sum() - common
    false_alarms = np.zeros_like(sensitivity)
    np.add.at(false_alarms, (member, said), rate * common[true] * ~right)
    specificity = 1 - np.divide(false_alarms, others, out=false_alarms, where=others > 0)
    specificity[np.isnan(sensitivity)] = np.nan
    if histogram.is_binary:
        sensitivity, specificity = sensitivity[:, 1], sensitivity[:, 0]
    entries = (member, true, said, rate)
    return StapleRates(
        model.labels, prior, sensitivity, specificity, model.iterations, model.converged, entries
    )


def _stopping(tolerance: float, max_iterations: int | None) -> core.Stopping:
    tolerance = number("tolerance", tolerance, lambda t: 0 <= t < 1, "at least 0 and below 1")
    if max_iterations is None:
        return core.Stopping(tolerance, _DEFAULT_ITERATIONS, _DEFAULT_WORK)
    if not is_integer(max_iterations) or not 0 < max_iterations < 2**31:
        raise ValueError(
            f"max_iterations must be a positive integer or None, got {max_iterations!r}"
        )
    return core.Stopping(tolerance, int(max_iterations), math.inf)


def _is_small(labels: Array) -> bool:
    """Whether a table indexed by label is cheap."""
    return bool(labels.size and labels.min() >= 0 and labels.max() < 1 << 16)


def _labels_in(histogram: Histogram) -> Array:
    found = [np.empty(0, histogram.dtype)]
    for _, votes in histogram.blocks():
        if _is_small(votes):
            votes = np.flatnonzero(np.bincount(votes.astype(np.intp).ravel()))
        found.append(np.unique(votes).astype(histogram.dtype))
    return np.unique(np.concatenate(found))


def _numbered(histogram: Histogram, labels: Array) -> tuple[Array, np.dtype[Any]]:
    """The keys with each label replaced by its place in `labels`, and the dtype of those."""
    code = np.min_scalar_type(max(len(labels) - 1, 0))
    keys = np.zeros((len(histogram.keys), -(-histogram.members * code.itemsize // 8)), np.uint64)
    places = keys.view(code)[:, : histogram.members]
    table = None
    if _is_small(labels):
        table = np.zeros(int(labels[-1]) + 1, code)
        table[labels] = np.arange(len(labels))
    for rows, votes in histogram.blocks():
        places[rows] = labels.searchsorted(votes) if table is None else table[votes]
    return keys, code
