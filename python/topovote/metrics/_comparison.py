"""The formulas, label by label, on two hard masks in one coding."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from topovote._hausdorff import Shapes, hausdorff_by_label
from topovote._members import Array

ByLabel: TypeAlias = dict[int, float]
# Small enough that the temporaries of a step stay in the cache.
CHUNK = 1 << 18


class Structures(Shapes):
    """A mask that remembers its skeletons and pieces, as a truth is compared many times."""

    def __init__(self, mask: Array, spacing: Sequence[float]) -> None:
        super().__init__(mask, spacing)
        self._skeletons: dict[int, tuple[Array, ...]] = {}
        self._pieces: dict[tuple[int, int | None], int] = {}

    def _cropped(self, label: int) -> tuple[Array, Array]:
        """One label within its bounding box, and the corner of the box."""
        low, high = self.edges[label].min(axis=1), self.edges[label].max(axis=1)
        return self.mask[tuple(map(slice, low, high + 1))] == label, low

    def skeleton(self, label: int) -> tuple[Array, ...]:
        from skimage.morphology import skeletonize

        if label not in self._skeletons:
            shape, corner = self._cropped(label)
            is_slice = shape.ndim == 3 and 1 in self.mask.shape
            flat = shape.squeeze(self.mask.shape.index(1)) if is_slice else shape
            thin = skeletonize(np.ascontiguousarray(flat)).reshape(shape.shape)
            # Thinning in 3D erases some small, even-sided bodies whole.
            self._skeletons[label] = tuple((np.argwhere(thin if thin.any() else shape) + corner).T)
        return self._skeletons[label]

    def pieces(self, label: int, connectivity: int | None) -> int:
        from scipy import ndimage

        if label in self.edges and (label, connectivity) not in self._pieces:
            shape = self._cropped(label)[0]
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

    def __init__(self, found: Structures, true: Structures, pixels: int) -> None:
        self.found, self.true, self.pixels = found, true, pixels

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
        def between_edges(label: int) -> float:
            there = self.found.edge_distances(self.true, label)
            back = self.true.edge_distances(self.found, label)
            sides = [np.append(there, back)] if pooled else [there, back]
            return max(float(np.percentile(side, percentile)) for side in sides)

        return {
            label: between_edges(label) if o.found and o.true else self.true.diagonal
            for label, o in self.overlaps.items()
        }

    def cl_dice(self) -> ByLabel:
        def on_centre_lines(label: int) -> float:
            precision = np.mean(self.true.mask[self.found.skeleton(label)] == label)
            recall = np.mean(self.found.mask[self.true.skeleton(label)] == label)
            return float(2 * precision * recall / ((precision + recall) or 1))

        return {k: on_centre_lines(k) if o.both else 0.0 for k, o in self.overlaps.items()}

    def component_error(self, connectivity: int | None = None) -> ByLabel:
        return {
            k: float(abs(self.found.pieces(k, connectivity) - self.true.pieces(k, connectivity)))
            for k in self.overlaps
        }


class Metric(NamedTuple):
    """A share runs from 0 to 1, which is best. The others are errors, from 0 up."""

    title: str
    by_label: Callable[[Comparison], ByLabel]
    is_share: bool


METRICS = {
    "jaccard": Metric("Jaccard", Comparison.jaccard, True),
    "dice": Metric("Dice", Comparison.dice, True),
    "accuracy": Metric("Accuracy", Comparison.accuracy, True),
    "hausdorff": Metric("Hausdorff", Comparison.hausdorff, False),
    "hd95": Metric("HD95", Comparison.hd95, False),
    "cl_dice": Metric("Centre-line Dice", Comparison.cl_dice, True),
    "component_error": Metric("Component error", Comparison.component_error, False),
}


def mean_over_labels(scores: Mapping[int, float] | Mapping[str, float], is_share: bool) -> float:
    """Empty against empty is perfect."""
    return sum(scores.values()) / len(scores) if scores else float(is_share)
