"""How well raters agree where there is no truth. All of it follows from the vote patterns."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

import numpy as np

from topovote._core import patterns as core
from topovote._docstrings import documented
from topovote._fusion import patterns
from topovote._fusion.batches import Gives, on_masks
from topovote._fusion.method import Engine
from topovote._fusion.options import DEFAULT_CUTOFF
from topovote._fusion.patterns import Histogram
from topovote._fusion.run import given_vote, on_engine
from topovote._fusion.staple import labels_in, numbered
from topovote._fusion.table import ARITHMETIC
from topovote._fusion.voters import Voters
from topovote._inputs.kinds import KindName
from topovote._inputs.members import Array, Masks


@dataclasses.dataclass(frozen=True, eq=False)
class RaterAgreement:
    """How well the members agree, over all labels and for each. `rater_agreement` makes it.

    Members that agree on every pixel score 1 throughout, also where they are empty. A figure is NaN
    if no two members vote on the same pixel.

    Attributes
    ----------
    kappa : float
        Fleiss' kappa, with the pixels as subjects and the labels and the background as categories.
    labels : ndarray
        The labels other than 0 that occur, in rising order. Binary masks and probabilities have 1.
    label_kappa : ndarray
        Fleiss' kappa of each label against all the rest.
    jaccard, dice : ndarray
        For each label, the mean over the pairs of members.
    pairwise : ndarray
        The Jaccard index of each label and pair of members: ``(labels, n, n)``.
    sizes : ndarray
        The pixels that each member gives each label: ``(n, labels)``.
    """

    kappa: float
    labels: Array
    label_kappa: Array
    jaccard: Array
    dice: Array
    pairwise: Array
    sizes: Array


class Tally(NamedTuple):
    """Sums over the pixels. The first axis of each is that of `labels`, which include 0.

    Attributes:
        both: ``[label, j, k]`` counts the pixels to which members j and k give the label.
        said: The same for the pixels to which j gives it, and on which k votes.
        observed: Over the pixels, the share of pairs of which just the first gives the label.
        expected: What that would be if the members voted by chance.
    """

    labels: Array
    both: Array
    said: Array
    observed: Array
    expected: Array

    @classmethod
    def of(cls, voters: Voters, histogram: Histogram) -> Tally:
        held = np.arange(2) if histogram.is_binary else labels_in(histogram)
        labels, members = np.union1d(held, np.zeros(1, held.dtype)), voters.members
        keys, code = histogram.keys[:, : histogram.vote_words], histogram.dtype
        if not histogram.is_binary:
            keys, code = numbered(histogram, labels)
        *counts, shares, observed = core.tally(
            keys, histogram.pixels, code, len(labels), len(members), histogram.silent()
        )
        both, said = tables = np.zeros((2, len(labels), members.total, members.total))
        rows, columns = np.ix_(members.numbers, members.numbers)
        for table, counted in zip(tables, counts, strict=True):
            table[:, rows, columns] = counted.reshape(-1, len(members), len(members))
        expected = shares * (1 - _ratio(shares, shares.sum(), np.nan))
        return cls(labels, both, said, observed, expected)

    def agreement(self) -> RaterAgreement:
        counted = self.labels != 0
        both, said = self.both[counted], self.said[counted]
        meet = self.said.sum(axis=0) > 0
        jaccard = np.where(meet, _ratio(both, said + said.swapaxes(1, 2) - both, 1), np.nan)
        pairs = jaccard[:, np.triu(meet, 1)]
        return RaterAgreement(
            kappa=float(kappa_of(self.observed.sum(), self.expected.sum())),
            labels=self.labels[counted],
            label_kappa=kappa_of(self.observed, self.expected)[counted],
            jaccard=mean_of_known(pairs),
            dice=mean_of_known(2 * pairs / (1 + pairs)),
            pairwise=jaccard,
            sizes=both.diagonal(axis1=1, axis2=2).T.astype(np.int64),
        )


def kappa_of(observed: Array | float, expected: Array | float) -> Array:
    """From the disagreement that was found, and that which chance would give."""
    return 1 - _ratio(observed, expected, 0)


def mean_of_known(values: Array) -> Array:
    """Along the last axis, without NaN. It is NaN where all are."""
    known = ~np.isnan(values)
    return _ratio(np.where(known, values, 0).sum(axis=-1), known.sum(axis=-1), np.nan)


def _ratio(part: Array | float, whole: Array | float, if_nothing: float) -> Array:
    ratios = np.full(np.shape(part), float(if_nothing))
    np.divide(part, whole, out=ratios, where=whole != 0)
    return ratios


@documented
@on_masks(Gives.RECORD)
def rater_agreement(
    masks: Masks,
    *,
    kind: KindName | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
    cutoff: float = DEFAULT_CUTOFF,
    abstain: float | None = None,
    threads: int | None = None,
) -> RaterAgreement:
    """Measure how well the members agree: Fleiss' kappa, and their overlap for each label.

    Probabilities are thresholded, and per-class probabilities give their likeliest class.
    `staple_rates` estimates the members' sensitivity and specificity.

    Parameters
    ----------
    $parameters

    Returns
    -------
    RaterAgreement
        The figures. They are computed at once, also for Dask and zarr arrays.

    Raises
    ------
    $refusal

    Examples
    --------
    $example
    >>> found = tv.rater_agreement(masks[:3])
    >>> round(found.kappa, 2), found.labels, found.dice.round(2)
    (0.31, array([1]), array([0.7]))
    """
    vote = given_vote(ARITHMETIC, locals())
    return on_engine(
        _agreement, vote, masks, kind, class_axis, threads, needs_kind=True, abstain=abstain
    )


def _agreement(engine: Engine) -> RaterAgreement:
    tally = patterns.fit(engine, Tally.of)
    found: RaterAgreement = engine.tell(tally, lambda _, sums: sums.agreement(), None)
    return found
