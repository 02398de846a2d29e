"""SIMPLE (Langerak et al. 2010, https://doi.org/10.1109/TMI.2010.2057442)."""

import math
from collections.abc import Collection, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from topovote._core.fusion import SCORE_TOLERANCE
from topovote._fusion import patterns
from topovote._fusion.method import Engine, Results, Vote
from topovote._fusion.patterns import Histogram
from topovote._fusion.voters import Product, Voters
from topovote._inputs.kinds import Decision, Kind
from topovote._inputs.members import Array, Members

_MAX_ITERATIONS = 100


class SimpleModel(NamedTuple):
    """Each member's share of the vote, and the cutoff for binary patterns."""

    shares: Array
    cutoff: float

    @classmethod
    def fit(cls, vote: Vote, voters: Voters, histogram: Histogram) -> "SimpleModel":
        priors = np.array(voters.members.weights)
        model = cls(priors / priors.sum(), voters.cutoff)
        rounds = _Rounds(histogram, model.cutoff, voters.threads)
        for iteration in range(_MAX_ITERATIONS if histogram.members > 1 else 0):
            dice = rounds.dice(model.shares)
            selected = dice >= _least_selected(dice.tolist(), vote["alpha"])
            if iteration >= vote["reconsider"]:
                selected &= model.shares > 0
            say = priors * dice * selected
            if not say.any() or np.array_equal(say / say.sum(), model.shares):
                break
            model = model._replace(shares=say / say.sum())
        return model

    def decide(self, histogram: Histogram, voters: Voters, product: Product) -> Array:
        dtype, classes, _ = voters.layout(product)
        values = np.zeros((classes or 1, len(histogram.keys)), dtype)
        for rows, votes in histogram.blocks():
            if classes:
                for share, said in zip(self.shares, votes.T, strict=True):
                    values[:, rows][said, np.arange(len(said))] += share
            else:
                in_a_row = _as_image(votes, self.cutoff, voters.threads)[1]
                values[0, rows] = in_a_row.average(self.shares[np.newaxis], product)[0]
        return values


def _least_selected(scores: list[float], alpha: float) -> float:
    mean = sum(scores) / len(scores)
    deviation = math.sqrt(sum((score - mean) ** 2 for score in scores) / (len(scores) - 1))
    return mean - alpha * deviation - SCORE_TOLERANCE


def _as_image(block: Array, cutoff: float, threads: int) -> tuple[Array, Voters]:
    """Patterns as votes ``(members, patterns)``, and as voters with one row of pixels."""
    votes = np.ascontiguousarray(block.T)
    members = Members(votes[:, np.newaxis])
    kind = Kind.BINARY if votes.dtype == bool else Kind.LABELS
    decision = Decision(kind, votes.dtype, (0,) * len(votes), votes.dtype)
    return votes, Voters(members, decision, cutoff, threads)


class _Rounds:
    """The patterns, for one round after another. The sums are whole numbers, so they are exact."""

    def __init__(self, histogram: Histogram, cutoff: float, threads: int) -> None:
        self.histogram, self.cutoff, self.threads = histogram, cutoff, threads
        self.first: tuple[Array, Voters] | None = None
        self.areas = np.zeros(histogram.members, np.int64)
        for rows, block in histogram.blocks():
            self.areas += np.einsum("pk,p->k", block != 0, histogram.pixels[rows])

    def _blocks(self) -> Iterator[tuple[Array, Array, Voters]]:
        """Only the first is kept, which for most images is the only one."""
        for rows, block in self.histogram.blocks():
            self.first = self.first or _as_image(block, self.cutoff, self.threads)
            image = _as_image(block, self.cutoff, self.threads) if rows.start else self.first
            yield self.histogram.pixels[rows], *image

    def dice(self, shares: Array) -> Array:
        """Each member against the vote."""
        overlaps, areas = np.zeros_like(self.areas), self.areas.copy()
        for pixels, votes, voters in self._blocks():
            fused = voters.average(shares[np.newaxis], "mask")[0]
            in_foreground = pixels * (fused != 0)
            overlaps += np.einsum("kp,p->k", votes == fused, in_foreground)
            areas += in_foreground.sum()
        dice: Array = np.divide(2 * overlaps, areas, out=np.ones(len(areas)), where=areas > 0)
        return dice


def fuse(engine: Engine, vote: Vote, products: Collection[Product]) -> Results:
    model = patterns.fit(engine, partial(SimpleModel.fit, vote))
    results = patterns.images(engine, model, products)
    if "kept" in products:
        like = np.ones(len(engine.outline.members), bool)
        results["kept"] = engine.tell(model, lambda _, fitted: fitted.shares > 0, like)
    return results


def last_shares(engine: Engine, vote: Vote) -> Array:
    """Each member's share of the last vote, in the caller's numbering."""

    def in_callers_numbering(voters: Voters, model: SimpleModel) -> Array:
        shares = np.zeros(voters.members.total)
        shares[voters.members.numbers] = model.shares
        return shares

    model = patterns.fit(engine, partial(SimpleModel.fit, vote))
    found: Array = engine.tell(model, in_callers_numbering, None)
    return found
