"""The formulas, label by label, on two masks in one coding."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from topovote._core import shapes as core
from topovote._hausdorff import Shapes, as_volume, hausdorff_by_label
from topovote._inputs.members import Array
from topovote.metrics._objects import Matches, lesion_dice
from topovote.metrics._probabilities import Probabilities
from topovote.metrics._rules import Rules
from topovote.metrics._structures import Structures

ByLabel: TypeAlias = dict[int, float]
_PIXELS_WORTH_A_THREAD = 1 << 19


class Overlap(NamedTuple):
    """The pixels of one label in the mask, in the truth and in both."""

    found: int
    true: int
    both: int


def _count_labels(found: Array, true: Array, order: str) -> dict[int, Overlap]:
    dtype = np.result_type(found, true).newbyteorder("=")
    counts = core.count_labels(as_volume(found, dtype, order), as_volume(true, dtype, order))
    labels = np.array(list(counts), f"u{dtype.itemsize}").view(dtype)
    return {
        label: Overlap(*own)
        for label, own in sorted(zip(map(int, labels), counts.values(), strict=True))
    }


class Comparison:
    """A mask beside its truth. Each score covers the labels that either holds.

    Instance masks have the one label 1. What several scores need is worked out once.
    """

    def __init__(
        self,
        found: Structures,
        true: Structures,
        rules: Rules,
        threads: int,
        probabilities: Probabilities | None = None,
    ) -> None:
        self.found, self.true, self.rules, self.probabilities = found, true, rules, probabilities
        self.threads = min(threads, true.mask.size // _PIXELS_WORTH_A_THREAD)

    @cached_property
    def pixels(self) -> int:
        """Those that count."""
        ignored = self.true.ignored
        return self.true.mask.size - (0 if ignored is None else int(np.count_nonzero(ignored)))

    def merged(self, labels: tuple[int, ...]) -> Comparison:
        """The same pair, with these labels together as its label 1."""
        found, true = self.found.merged(labels), self.true.merged(labels)
        probabilities = self.probabilities and self.probabilities._replace(classes=labels)
        return Comparison(found, true, self.rules, self.threads, probabilities)

    def _both_ways(
        self, measure: Callable[[Structures, Structures, int], Any], labels: Sequence[int]
    ) -> dict[int, Sequence[Any]]:
        """For each label, `measure` from the mask to the truth, and back."""
        sides = (self.found, self.true)
        tasks = (sides * len(labels), sides[::-1] * len(labels), [k for k in labels for _ in sides])
        if self.threads > 1:
            with ThreadPoolExecutor(self.threads) as pool:
                list(pool.map(lambda side: side.boxes, sides))
                results = list(pool.map(measure, *tasks))
        else:
            results = list(map(measure, *tasks))
        return {label: results[2 * k : 2 * k + 2] for k, label in enumerate(labels)}

    @cached_property
    def _counts(self) -> dict[int, Overlap]:
        masks = self.found.mask, self.true.mask
        if self.found.has_ids or self.true.has_ids:
            masks = masks[0] != 0, masks[1] != 0
        return _count_labels(*masks, self.true.order)

    @cached_property
    def overlaps(self) -> dict[int, Overlap]:
        return {label: overlap for label, overlap in self._counts.items() if label}

    def jaccard(self) -> ByLabel:
        return {k: o.both / (o.found + o.true - o.both) for k, o in self.overlaps.items()}

    def dice(self) -> ByLabel:
        return {k: 2 * o.both / (o.found + o.true) for k, o in self.overlaps.items()}

    def accuracy(self) -> ByLabel:
        return {
            k: 1 - (o.found + o.true - 2 * o.both) / self.pixels for k, o in self.overlaps.items()
        }

    def pixel_accuracy(self) -> float:
        wrong = sum(overlap.true - overlap.both for overlap in self._counts.values())
        return 1 - wrong / max(self.pixels, 1)

    def precision(self) -> ByLabel:
        return {k: o.both / max(o.found, 1) for k, o in self.overlaps.items()}

    def recall(self) -> ByLabel:
        return {k: o.both / max(o.true, 1) for k, o in self.overlaps.items()}

    @property
    def _pixel_volume(self) -> float:
        return float(math.prod(self.true.spacing))

    def volume_error(self) -> ByLabel:
        return {k: abs(o.found - o.true) * self._pixel_volume for k, o in self.overlaps.items()}

    def relative_volume_error(self) -> ByLabel:
        return {k: abs(o.found - o.true) / (o.true or o.found) for k, o in self.overlaps.items()}

    def hausdorff(self) -> ByLabel:
        return hausdorff_by_label(self.found, self.true)

    @cached_property
    def _edge_distances(self) -> dict[int, Sequence[Array]]:
        shared = [k for k, o in self.overlaps.items() if o.found and o.true]
        return self._both_ways(Shapes.edge_distances, shared)

    def _of_edges(self, formula: Callable[[Sequence[Array]], Any], one_empty: float) -> ByLabel:
        scores = {label: float(formula(sides)) for label, sides in self._edge_distances.items()}
        return dict.fromkeys(self.overlaps, one_empty) | scores

    def hd95(self) -> ByLabel:
        def greater_percentile(sides: Sequence[Array]) -> float:
            sides = [np.concatenate(sides)] if self.rules.pooled else sides
            return max(float(np.percentile(side, self.rules.percentile)) for side in sides)

        return self._of_edges(greater_percentile, self.true.diagonal)

    def assd(self) -> ByLabel:
        return self._of_edges(lambda sides: np.concatenate(sides).mean(), self.true.diagonal)

    def surface_dice(self) -> ByLabel:
        # Files hold their spacing in float32, in which 0.8 is a little more than 0.8.
        tolerance = np.float32(self.rules.tolerance)
        return self._of_edges(
            lambda sides: np.mean(np.concatenate(sides, dtype=np.float32) <= tolerance), 0.0
        )

    def cl_dice(self) -> ByLabel:
        touching = [k for k, o in self.overlaps.items() if o.both]
        shares = self._both_ways(Structures.skeleton_share_in, touching)
        scores = {k: 2 * a * b / ((a + b) or 1) for k, (a, b) in shares.items()}
        return dict.fromkeys(self.overlaps, 0.0) | scores

    def _matched(self, found: Structures, true: Structures) -> Matches:
        connectivity, order = self.rules.connectivity, self.true.order
        return Matches.between(
            found.objects(connectivity, order), true.objects(connectivity, order)
        )

    @cached_property
    def _matches(self) -> dict[int, Matches]:
        matches = self._matched(self.found, self.true)
        if self.found.has_ids or self.true.has_ids:
            return {1: matches} if matches.objects else {}
        return matches.by_label()

    def component_error(self) -> ByLabel:
        return {k: float(abs(m.found_count - m.true_count)) for k, m in self._matches.items()}

    def mean_precision(self) -> ByLabel:
        return {k: matches.mean_precision() for k, matches in self._matches.items()}

    def object_f1(self) -> ByLabel:
        return {k: matches.object_f1() for k, matches in self._matches.items()}

    def panoptic_quality(self) -> ByLabel:
        return {k: matches.panoptic_quality() for k, matches in self._matches.items()}

    def _lesion_dice(self, label: int, matches: Matches) -> float:
        true, least = matches.true, self.rules.min_volume / self._pixel_volume
        if self.true.has_ids:
            # Instances touch, so an object that reaches into a neighbour is not also part of that.
            best = matches.best_pairs()
            return lesion_dice(best, best.theirs, best, best.theirs, true.sizes, least)
        if not self.rules.dilation:
            own = np.flatnonzero(true.values == label)
            lesions = np.searchsorted(own, matches.theirs)
            return lesion_dice(matches, lesions, matches, lesions, true.sizes[own], least)
        grown = self.true.grown(label, self.rules.dilation)
        near, parts = (self._matched(s, grown).within(label) for s in (self.found, self.true))
        lesion_of = np.zeros(len(true.sizes), np.intp)
        lesion_of[parts.ours] = parts.theirs
        sizes = np.bincount(parts.theirs, parts.shared)
        return lesion_dice(matches, lesion_of[matches.theirs], near, near.theirs, sizes, least)

    def lesion_dice(self) -> ByLabel:
        return {k: self._lesion_dice(k, matches) for k, matches in self._matches.items()}

    @property
    def _classes(self) -> dict[int, Probabilities]:
        assert self.probabilities is not None
        return self.probabilities.by_label()

    def soft_jaccard(self) -> ByLabel:
        return {k: each.soft_jaccard(self.threads) for k, each in self._classes.items()}

    def brier_score(self) -> ByLabel:
        return {k: each.brier_score(self.threads) for k, each in self._classes.items()}

    def calibration_error(self) -> ByLabel:
        bins = self.rules.bins
        return {k: each.calibration_error(bins, self.threads) for k, each in self._classes.items()}
