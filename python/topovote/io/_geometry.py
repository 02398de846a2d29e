"""Members onto one grid, by flips, axis permutations and padding only."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from topovote._errors import Option
from topovote.io._errors import FileError
from topovote.io._image import Array, Image
from topovote.io._lattice import Placement, extent, in_place, locate, three


@dataclass(frozen=True, eq=False)
class Grid:
    """The first member's lattice, over the box that holds every member."""

    first: Image
    home: Array
    start: tuple[int, ...]
    shape: tuple[int, ...]
    # Whether what the files say of their position and spacing is passed over.
    by_index: bool = False

    @property
    def order(self) -> Literal["C", "F"]:
        return "F" if self.home.strides[0] < self.home.strides[-1] else "C"

    def locate(self, image: Image, values: Array, pad: bool = False) -> Placement:
        if self.by_index:
            image = Image(values, image.path, axes=image.axes, orientation=self.first.orientation)
        return locate(self.first, self.home, image, values, pad)

    def covers(self, placement: Placement) -> bool:
        return placement.box == (self.start, three(self.shape))

    def place(self, values: Array, placement: Placement, fill: float = 0) -> Array:
        """One 2D or 3D array on this grid, in the first member's memory order."""
        turned = placement.turn(values)
        if self.covers(placement):
            return np.asarray(turned.reshape(self.shape), order=self.order)
        padded: Array = np.full(self.shape, fill, values.dtype, self.order)
        box = self._box(placement.start, placement.shape)
        padded[box] = turned.reshape(padded[box].shape)
        return padded

    def _box(self, start: Sequence[int], shape: Sequence[int]) -> tuple[slice, ...]:
        corners = np.subtract(start, self.start).tolist()
        box = tuple(slice(low, low + n) for low, n in zip(corners, shape, strict=True))
        return box[: len(self.shape)]

    def trim(self, array: Array) -> tuple[Array, Array | None]:
        """`array`, with its affine, on the first member's own extent unless that would cut it."""
        if self.shape == self.home.shape:
            return array, None
        box = self._box((0, 0, 0), three(self.home.shape))
        inside = array[(slice(None),) * (array.ndim - self.home.ndim) + box]
        if np.count_nonzero(inside) == np.count_nonzero(array):
            return inside, None
        shift = np.eye(4)
        shift[:3, 3] = self.start
        return array, self.first.placement() @ shift


def align(
    images: Sequence[Image], samples: Sequence[Array], pad: bool, by_index: bool = False
) -> tuple[Grid, list[Placement]]:
    """The common grid of `images`, and their places on it. `samples` have only spatial axes."""
    grid = Grid(images[0], samples[0], (0, 0, 0), samples[0].shape, by_index)
    placements = [in_place(grid.shape)]
    for image, values in zip(images[1:], samples[1:], strict=True):
        placements.append(grid.locate(image, values, pad))
        # What the first member leaves unsaid, later members must agree on with this one.
        first, order = grid.first, placements[-1].order
        if first.affine is None and image.affine is not None:
            forms = {"affine": image.affine, "other_affine": image.other_affine}
            turned: Any = {k: v[:, [*order, 3]] for k, v in forms.items() if v is not None}
            grid = replace(grid, first=replace(first, path=image.path, **turned))
        elif image.steps and not first.steps:
            steps = image.steps[:: -1 if order[0] else 1]
            grid = replace(grid, first=replace(first, path=image.path, partial_spacing=steps))
    if all(map(grid.covers, placements)):
        return grid, placements
    start = np.min([placement.start for placement in placements], axis=0)
    size = np.max([placement.stop for placement in placements], axis=0) - start
    ndim = len(grid.shape)
    grid = replace(grid, start=tuple(start.tolist()), shape=tuple(size[:ndim].tolist()))
    for image, placement in zip(images, placements, strict=True):
        may_pad = (pad or image.cropped) and size[ndim:].prod() == 1
        if not (grid.covers(placement) or may_pad):
            other, there = next(
                (other, there)
                for other, there in zip(images, placements, strict=True)
                if there.box != placement.box
            )
            raise _other_extent(image, placement, other, there)
    return grid, placements


def _other_extent(image: Image, here: Placement, other: Image, there: Placement) -> FileError:
    said = (
        f"{image.path}: its extent, {extent(here.shape)} from voxel {here.start}, is not that of "
        f"{other.path}, {extent(there.shape)} from {there.start}"
    )
    padding = "; if what a file leaves out is background, use ", Option("pad", True)
    if here.shape != there.shape:
        return FileError(said, *padding)
    # Files of one shape that lie far apart are seldom crops of one image.
    apart = np.abs(np.subtract(here.start, there.start)) / here.shape
    by_index = "; if a header is wrong, use ", Option("ignore_geometry", True)
    return FileError(said, *by_index, *(padding if apart.max() < 0.5 else ()))
