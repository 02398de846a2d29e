"""Members onto one grid, by flips, axis permutations and padding only."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from topovote._errors import Option
from topovote.io._errors import FileError
from topovote.io._image import Array, Image

# How far, in voxels, rounding in a header may move the farthest corner.
TOLERANCE = 0.02
# From stored to seen rows and columns, by the orientation tag of EXIF and TIFF.
_TURNS = {
    1: [[1, 0], [0, 1]],
    2: [[1, 0], [0, -1]],
    3: [[-1, 0], [0, -1]],
    4: [[-1, 0], [0, 1]],
    5: [[0, 1], [1, 0]],
    6: [[0, 1], [-1, 0]],
    7: [[0, -1], [-1, 0]],
    8: [[0, -1], [1, 0]],
}


@dataclass(frozen=True)
class Placement:
    """Where a member lies on the first member's lattice. All fields have three axes."""

    order: tuple[int, ...]
    steps: tuple[int, ...]
    start: tuple[int, ...]
    shape: tuple[int, ...]

    @property
    def is_upright(self) -> bool:
        return (self.order, self.steps) == ((0, 1, 2), (1, 1, 1))

    @property
    def stop(self) -> tuple[int, ...]:
        return tuple(low + length for low, length in zip(self.start, self.shape, strict=True))


def _three(shape: Sequence[int]) -> tuple[int, ...]:
    return (*shape, 1)[:3]


def _in_place(shape: Sequence[int]) -> Placement:
    return Placement((0, 1, 2), (1, 1, 1), (0, 0, 0), _three(shape))


def _extent(shape: Sequence[float]) -> str:
    return " x ".join(f"{length:.7g}" for length in shape)


def _squeezed(shape: Sequence[int]) -> list[int]:
    return [length for length in shape if length > 1]


def _by_position(first: Image, image: Image, shape: Sequence[int]) -> Placement:
    mapping = np.linalg.solve(first.placement(), image.placement())
    size = np.array(_three(shape))
    # The step along an axis of one voxel is never taken, so it cannot decide anything.
    weight = np.abs(mapping[:3, :3]) / np.linalg.norm(mapping[:3, :3], axis=0) * (size > 1)
    order = max(itertools.permutations(range(3)), key=lambda axes: weight[range(3), axes].sum())
    steps = np.where(mapping[range(3), order] < 0, -1, 1)
    exact = np.eye(4)
    exact[:3, :3] = np.eye(3)[list(order)] * steps[:, None]
    exact[:3, 3] = np.rint(mapping[:3, 3])
    corners = np.array([(*corner, 1) for corner in itertools.product(*((0, n - 1) for n in size))])
    error = np.abs((mapping - exact) @ corners.T).max()
    if error > TOLERANCE:
        shift = np.abs(mapping - exact)[:3, 3].max()
        lengths = np.linalg.norm(mapping[:3, :3], axis=0)
        if (np.abs(lengths - 1) * (size - 1)).max() > TOLERANCE:
            spacings = (
                _extent(np.round(each.spacing or (), 5).tolist()) for each in (image, first)
            )
            why = "the spacing is {} mm against {} mm".format(*spacings)
        elif error - shift > TOLERANCE:
            why = "the orientation differs"
        else:
            why = f"the origin is shifted by {shift:.2g} of a voxel"
        raise FileError(f"{image.path}: not on the grid of {first.path}: {why}; resample it first")
    start = (exact @ corners.T)[:3].min(axis=1).astype(int)
    return Placement(
        order, tuple(steps.tolist()), tuple(start.tolist()), tuple(size[list(order)].tolist())
    )


def _is_reversed(first: Image, image: Image, reference: Array, values: Array) -> bool:
    """Whether a member without a position lists its axes in the other order than the first."""
    same = _squeezed(values.shape) == _squeezed(reference.shape)
    # Arrays are saved from volumes in either order, depending on the library that read them.
    may_reverse = (first.axes == "xyz") != (image.axes == "xyz")
    reverse = may_reverse and _squeezed(values.shape)[::-1] == _squeezed(reference.shape)
    if not (same or reverse):
        raise FileError(
            f"{image.path}: its shape is {_extent(values.shape)}, but that of {first.path} is "
            f"{_extent(reference.shape)}"
        )
    if not (same and reverse):
        return reverse
    ours, theirs = (np.squeeze(each > each.max() / 2) for each in (reference, values))
    straight, turned = (np.count_nonzero(ours != each) for each in (theirs, theirs.T))
    if max(straight, turned) > 2 * min(straight, turned):
        return bool(turned < straight)
    if (first.axes and image.axes) or np.array_equal(values, values.T):
        return True
    raise FileError(
        f"{image.path}: cannot tell whether its axes are those of {first.path} or their reverse; "
        "save both in one format"
    )


def check_spacing(first: Image, image: Image, reverse: bool = False) -> None:
    if first.spacing and image.spacing and len(first.spacing) == len(image.spacing):
        spacing = image.spacing[:: -1 if reverse else 1]
        if not np.allclose(spacing, first.spacing, rtol=1e-3, atol=0):
            raise FileError(
                f"{image.path}: not on the grid of {first.path}: the spacing is "
                f"{_extent(spacing)} mm against {_extent(first.spacing)} mm; resample it first"
            )


def _by_tag(first: Image, image: Image, reference: Array, values: Array) -> Placement:
    """Pictures that a viewer turns in different ways are matched as they are seen."""
    turn = _turn(first).T @ _turn(image)
    order = np.abs(turn).argmax(axis=1).tolist()
    fits = values.ndim == 2 and tuple(values.shape[axis] for axis in order) == reference.shape
    if not (fits and first.axes == image.axes):
        raise FileError(
            f"{image.path}: cannot be matched with {first.path}: their orientation tags differ "
            f"({image.orientation} and {first.orientation}); save both upright"
        )
    steps = turn.sum(axis=1).tolist()
    return Placement((*order, 2), (*steps, 1), (0, 0, 0), _three(reference.shape))


def _turn(image: Image) -> Array:
    return np.array(_TURNS.get(image.orientation, _TURNS[1]))


def _by_shape(first: Image, image: Image, reference: Array, values: Array) -> Placement:
    if first.orientation != image.orientation and (_turn(first) != _turn(image)).any():
        return _by_tag(first, image, reference, values)
    reverse = _is_reversed(first, image, reference, values)
    check_spacing(first, image, reverse)
    order = (*reversed(range(values.ndim)), 2)[:3] if reverse else (0, 1, 2)
    return Placement(order, (1, 1, 1), (0, 0, 0), _three(reference.shape))


@dataclass(frozen=True, eq=False)
class Grid:
    """The first member's lattice, over the box that holds every member."""

    first: Image
    home: Array
    start: tuple[int, ...]
    shape: tuple[int, ...]

    @property
    def order(self) -> Literal["C", "F"]:
        return "F" if self.home.strides[0] < self.home.strides[-1] else "C"

    def locate(self, image: Image, values: Array) -> Placement:
        if self.first.affine is None or image.affine is None:
            return _by_shape(self.first, image, self.home, values)
        if np.array_equal(self.first.affine, image.affine):
            return _in_place(values.shape)
        return _by_position(self.first, image, values.shape)

    def covers(self, placement: Placement) -> bool:
        return (placement.start, placement.shape) == (self.start, _three(self.shape))

    def place(self, values: Array, placement: Placement, fill: float = 0) -> Array:
        """One 2D or 3D array on this grid, in the first member's memory order."""
        turned = values.reshape(_three(values.shape)).transpose(placement.order)
        turned = turned[tuple(slice(None, None, step) for step in placement.steps)]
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
        box = self._box((0, 0, 0), _three(self.home.shape))
        inside = array[(slice(None),) * (array.ndim - self.home.ndim) + box]
        if np.count_nonzero(inside) == np.count_nonzero(array):
            return inside, None
        shift = np.eye(4)
        shift[:3, 3] = self.start
        return array, self.first.placement() @ shift


def align(
    images: Sequence[Image], samples: Sequence[Array], pad: bool
) -> tuple[Grid, list[Placement]]:
    """The common grid of `images`, and their places on it. `samples` have only spatial axes."""
    grid = Grid(images[0], samples[0], (0, 0, 0), samples[0].shape)
    placements = [_in_place(grid.shape)]
    for image, values in zip(images[1:], samples[1:], strict=True):
        placements.append(grid.locate(image, values))
        if grid.first.affine is None and image.affine is not None:
            # Later members that have a position must agree with this one.
            affine = image.affine[:, [*placements[-1].order, 3]]
            grid = replace(grid, first=replace(grid.first, affine=affine))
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
                if (there.start, there.stop) != (placement.start, placement.stop)
            )
            raise FileError(
                f"{image.path}: its extent, {_extent(placement.shape)} from voxel "
                f"{placement.start}, is not that of {other.path}, {_extent(there.shape)} from "
                f"{there.start}; if what a file leaves out is background, use ",
                Option("pad", True),
            )
    return grid, placements
