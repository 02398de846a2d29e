"""Members onto one grid: by flips, axis permutations and padding, or on request by resampling."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from topovote._boxes import order_of
from topovote._errors import Option, Part
from topovote.io import _lattice as lattice
from topovote.io import _places as places
from topovote.io import _resampling as resampling
from topovote.io._blanks import blank
from topovote.io._errors import FileError
from topovote.io._image import Array, Image
from topovote.io._lattice import OffGrid, Placement, extent, in_place, three

# What a result takes from the file whose grid it has. A header means something only to its format.
_GEOMETRY: tuple[str, ...] = ("format", "header", "axes", "orientation", "affine", "other_affine")
_GEOMETRY += ("spacing", "partial_spacing", "origin")


@dataclass(frozen=True, eq=False)
class Grid:
    """The lattice of `first`, over the box that holds every member.

    `first` is the first member, or the file to whose grid the members are resampled.
    """

    first: Image
    home: Array
    start: tuple[int, ...]
    shape: tuple[int, ...]
    # Whether what the files say of their position and spacing is passed over.
    by_index: bool = False
    resamples: bool = False
    threads: int = 1

    @property
    def order(self) -> Literal["C", "F"]:
        return order_of(self.home)

    @property
    def affine(self) -> Array:
        return self.first.placement() @ resampling.shifted(self.start)

    def locate(self, image: Image, values: Array, pad: bool = False) -> Placement:
        first, home = self.first, self.home
        if self.by_index:
            image = Image(values, image.path, axes=image.axes, orientation=first.orientation)
        if not self.resamples:
            may_pad = pad or first.cropped or image.cropped
            slack = lattice.TOLERANCE if may_pad else lattice.ROUNDING
            return lattice.locate(first, home, image, values, pad, slack)
        with contextlib.suppress(OffGrid):
            places.check_places([first, image])
            placement = lattice.locate(first, home, image, values, True, lattice.ROUNDING)
            self._check_overlap(image, np.array([placement.start, placement.stop]).T - 0.5)
            return placement
        mapping = places.mapping_to(first, home.shape, image, values.shape)
        edges = lattice.corners(np.add(three(values.shape), 1).tolist())
        self._check_overlap(image, (mapping @ resampling.shifted([-0.5] * 3) @ edges)[:3])
        placement = replace(in_place(home.shape), mapping=mapping)
        if values.shape == home.shape and (doubt := lattice.header_doubt([first, image])):
            moved = replace(self, start=(0, 0, 0), shape=home.shape).place(values, placement)
            as_stored, as_stated = (
                lattice.shared(home, each, placement) for each in (values, moved)
            )
            if as_stored > 2 * as_stated:
                raise lattice.misplaced(image, first, doubt)
        return placement

    def layers_of(self, image: Array) -> list[Array]:
        """Those of a result, which has them along a first axis if it has several."""
        return list(image) if image.ndim > len(self.shape) else [image]

    def holding(self, start: Sequence[int] | Array, stop: Sequence[int] | Array) -> "Grid":
        """This grid, grown to hold a box."""
        low = np.minimum(self.start, start)
        size = np.maximum(np.add(self.start, three(self.shape)), stop) - low
        ndim = 3 if size[2] > 1 else len(self.shape)
        return replace(self, start=tuple(low.tolist()), shape=tuple(size[:ndim].tolist()))

    def _check_overlap(self, image: Image, edges: Array) -> None:
        """`edges` holds, for each axis, where the outer corners of `image` lie."""
        is_apart = (edges.max(axis=1) <= -0.5) | (edges.min(axis=1) + 0.5 >= three(self.home.shape))
        if is_apart.any() and not (self.first.cropped or image.cropped):
            raise FileError(
                f"{image.path}: lies wholly outside the grid of {self.first.path}; register it "
                "first, or if only a header is wrong, use ",
                Option("ignore_geometry", True),
            )

    def covers(self, placement: Placement) -> bool:
        return placement.box == (self.start, three(self.shape))

    def place(
        self, values: Array, placement: Placement, fill: float = 0, linear: bool = False
    ) -> Array:
        """One 2D or 3D array on this grid, in its memory order, with `fill` beyond the array.

        Floats are resampled linearly, and whole numbers as labels unless they are `linear`.
        """
        if placement.mapping is not None:
            mapping = resampling.shifted(np.negative(self.start)) @ placement.mapping
            if linear or values.dtype.kind == "f":
                return resampling.linear(
                    values, mapping, self.shape, self.order, self.threads, fill
                )
            return resampling.labels(values, mapping, self.shape, self.order, self.threads)
        turned = placement.turn(values)
        if self.covers(placement):
            return np.asarray(turned.reshape(self.shape), order=self.order)
        padded = blank(three(self.shape), values.dtype, self.order)
        offset = np.subtract(placement.start, self.start)
        ours, theirs = lattice.common_parts(padded, turned, offset.tolist())
        if fill:
            padded[...], ours[...] = fill, theirs
        elif theirs.size and (box := resampling.box_of_marks(theirs)):
            ours[box] = theirs[box]
        return padded.reshape(self.shape)

    def take(self, image: Image, values: Array, linear: bool = False) -> Array:
        """A file that is no member, such as an image or a map of regions, on this grid."""
        if values.ndim not in (2, 3):
            raise FileError(f"{image.path}: has shape {values.shape}, not 2 or 3 axes")
        if not (self.by_index or self.resamples):
            places.check_places([self.first, image])
        placement = self.locate(image, values)
        if self.covers(placement) and placement.mapping is None:
            return self.place(values, placement)
        if not self.resamples:
            said = f"{image.path}: its extent is not that of {self.first.path}; use "
            raise FileError(said, *lattice.RESAMPLE)
        # Beyond a CT lies air, which is not 0.
        return self.place(values, placement, values.min() if linear else 0, linear)

    def like(self, image: Image) -> Image:
        """`image`, with the geometry that a result on this grid has."""
        if not self.resamples:
            return image
        is_own = image.array is self.first.array
        geometry = {name: getattr(self.first, name) for name in _GEOMETRY}
        return replace(image, keeps_legend=image.keeps_legend and is_own, **geometry)

    def _box(self, start: Sequence[int], shape: Sequence[int]) -> tuple[slice, ...]:
        corners = np.subtract(start, self.start).tolist()
        box = tuple(slice(low, low + n) for low, n in zip(corners, shape, strict=True))
        return box[: len(self.shape)]

    def trim(self, array: Array) -> tuple[Array, Array | None]:
        """`array`, with its affine, on the extent of `first` unless that would cut it."""
        if self.shape == self.home.shape:
            return array, None
        box = self._box((0, 0, 0), three(self.home.shape))
        inside = array[(slice(None),) * (array.ndim - self.home.ndim) + box]
        if np.count_nonzero(inside) == np.count_nonzero(array):
            return inside, None
        return array, self.affine


def locate_all(
    grid: Grid, images: Sequence[Image], samples: Sequence[Array], pad: bool
) -> tuple[Grid, list[Placement]]:
    """The places of `images` on `grid`. `samples` have only spatial axes."""
    placements, target = [], grid.first
    for image, values in zip(images, samples, strict=True):
        found = in_place(grid.shape) if image is target else grid.locate(image, values, pad)
        placements.append(replace(found, is_resampled=image.resampled or found.mapping is not None))
        # What the first member leaves unsaid, later members must agree on with this one.
        first, order = grid.first, found.order
        if first.affine is None and image.affine is not None:
            forms = {"affine": image.affine, "other_affine": image.other_affine}
            turned: Any = {k: v[:, [*order, 3]] for k, v in forms.items() if v is not None}
            grid = replace(grid, first=replace(first, path=image.path, **turned))
        elif image.steps and not first.steps:
            steps = image.steps[:: -1 if order[0] else 1]
            grid = replace(grid, first=replace(first, path=image.path, partial_spacing=steps))
    return grid, placements


def align(
    images: Sequence[Image], samples: Sequence[Array], pad: bool, by_index: bool = False
) -> tuple[Grid, list[Placement]]:
    """The first image's lattice over the whole of each image, and their places on it."""
    grid = Grid(images[0], samples[0], (0, 0, 0), samples[0].shape, by_index)
    grid, placements = locate_all(grid, images, samples, pad)
    for placement in placements:
        grid = grid.holding(placement.start, placement.stop)
    for image, placement in zip(images, placements, strict=True):
        may_pad = (pad or image.cropped) and len(grid.shape) == samples[0].ndim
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
    advice: tuple[Part, ...] = "; use ", *lattice.RESAMPLE
    # Files of one shape that lie far apart are seldom crops of one image.
    apart = np.abs(np.subtract(here.start, there.start)) / here.shape
    if here.shape == there.shape:
        advice += ", or if a header is wrong, ", Option("ignore_geometry", True)
    if here.shape != there.shape or apart.max() < 0.5:
        advice += ", or if what a file leaves out is background, ", Option("pad", True)
    return FileError(said, *advice)
