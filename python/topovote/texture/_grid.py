"""The pixels that are segmented: their shape, their spacing and the mask."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from topovote._errors import InputError, Option
from topovote._inputs.numbers import Spacing, spacing_per_axis

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Grid:
    """The box round the mask, or else the whole image.

    A length or a side counts pixels of the finest axis, and `steps` are the axes' pixels in those.
    """

    whole_shape: tuple[int, ...]
    box: tuple[slice, ...]
    steps: tuple[float, ...]
    mask: Mask | None = None

    @classmethod
    def plain(cls, shape: tuple[int, ...], mask: Mask | None = None) -> "Grid":
        return cls(shape, tuple(slice(0, size) for size in shape), (1.0,) * len(shape), mask)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(part.stop - part.start for part in self.box)

    @property
    def dimensions(self) -> int:
        """A single slice of a volume has two."""
        return sum(size > 1 for size in self.shape)

    @cached_property
    def pixels(self) -> int:
        return math.prod(self.shape) if self.mask is None else int(np.count_nonzero(self.mask))

    def extents(self, side: float) -> NDArray[np.float64]:
        """The pixels along each axis of a square or cube, cut to the grid."""
        return np.asarray(np.clip(side / np.array(self.steps), 1, self.shape))

    def odd_extents(self, side: float) -> tuple[int, ...]:
        return tuple(int(extent) | 1 for extent in self.extents(side))

    def side_holding(self, pixels: float) -> float:
        """The side of the square or cube whose `extents` hold so many pixels."""
        # Between these sides the number of pixels is a power of the side.
        sides = np.unique([self.steps, np.multiply(self.steps, self.shape)])
        held = [np.log(self.extents(side)).sum() for side in sides]
        return round(math.exp(np.interp(math.log(pixels), held, np.log(sides))), 6)

    def whole(self, values: NDArray[Any]) -> NDArray[Any]:
        """Put values, whose last axes are the box's, in an image of zeros."""
        if self.shape == self.whole_shape:
            return values
        image = np.zeros(values.shape[: -len(self.box)] + self.whole_shape, values.dtype)
        image[(slice(None),) * (values.ndim - len(self.box)) + self.box] = values
        return image


def _read_mask(mask: ArrayLike, shape: tuple[int, ...]) -> tuple[tuple[slice, ...], Mask | None]:
    array = np.asarray(mask)
    if array.shape != shape or array.dtype.kind not in "buif":
        raise InputError(
            Option("mask"),
            f" must hold numbers in the image's shape {shape}, got {array.dtype} {array.shape}",
        )
    if array.dtype.kind == "f" and np.isnan(array).any():
        raise InputError(Option("mask"), " holds NaN")
    inside, axes = array != 0, set(range(len(shape)))
    used = [np.flatnonzero(inside.any(axis=tuple(axes - {axis}))) for axis in sorted(axes)]
    if sum(len(places) > 1 for places in used) < 2:
        raise InputError(Option("mask"), " is empty, or spans less than 2 x 2 pixels")
    box = tuple(slice(int(places[0]), int(places[-1]) + 1) for places in used)
    return box, None if inside[box].all() else np.ascontiguousarray(inside[box])


def read_grid(shape: tuple[int, ...], spacing: Spacing, mask: ArrayLike | None) -> Grid:
    box, inside = (Grid.plain(shape).box, None) if mask is None else _read_mask(mask, shape)
    steps = spacing_per_axis(spacing, len(shape))
    finest = min(step for step, part in zip(steps, box, strict=True) if part.stop > part.start + 1)
    # Rounded, because files store equal spacings with unequal errors.
    return Grid(shape, box, tuple(round(min(max(s / finest, 1), 1e6), 3) for s in steps), inside)
