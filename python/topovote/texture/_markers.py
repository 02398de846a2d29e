"""Seeds: their labels, their places, and the marker images that hold them."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from topovote._errors import InputError, Option
from topovote.texture._grid import Grid

MAX_OBJECTS = 255


@dataclass(frozen=True)
class Seeds:
    """For each object, in the order of `values`, the `(n, axes)` places of its marked pixels."""

    shape: tuple[int, ...]
    values: NDArray[Any]
    places: list[NDArray[np.intp]]

    def __len__(self) -> int:
        return len(self.places)

    @classmethod
    def numbered(cls, shape: tuple[int, ...], places: list[NDArray[np.intp]]) -> "Seeds":
        return cls(shape, np.arange(1, len(places) + 1, dtype=np.uint8), places)

    def within(self, grid: Grid) -> "Seeds":
        """The marks in the mask, placed in its box."""
        kept = []
        for value, whole in zip(self.values, self.places, strict=True):
            places = whole - [part.start for part in grid.box]
            places = places[((places >= 0) & (places < grid.shape)).all(axis=1)]
            kept.append(places if grid.mask is None else places[grid.mask[tuple(places.T)]])
            if not len(kept[-1]):
                raise InputError(f"all marks of label {value} lie outside the ", Option("mask"))
        return Seeds(grid.shape, self.values, kept)

    def paint(self, *, blocks: bool = False) -> NDArray[np.uint8]:
        """Objects numbered from 1. With `blocks`, a mark also claims its unmarked neighbours."""
        image = np.zeros(self.shape, np.uint8)
        around = itertools.product((-1, 0, 1), repeat=len(self.shape)) if blocks else ()
        for offset in [*around, 0]:
            for number, places in enumerate(self.places, 1):
                image[tuple(np.clip(places + offset, 0, np.subtract(self.shape, 1)).T)] = number
        return image

    def relabel(self, numbers: NDArray[np.uint8]) -> NDArray[Any]:
        """Replace object numbers by the user's label values."""
        if np.array_equal(self.values, np.arange(1, len(self) + 1)):
            return numbers.astype(self.values.dtype, copy=False)
        return np.insert(self.values, 0, 0)[numbers]


def at_most(count: int, items: NDArray[Any]) -> NDArray[Any]:
    """An evenly spaced selection."""
    return items if len(items) <= count else items[np.arange(count) * len(items) // count]


def read_markers(markers: ArrayLike) -> Seeds:
    array = np.asarray(markers)
    if array.dtype.kind not in "buif" or array.ndim == 0:
        raise ValueError(f"markers must be an array of integers, got {array.dtype} {array.shape}")
    marked = np.flatnonzero(array != 0)
    values, objects = np.unique(array.ravel()[marked], return_inverse=True)
    if not len(values):
        raise ValueError("markers hold no seeds: every value is 0, which means unlabelled")
    if array.dtype.kind == "f":
        if not np.all((values == np.round(values)) & (np.abs(values.astype(float)) < 2**31)):
            raise ValueError("markers must hold whole numbers below 2**31")
        values = values.astype(np.int32)
    if values[0] < 0:
        raise ValueError(f"markers must be 0 (unlabelled) or positive, got {values[0]}")
    if len(values) > MAX_OBJECTS:
        raise ValueError(f"markers hold {len(values)} labels; the limit is {MAX_OBJECTS}")
    in_order = marked[np.argsort(objects.astype(np.uint8), kind="stable")]
    places = np.column_stack(np.unravel_index(in_order, array.shape))
    return Seeds(array.shape, values, np.split(places, np.bincount(objects).cumsum()[:-1]))
