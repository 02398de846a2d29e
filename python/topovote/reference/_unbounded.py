"""Distances without an upper bound, which rank by least total."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from topovote.reference._ensemble import Array

Item = TypeVar("Item")

SCORE_TOLERANCE = 1e-9


def distance_matrix(items: Sequence[Any] | Array, distance: Callable[[Any, Any], float]) -> Array:
    matrix = np.zeros((len(items), len(items)))
    for i, k in combinations(range(len(items)), 2):
        matrix[i, k] = matrix[k, i] = distance(items[i], items[k])
    return matrix


def medoid(items: Sequence[Item], distance: Callable[[Item, Item], float]) -> int:
    """Choose the item with the least total distance to the others.

    This is `topovote.medoid` in plain NumPy.

    Parameters
    ----------
    items : sequence
        The candidates.
    distance : callable
        Takes two items and gives a number.

    Returns
    -------
    int
        The index of the winner. Of equal ones, the earlier wins.

    Examples
    --------
    >>> import topovote as tv
    >>> tv.reference.medoid([1.0, 2.0, 10.0], lambda a, b: abs(a - b))
    1
    """
    totals = distance_matrix(items, distance).sum(axis=0)
    return int(np.argmax(totals <= totals.min() + SCORE_TOLERANCE))


def hausdorff(a: Array, b: Array, spacing: ArrayLike | None) -> float:
    """How far a pixel of either map can lie from the same label in the other."""
    from scipy.ndimage import distance_transform_edt

    steps = np.broadcast_to(1.0 if spacing is None else spacing, a.ndim)

    def farthest(start: Array, goal: Array) -> float:
        if not (start.any() and goal.any()):
            return float(np.linalg.norm(a.shape * steps))
        return float(distance_transform_edt(~goal, steps)[start].max())

    labels = np.union1d(a[a != 0], b[b != 0])
    return max(
        (farthest(x == label, y == label) for label in labels for x, y in ((a, b), (b, a))),
        default=0.0,
    )
