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
    """Each member's share of the vote and its prior weight, and the cutoff for binary patterns."""

    shares: Array
    priors: Array
    cutoff: float

    @classmethod
    def fit(cls, vote: Vote, voters: Voters, histogram: Histogram) -> "SimpleModel":
        rounds = _Rounds(histogram, voters.cutoff, voters.threads)
        present = rounds.present | ~rounds.present.any()
        priors = np.array(voters.members.weights) * present
        model = cls(priors / priors.sum(), priors, voters.cutoff)
        for iteration in range(_MAX_ITERATIONS if present.sum() > 1 else 0):
            dice = rounds.dice(model)
            selected = dice >= _least_selected(dice[present].tolist(), vote["alpha"])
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
            silent = histogram.silent(rows)
            if classes:
                for share, said in zip(self._shares_in(silent).T, votes.T, strict=True):
                    values[:, rows][said, np.arange(len(said))] += share
            else:
                values[0, rows] = self.average(
                    _Row.of(votes, silent, self.cutoff, voters.threads), product
                )
        return values

    def average(self, row: "_Row", product: Product) -> Array:
        if row.silent is None:
            return np.asarray(row.voters.average(self.shares[np.newaxis], product)[0])
        groups, speaks, _ = row.voters.members.silence
        return np.asarray(row.voters.average(self._shares_in(~speaks), product, groups)[0])

    def _shares_in(self, silent: Array | None) -> Array:
        """For each row of `silent`. Where only dropped members speak, they vote after all."""
        if silent is None:
            return self.shares
        shares = self.shares * ~silent
        for fallback in (self.priors * ~silent, self.priors):
            shares = np.where(shares.any(axis=1, keepdims=True), shares, fallback)
        return np.where(
            silent.any(axis=1, keepdims=True), shares / shares.sum(axis=1, keepdims=True), shares
        )


def _least_selected(scores: list[float], alpha: float) -> float:
    mean = sum(scores) / len(scores)
    deviation = math.sqrt(sum((score - mean) ** 2 for score in scores) / (len(scores) - 1))
    return mean - alpha * deviation - SCORE_TOLERANCE


class _Row(NamedTuple):
    """Patterns as ``(members, patterns)``, and as voters with one row of pixels."""

    votes: Array
    silent: Array | None
    voters: Voters

    @classmethod
    def of(cls, block: Array, silent: Array | None, cutoff: float, threads: int) -> "_Row":
        votes = np.ascontiguousarray(block.T)
        masks = votes if silent is None else np.ma.MaskedArray(votes, silent := silent.T)
        members = Members(masks[:, np.newaxis], stay=True)
        kind = Kind.BINARY if votes.dtype == bool else Kind.LABELS
        decision = Decision(kind, votes.dtype, (0,) * len(votes), votes.dtype)
        return cls(votes, silent, Voters(members, decision, cutoff, threads))


class _Rounds:
    """The patterns, for one round after another. The sums are whole numbers, so they are exact."""

    def __init__(self, histogram: Histogram, cutoff: float, threads: int) -> None:
        self.histogram, self.cutoff, self.threads = histogram, cutoff, threads
        self.first: _Row | None = None
        self.areas = np.zeros(histogram.members, np.int64)
        self.present = np.zeros(histogram.members, bool)
        for rows, block in histogram.blocks():
            self.areas += np.einsum("pk,p->k", block != 0, histogram.pixels[rows])
            silent = histogram.silent(rows)
            self.present |= silent is None or ~silent.all(axis=0)

    def _blocks(self) -> Iterator[tuple[Array, _Row]]:
        """Only the first is kept, which for most images is the only one."""
        for rows, block in self.histogram.blocks():
            row = None if rows.start else self.first
            row = row or _Row.of(block, self.histogram.silent(rows), self.cutoff, self.threads)
            self.first = self.first or row
            yield self.histogram.pixels[rows], row

    def dice(self, model: SimpleModel) -> Array:
        """Each member against the vote, where it speaks."""
        overlaps, areas = np.zeros_like(self.areas), self.areas.copy()
        for pixels, row in self._blocks():
            fused = model.average(row, "mask")
            in_foreground = pixels * (fused != 0)
            overlaps += np.einsum("kp,p->k", row.votes == fused, in_foreground)
            areas += in_foreground.sum()
            if row.silent is not None:
                areas -= np.einsum("kp,p->k", row.silent, in_foreground)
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
