"""The grid of patches on which seeds are found."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from topovote._core import texture as core
from topovote._errors import InputError, Option
from topovote.texture._codes import Codes
from topovote.texture._grid import Grid, Mask

MAX_PATCHES = 1 << 17
_COVERED = 0.75
_EXPECTED_CLASSES = 8

Labels = NDArray[np.intp]
Table = NDArray[np.float32]


@dataclass(frozen=True)
class Patches:
    """Near-square patches that cover the image or the mask, in row order.

    Attributes
    ----------
    present
        The cells of the grid that are patches.
    centres, counts
        A pixel in each patch, and its histogram.
    """

    present: Mask
    centres: NDArray[np.intp]
    counts: NDArray[np.uint32]

    def __len__(self) -> int:
        return len(self.centres)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.present.shape

    @cached_property
    def cells(self) -> NDArray[np.intp]:
        """`(patches, axes)`: where they lie in the grid."""
        return np.argwhere(self.present)

    def _shifted(self, numbers: Labels) -> Labels:
        """`(axes, 2, *shape)`: what the cells before and after hold, or -1 past the edge."""
        padded, inner = np.pad(numbers, 1, constant_values=-1), (slice(1, -1),) * numbers.ndim
        axes = [axis for axis, size in enumerate(self.shape) if size > 1] or [0]
        return np.array([[np.roll(padded, by, axis)[inner] for by in (1, -1)] for axis in axes])

    @cached_property
    def _numbers(self) -> Labels:
        return np.where(self.present, self.present.cumsum().reshape(self.shape) - 1, -1)

    @cached_property
    def neighbours(self) -> NDArray[np.int32]:
        """`(axes, 2, patches)`: the patch before and the one after, or itself if there is none."""
        around = self._shifted(self._numbers)[:, :, self.present]
        return np.ascontiguousarray(np.where(around < 0, np.arange(len(self)), around), np.int32)

    @cached_property
    def nearest(self) -> Labels:
        """For each cell of the grid its patch, or one that is near, or -1."""
        numbers = self._numbers
        for _ in range(0 if self.present.all() else 3):
            numbers = np.where(numbers < 0, self._shifted(numbers).max(axis=(0, 1)), numbers)
        return numbers

    def on_grid(self, values: Table) -> Table:
        """An image of the grid for each column. A cell far from all patches gets 0."""
        return np.asarray(values.T.take(self.nearest, axis=1) * (self.nearest >= 0))

    def pairs(self, lag: int) -> Labels:
        """`(2, pairs)`: the patches that are `lag` apart along an axis, with no gap between."""
        found = []
        for after in self.neighbours[:, 1]:
            ends = np.tile(np.arange(len(self)), (2, 1))
            for _ in range(lag):
                ends = ends[:, after[ends[1]] != ends[1]]
                ends[1] = after[ends[1]]
            found.append(ends)
        return np.hstack(found)

    def pooled(self, values: Table, centre: int = 1) -> Table:
        """Average the patches' rows, with weights (1, centre, 1) along each axis in turn."""
        return core.pooled(values, self.neighbours, centre)


def default_patch_size(grid: Grid, n_classes: int | None) -> int:
    """About 4096 patches; fewer in a small image, but enough for each class."""
    roomy = min(math.sqrt(grid.pixels) / 4, grid.pixels / (100 * (n_classes or _EXPECTED_CLASSES)))
    pixels = max(grid.pixels / 4096, roomy, 2 * math.prod(grid.shape) / MAX_PATCHES, 4)
    return round(grid.side_holding(pixels))


def _covered(codes: Codes, counts: NDArray[np.uint32], sizes: Labels) -> Mask:
    """The patches that lie mostly in the mask. Of a thin mask, those that hold half of it."""
    inside = counts[:, : codes.bins[0]].sum(axis=1)
    cover = inside / sizes
    typical = np.quantile(cover, 0.5, weights=inside, method="inverted_cdf")
    return np.asarray(cover >= min(_COVERED, typical))


def cut_patches(codes: Codes, size: int) -> Patches:
    grid = codes.grid
    shape = tuple((grid.shape // grid.extents(size)).astype(int).tolist())
    if math.prod(shape) > MAX_PATCHES:
        raise InputError(
            Option("patch_size", size),
            f" gives {math.prod(shape)} patches; the limit is {MAX_PATCHES}",
        )
    cells = np.indices(shape).reshape(len(shape), -1).T
    starts, stops = (corner * grid.shape // shape for corner in (cells, cells + 1))
    centres, counts = (starts + stops) // 2, codes.histograms(starts, stops)
    if grid.mask is None:
        return Patches(np.ones(shape, bool), centres, counts)
    present = _covered(codes, counts, (stops - starts).prod(axis=1))
    for cell in np.flatnonzero(present & ~grid.mask[tuple(centres.T)]):
        inside = np.argwhere(grid.mask[tuple(map(slice, starts[cell], stops[cell]))])
        centres[cell] = starts[cell] + inside[len(inside) // 2]
    return Patches(present.reshape(shape), centres[present], counts[present])
