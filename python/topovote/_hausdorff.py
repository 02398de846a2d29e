"""Distances between the labels of hard masks, for the Hausdorff vote and for the metrics."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np

from topovote._members import Array

# Sides of the cells in which one query bounds the distances of all points, coarsest first.
_CELLS = (16, 4)
_FEW_POINTS = 256


def memory_order(array: Array) -> Literal["C", "F"]:
    return "F" if abs(array.strides[0]) < abs(array.strides[-1]) else "C"


class Shapes:
    """The labels of one mask, each prepared for many distance queries."""

    def __init__(self, mask: Array, spacing: Sequence[float]) -> None:
        self.order = memory_order(mask)
        self.mask, self.spacing = np.asarray(mask, order=self.order), np.array(spacing, float)
        self._trees: dict[int, Any] = {}

    @property
    def diagonal(self) -> float:
        return math.hypot(*(self.mask.shape * self.spacing))

    @cached_property
    def on_edge(self) -> Array:
        """The foreground that shares a face with another value or with the image's border."""
        flat = self.mask.ravel(self.order)
        marks = np.full(flat.size, flat.size == 1)
        edges = marks.reshape(self.mask.shape, order=self.order)
        # An axis of length 1 has no border, so that a volume of one slice is a picture.
        for axis in np.flatnonzero(np.array(edges.shape) > 1):
            # Neighbours that wrap round the end of a row lie on the border, and are marked anyway.
            step = edges.strides[axis]
            changes = flat[step:] != flat[:-step]
            marks[step:] |= changes
            marks[:-step] |= changes
            np.moveaxis(edges, axis, 0)[[0, -1]] = True
        np.logical_and(marks, flat, out=marks)
        return edges

    @cached_property
    def edges(self) -> dict[int, Array]:
        """For each label, the indices `(axes, points)` of its edge."""
        return self._points(self.on_edge)

    def _points(self, chosen: Array) -> dict[int, Array]:
        places = np.flatnonzero(chosen.ravel(self.order))
        if not len(places):
            return {}
        labels = self.mask.ravel(self.order)[places]
        by_label = np.argsort(labels, kind="stable")
        labels = labels[by_label]
        points = np.array(np.unravel_index(places[by_label], self.mask.shape, self.order))
        starts = np.flatnonzero(labels[1:] != labels[:-1]) + 1
        names = map(int, labels[np.append(0, starts)])
        return dict(zip(names, np.split(points, starts, axis=1), strict=True))

    def _distances(self, label: int, points: Array) -> Array:
        """From each point to the edge of a label."""
        from scipy.spatial import KDTree

        if not points.size:
            return np.zeros(0)
        if label not in self._trees:
            edge = self.edges[label].T * self.spacing
            self._trees[label] = KDTree(edge, 16, compact_nodes=False, balanced_tree=False)
        return np.asarray(self._trees[label].query(points.T * self.spacing)[0])

    def _farthest(self, label: int, points: Array) -> float:
        farthest = 0.0
        for side in _CELLS:
            if points.shape[1] <= _FEW_POINTS:
                break
            cells = points // side
            cells -= cells.min(axis=1, keepdims=True)
            cell = np.ravel_multi_index(tuple(cells), cells.max(axis=1) + 1)
            delegates = np.full(cell.max() + 1, -1)
            delegates[cell] = np.arange(len(cell))
            asked, reach = delegates >= 0, np.zeros(len(delegates))
            reach[asked] = self._distances(label, points[:, delegates[asked]])
            farthest = max(farthest, float(reach.max()))
            detour = (points - points[:, delegates[cell]]) * self.spacing[:, None]
            points = points[:, reach[cell] + np.linalg.norm(detour, axis=0) > farthest]
        return float(self._distances(label, points).max(initial=farthest))

    def farthest_from(self, other: "Shapes") -> dict[int, float]:
        """For each label that both hold, how far a pixel of it can be from the other's pixels."""
        # The nearest pixel of a shape, seen from outside, lies on its edge.
        outside = self._points(np.logical_and(self.mask != other.mask, self.mask))
        return {
            label: other._farthest(label, outside[label]) if label in outside else 0.0
            for label in self.edges.keys() & other.edges.keys()
        }

    def edge_distances(self, other: "Shapes", label: int) -> Array:
        """From each pixel of a label's edge to the other's edge of that label."""
        points = self.edges[label]
        apart = ~other.on_edge[tuple(points)] | (other.mask[tuple(points)] != label)
        distances = np.zeros(len(apart))
        distances[apart] = other._distances(label, points[:, apart])
        return distances


def hausdorff_by_label(a: Shapes, b: Shapes) -> dict[int, float]:
    """The image's diagonal for a label that one mask lacks."""
    there, back = a.farthest_from(b), b.farthest_from(a)
    return {
        label: max(there[label], back[label]) if label in there else a.diagonal
        for label in a.edges.keys() | b.edges.keys()
    }


def hausdorff(a: Shapes, b: Shapes) -> float:
    """The greatest distance over the labels."""
    if a.edges.keys() != b.edges.keys():
        return a.diagonal
    return max(hausdorff_by_label(a, b).values(), default=0.0)
