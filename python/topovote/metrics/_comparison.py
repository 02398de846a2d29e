"""The formulas, label by label, on two hard masks in one coding."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from topovote._core import shapes as core
from topovote._hausdorff import Shapes, hausdorff_by_label
from topovote._inputs.members import Array

ByLabel: TypeAlias = dict[int, float]
# Small enough that the temporaries of a step stay in the cache.
CHUNK = 1 << 18
_PIXELS_WORTH_A_THREAD = 1 << 19


class Structures(Shapes):
    """A mask that remembers its skeletons and pieces, as a truth is compared many times."""

    def __init__(self, mask: Array, spacing: Sequence[float]) -> None:
        super().__init__(mask, spacing)
        self._skeletons: dict[int, Array] = {}
        self._pieces: dict[tuple[int, int | None], int] = {}

    def skeleton_share_in(self, other: Shapes, label: int) -> float:
        box = self.boxes[label]
        if label not in self._skeletons:
            self._skeletons[label] = np.flatnonzero(self._thinned(self.mask[box] == label))
        inside = other.mask[box]
        return float(
            np.mean(inside[np.unravel_index(self._skeletons[label], inside.shape)] == label)
        )

    def _thinned(self, shape: Array) -> Array:
        if shape.ndim == 3 and 1 not in self.mask.shape:
            voxels = np.zeros(np.add(shape.shape, 2), np.uint8)
            voxels[1:-1, 1:-1, 1:-1] = shape
            core.thin(voxels)
            # Thinning in 3D erases some small, even-sided bodies whole.
            return voxels[1:-1, 1:-1, 1:-1].view(bool) if voxels.any() else shape
        from skimage.morphology import skeletonize

        flat = shape.squeeze(self.mask.shape.index(1)) if shape.ndim == 3 else shape
        return np.asarray(skeletonize(np.ascontiguousarray(flat)))

    def pieces(self, label: int, connectivity: int | None) -> int:
        from scipy import ndimage

        if label in self.boxes and (label, connectivity) not in self._pieces:
            shape = self.mask[self.boxes[label]] == label
            touching = ndimage.generate_binary_structure(shape.ndim, connectivity or shape.ndim)
            shape = shape.T if self.order == "F" else shape
            self._pieces[label, connectivity] = int(ndimage.label(shape, touching)[1])
        return self._pieces.get((label, connectivity), 0)


class Overlap(NamedTuple):
    """The pixels of one label in the mask, in the truth and in both."""

    found: int
    true: int
    both: int


def _count_runs(found: Array, true: Array, totals: dict[int, list[int]]) -> int:
    """Adds to each label's overlap, and returns the pixels that differ.

    Masks are made of long runs, so counting those costs little whatever the number of labels.
    """
    starts = np.append(0, np.flatnonzero((found[1:] != found[:-1]) | (true[1:] != true[:-1])) + 1)
    lengths = np.diff(starts, append=len(found))
    found, true = found[starts], true[starts]
    agreed = lengths * (found == true)
    for column, (values, sizes) in enumerate(((found, lengths), (true, lengths), (true, agreed))):
        if values.min() >= 0 and values.max() < 4096:
            counts = np.bincount(values.astype(np.intp), sizes)
            labels = np.flatnonzero(counts)
            counts = counts[labels]
        else:
            labels, codes = np.unique(values, return_inverse=True)
            counts = np.bincount(codes, sizes)
        for label, count in zip(labels.tolist(), counts.tolist(), strict=True):
            totals.setdefault(label, [0, 0, 0])[column] += int(count)
    return int(lengths.sum() - agreed.sum())


class Comparison:
    """A mask beside its truth. Each score covers the labels that either holds.

    Pixels to ignore are background in both, and are not among the `pixels` that count.
    """

    def __init__(self, found: Structures, true: Structures, pixels: int, threads: int) -> None:
        self.found, self.true, self.pixels = found, true, pixels
        self.threads = min(threads, pixels // _PIXELS_WORTH_A_THREAD)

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
    def _counts(self) -> tuple[dict[int, Overlap], int]:
        found, true = (each.mask.ravel(self.true.order) for each in (self.found, self.true))
        totals: dict[int, list[int]] = {}
        sizes, wrong = np.zeros(3, np.int64), 0
        for start in range(0, len(true), CHUNK):
            a, b = found[start : start + CHUNK], true[start : start + CHUNK]
            if a.dtype == b.dtype == bool:
                sizes += [np.count_nonzero(each) for each in (a, b, np.logical_and(a, b))]
            else:
                wrong += _count_runs(a, b, totals)
        if sizes.any():
            totals[1], wrong = sizes.tolist(), int(sizes[0] + sizes[1] - 2 * sizes[2])
        return {label: Overlap(*totals[label]) for label in sorted(totals) if label}, wrong

    @property
    def overlaps(self) -> dict[int, Overlap]:
        return self._counts[0]

    def jaccard(self) -> ByLabel:
        return {k: o.both / (o.found + o.true - o.both) for k, o in self.overlaps.items()}

    def dice(self) -> ByLabel:
        return {k: 2 * o.both / (o.found + o.true) for k, o in self.overlaps.items()}

    def accuracy(self) -> ByLabel:
        return {
            k: 1 - (o.found + o.true - 2 * o.both) / self.pixels for k, o in self.overlaps.items()
        }

    def pixel_accuracy(self) -> float:
        return 1 - self._counts[1] / max(self.pixels, 1)

    def hausdorff(self) -> ByLabel:
        return hausdorff_by_label(self.found, self.true)

    def hd95(self, percentile: float = 95, pooled: bool = False) -> ByLabel:
        shared = [k for k, o in self.overlaps.items() if o.found and o.true]
        scores = dict.fromkeys(self.overlaps, self.true.diagonal)
        for label, sides in self._both_ways(Shapes.edge_distances, shared).items():
            sides = [np.concatenate(sides)] if pooled else sides
            scores[label] = max(float(np.percentile(side, percentile)) for side in sides)
        return scores

    def cl_dice(self) -> ByLabel:
        touching = [k for k, o in self.overlaps.items() if o.both]
        shares = self._both_ways(Structures.skeleton_share_in, touching)
        scores = {k: 2 * a * b / ((a + b) or 1) for k, (a, b) in shares.items()}
        return dict.fromkeys(self.overlaps, 0.0) | scores

    def component_error(self, connectivity: int | None = None) -> ByLabel:
        counts = self._both_ways(lambda own, _, k: own.pieces(k, connectivity), list(self.overlaps))
        return {k: float(abs(found - true)) for k, (found, true) in counts.items()}


class Metric(NamedTuple):
    """A share runs from 0 to 1, which is best. The others are errors, from 0 up.

    `by_label` is None for a score of probabilities or of objects, which labels cannot give.
    """

    title: str
    by_label: Callable[[Comparison], ByLabel] | None
    is_share: bool


METRICS = {
    "jaccard": Metric("Jaccard", Comparison.jaccard, True),
    "soft_jaccard": Metric("Soft Jaccard", None, True),
    "dice": Metric("Dice", Comparison.dice, True),
    "accuracy": Metric("Accuracy", Comparison.accuracy, True),
    "hausdorff": Metric("Hausdorff", Comparison.hausdorff, False),
    "hd95": Metric("HD95", Comparison.hd95, False),
    "cl_dice": Metric("Centre-line Dice", Comparison.cl_dice, True),
    "component_error": Metric("Component error", Comparison.component_error, False),
    "mean_precision": Metric("Mean precision", None, True),
    "object_f1": Metric("Object F1", None, True),
}


def mean_over_labels(scores: Mapping[int, float] | Mapping[str, float], is_share: bool) -> float:
    """Empty against empty is perfect."""
    return sum(scores.values()) / len(scores) if scores else float(is_share)
