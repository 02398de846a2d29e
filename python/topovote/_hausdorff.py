"""Distances between the labels of hard masks, for the Hausdorff vote and for the metrics."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from topovote._boxes import order_of
from topovote._core import shapes as core
from topovote._inputs.members import Array


def _axes(mask: Array, order: str) -> list[int]:
    """Slowest first. Those of length 1 lead, since rows always have a border."""
    axes = range(mask.ndim)[:: -1 if order == "F" else 1]
    return sorted(axes, key=lambda axis: mask.shape[axis] > 1)


def as_volume(mask: Array, dtype: np.dtype[Any], order: str) -> Array:
    """Contiguous and with three axes, as the core takes it."""
    volume = np.require(mask.transpose(_axes(mask, order)), dtype, ["C", "A"])
    return volume.reshape((1, *volume.shape)[-3:])


class Shapes:
    """The labels of one mask, prepared for many distance queries."""

    def __init__(self, mask: Array, spacing: Sequence[float]) -> None:
        self.order = order_of(mask)
        self.mask, self.spacing = mask, np.array(spacing, float)
        self._traced: dict[tuple[np.dtype[Any], str], core.Outlines] = {}

    @cached_property
    def diagonal(self) -> float:
        return math.hypot(*(self.mask.shape * self.spacing))

    def _outlines(self, dtype: np.dtype[Any], order: str) -> core.Outlines:
        if (dtype, order) not in self._traced:
            axes = _axes(self.mask, order)
            steps = self.spacing[[axes[0], *axes][-3:]].tolist()
            self._traced[dtype, order] = core.Outlines(as_volume(self.mask, dtype, order), steps)
        return self._traced[dtype, order]

    def beside(self, other: Shapes) -> tuple[core.Outlines, core.Outlines, np.dtype[Any]]:
        """Both outlines in one memory order and dtype, and that dtype."""
        dtype = np.promote_types(self.mask.dtype, other.mask.dtype)
        order = min(self.order, other.order)
        return self._outlines(dtype, order), other._outlines(dtype, order), dtype

    @cached_property
    def boxes(self) -> dict[int, tuple[slice, ...]]:
        """The bounding box of each label."""
        outlines, _, dtype = self.beside(self)
        places = np.argsort(_axes(self.mask, self.order)) + 3 - self.mask.ndim
        return {
            label: tuple(slice(low[place], high[place] + 1) for place in places)
            for label, (low, high) in _by_label(outlines.bounds(), dtype).items()
        }

    def edge_distances(self, other: Shapes, label: int) -> Array:
        """From each pixel of a label's edge to the other's edge of that label."""
        own, others, dtype = self.beside(other)
        return own.edge_distances(others, label % 256**dtype.itemsize)


def _by_label(by_bits: dict[int, Any], dtype: np.dtype[Any]) -> dict[int, Any]:
    labels = np.array(list(by_bits), np.uint64).astype(dtype)
    return dict(zip(map(int, labels.tolist()), by_bits.values(), strict=True))


def hausdorff_by_label(a: Shapes, b: Shapes) -> dict[int, float]:
    """The image's diagonal for a label that one mask lacks."""
    first, second, dtype = a.beside(b)
    there, back = first.farthest_from(second, None), second.farthest_from(first, None)
    shared = _by_label({bits: max(there[bits], back[bits]) for bits in there}, dtype)
    return dict.fromkeys(a.boxes.keys() | b.boxes.keys(), a.diagonal) | shared


def hausdorff(a: Shapes, b: Shapes) -> float:
    """The greatest distance over the labels."""
    if a.boxes.keys() != b.boxes.keys():
        return a.diagonal
    first, second, _ = a.beside(b)
    there = max(first.farthest_from(second, 0).values(), default=0.0)
    return max([there, *second.farthest_from(first, there).values()])
