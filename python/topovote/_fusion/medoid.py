"""The topological vote among any objects."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from topovote._core import fusion as core
from topovote._docstrings import documented
from topovote._errors import InputError, Member
from topovote._fusion.method import Vote
from topovote._fusion.voters import Voters
from topovote._hausdorff import Shapes, hausdorff
from topovote._inputs.abstaining import with_background
from topovote._inputs.members import Array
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
    totals = _distances(candidates, distance, range(len(candidates))).sum(axis=0)
    return int(np.argmax(totals <= totals.min() + core.SCORE_TOLERANCE))


def unbounded_distances(voters: Voters, vote: Vote) -> NDArray[np.float64]:
    """The Hausdorff distance of each two members, or that of the caller's function."""
    from concurrent.futures import ThreadPoolExecutor

    members, distance = voters.members, vote["distance"]
    is_hard = not callable(distance) or (vote["hard"] and voters.kind.is_soft)
    masks: Any = map(voters.own_labels, range(len(members))) if is_hard else members.arrays
    uses_threads = not callable(distance) and voters.threads > 1 and members.pixels > _FEW_PIXELS
    if not callable(distance):
        spacing = spacing_per_axis(vote["spacing"], len(members.shape))
    if members.hidden is None:
        items: list[Any] = [mask if callable(distance) else Shapes(mask, spacing) for mask in masks]
        between = distance if callable(distance) else hausdorff
    else:
        items = list(zip(masks, members.hidden, strict=True))
        plain = distance if callable(distance) else partial(_hausdorff_of_masks, spacing)
        between = partial(_where_both_speak, plain, None if is_hard else members.class_axis)
    with ThreadPoolExecutor(voters.threads) as pool:
        return _distances(items, between, members.numbers, pool.map if uses_threads else map)


def _hausdorff_of_masks(spacing: Sequence[float], one: Array, other: Array) -> float:
    return hausdorff(Shapes(one, spacing), Shapes(other, spacing))


def _where_both_speak(
    distance: Callable[[Array, Array], float],
    class_axis: int | None,
    one: tuple[Array, Array | None],
    other: tuple[Array, Array | None],
) -> float:
    """Each is a member and its hidden pixels, and gets the background at those of the other."""
    return distance(
        *(
            mask if hidden is None else with_background(mask, hidden, class_axis)
            for (mask, _), (_, hidden) in ((one, other), (other, one))
        )
    )


def _distances(
    items: Sequence[Item],
    distance: Callable[[Item, Item], float],
    numbers: Sequence[int],
    mapper: Callable[..., Iterable[float]] = map,
) -> NDArray[np.float64]:
    """The matrix of distances. Errors call the items by their `numbers`."""
    if not callable(distance):
        raise must_be("distance", "callable", distance)
    matrix = np.zeros((len(items),) * 2)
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
        matrix[i, j] = matrix[j, i] = apart
    return matrix


def total_distances(distances: Array, weights: Array) -> NDArray[np.float64]:
    """Each item's distance to the others, for each row of their weights, added up in order."""
    totals = np.zeros(weights.shape)
    for weight, apart in zip(weights.T, distances, strict=True):
        totals += weight[:, np.newaxis] * apart
    return totals
