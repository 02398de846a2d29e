"""Where the slices of DICOM images lie. Positions are in DICOM's LPS millimetres."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydicom import Dataset

from topovote.io._errors import FileError
from topovote.io._formats.dicom.datasets import damaged, first, items, numbers, text
from topovote.io._image import Array

# By what share of the distance between slices a stated position may be off, for rounding.
SLACK = 0.1
# Slices that are nearer than this many millimetres lie at one place.
SAME_PLACE = 0.01


class Plane(NamedTuple):
    """The pixels of a slice: the steps to the next column and the next row, and how many."""

    across: tuple[float, ...]
    down: tuple[float, ...]
    columns: int
    rows: int

    @property
    def normal(self) -> Array:
        normal = np.cross(self.across, self.down)
        return np.asarray(normal / np.linalg.norm(normal))

    def is_like(self, other: "Plane") -> bool:
        if self == other or self[2:] != other[2:]:
            return self == other
        drift = np.abs(np.subtract(self[:2], other[:2])).max() * max(self[2:])
        return bool(drift < SLACK * np.linalg.norm(self.across))

    def affine(self, step: Array, origin: Array) -> Array:
        return np.vstack([np.column_stack([self.across, self.down, step, origin]), [0, 0, 0, 1]])


class Reference(NamedTuple):
    """What names an image, or a frame of one."""

    uid: str
    sop_class: str
    frame: int | None = None


class Slice(NamedTuple):
    reference: Reference
    position: tuple[float, ...]
    plane: Plane
    thickness: float
    path: Path


class Groups:
    """What a file says of each frame, whether for that frame, for all, or at its top level."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self._shared = dataset, first(dataset, "SharedFunctionalGroupsSequence")
        self.own = items(dataset, "PerFrameFunctionalGroupsSequence")
        self._plane: Plane | None = None

    @property
    def has_uneven_thickness(self) -> bool:
        own = (k for k, groups in enumerate(self.own) if "PixelMeasuresSequence" in groups)
        stated = [self.measure("SliceThickness", index) for index in own]
        return bool(stated) and max(stated) > (1 + 2 * SLACK) * min(stated)

    def of(self, index: int, keyword: str) -> Dataset:
        for groups in (*self.own[index : index + 1], self._shared):
            if keyword in groups and (found := groups[keyword].value):
                item: Dataset = found[0]
                return item
        return self._dataset

    def position(self, index: int) -> Array:
        """It is empty if the frame has none."""
        return numbers(self.of(index, "PlanePositionSequence"), "ImagePositionPatient")

    def orientation(self, index: int) -> Array:
        return numbers(self.of(index, "PlaneOrientationSequence"), "ImageOrientationPatient")

    def measure(self, keyword: str, index: int = 0) -> float:
        """A distance in millimetres, or 0 if it is not stated."""
        return float(np.abs(numbers(self.of(index, "PixelMeasuresSequence"), keyword)[:1]).sum())

    def plane(self, index: int) -> Plane:
        keywords = "PlaneOrientationSequence", "PixelMeasuresSequence"
        is_shared = not any(key in own for own in self.own[index : index + 1] for key in keywords)
        if is_shared and self._plane:
            return self._plane
        directions = self.orientation(index).reshape(2, 3)
        spacing = numbers(self.of(index, "PixelMeasuresSequence"), "PixelSpacing").reshape(2, 1)
        if not (np.allclose(directions @ directions.T, np.eye(2), atol=0.01) and spacing.all()):
            raise damaged("its pixel spacing or orientation is impossible")
        across, down = map(tuple, (directions * spacing[::-1]).tolist())
        plane = Plane(across, down, int(self._dataset.Columns), int(self._dataset.Rows))
        self._plane = plane if is_shared else self._plane
        return plane


def slices_of(dataset: Dataset, path: Path) -> Iterator[Slice]:
    """Those of an image file that have a place in the patient."""
    groups = Groups(dataset)
    names = text(dataset, "SOPInstanceUID"), text(dataset, "SOPClassUID")
    for index in range(len(groups.own) or int(dataset.get("NumberOfFrames") or 1) == 1):
        # A screenshot may have inherited the position of a slice, and nothing else.
        has_plane = groups.measure("PixelSpacing", index) and groups.orientation(index).size
        if has_plane and (position := groups.position(index)).size:
            reference = Reference(*names, index + 1 if groups.own else None)
            thickness = groups.measure("SpacingBetweenSlices") or groups.measure("SliceThickness")
            place = tuple(position.reshape(3).tolist())
            yield Slice(reference, place, groups.plane(index), thickness, path)


def direction_of(positions: Array, plane: Plane) -> Array:
    """The way from slice to slice, per millimetre of height. A tilted gantry leans it."""
    heights, normal = positions @ plane.normal, plane.normal
    rises, low, high = heights - heights.min(), heights.argmin(), heights.argmax()
    leaning = (positions[high] - positions[low]) / max(rises.max(), SAME_PLACE)
    for direction in (normal, leaning):
        aside = np.abs(positions - positions[low] - rises[:, None] * direction).max()
        if aside < 2 * SLACK * np.linalg.norm(plane.across):
            return np.asarray(direction)
    raise FileError("its slices do not lie one behind the other")


def nearest(ascending: Array, values: Array) -> Array:
    """The index of the entry that is nearest to each value."""
    return np.asarray(np.searchsorted((ascending[1:] + ascending[:-1]) / 2, values))


@dataclass(frozen=True, eq=False, repr=False)
class Series:
    """Parallel slices in the order of their height, on a grid of evenly spaced levels.

    If the slices are not evenly spaced, the grid is as fine as their smallest distance, and each
    level repeats the slice that is nearest to it.

    Attributes:
        levels: The level of each slice.
        has_twins: Further images lie at the same places, as those of other times or echoes do.
    """

    uid: str
    slices: tuple[Slice, ...]
    heights: Array
    levels: Array
    affine: Array
    has_twins: bool

    @classmethod
    def of(cls, uid: str, slices: Sequence[Slice]) -> "Series":
        """Of slices at one place, the first is taken."""
        plane, positions = slices[0].plane, np.array([each.position for each in slices])
        heights = positions @ plane.normal
        order = np.argsort(heights)
        starts = np.flatnonzero(np.diff(heights[order], prepend=-np.inf) > SAME_PLACE)
        kept = np.minimum.reduceat(order, starts)
        heights, levels = heights[kept], np.arange(len(kept))
        rises = heights - heights[0]
        step = rises[-1] / levels[-1] if levels[-1] else slices[0].thickness or 1.0
        if np.abs(rises - levels * step).max() > SLACK * step:
            count = round(rises[-1] / np.diff(rises).min())
            while not np.diff(levels := np.rint(rises / rises[-1] * count).astype(int)).all():
                count += 1
            step = rises[-1] / count
        affine = plane.affine(direction_of(positions[kept], plane) * step, positions[kept[0]])
        ordered = tuple(slices[index] for index in kept)
        return cls(uid, ordered, heights, levels, affine, len(kept) < len(slices))

    @property
    def plane(self) -> Plane:
        return self.slices[0].plane

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.plane.columns, self.plane.rows, int(self.levels[-1]) + 1

    @property
    def step(self) -> float:
        return float(self.affine[:3, 2] @ self.plane.normal)

    @property
    def is_even(self) -> bool:
        return len(self.slices) == self.shape[2]

    def slices_at(self, points: Array, slack: float = SLACK) -> Array:
        """The index of the slice that each point lies on, or -1."""
        heights = points @ self.plane.normal
        found = nearest(self.heights, heights)
        return np.where(np.abs(heights - self.heights[found]) <= slack * self.step, found, -1)

    def repeats(self) -> Iterator[tuple[int, int]]:
        """Each level that has no slice, and the level that it repeats."""
        spare = np.setdiff1d(np.arange(self.shape[2]), self.levels)
        sources = self.levels[nearest(self.heights, self.heights[0] + spare * self.step)]
        return zip(spare.tolist(), sources.tolist(), strict=True)
