"""The topological vote among any objects."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from topovote._core import fusion as core

Item = TypeVar("Item")


def medoid(items: Iterable[Item], distance: Callable[[Item, Item], float]) -> int:
    """The index of the item with the least total distance to the others.

    `distance` is taken to be symmetric, and is called once per pair. Totals within 1e-9 are equal,
    and the earlier item wins.

    >>> medoid([1.0, 2.0, 10.0], lambda a, b: abs(a - b))
    1
    """
    candidates = list(items)
    if not candidates:
        raise ValueError("items is empty")
    totals = total_distances(candidates, distance, [1.0] * len(candidates), range(len(candidates)))
    return int(np.argmax(totals <= totals.min() + core.SCORE_TOLERANCE))


def total_distances(
    items: Sequence[Item],
    distance: Callable[[Item, Item], float],
    weights: Sequence[float],
    numbers: Sequence[int],
    mapper: Callable[..., Iterable[float]] = map,
) -> NDArray[np.float64]:
    """Each item's weighted distance to the others. Errors call the items by their `numbers`."""
    if not callable(distance):
        raise ValueError(f"distance must be callable, got {distance!r}")
    totals = [0.0] * len(items)
    pairs = list(itertools.combinations(range(len(items)), 2))
    distances = mapper(lambda pair: float(distance(items[pair[0]], items[pair[1]])), pairs)
    for (i, j), apart in zip(pairs, distances, strict=True):
        if not math.isfinite(apart):
            raise ValueError(f"distance between members {numbers[i]} and {numbers[j]} is {apart}")
        totals[i] += weights[j] * apart
        totals[j] += weights[i] * apart
    return np.array(totals)
