"""The objects of two masks, matched by their overlap."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from topovote._boxes import order_of
from topovote._core import shapes as core
from topovote._hausdorff import as_volume
from topovote._inputs.members import Array

# Jaccard indices from 0.5 to 0.95, in twentieths, so that they are compared exactly.
_LEVELS = np.arange(10, 20)


class Objects:
    """The connected components of each value; without a `connectivity`, the values themselves."""

    def __init__(self, mask: Array, connectivity: int | None, order: str) -> None:
        dtype = mask.dtype.newbyteorder("=")
        self.pieces = core.Pieces(as_volume(mask, dtype, order), connectivity)
        self.values: Array = self.pieces.values().astype(dtype)
        self.sizes = self.pieces.sizes()


class Matches(NamedTuple):
    """Each pair of a found and a true object that overlap, and the pixels that they share.

    `found_count` and `true_count` also count the objects that are in no pair.
    """

    found: Objects
    true: Objects
    found_count: int
    true_count: int
    ours: Array
    theirs: Array
    shared: Array
    unions: Array

    @classmethod
    def between(cls, found: Objects, true: Objects) -> Matches:
        ours, theirs, shared = found.pieces.overlaps(true.pieces)
        unions = found.sizes[ours] + true.sizes[theirs] - shared
        return cls(found, true, len(found.sizes), len(true.sizes), ours, theirs, shared, unions)

    @classmethod
    def of(cls, mask: Array, truth: Array) -> Matches:
        """Of two instance masks."""
        return cls.between(*(Objects(each, None, order_of(truth)) for each in (mask, truth)))

    def by_label(self) -> dict[int, Matches]:
        """Those among the components of each label."""
        found, true = (
            dict(zip(*np.unique(each.values, return_counts=True), strict=True))
            for each in (self.found, self.true)
        )
        labels = self.found.values[self.ours]
        alike = np.flatnonzero(labels == self.true.values[self.theirs])
        alike = alike[np.argsort(labels[alike], kind="stable")]
        labels, matches = labels[alike], {}
        for label in sorted(found.keys() | true.keys()):
            own = alike[labels.searchsorted(label) : labels.searchsorted(label, "right")]
            pairs = (each[own] for each in (self.ours, self.theirs, self.shared, self.unions))
            counts = int(found.get(label, 0)), int(true.get(label, 0))
            matches[int(label)] = Matches(self.found, self.true, *counts, *pairs)
        return matches

    def within(self, label: int) -> Matches:
        none = (np.zeros(0, np.intp),) * 4
        return self.by_label().get(label, Matches(self.found, self.true, 0, 0, *none))

    @property
    def _hits(self) -> Array:
        """The pairs whose Jaccard index is above 0.5, of which no object has two."""
        return 2 * self.shared > self.unions

    @property
    def found_ids(self) -> Array:
        """Of the objects that match. `true_ids` are those of their partners."""
        return self.found.values[self.ours[self._hits]]

    @property
    def true_ids(self) -> Array:
        return self.true.values[self.theirs[self._hits]]

    @property
    def objects(self) -> int:
        return self.found_count + self.true_count

    def mean_precision(self) -> float:
        hits = (20 * self.shared > _LEVELS[:, None] * self.unions).sum(axis=1)
        return float((hits / (self.objects - hits)).sum()) / len(_LEVELS)

    def object_f1(self) -> float:
        return 2 * int(np.count_nonzero(self._hits)) / self.objects

    def panoptic_quality(self) -> float:
        return 2 * float((self.shared / self.unions)[self._hits].sum()) / self.objects

    def best_pairs(self) -> Matches:
        """For each found object, only the pair with the highest Jaccard index."""
        by_quality = np.argsort(-self.shared / self.unions, kind="stable")
        best = by_quality[np.unique(self.ours[by_quality], return_index=True)[1]]
        pairs = (each[best] for each in (self.ours, self.theirs, self.shared, self.unions))
        return Matches(self.found, self.true, self.found_count, self.true_count, *pairs)


def lesion_dice(
    matches: Matches, matched: Array, near: Matches, neared: Array, sizes: Array, least_size: float
) -> float:
    """Each lesion's Dice index against the objects that are `near` it, and 0 for each other one.

    `matched` and `neared` give the lesion of each pair in the two, and `sizes` its pixels.
    """
    shared = np.bincount(matched, matches.shared, len(sizes))
    found = np.bincount(neared, near.found.sizes[near.ours], len(sizes))
    counts = sizes > least_size
    total = int(counts.sum()) + matches.found_count - len(np.unique(near.ours))
    return float((2 * shared[counts] / (found + sizes)[counts]).sum()) / total if total else 1.0
