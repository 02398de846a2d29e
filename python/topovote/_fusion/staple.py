"""STAPLE (Warfield, Zou and Wells 2004, https://doi.org/10.1109/TMI.2004.828354)."""

import dataclasses
import math
from collections.abc import Collection, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from topovote._core import patterns as core
from topovote._fusion import patterns
from topovote._fusion.method import Engine, Results, Vote
from topovote._fusion.patterns import Histogram
from topovote._fusion.voters import Product, Voters
from topovote._inputs.members import Array

_DEFAULT_ITERATIONS = 1000
_DEFAULT_WORK = 2e9


class StapleModel(NamedTuple):
    """The fit to a histogram. `tables` are the prior and the core's sparse confusion matrices."""

    labels: Array
    weights: Sequence[float]
    tables: tuple[Array, Array, Array, Array]
    iterations: int
    converged: bool
    has_silence: bool

    @classmethod
    def fit(cls, vote: Vote, voters: Voters, histogram: Histogram) -> "StapleModel":
        weights, threads = voters.members.weights, voters.threads
        if vote["max_iterations"] is None:
            stopping = core.Stopping(vote["tolerance"], _DEFAULT_ITERATIONS, _DEFAULT_WORK)
        else:
            stopping = core.Stopping(vote["tolerance"], vote["max_iterations"], math.inf)
        histogram = histogram.spoken()[0]
        pixels, silent = histogram.pixels, histogram.silent()
        if silent is None or not silent.any():
            silent = None
        elif not (present := ~silent.all(axis=0)).all():
            weights = np.divide(weights, np.mean(weights, where=present)).tolist()
        if histogram.is_binary:
            keys = histogram.keys[:, : histogram.vote_words]
            labels, fit = (
                np.arange(2),
                core.fit_binary(keys, pixels, weights, stopping, threads, silent),
            )
        else:
            labels = labels_in(histogram)
            keys, code = numbered(histogram, labels)
            fit = core.fit_labels(
                keys, pixels, code, len(labels), weights, stopping, threads, silent
            )
        return cls(labels, weights, *fit, silent is not None)

    def decide(self, histogram: Histogram, voters: Voters, product: Product) -> Array:
        dtype, classes, _ = voters.layout(product)
        values = np.zeros((classes or 1, len(histogram.keys)), dtype)
        # Where all abstain, the background is certain.
        values[0] = product == "probability" and not histogram.is_binary
        histogram, rows = histogram.spoken()
        silent = histogram.silent() if self.has_silence else None
        if histogram.is_binary:
            values[0, rows] = self._decide_binary(histogram, silent, voters.cutoff, product)
            return values
        keys, code = numbered(histogram, self.labels)
        best, shares, tied = core.decide_labels(
            keys, code, self.weights, self.tables, bool(classes), silent
        )
        if classes:
            values[0, rows] = 0
            places = np.ix_(self.labels, np.arange(values.shape[1])[rows])
            values[places] = shares.reshape(len(self.labels), len(keys))
        else:
            values[0, rows] = {"mask": self.labels[best], "probability": shares, "tied": tied}[
                product
            ]
        return values

    def _decide_binary(
        self, histogram: Histogram, silent: Array | None, cutoff: float, product: Product
    ) -> Array:
        keys = histogram.keys[:, : histogram.vote_words]
        posterior = core.decide_binary(keys, self.weights, self.tables, silent)
        if product == "probability":
            return posterior
        mask = posterior >= cutoff - core.POSTERIOR_TOLERANCE
        if product == "mask" and silent is None:
            return mask
        # Where all that speak agree, they are right.
        ayes = np.unpackbits(np.ascontiguousarray(keys).view(np.uint8), axis=1).sum(axis=1)
        speakers = histogram.members - (0 if silent is None else silent.sum(axis=1))
        is_disputed = (ayes > 0) & (ayes < speakers)
        if product == "mask":
            return np.where(is_disputed, mask, ayes > 0)
        return np.asarray(is_disputed & mask & (posterior <= cutoff + core.POSTERIOR_TOLERANCE))


@dataclasses.dataclass(frozen=True, eq=False)
class StapleRates:
    """How STAPLE rates the members. `staple_rates` makes it.

    A member of weight 0 has NaN, and so has one that abstains wherever a label is true, for that
    label. A label that is never estimated to be true cannot be missed, so its row of a confusion
    matrix is that of the identity.

    Attributes
    ----------
    labels : ndarray
        The labels that occur, in rising order. They are 0 and 1 for binary masks and probabilities.
    prior : ndarray
        The mean share of the image that the members give to each label.
    sensitivity : ndarray
        The chance of saying a label where it is true: ``(n,)`` if binary, else ``(n, labels)``.
    specificity : ndarray
        The chance of not saying it where it is not true, in the same shape.
    iterations : int
        How many rounds the estimate took.
    converged : bool
        Whether it ended because no rate changed by more than the tolerance.
    """

    labels: Array
    prior: Array
    sensitivity: Array
    specificity: Array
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
        is_binary = self.sensitivity.ndim == 1
        hits = np.c_[self.specificity, self.sensitivity] if is_binary else self.sensitivity
        matrices[np.isnan(hits)] = np.nan
        return matrices


def fuse(engine: Engine, vote: Vote, products: Collection[Product]) -> Results:
    model = patterns.fit(engine, partial(StapleModel.fit, vote))
    results = patterns.images(engine, model, products)
    if "kept" in products:
        results["kept"] = np.ones(len(engine.outline.members), bool)
    return results


def rates(engine: Engine, vote: Vote) -> StapleRates:
    model = patterns.fit(engine, partial(StapleModel.fit, vote))
    found: StapleRates = engine.tell(model, rates_of, None)
    return found


def rates_of(voters: Voters, model: StapleModel) -> StapleRates:
    prior, starts, true, rate = model.tables
    members, labels = voters.members, len(model.labels)
    place, said = np.divmod(np.repeat(np.arange(len(starts) - 1), np.diff(starts)), max(labels, 1))
    member, right = np.array(members.numbers)[place], true == said
    occurs = np.bincount(true, rate, labels) > 0
    is_rated = np.zeros((members.total, labels), bool)
    is_rated[member[rate > 0], true[rate > 0]] = True
    sensitivity = np.full((members.total, labels), np.nan)
    sensitivity[members.numbers] = np.where(occurs, np.nan, 1)
    sensitivity[occurs.any() & ~is_rated.any(axis=1)] = np.nan
    sensitivity[is_rated] = 0
    hit = right & is_rated[member, true]
    sensitivity[member[hit], said[hit]] = rate[hit]

    # Mistaking other labels for one counts by how common they are.
    common = prior * is_rated
    others = common.sum(axis=1, keepdims=True) - common
    false_alarms = np.zeros_like(sensitivity)
    np.add.at(false_alarms, (member, said), rate * common[member, true] * ~right)
    specificity = 1 - np.divide(false_alarms, others, out=false_alarms, where=others > 0)
    specificity[np.isnan(sensitivity)] = np.nan
    if not voters.kind.has_labels:
        sensitivity, specificity = sensitivity[:, 1], sensitivity[:, 0]
    entries = (member, true, said, rate)
    return StapleRates(
        model.labels, prior, sensitivity, specificity, model.iterations, model.converged, entries
    )


def _is_small(labels: Array) -> bool:
    """Whether a table indexed by label is cheap."""
    return bool(labels.size and labels.min() >= 0 and labels.max() < 1 << 16)


def labels_in(histogram: Histogram) -> Array:
    found = [np.empty(0, histogram.dtype)]
    for rows, votes in histogram.blocks():
        if (silent := histogram.silent(rows)) is not None:
            votes = votes[~silent]
        if _is_small(votes):
            votes = np.flatnonzero(np.bincount(votes.astype(np.intp).ravel()))
        found.append(np.unique(votes).astype(histogram.dtype))
    return np.unique(np.concatenate(found))


def numbered(histogram: Histogram, labels: Array) -> tuple[Array, np.dtype[Any]]:
    """The keys with each label replaced by its place in `labels`, and the dtype of those."""
    code = np.min_scalar_type(max(len(labels) - 1, 0))
    keys = np.zeros((len(histogram.keys), -(-histogram.members * code.itemsize // 8)), np.uint64)
    places = keys.view(code)[:, : histogram.members]
    table = None
    if _is_small(labels):
        table = np.zeros(int(labels[-1]) + 1, code)
        table[labels] = np.arange(len(labels))
    for rows, votes in histogram.blocks():
        if (silent := histogram.silent(rows)) is not None:
            votes = np.where(silent, labels[:1], votes)
        places[rows] = labels.searchsorted(votes) if table is None else table[votes]
    return keys, code
