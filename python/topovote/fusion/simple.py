"""SIMPLE (Langerak et al. 2010, https://doi.org/10.1109/TMI.2010.2057442)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from topovote._core.fusion import SCORE_TOLERANCE, Product
from topovote._kinds import Kind
from topovote._members import Array, Masks, is_integer
from topovote.fusion.election import count
from topovote.fusion.ensemble import Ensemble
from topovote.fusion.options import DEFAULT_CUTOFF, Output, Reading, number, product_of
from topovote.fusion.patterns import Histogram, examine, fuse

DEFAULT_ALPHA = 1.0
DEFAULT_RECONSIDER = 3
_MAX_ITERATIONS = 100


class SimpleModel(NamedTuple):
    """Each member's share of the vote, and the cutoff for binary patterns."""

    shares: Array
    cutoff: float

    @classmethod
    def fit(
        cls,
        histogram: Histogram,
        weights: Sequence[float],
        cutoff: float,
        threads: int,
        alpha: float = DEFAULT_ALPHA,
        reconsider: int = DEFAULT_RECONSIDER,
    ) -> "SimpleModel":
        alpha = number("alpha", alpha, lambda a: 0 <= a < math.inf, "at least 0")
        if not is_integer(reconsider) or reconsider < 0:
            raise ValueError(f"reconsider must be an integer >= 0, got {reconsider!r}")
        priors = np.array(weights)
        model = cls(priors / priors.sum(), cutoff if histogram.is_binary else DEFAULT_CUTOFF)
        for iteration in range(_MAX_ITERATIONS if histogram.members > 1 else 0):
            dice = model._dice(histogram, threads)
            selected = dice >= dice.mean() - alpha * dice.std(ddof=1) - SCORE_TOLERANCE
            if iteration >= reconsider:
                selected &= model.shares > 0
            say = priors * dice * selected
            if not say.any() or np.array_equal(say / say.sum(), model.shares):
                break
            model = model._replace(shares=say / say.sum())
        return model

    def decide(self, histogram: Histogram, ensemble: Ensemble, product: Product) -> Array:
        dtype, classes, _ = ensemble.result_type(product)
        values = np.zeros((classes or 1, len(histogram.keys)), dtype)
        for rows, votes in histogram.blocks():
            if classes:
                for share, said in zip(self.shares, votes.T, strict=True):
                    values[:, rows][said, np.arange(len(said))] += share
            else:
                values[0, rows] = self._vote(_by_member(votes), product, ensemble.threads)
        return values

    def _vote(self, votes: Array, product: Product, threads: int) -> Array:
        kind: Kind = "binary" if votes.dtype == bool else "labels"
        reading = Reading(kind, None, self.shares, self.cutoff, threads)
        return np.asarray(count(votes[:, np.newaxis], reading, product, None)[0])

    def _dice(self, histogram: Histogram, threads: int) -> Array:
        """Each member against the vote. The sums are whole numbers, so they are exact."""
        overlaps, areas = np.zeros((2, histogram.members), np.int64)
        for rows, block in histogram.blocks():
            votes, pixels = _by_member(block), histogram.pixels[rows]
            fused = self._vote(votes, Product.mask, threads)
            in_foreground = pixels * (fused != 0)
            overlaps += np.einsum("kp,p->k", votes == fused, in_foreground)
            areas += np.einsum("kp,p->k", votes != 0, pixels) + in_foreground.sum()
        dice: Array = np.divide(2 * overlaps, areas, out=np.ones(len(areas)), where=areas > 0)
        return dice


def _by_member(votes: Array) -> Array:
    return np.ascontiguousarray(votes.T)


def simple(
    masks: Masks,
    *,
    alpha: float = DEFAULT_ALPHA,
    reconsider: int = DEFAULT_RECONSIDER,
    output: Output = "mask",
    out: Array | None = None,
    kind: Kind | None = None,
    class_axis: int | None = None,
    weights: ArrayLike | None = None,
    cutoff: float = DEFAULT_CUTOFF,
    threads: int | None = None,
) -> Array:
    """A majority vote, repeated without the members that match it badly.

    Each round weights the members by their Dice score against the last vote, until that no longer
    changes. Probabilities are thresholded at `cutoff` first, and per-class probabilities give their
    argmax.

    Parameters
    ----------
    alpha
        A member is dropped if it scores more than `alpha` standard deviations below the mean of
        all the members.
    reconsider
        For this many rounds, a member that was dropped can return.

    The other parameters and the result are those of `arithmetic_vote`.
    """

    def fit(histogram: Histogram, ensemble: Ensemble) -> SimpleModel:
        priors = ensemble.members.weights
        return SimpleModel.fit(
            histogram, priors, ensemble.cutoff, ensemble.threads, alpha, reconsider
        )

    reading = Reading(kind, class_axis, weights, cutoff, threads)
    return fuse(masks, reading, fit, product_of(output), out)


def simple_weights(
    masks: Masks,
    *,
    alpha: float = DEFAULT_ALPHA,
    reconsider: int = DEFAULT_RECONSIDER,
    kind: Kind | None = None,
    class_axis: int | None = None,
    weights: ArrayLike | None = None,
    cutoff: float = DEFAULT_CUTOFF,
    threads: int | None = None,
) -> Array:
    """Each member's share of the last vote of `simple`. They sum to 1; dropped members have 0."""

    def work(histogram: Histogram, ensemble: Ensemble) -> Array:
        members = ensemble.members
        shares = np.zeros(members.total)
        shares[members.numbers] = SimpleModel.fit(
            histogram, members.weights, ensemble.cutoff, ensemble.threads, alpha, reconsider
        ).shares
        return shares

    return examine(masks, Reading(kind, class_axis, weights, cutoff, threads), work)
