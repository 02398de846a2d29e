"""The topological vote among any objects."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from topovote._core import fusion as core
from topovote._docstrings import documented
from topovote._errors import InputError, Member
from topovote._fusion.method import Vote
from topovote._fusion.voters import Voters
from topovote._hausdorff import Shapes, hausdorff
from topovote._inputs.numbers import must_be, spacing_per_axis

Item = TypeVar("Item")

# Up to here, handing a pair to another thread costs as much as comparing it.
_FEW_PIXELS = 1 << 16


@documented
def medoid(items: Iterable[Item], distance: Callable[[Item, Item], float]) -> int:
    """Choose the item with the least total distance to the others.

    This is the topological vote among any objects, such as meshes, graphs or strings.

    Parameters
    ----------
    items : iterable
        The candidates.
    distance : callable
        Takes two items and gives a finite number. It is taken to be symmetric, and is called once
        for each pair.

    Returns
    -------
    int
        The index of the winner. Totals within 1e-9 are equal, and the earlier item then wins.

    References
    ----------
    $paper

    Examples
    --------
    >>> import topovote as tv
    >>> tv.medoid([1.0, 2.0, 10.0], lambda a, b: abs(a - b))
    1
    """
    candidates = list(items)
    if not candidates:
        raise InputError("items is empty")
    totals = total_distances(candidates, distance, [1.0] * len(candidates), range(len(candidates)))
    return int(np.argmax(totals <= totals.min() + core.SCORE_TOLERANCE))


def unbounded_distances(voters: Voters, vote: Vote) -> NDArray[np.float64]:
    """Each member's total Hausdorff distance, or that of the caller's function."""
    from concurrent.futures import ThreadPoolExecutor

    members, distance = voters.members, vote["distance"]
    own_labels = map(voters.own_labels, range(len(members)))
    if callable(distance):
        masks = list(own_labels) if vote["hard"] and voters.kind.is_soft else members.arrays
        return total_distances(masks, distance, members.weights, members.numbers)
    spacing = spacing_per_axis(vote["spacing"], len(members.shape))
    shapes = [Shapes(mask, spacing) for mask in own_labels]
    with ThreadPoolExecutor(voters.threads) as pool:
        mapper = pool.map if voters.threads > 1 and members.pixels > _FEW_PIXELS else map
        return total_distances(shapes, hausdorff, members.weights, members.numbers, mapper)


def total_distances(
    items: Sequence[Item],
    distance: Callable[[Item, Item], float],
    weights: Sequence[float],
    numbers: Sequence[int],
    mapper: Callable[..., Iterable[float]] = map,
) -> NDArray[np.float64]:
    """Each item's weighted distance to the others. Errors call the items by their `numbers`."""
    if not callable(distance):
        raise must_be("distance", "callable", distance)
    totals = [0.0] * len(items)
    pairs = list(itertools.combinations(range(len(items)), 2))
    distances = mapper(lambda pair: float(distance(items[pair[0]], items[pair[1]])), pairs)
    for (i, j), apart in zip(pairs, distances, strict=True):
        if not math.isfinite(apart):
            raise InputError(
                "the distance between ",
                Member(numbers[i]),
                " and ",
                Member(numbers[j]),
                f" is {apart}",
            )
        totals[i] += weights[j] * apart
        totals[j] += weights[i] * apart
    return np.array(totals)
