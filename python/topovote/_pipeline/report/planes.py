"""The part of a slice that one picture shows, with its scale."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from topovote._boxes import box_of
from topovote._pipeline.report.masks import Cut
from topovote._pipeline.report.painting import Sheet
from topovote._pipeline.report.view import View
from topovote.io._image import Array

# A larger slice is cropped and never shrunk, which would lose what is thin.
_MOST_PIXELS = 1200
_LEAST_PIXELS = 24
_MARGIN = 1.3
_LINE_PIXELS = 3
_UNITS = ((1, "mm"), (1e-3, "µm"), (1e-6, "nm"))


def whole_slice(axis: int, point: Sequence[int]) -> Cut:
    return tuple(point[axis] if other == axis else slice(None) for other in range(3))


class Plane(NamedTuple):
    """A crop of the slice across `axis`.

    Attributes:
        voxel: The row and the column of the place that the planes go through.
        ends: For its rows and its columns, whether the first and the last are those of the slice.
        extent: Its height and width, in millimetres if those are known.
        frame: The same of the frame round it, which is as large or larger.
    """

    axis: int
    cut: Cut
    shape: tuple[int, ...]
    voxel: tuple[int, ...]
    ends: Array
    extent: Array
    frame: Array
    in_millimetres: bool

    @classmethod
    def round(
        cls, view: View, axis: int, point: Sequence[int], marks: Array, context: float
    ) -> Self:
        """It holds the `marks` of its slice, and at least the share `context` of the image."""
        steps, at = np.delete(view.proportions, axis), np.delete(point, axis)
        low, high = np.array([[side.start, side.stop] for side in box_of(marks)]).T
        low, high = (np.minimum(low, at), np.maximum(high, at + 1)) if high.any() else (at, at + 1)
        least = max(_LEAST_PIXELS * steps.min(), context * (steps * marks.shape).max())
        side = max(_MARGIN * ((high - low) * steps).max(), least)
        middle = (low + high) / 2
        if side > _MOST_PIXELS * steps.min():
            side, middle = _MOST_PIXELS * steps.min(), at
        shape = np.minimum(np.ceil(side / steps).astype(int), marks.shape)
        start = np.clip((middle - shape / 2).round().astype(int), 0, marks.shape - shape)
        cut: list[int | slice] = list(map(slice, start.tolist(), (start + shape).tolist()))
        cut.insert(axis, point[axis])
        extent = shape * steps
        # Planes that stand side by side get frames of one shape.
        frame = np.maximum(
            extent, extent.max() * (1 if len(view.cuts) > 1 else np.array([0.4, 0.8]))
        )
        is_known = bool(np.delete(view.steps, axis).all())
        ends = np.stack([start == 0, start + shape == marks.shape], axis=1)
        return cls(axis, tuple(cut), tuple(shape), tuple(at - start), ends, extent, frame, is_known)

    def sheet(self, pixels: int) -> Sheet:
        """Of about so many pixels across its frame, and at least one for each voxel."""
        wanted = pixels * self.extent / self.frame.max()
        finer = max(1, *(self.shape / wanted))
        size = np.ceil(finer * wanted).astype(int).clip(max=_MOST_PIXELS)
        return Sheet(self.shape, size.tolist(), self.ends, round(_LINE_PIXELS * finer))

    @property
    def scale(self) -> tuple[str, float]:
        """A round length, and its share of the frame's width."""
        most = self.frame[1] / 4
        power = 10.0 ** math.floor(math.log10(most))
        length = max(each * power for each in (1, 2, 5) if each == 1 or each * power <= most)
        unit, name = next((each for each in _UNITS if length >= each[0]), _UNITS[-1])
        text = f"{length / unit:g} {name}" if self.in_millimetres else f"{length:g} px"
        return text, length / self.frame[1]
