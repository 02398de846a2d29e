"""A linear model that says where the consensus's label gives way to its rival."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from topovote._core import correction as core
from topovote._inputs.kinds import Kind
from topovote._inputs.members import Array

Numbers: TypeAlias = tuple[float, ...]

# Rows of `Features.shared`: two constants, the core's, two tilts, and those of a binary case.
STAY, _IS_NEW = 0, 1
_OF_CORE = slice(2, 2 + core.SHARED_FEATURES)
_TILTS = slice(_OF_CORE.stop, _OF_CORE.stop + 2)
_OF_CASE = slice(_TILTS.stop, _TILTS.stop + 3)
# Rows of `Features.members`. The value and the wider contrast are also tilted.
VALUE = 0
_TILTED = [VALUE, 2]
_TILT_SCALE = 4
_USUAL_AGREEMENT = 0.75


def chance(log_odds: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))


class Outline(NamedTuple):
    """What a model knows of a whole case.

    `agreement` is each member's mean Jaccard index to all, and `empty` the share of empty members.
    """

    agreement: Array
    empty: float

    @property
    def tilts(self) -> Array:
        """How each member's share changes if those that agree with the others count for more."""
        says = np.square(np.square(self.agreement))
        return np.asarray(_TILT_SCALE * (says / says.sum() - 1 / len(says)), np.float32)

    @property
    def features(self) -> Array:
        return np.array([1, self.agreement.mean() - _USUAL_AGREEMENT, self.empty], np.float32)


class Features(NamedTuple):
    """What speaks for the rivals of some disputes, which run along the last axis.

    Attributes:
        shared: ``(features, pixels)``, of the ensemble as a whole.
        members: ``(features, members, pixels)``.
        sides: ``(2, 1 + members, pixels)``: a constant and each member's value, for the rival and
            for the holder. Each label has weights of its own for these. Binary cases have none.
    """

    shared: Array
    members: Array
    sides: Array

    @staticmethod
    def of(
        described: Array, rivals: Array, is_new: Array, outline: Outline, kind: Kind
    ) -> "Features":
        """From the core's features of both labels. In a binary case those of label 0 are zeros."""
        described = described / 2 if kind.has_labels else described
        shared, own = np.split(described, [core.SHARED_FEATURES], axis=1)
        count = len(outline.agreement)
        own = own.reshape(2, count, own.shape[1] // count, len(rivals)).swapaxes(1, 2)
        members, ones = own[0] - own[1], np.ones(len(rivals), np.float32)
        tilted = np.einsum("k,fkp->fp", outline.tilts, members[_TILTED])
        rows = [-ones, -ones * is_new, shared[0] - shared[1], tilted]
        sides = np.insert(own[:, VALUE], 0, 0.5, axis=1)
        if not kind.has_labels:
            rows.append(np.outer(outline.features, np.where(rivals, ones, -ones)))
            sides = np.empty((2, 0, len(rivals)), np.float32)
        return Features(np.vstack(rows), members, sides)

    @property
    def is_new(self) -> Array:
        """Whether the rival is a label that the consensus has nowhere in the case."""
        return np.asarray(self.shared[_IS_NEW] != 0)


def feature_counts(content: Kind) -> tuple[int, int]:
    """How many shared features there are, and how many of each member."""
    shared = _TILTS.stop if content.has_labels else _OF_CASE.stop
    return shared, core.SOFT_FEATURES if content.is_soft else core.HARD_FEATURES


@dataclass(frozen=True)
class Correction:
    """A weight for each of the `Features`. Their sum is the log odds of the rival, its lead.

    Attributes:
        labels: In rising order, those that have a row of `sides`.
        adds_labels: Whether a case may get a label that its consensus lacks. One stray pixel of
            such a label turns a score of 1 into 0, so this takes evidence of its own.
        limit: A case that would move further than this Jaccard distance keeps its consensus.
    """

    shared: Numbers
    members: tuple[Numbers, ...]
    labels: tuple[int, ...]
    sides: tuple[Numbers, ...]
    adds_labels: bool = True
    limit: float = 1.0

    def leads(self, features: Features, pairs: Array) -> Array:
        """Of the rivals `pairs[0]` against the holders `pairs[1]`, as if labels may be added."""
        total = np.dot(np.array(self.shared, np.float32), features.shared)
        total += np.tensordot(np.array(self.members, np.float32), features.members)
        if self.labels:
            rival, holder = np.einsum("spk,skp->sp", self._sides_of(pairs), features.sides)
            total += rival - holder
        return np.asarray(total)

    def table(self, outline: Outline, held: list[int], kind: Kind) -> tuple[list[int], Array]:
        """The same sum for the core, on a case whose consensus has the labels `held`.

        Each listed label, and then any other, has a row: what it must lead by as a rival, a bias,
        and a weight for each of the core's features.
        """
        shared, members = np.array(self.shared), np.array(self.members)
        members[_TILTED] += np.outer(shared[_TILTS], outline.tilts)
        labels = sorted({0, *held, *self.labels})
        rows = np.zeros((len(labels) + 1, 2 + core.SHARED_FEATURES + members.size))
        rows[:, 2:] = np.concatenate([shared[_OF_CORE], members.T.ravel()])
        if not kind.has_labels:
            rows[:, 1] = np.sum(shared[_OF_CASE] * outline.features)
        elif self.labels:
            sides = self._sides_of(np.array(labels))
            rows[:-1, 1] = sides[:, 0]
            rows[:-1, 2 + core.SHARED_FEATURES + VALUE :: len(members)] += sides[:, 1:]
        rows /= 2 if kind.has_labels else 1
        rows[:, 0] = shared[STAY] + (shared[_IS_NEW] if self.adds_labels else np.inf)
        rows[np.searchsorted(labels, [0, *held]), 0] = shared[STAY]
        return labels, rows.astype(np.float32)

    def _sides_of(self, labels: Array) -> Any:
        """A row for each label, which is zeros for one that the model does not know."""
        places = np.minimum(np.searchsorted(self.labels, labels), len(self.labels) - 1)
        return np.array(self.sides)[places] * (np.take(self.labels, places) == labels)[..., None]


NO_CORRECTION = Correction((), (), (), (), limit=0)
