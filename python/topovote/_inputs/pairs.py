"""Joint histograms of two members' values, and the shapes in them that tell kinds apart.

A diagonal is label maps, a band is probabilities, a permutation is instance ids or another
numbering, and a crossed 2 x 2 is an inverted member.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from topovote._inputs.members import Array

# Past this many cells the members are not label maps, and the rarest cells add nothing.
_MOST_CELLS = 1 << 18
# A value is matched if the other member repeats it on this share of their common foreground.
_MATCHED_SHARE = 0.3
# A value that the other member repeats on less than this share stands for something else there.
_STRAY_SHARE = 0.1
_LEAST_SHAPE_PIXELS = 4


def dot(one: Array, other: Array) -> float:
    """Without BLAS, whose threads would go on spinning on the cores that the vote needs."""
    return float((one * other).sum())


def _narrowed(whole_numbers: Array) -> Array:
    """As 16 bits where they fit, which NumPy sorts in linear time."""
    fits = whole_numbers.min(initial=0) >= 0 and whole_numbers.max(initial=0) < 2**16
    return whole_numbers.astype(np.uint16) if fits else whole_numbers


def _group(*keys: Array) -> Array:
    """A number for each cell, which is the same where all `keys` are."""
    order = np.lexsort([_narrowed(key) for key in keys[::-1]])
    is_new = np.zeros(len(order), bool)
    for key in keys:
        ordered = key[order]
        is_new[1:] |= ordered[1:] != ordered[:-1]
    numbers = np.empty(len(order), np.intp)
    numbers[order] = is_new.cumsum()
    return numbers


def _totals(groups: Array, pixels: Array) -> Array:
    """For each cell, the pixels of its whole group."""
    return np.bincount(groups, pixels)[groups]


class Side(NamedTuple):
    """For each cell, how the value that one member holds there fares in the whole histogram.

    Attributes:
        area: The pixels at which the member holds that value.
        shared: Those of them at which the other member is not 0.
        repeated: Those at which the other member holds the same value.
    """

    area: Array
    shared: Array
    repeated: Array

    @property
    def is_unmatched(self) -> Array:
        return self.repeated < _MATCHED_SHARE * self.shared


class Pairs:
    """The cells of the histograms of several pairs of members, without those of 0 against 0.

    In each cell, `pixels` hold `ours` in member `first` and `theirs` in member `second`, and
    `pair` numbers those two members.
    """

    def __init__(self, cells: Array) -> None:
        self.cells = cells
        pair, self.ours, self.theirs, self.first, self.second, self.pixels = cells.T.copy()
        self.pair = pair.astype(np.intp)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        cells = np.concatenate([part.cells for part in parts])
        groups = _group(*cells.T[:3])
        merged = np.empty((groups.max(initial=-1) + 1, cells.shape[1]))
        merged[groups] = cells
        merged[:, -1] = np.bincount(groups, cells[:, -1])
        if len(merged) > _MOST_CELLS:
            merged = merged[np.argpartition(merged[:, -1], -_MOST_CELLS)[-_MOST_CELLS:]]
        return cls(merged)

    def __reduce__(self) -> tuple[type[Self], tuple[Array]]:
        return type(self), (self.cells,)

    def members_of(self, pair: int) -> tuple[int, int]:
        cell = int(np.argmax(self.pair == pair))
        return int(self.first[cell]), int(self.second[cell])

    def per_pair(self, cells: Array) -> Array:
        """The pixels of each pair in the cells that are flagged."""
        return np.bincount(self.pair, self.pixels * cells)

    @cached_property
    def foreground(self) -> float:
        """The most pixels that one pair of members marks."""
        return float(np.bincount(self.pair, self.pixels).max(initial=0))

    @cached_property
    def is_shared(self) -> Array:
        return np.logical_and(self.ours, self.theirs)  # type: ignore[no-any-return]

    @cached_property
    def is_equal(self) -> Array:
        return self.ours == self.theirs  # type: ignore[no-any-return]

    def _side(self, values: Array) -> Side:
        groups = _group(self.pair, values)
        counted = (self.pixels, self.pixels * self.is_shared, self.pixels * self.is_equal)
        return Side(*(_totals(groups, pixels) for pixels in counted))

    @cached_property
    def our_side(self) -> Side:
        return self._side(self.ours)

    @cached_property
    def their_side(self) -> Side:
        return self._side(self.theirs)

    @cached_property
    def jaccard(self) -> Array:
        """For each cell, the Jaccard index of where one member holds its value and the other."""
        either = self.our_side.area + self.their_side.area - self.pixels
        return self.pixels / either  # type: ignore[no-any-return]

    def is_diagonal(self, pixels: int) -> bool:
        """Whether the members plainly draw the same shapes in the same values.

        It is a quick test that most label maps pass, and it needs the cells in the core's order.
        """
        if not len(self.cells):
            return False
        repeated = self.pixels * self.is_equal
        is_new_row = (self.pair[1:] != self.pair[:-1]) | (self.ours[1:] != self.ours[:-1])
        starts = np.concatenate(([True], is_new_row)).nonzero()[0]
        spare = np.add.reduceat(repeated - _MATCHED_SHARE * self.pixels * self.is_shared, starts)
        marked = self.pixels.sum()
        has_floor = marked > 0.75 * pixels * (self.pair[-1] + 1)
        return bool(spare.min() >= 0 and 2 * repeated.sum() > marked and not has_floor)

    def renumbered(self, least_jaccard: float) -> Array:
        """The cells in which two members draw the same shape with different numbers."""
        strays = np.maximum(self.our_side.repeated, self.their_side.repeated)
        return (  # type: ignore[no-any-return]
            self.is_shared
            & (self.jaccard >= least_jaccard)
            & (self.pixels >= _LEAST_SHAPE_PIXELS)
            & (strays < _STRAY_SHARE * self.pixels)
        )

    @cached_property
    def agreed(self) -> Array:
        """The values whose shapes much overlap between two members."""
        is_agreed = self.is_equal & (self.jaccard >= 0.5) & (self.first != self.second)
        return np.unique(self.ours[is_agreed])

    @cached_property
    def unmatched_values(self) -> int:
        """How many values the worst pair fails to match, if those are most of its values.

        Stray pixels are unmatched too, but they lie on values that are matched.
        """
        ours = self.is_shared & self.our_side.is_unmatched
        both = ours & self.their_side.is_unmatched
        if not both.any():
            return 0
        # Each cell counts as its share of its value, so these sums count values.
        as_values = np.divide(
            self.pixels, self.our_side.shared, np.zeros(len(both)), where=self.is_shared
        )
        values, unmatched, mutual = (
            np.bincount(self.pair, as_values * cells) for cells in (self.is_shared, ours, both)
        )
        is_most = (2 * unmatched > values) & (4 * mutual > unmatched)
        return round(float(unmatched[is_most].max(initial=0)))

    @cached_property
    def concentration(self) -> float:
        """The share of the differing pixels at which one value decides the other, as ids do."""
        differs = self.is_shared & ~self.is_equal
        # Either may decide, as one member may join objects that the other keeps apart. A member
        # that is saturated meets every value of a probability map, which shows nothing.
        smaller = np.minimum(self.our_side.shared, self.their_side.shared)
        decides = (2 * self.pixels >= smaller) & (self.pixels >= _LEAST_SHAPE_PIXELS)
        is_saturated = np.isin(np.maximum(self.ours, self.theirs), (254, 255, 65534, 65535))
        decides &= ~is_saturated
        total = dot(self.pixels, differs)
        return dot(self.pixels, differs & decides) / total if total else 1.0

    @property
    def correlation(self) -> float:
        """That of the values where the members differ, in the pair that differs most."""
        differs = self.is_shared & ~self.is_equal
        cells = differs & (self.pair == self.per_pair(differs).argmax())
        ours, theirs = (each[cells] - each[cells].mean() for each in (self.ours, self.theirs))
        return dot(ours, theirs) / max(math.sqrt(dot(ours, ours) * dot(theirs, theirs)), 1)

    def histogram(self, member: int) -> tuple[Array, Array]:
        """The values of one member but 0, in rising order, and their pixels."""
        for members, values in ((self.first, self.ours), (self.second, self.theirs)):
            cells = np.flatnonzero(members == member)
            if len(cells := cells[values[cells] != 0]):
                cells = cells[self.pair[cells] == self.pair[cells[0]]]
                distinct, which = np.unique(values[cells], return_inverse=True)
                return distinct, np.bincount(which, self.pixels[cells])
        return np.empty(0), np.empty(0)

    def overlaps(self, least: Array) -> dict[tuple[int, int], float]:
        """Each pair's Jaccard index, where member k is foreground from `least[k]` up."""
        ours = self.ours >= least[self.first.astype(np.intp)]
        theirs = self.theirs >= least[self.second.astype(np.intp)]
        both, either = self.per_pair(ours & theirs), self.per_pair(ours | theirs)
        return {
            self.members_of(pair): float(both[pair] / either[pair])
            for pair in np.flatnonzero(either).tolist()
        }
