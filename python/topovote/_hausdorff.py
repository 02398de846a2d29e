"""The Hausdorff distance between the foregrounds of hard masks."""

import math
from collections.abc import Sequence

import numpy as np

from topovote._members import Array


class Shapes:
    """The labels of one mask, each prepared for many distance queries."""

    def __init__(self, mask: Array, spacing: Sequence[float]) -> None:
        from scipy.spatial import KDTree

        self.mask, self.spacing = mask, np.array(spacing)
        foreground = mask != 0
        self.points = np.argwhere(foreground)
        self.labels = mask[foreground]
        # The nearest pixel of a shape, seen from outside, lies on its edge.
        on_edge = _edges(mask)[foreground]
        edge, edge_labels = self.points[on_edge] * self.spacing, self.labels[on_edge]
        self.edges = {
            label: KDTree(edge[edge_labels == label]) for label in np.unique(edge_labels).tolist()
        }

    def farthest_from(self, other: "Shapes") -> float:
        outside = other.mask[tuple(self.points.T)] != self.labels
        points, labels = self.points[outside] * self.spacing, self.labels[outside]
        return max(
            (
                float(other.edges[label].query(points[labels == label])[0].max())
                for label in np.unique(labels).tolist()
            ),
            default=0.0,
        )


def hausdorff(a: Shapes, b: Shapes) -> float:
    """The greatest distance over the labels; the image's diagonal if one mask lacks a label."""
    if a.edges.keys() != b.edges.keys():
        return math.hypot(*(a.mask.shape * a.spacing))
    return max(a.farthest_from(b), b.farthest_from(a))


def _edges(mask: Array) -> Array:
    edges = np.zeros_like(mask, dtype=bool)
    for axis in range(mask.ndim):
        values, marks = np.moveaxis(mask, axis, 0), np.moveaxis(edges, axis, 0)
        changes = values[1:] != values[:-1]
        marks[1:] |= changes
        marks[:-1] |= changes
        marks[:1] = True  # so that a shape that fills the image has an edge too
    return edges
