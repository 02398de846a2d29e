"""Instance fusion in plain NumPy.

The members' objects compete to be seeds, and each seed becomes the vote of the objects that
match it. Weights and Jaccard indices are whole numbers, so that sums do not depend on their order.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topovote._docstrings import documented
from topovote.reference._ensemble import Array, Masks, read
from topovote.reference._items import looped

_ONE = 2**24  # a Jaccard index of 1
_HEAVIEST = 720720  # the largest weight; every number up to 16 divides it

_LEAST_SCORE = Fraction(9, 20)
_CONFIRMING_JACCARD = Fraction(3, 4)
_CONFIRMING_SHARE = Fraction(1, 4)
_MOST_COVERED = Fraction(1, 3)
_VOTING_JACCARD = Fraction(1, 4)


@dataclass(eq=False)
class _Object:
    member: int
    pixels: Array  # rising positions in C order
    seen_by: list[int]  # at how many of them each member speaks
    overlaps: dict[_Object, int] = field(default_factory=dict)

    @property
    def area(self) -> int:
        return len(self.pixels)

    def jaccard(self, other: _Object, left_out: int = 0) -> int:
        shared = self.overlaps[other]
        areas = self.seen_by[other.member] + other.seen_by[self.member]
        return int(shared / (areas - shared - left_out) * _ONE)

    def says(self, say: Sequence[int]) -> list[int]:
        """`say`, with 0 for a member that abstains on most of the object."""
        return [own * (2 * seen >= self.area) for own, seen in zip(say, self.seen_by, strict=True)]

    def holds(self, other: _Object) -> bool:
        return 2 * self.overlaps[other] > other.area

    def covered_by(self, member: int) -> int:
        return sum(shared for other, shared in self.overlaps.items() if other.member == member)


@documented
@looped("record")
def object_support(
    masks: Masks,
    *,
    abstain: float | None = None,
    weights: ArrayLike | None = None,
    batch_axis: int | None = None,
) -> Array:
    """Tell how many of the members drew each object of a consensus of instance masks.

    This is `topovote.object_support` in plain NumPy.

    Parameters
    ----------
    $parameters

    Returns
    -------
    ndarray
        Entry i is the share of the members that drew the object with id ``i + 1``.

    Examples
    --------
    >>> import topovote as tv
    >>> tv.reference.object_support([[[5, 5, 0, 2]], [[9, 9, 0, 0]]])
    array([1. , 0.5])
    """
    return _fuse(masks, weights, abstain)[1]


def instance_vote(
    masks: Masks, weights: ArrayLike | None, output: str, abstain: float | None
) -> Array:
    mask, support = _fuse(masks, weights, abstain)
    return mask if output == "mask" else np.append(0, support).astype(np.float32)[mask]


def _fuse(given: Masks, weights: ArrayLike | None, abstain: float | None) -> tuple[Array, Array]:
    """The fused objects numbered from 1 in C order, and the support of each."""
    ensemble = read(given, "labels", None, weights, 0.5, abstain)
    masks, prior = list(ensemble.values), ensemble.weights
    say = [max(1, round(weight / prior.max() * _HEAVIEST)) for weight in prior]

    speaks = ensemble.speaks.reshape(len(masks), -1)
    objects = _find_objects(masks, speaks)
    scores = {each: _score(each, each.says(say)) for each in objects}
    scores = {each: int(score * (sum(say) / sum(each.says(say)))) for each, score in scores.items()}
    seeds = _choose_seeds(scores, _LEAST_SCORE * _ONE * sum(say))
    choices = _choices(objects, seeds)

    ballots = np.zeros((len(masks), masks[0].size), np.int64)
    voters = np.zeros((len(masks), len(seeds) + 1), np.int64)
    for each, number in choices.items():
        ballots[each.member, each.pixels] = number
        voters[each.member, number] = say[each.member]
    winners = _count(ballots, np.array(say), voters, speaks)
    electorates = np.maximum(voters, np.transpose([say, *(seed.says(say) for seed in seeds)]))

    present, first = np.unique(winners, return_index=True)
    kept = np.array([number for number in present[np.argsort(first)] if number], np.int64)
    dtype = ensemble.values.dtype
    while len(kept) > np.iinfo(dtype).max:
        dtype = np.dtype(f"{dtype.kind}{2 * dtype.itemsize}")
    labels = np.zeros(len(seeds) + 1, dtype)
    labels[kept] = np.arange(1, len(kept) + 1)
    return labels[winners].reshape(ensemble.shape), (voters.sum(axis=0) / electorates.sum(axis=0))[
        kept
    ]


def _find_objects(masks: Sequence[Array], speaks: Array) -> list[_Object]:
    ids = [mask.ravel() for mask in masks]
    by_id: list[dict[Any, _Object]] = []
    for member, values in enumerate(ids):
        order = np.argsort(values, kind="stable")
        distinct, starts = np.unique(values[order], return_index=True)
        groups = zip(distinct.tolist(), np.split(order, starts)[1:], strict=True)
        by_id.append(
            {
                value: _Object(member, pixels, speaks[:, pixels].sum(axis=1).tolist())
                for value, pixels in groups
                if value
            }
        )
    for member, rival in permutations(range(len(masks)), 2):
        for each in by_id[member].values():
            for value, shared in Counter(ids[rival][each.pixels].tolist()).items():
                if value:
                    each.overlaps[by_id[rival][value]] = shared
    return [each for found in by_id for each in found.values()]


def _is_confirmed(candidate: _Object, say: Sequence[int]) -> bool:
    """Whether enough members draw nearly the same object."""
    others = [
        other.member
        for other in candidate.overlaps
        if say[other.member] and candidate.jaccard(other) > _CONFIRMING_JACCARD * _ONE
    ]
    weight = sum(say[member] for member in [candidate.member, *others])
    return bool(others) and weight >= _CONFIRMING_SHARE * sum(say)


def _score(candidate: _Object, say: Sequence[int]) -> int:
    """The weighted sum, over the members, of the best Jaccard index with one of their objects."""
    best = defaultdict(int, {candidate.member: _ONE})
    confirmed = _is_confirmed(candidate, say)
    for other, shared in candidate.overlaps.items():
        left_out = 0
        if confirmed and other.holds(candidate):
            # The other may have merged it with its neighbours, which then do not count against it.
            left_out = other.covered_by(candidate.member) - shared
        best[other.member] = max(best[other.member], candidate.jaccard(other, left_out))
    return sum(say[member] * jaccard for member, jaccard in best.items())


def _choose_seeds(scores: dict[_Object, int], least: Fraction) -> list[_Object]:
    """From the best down, the objects that are not yet explained by a seed."""
    candidates = [each for each, score in scores.items() if score >= least]
    candidates.sort(key=lambda each: (-scores[each], -each.area, each.member, each.pixels[0]))
    seeds: dict[_Object, None] = {}
    for each in candidates:
        met = [other for other in each.overlaps if other in seeds]
        covered = sum(each.overlaps[seed] for seed in met)
        if covered <= _MOST_COVERED * each.area and not any(map(each.holds, met)):
            seeds[each] = None
    return list(seeds)


def _choices(objects: Sequence[_Object], seeds: Sequence[_Object]) -> dict[_Object, int]:
    """The number of the seed that each object votes for. One that holds several has no vote."""
    numbers = {seed: number for number, seed in enumerate(seeds, 1)}
    choices = dict(numbers)
    for each in objects:
        met = [other for other in each.overlaps if other in numbers]
        held = [seed for seed in met if each.holds(seed)]
        if each in numbers or not met or len(held) > 1:
            continue
        seed = max(held or met, key=lambda seed: (each.jaccard(seed), -numbers[seed]))
        if each.jaccard(seed) > _VOTING_JACCARD * _ONE:
            choices[each] = numbers[seed]
    return choices


def _count(ballots: Array, say: Array, voters: Array, speaks: Array) -> Array:
    """At each pixel the leading seed, or the first of several, if half of its voters are there.

    Those of its voters that abstain at the pixel do not count.
    """
    tallies = np.stack([say @ (ballots == ballot) * (ballot > 0) for ballot in ballots])
    top = tallies.max(axis=0)
    leader = ballots.min(axis=0, where=tallies == top, initial=voters.shape[1] - 1)
    return np.where(2 * top >= (voters[:, leader] * speaks).sum(axis=0), leader, 0)
