"""The shape of the windows, and the rules that adapt their size to a texture."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from topovote._errors import InputError, Option
from topovote.texture._grid import Grid
from topovote.texture._markers import at_most
from topovote.texture._options import one_of

MAX_SIDE = 63
ADAPTIVE_SIDES = range(3, 16, 2)
RULES = ("clicks", "consecutive")
_ENOUGH_VOXELS = 300
# The powers of the plastic number, whose multiples fill a square most evenly.
_IRRATIONAL_STEPS = (0.7548776662, 0.5698402910)

Footprint = NDArray[np.bool_]
Shape = Callable[[int], Footprint]


class Likeness(NamedTuple):
    """How an affinity sums up a stack of windows, and when two summaries agree."""

    describe: Callable[[NDArray[np.uint8], Footprint], NDArray[Any]]
    agree: Callable[[NDArray[Any], NDArray[Any]], bool]


def _square(extents: tuple[int, ...]) -> Footprint:
    return np.ones(extents, bool)


def _disk(extents: tuple[int, ...]) -> Footprint:
    offsets = np.ix_(*((np.arange(size) - size // 2) / max(size // 2, 1) for size in extents))
    return np.asarray(sum(offset**2 for offset in offsets) <= 1 + 1e-9)


_NAMED = {"square": _square, "disk": _disk}


def read_footprint(footprint: ArrayLike, grid: Grid) -> Footprint:
    array, axes = np.asarray(footprint), len(grid.shape)
    if array.dtype.kind not in "buif" or array.ndim != axes or max(array.shape) > MAX_SIDE:
        raise InputError(
            Option("footprint"),
            f" must be a {axes}D mask with sides of at most {MAX_SIDE}, "
            f"got {array.dtype} {array.shape}",
        )
    if not array.any():
        raise InputError(Option("footprint"), " is empty")
    return np.ascontiguousarray(array != 0)


def read_shape(footprint: str | Callable[[int], ArrayLike], grid: Grid) -> Shape:
    if isinstance(footprint, str):
        one_of("footprint", footprint, _NAMED)
        return lambda side: _NAMED[footprint](grid.odd_extents(side))
    return lambda side: read_footprint(footprint(side), grid)


def thinned(footprint: Footprint) -> Footprint:
    """Of a large window in a volume, evenly scattered lines: enough to fill a histogram."""
    share = _ENOUGH_VOXELS / np.count_nonzero(footprint)
    if footprint.ndim < 3 or min(footprint.shape) == 1 or share >= 1:
        return footprint
    lines = np.argwhere(footprint.any(axis=-1))
    phases = (lines - np.array(footprint.shape[:2]) // 2) @ _IRRATIONAL_STEPS
    ranks = np.abs(phases - np.rint(phases))
    used = ranks <= np.quantile(ranks, share, method="lower")
    thin = footprint.copy()
    thin[tuple(lines[~used].T)] = False
    return thin


def windows_at(
    grey: NDArray[np.uint8], clicks: NDArray[np.intp], footprint: Footprint
) -> NDArray[np.uint8]:
    """The box that holds the footprint at each click, mirrored at the image's edge."""
    offsets = np.ix_(*map(np.arange, footprint.shape))
    places = (
        np.pad(np.arange(size), offset.size // 2, "symmetric")[np.add.outer(centres, offset)]
        for size, offset, centres in zip(grey.shape, offsets, clicks.T, strict=True)
    )
    return np.asarray(grey[tuple(places)])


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
