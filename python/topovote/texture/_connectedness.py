"""Multi-object fuzzy segmentation (MOFS) of any affinities, and its result."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from topovote._core import texture as core
from topovote._docstrings import documented
from topovote.texture._grid import Grid, Mask
from topovote.texture._markers import Seeds, read_markers
from topovote.texture._options import whole_number


class _Solution(NamedTuple):
    numbers: NDArray[np.uint8]
    strength: NDArray[Any]
    owner_bits: NDArray[np.uint8]


def _solve(
    affinity: NDArray[Any],
    seeds: Seeds,
    full: float,
    grid: Grid,
    blocks: bool,
    edges: NDArray[np.uint32] | None,
) -> _Solution:
    aligned = np.require(affinity, requirements=("C", "A"))
    return _Solution(*core.propagate(aligned, seeds.paint(blocks=blocks), full, edges, grid.mask))


def _label_unreached(numbers: NDArray[np.uint8], affinity: NDArray[Any], mask: Mask) -> None:
    """In a piece of the mask that has no seed, each pixel goes to the object that suits it best."""
    unreached = mask & (numbers == 0)
    fits = affinity.reshape(len(affinity), -1, *mask.shape)[:, :, unreached]
    numbers[unreached] = fits.max(axis=1).argmax(axis=0) + 1


@dataclass(frozen=True, eq=False, repr=False)
class FuzzySegmentation:
    """The outcome of the competition between the objects' seeds.

    Attributes
    ----------
    labels : ndarray
        One owner for each pixel; 0 outside the mask, and where no chain of your own links reaches.
    label_values : ndarray
        The objects' labels in rising order, which is their order in every other attribute.
    windows : tuple of int
        The side of each object's window; empty if the affinity has none.
    """

    labels: NDArray[Any]
    label_values: NDArray[Any]
    windows: tuple[int, ...]
    _seeds: Seeds = field(kw_only=True)
    _grid: Grid = field(kw_only=True)
    _full_strength: float = field(kw_only=True)
    _solve: Callable[[], _Solution] = field(kw_only=True)

    def __repr__(self) -> str:
        return f"<FuzzySegmentation of {self.labels.shape} into {len(self.label_values)} objects>"

    @cached_property
    def _solution(self) -> _Solution:
        return self._solve()

    @cached_property
    def markers(self) -> NDArray[Any]:
        """The seeds, given or found, as a new marker image to edit and pass back."""
        return self._grid.whole(self._seeds.relabel(self._seeds.paint()))

    @cached_property
    def strength(self) -> NDArray[np.float64]:
        """The weakest link, 0 to 1, of the best chain from an owner's seeds to each pixel."""
        return np.asarray(self._grid.whole(self._solution.strength) / self._full_strength)

    @cached_property
    def owners(self) -> NDArray[np.bool_]:
        """`(objects, *shape)`: who owns each pixel. Objects that tie all own it."""
        bits = self._grid.whole(self._solution.owner_bits)
        return np.unpackbits(bits, 0, len(self.label_values), bitorder="little").view(np.bool_)

    @cached_property
    def memberships(self) -> NDArray[np.float32]:
        """`(objects, *shape)`: `strength` where the object is an owner, and 0 elsewhere."""
        return self.strength.astype(np.float32) * self.owners


def compete(
    affinity: NDArray[Any],
    seeds: Seeds,
    full_strength: float,
    grid: Grid,
    *,
    blocks: bool = False,
    edges: NDArray[np.uint32] | None = None,
    windows: tuple[int, ...] = (),
    decisive: tuple[int, ...] = (),
    threads: int = 1,
) -> FuzzySegmentation:
    """Run the core on uint16 or float64 affinities that are known to be in range.

    Objects that do not meet at a `decisive` level get the same labels if no link may exceed it.
    That is several times as fast and uses all threads, so these levels are tried first; true
    strengths are then found on demand.
    """
    solve: Callable[[], _Solution]
    solve = partial(_solve, affinity, seeds, full_strength, grid, blocks, edges)
    for level in decisive:
        numbers = core.label_from_cores(affinity, seeds.paint(), grid.mask, level, threads)
        if numbers is not None:
            break
    else:
        solution = solve()
        numbers, solve = solution.numbers, partial(_Solution, *solution)
    if grid.mask is not None and np.count_nonzero(numbers) < grid.pixels:
        _label_unreached(numbers, affinity, grid.mask)
    return FuzzySegmentation(
        grid.whole(seeds.relabel(numbers)),
        seeds.values,
        windows,
        _seeds=seeds,
        _grid=grid,
        _full_strength=full_strength,
        _solve=solve,
    )


def _full_strength(dtype: np.dtype[Any], levels: int | None) -> float:
    if dtype.kind == "f":
        if levels is not None:
            raise ValueError("levels applies to integer affinities; floats run from 0 to 1")
        return 1.0
    if dtype.kind not in "bui":
        raise ValueError(f"affinity must hold real numbers, got {dtype}")
    if levels is not None:
        return whole_number("levels", levels, 1, 65535)
    if dtype.kind == "i" or dtype.itemsize > 2:
        raise ValueError(f"{dtype} affinities need levels, the value of a perfect link")
    return 1 if dtype.kind == "b" else int(np.iinfo(dtype).max)


def _read_edges(edges: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.uint32]:
    pairs, nodes = np.asarray(edges), int(np.prod(shape))
    if pairs.dtype.kind not in "iu" or pairs.ndim != 2 or pairs.shape[1] != 2:
        raise ValueError(f"edges must be integers of shape (n, 2), got {pairs.dtype} {pairs.shape}")
    if np.any((pairs < 0) | (pairs >= nodes)):
        raise ValueError(f"edges must join nodes 0 to {nodes - 1}")
    return np.require(pairs, np.uint32, ("C", "A"))


@documented
def fuzzy_connectedness(
    affinity: ArrayLike,
    markers: ArrayLike,
    *,
    edges: ArrayLike | None = None,
    levels: int | None = None,
) -> FuzzySegmentation:
    """Let the objects' seeds compete for the pixels, each object along its own affinities.

    A chain is as strong as its weakest link. A pixel belongs to the objects that reach it with
    the strongest chain, and an object's chains pass only through pixels that it owns. The result
    is exact, ties included. The search is sequential, so it uses one thread.

    Parameters
    ----------
    affinity : array_like
        One entry for each of the M labels in `markers`, in rising order, in one of three forms.
        `(M, *shape)`: a value for each pixel; the link between two pixels that share a face is
        the mean of theirs, which integers round down.
        `(M, ndim, *shape)`: `[m, axis]` links each pixel with the next one along `axis`.
        `(M, len(edges))`: a value for each edge.
    markers : array_like
        1D, 2D or 3D: 0 where unlabelled, and an object's label on its seeds.
    edges : array_like, optional
        `(n, 2)` directed links, from and to, between flat indices of `markers`.
    levels : int, optional
        The integer affinity that stands for 1, at most 65535. By default the largest value of
        bool, uint8 or uint16. Floats run from 0 to 1, are not rounded, and take longer.

    Returns
    -------
    FuzzySegmentation
        Each pixel's owner, and the strength with which it was reached.

    References
    ----------
    $mofs_paper

    Examples
    --------
    >>> import topovote as tv
    >>> affinity = [[0.9, 0.9, 0.1, 0.1], [0.1, 0.1, 0.9, 0.9]]
    >>> tv.texture.fuzzy_connectedness(affinity, [1, 0, 0, 2]).labels.tolist()
    [1, 1, 2, 2]
    """
    seeds, values = read_markers(markers), np.asarray(affinity)
    full = _full_strength(values.dtype, levels)
    pairs = None if edges is None else _read_edges(edges, seeds.shape)
    shapes: list[tuple[int, ...]]
    if pairs is not None:
        shapes = [(len(seeds), len(pairs))]
    elif len(seeds.shape) <= 3:
        shapes = [(len(seeds), *seeds.shape), (len(seeds), len(seeds.shape), *seeds.shape)]
    else:
        raise ValueError(f"markers must have 1 to 3 axes, got shape {seeds.shape}")
    if values.shape not in shapes:
        raise ValueError(
            f"affinity must have shape {' or '.join(map(str, shapes))} "
            f"for {len(seeds)} labels, got {values.shape}"
        )
    if values.size and not 0 <= values.min().item() <= values.max().item() <= full:
        raise ValueError(f"affinity must lie in 0..{full}, got {values.min()}..{values.max()}")
    dtype = np.float64 if values.dtype.kind == "f" else np.uint16
    values = values.astype(dtype, order="C", copy=False)
    return compete(values, seeds, full, Grid.plain(seeds.shape), edges=pairs)
