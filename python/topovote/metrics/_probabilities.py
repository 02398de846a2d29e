"""The formulas that score probabilities."""

import functools
from typing import NamedTuple

import numpy as np

from topovote._core import fusion, quality
from topovote._inputs.members import Array, Members
from topovote._inputs.truth import blanked


class _Sums(NamedTuple):
    """Over the pixels: the lesser and the greater of found and true, and their squared difference.

    `gaps` has the sum of the differences for each bin of the found probability.
    """

    least: float
    greatest: float
    squares: float
    gaps: list[float]


class Probabilities(NamedTuple):
    """The probabilities of some `classes` together, beside the truth.

    `found` is the probability of class 1, or has the classes along a first axis; `true` is then a
    label map. `ones` stand for a probability of 1 in the two.
    """

    found: Array
    true: Array
    ones: tuple[float, float] = (1, 1)
    ignored: Array | None = None
    classes: tuple[int, ...] | None = None

    @property
    def _has_classes(self) -> bool:
        return self.found.ndim > self.true.ndim

    def by_label(self) -> dict[int, "Probabilities"]:
        if self.classes is not None:
            return {1: self}
        count = len(self.found) if self._has_classes else 2
        return {label: self._replace(classes=(label,)) for label in range(1, count)}

    def _of_classes(self) -> tuple[Array, Array, tuple[float, float]]:
        """The found and the true probability of the `classes`, and what stands for 1 in each."""
        assert self.classes is not None
        if self._has_classes:
            maps = [self.found[k] for k in self.classes if 0 <= k < len(self.found)]
            found = maps[0] if len(maps) == 1 else sum(maps, np.zeros_like(self.true, float))
            true = functools.reduce(np.logical_or, (self.true == k for k in self.classes))
            return found, true, (self.ones[0], 1)
        if self.classes == (1,):
            return self.found, self.true, self.ones
        back, fore = 0 in self.classes, 1 in self.classes
        shares = (
            np.divide(each, one, dtype=float)
            for each, one in zip((self.found, self.true), self.ones, strict=True)
        )
        found, true = (fore * each + back * (1 - each) for each in shares)
        return found, true, (1, 1)

    def _sums(self, threads: int, bins: int = 0) -> _Sums:
        found, true, ones = self._of_classes()
        # A pixel that is 0 in both adds to no sum.
        members = Members([blanked(found, self.ignored), blanked(true, self.ignored)])
        pair = fusion.Ensemble(members.core, fusion.Kind.probabilities, np.dtype(float), ones, 0.5)
        return _Sums(*quality.probability_scores(pair, bins, threads))

    def _mean(self, total: float) -> float:
        """Over the pixels that count."""
        ignored = 0 if self.ignored is None else int(np.count_nonzero(self.ignored))
        return total / max(self.true.size - ignored, 1)

    def soft_jaccard(self, threads: int) -> float:
        sums = self._sums(threads)
        return sums.least / sums.greatest if sums.greatest else 1.0

    def brier_score(self, threads: int) -> float:
        return self._mean(self._sums(threads).squares)

    def calibration_error(self, bins: int, threads: int) -> float:
        return self._mean(sum(map(abs, self._sums(threads, bins).gaps)))
