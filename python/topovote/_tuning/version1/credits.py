"""A softmax model of the truth, from label maps or per-class probabilities."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from topovote._fusion import patterns
from topovote._fusion.patterns import Histogram
from topovote._fusion.voters import Product, Voters
from topovote._inputs.members import Array
from topovote._tuning.model import Numbers
from topovote._tuning.version1.slabs import as_probability, slabs

_CHUNK = 1 << 16
_TIE = 1e-9


@dataclass(frozen=True)
class Credits:
    """What each member's vote for each label counts.

    A label's tally is its bias plus the credited votes. `credits[member]` and `biases` run over
    `labels`, with one more entry for any other label.
    """

    labels: tuple[int, ...]
    credits: tuple[Numbers, ...]
    biases: Numbers

    def places(self, labels: Array) -> Array:
        distinct, which = np.unique(labels, return_inverse=True)
        known = {label: place for place, label in enumerate(self.labels)}
        places = [known.get(label, len(known)) for label in distinct.tolist()]
        return np.array(places, np.intp)[which].reshape(labels.shape)

    def label_tallies(self, votes: Array) -> Array:
        """For votes ``(members, pixels)``, each label's tally at its first voter; else -inf."""
        places = self.places(votes)
        credited = np.take_along_axis(np.array(self.credits), places, axis=1)
        tallies = np.full(votes.shape, -np.inf)
        for k, said in enumerate(votes):
            same = votes == said
            total = np.take(self.biases, places[k]) + np.einsum("kp,kp->p", credited, same)
            np.copyto(tallies[k], total, where=~same[:k].any(axis=0))
        return tallies

    def class_tallies(self, members: Iterable[Array]) -> Array:
        """For probabilities ``(classes, ...)`` per member, the tallies in that shape."""
        tallies = np.array(self.biases[:-1])
        for credits, member in zip(self.credits, members, strict=True):
            tallies = tallies + member.T * credits[:-1]
        return tallies.T

    def decide(self, histogram: Histogram, voters: Voters, product: Product) -> Array:
        values = np.empty(len(histogram.keys), voters.layout(product).dtype)
        for rows, block in histogram.blocks():
            votes = np.ascontiguousarray(block.T)
            tallies = self.label_tallies(votes)
            is_mask = product == "mask"
            values[rows] = leader(votes, tallies) if is_mask else _softmax(tallies).max(axis=0)
        return values

    @property
    def has_say(self) -> Array:
        """Whether any vote of each member counts."""
        return np.asarray(np.any(self.credits, axis=1))

    def paint(self, voters: Voters, _: None, targets: Mapping[Product, Array]) -> None:
        members = voters.members
        if members.class_axis is None:
            patterns.paint(voters, self, targets)
            return
        arrays = [np.moveaxis(array, members.class_axis, 0) for array in members.arrays]
        axis, parts = slabs(voters, _CHUNK * len(members))
        classes = np.arange(len(self.labels)).reshape(-1, *[1] * len(members.shape))
        for part in parts:
            box: Any = (..., part, *[slice(None)] * (len(members.shape) - 1 - axis))
            tallies = self.class_tallies(
                as_probability(array[box], one, "f8")
                for array, one in zip(arrays, voters.decision.on, strict=True)
            )
            if "mask" in targets:
                targets["mask"][box] = leader(classes, tallies)
            if "probability" in targets:
                np.moveaxis(targets["probability"], members.class_axis, 0)[box] = _softmax(tallies)


def leader(labels: Array, tallies: Array) -> Array:
    """The label of the greatest tally along the first axis, or the highest of several."""
    leading = tallies >= tallies.max(axis=0) - _TIE
    return np.asarray(np.where(leading, labels, labels.min()).max(axis=0))


def _softmax(tallies: Array) -> Array:
    odds = np.exp(tallies - tallies.max(axis=0))
    return np.asarray(odds / odds.sum(axis=0))
