"""Lloyd's k-means from a k-means++ start."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_MAX_ROUNDS = 30


def indicators(labels: NDArray[Any], count: int) -> NDArray[np.float32]:
    """One row for each label: 1 where it occurs, 0 elsewhere."""
    rows: NDArray[np.bool_] = labels.ravel() == np.arange(count)[:, None]
    return rows.astype(np.float32)


def nearest(points: NDArray[Any], centres: NDArray[Any]) -> NDArray[np.intp]:
    closeness = points @ centres.T
    closeness -= (centres**2).sum(axis=1) / 2
    labels: NDArray[np.intp] = closeness.argmax(axis=1)
    return labels


def _spread_out(points: NDArray[Any], count: int, rng: np.random.Generator) -> NDArray[Any]:
    """Draw each centre far from those before it, keeping the best of a few draws."""
    lengths = (points**2).sum(axis=1)
    gaps = np.full(len(points), 4 * lengths.max())
    chosen: list[int] = []
    for _ in range(count):
        odds = gaps.cumsum(dtype=np.float64)
        draws = np.asarray(odds.searchsorted(rng.random(3 if chosen else 1) * odds[-1]))
        left = np.clip(lengths[draws, None] - 2 * points[draws] @ points.T + lengths, 0, gaps)
        best = left.sum(axis=1).argmin()
        gaps = left[best]
        chosen.append(draws[best])
    return points[chosen]


def kmeans(points: NDArray[Any], count: int, rng: np.random.Generator) -> NDArray[Any]:
    """The centres. Some have no points if there are fewer than `count` distinct ones."""
    centres = _spread_out(points, count, rng)
    before = None
    for _ in range(_MAX_ROUNDS):
        labels = nearest(points, centres)
        if before is not None and np.count_nonzero(labels != before) <= len(points) // 500:
            break
        members, before = indicators(labels, count), labels
        sizes = members.sum(axis=1, keepdims=True)
        np.divide(members @ points, sizes, out=centres, where=sizes > 0)
    return centres
