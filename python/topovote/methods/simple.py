"""SIMPLE (Langerak et al. 2010, https://doi.org/10.1109/TMI.2010.2057442)."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from topovote._core.fusion import SCORE_TOLERANCE, Product
from topovote._kinds import Kind, Meaning
from topovote._members import Array, Masks, Members, is_integer
from topovote.fusion.ensemble import Ensemble
from topovote.fusion.options import DEFAULT_CUTOFF, Output, Reading, number, product_of
from topovote.fusion.patterns import Histogram
from topovote.methods.engines import examine, fuse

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
        ballots = _Ballots(histogram, model.cutoff, threads)
        for iteration in range(_MAX_ITERATIONS if histogram.members > 1 else 0):
            dice = ballots.dice(model.shares)
            selected = dice >= _least_selected(dice.tolist(), alpha)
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
                voters = _as_image(votes, self.cutoff, ensemble.threads)[1]
                values[0, rows] = voters.vote(self.shares[np.newaxis], product)[0]
        return values


def _least_selected(scores: list[float], alpha: float) -> float:
    mean = sum(scores) / len(scores)
    deviation = math.sqrt(sum((score - mean) ** 2 for score in scores) / (len(scores) - 1))
    return mean - alpha * deviation - SCORE_TOLERANCE


def _as_image(block: Array, cutoff: float, threads: int) -> tuple[Array, Ensemble]:
    """Patterns as votes ``(members, patterns)``, and as an ensemble with one row of pixels."""
    votes = np.ascontiguousarray(block.T)
    members = Members(votes[:, np.newaxis])
    kind: Kind = "binary" if votes.dtype == bool else "labels"
    meaning = Meaning(kind, votes.dtype, (0,) * len(votes), votes.dtype)
    return votes, Ensemble(members, meaning, cutoff, threads)


class _Ballots:
    """The patterns, for one round after another. The sums are whole numbers, so they are exact."""

    def __init__(self, histogram: Histogram, cutoff: float, threads: int) -> None:
        self.histogram, self.cutoff, self.threads = histogram, cutoff, threads
        self.first: tuple[Array, Ensemble] | None = None
        self.areas = np.zeros(histogram.members, np.int64)
        for rows, block in histogram.blocks():
            self.areas += np.einsum("pk,p->k", block != 0, histogram.pixels[rows])

    def _blocks(self) -> Iterator[tuple[Array, Array, Ensemble]]:
        """Only the first is kept, which for most images is the only one."""
        for rows, block in self.histogram.blocks():
            self.first = self.first or _as_image(block, self.cutoff, self.threads)
            image = _as_image(block, self.cutoff, self.threads) if rows.start else self.first
            yield self.histogram.pixels[rows], *image

    def dice(self, shares: Array) -> Array:
        """Each member against the vote."""
        overlaps, areas = np.zeros_like(self.areas), self.areas.copy()
        for pixels, votes, voters in self._blocks():
            fused = voters.vote(shares[np.newaxis], Product.mask)[0]
            in_foreground = pixels * (fused != 0)
            overlaps += np.einsum("kp,p->k", votes == fused, in_foreground)
            areas += in_foreground.sum()
        dice: Array = np.divide(2 * overlaps, areas, out=np.ones(len(areas)), where=areas > 0)
        return dice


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
