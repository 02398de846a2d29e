"""The shape of the windows, and the rules that adapt their size to a texture."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from topovote.texture._markers import at_most
from topovote.texture._options import one_of

MAX_SIDE = 63
ADAPTIVE_SIDES = range(3, 16, 2)
RULES = ("clicks", "consecutive")

Footprint = NDArray[np.bool_]
Shape = Callable[[int], Footprint]


class Likeness(NamedTuple):
    """How an affinity sums up a stack of windows, and when two summaries agree."""

    describe: Callable[[NDArray[np.uint8], Footprint], NDArray[Any]]
    agree: Callable[[NDArray[Any], NDArray[Any]], bool]


def _square(side: int) -> Footprint:
    return np.ones((side, side), bool)


def _disk(side: int) -> Footprint:
    rows, columns = np.indices((side, side)) - side // 2
    inside: Footprint = rows**2 + columns**2 <= (side // 2) ** 2
    return inside


_NAMED = {"square": _square, "disk": _disk}


def read_footprint(footprint: ArrayLike) -> Footprint:
    array = np.asarray(footprint)
    if array.dtype.kind not in "buif" or array.ndim != 2 or max(array.shape) > MAX_SIDE:
        raise ValueError(
            f"footprint must be a 2D mask of at most {MAX_SIDE} x {MAX_SIDE}, "
            f"got {array.dtype} {array.shape}"
        )
    if not array.any():
        raise ValueError("footprint is empty")
    return np.ascontiguousarray(array != 0)


def read_shape(footprint: str | Callable[[int], ArrayLike]) -> Shape:
    if isinstance(footprint, str):
        one_of("footprint", footprint, _NAMED)
        return _NAMED[footprint]
    return lambda side: read_footprint(footprint(side))


def windows_at(
    grey: NDArray[np.uint8], clicks: NDArray[np.intp], footprint: Footprint
) -> NDArray[np.uint8]:
    """The rectangle that holds the footprint at each click, mirrored at the image's edge."""
    rows, columns = (
        np.pad(np.arange(size), side // 2, "symmetric")[centres[:, None] + np.arange(side)]
        for size, side, centres in zip(grey.shape, footprint.shape, clicks.T, strict=True)
    )
    return np.asarray(grey[rows[:, :, None], columns[:, None, :]])


def adapt_side(
    grey: NDArray[np.uint8], clicks: NDArray[np.intp], shape: Shape, rule: str, likeness: Likeness
) -> int:
    """The first side at which the windows agree: those of all clicks, or those of two sizes."""
    clicks = at_most(16, clicks)

    def summary(places: NDArray[np.intp], side: int) -> NDArray[Any]:
        return likeness.describe(windows_at(grey, places, shape(side)), shape(side))

    for side, larger in itertools.pairwise(ADAPTIVE_SIDES):
        if rule == "consecutive":
            summaries = [summary(clicks, side), summary(clicks, larger)]
        else:
            summaries = [summary(click[None], side) for click in clicks]
        pairs = list(itertools.combinations(summaries, 2))
        if pairs and all(itertools.starmap(likeness.agree, pairs)):
            return side
    return ADAPTIVE_SIDES[-1]
