"""Multi-object fuzzy segmentation, its codes and its divergence, written as they are defined."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from topovote._docstrings import documented

Node = TypeVar("Node", bound=Hashable)


def _chain_strengths(
    links: Mapping[tuple[Node, Node], float],
    seeds: Collection[Node],
    through: Collection[Node],
    full: float,
) -> dict[Node, float]:
    """The best chain from a seed to each node, if all nodes before its last are in `through`."""
    best = dict.fromkeys(seeds, full)
    improved = True
    while improved:
        improved = False
        for (start, end), link in links.items():
            offered = min(best.get(start, 0), link)
            if start in through and offered > best.get(end, 0):
                best[end], improved = offered, True
    return best


@documented
def mofs(
    links: Sequence[Mapping[tuple[Node, Node], float]],
    seeds: Sequence[Collection[Node]],
    full: float = 1.0,
) -> tuple[dict[Node, float], dict[Node, set[int]]]:
    """Find the strength and the owners of each node that some object reaches.

    A node's strength is that of the best chain by which any object reaches it through nodes that
    the object owns, and its owners are all objects that reach it so strongly.

    Parameters
    ----------
    links : sequence of mapping
        Object m has the affinity ``links[m][start, end]``, from 0 to `full`.
    seeds : sequence of collection
        The nodes from which each object starts.
    full : float, default 1
        The strength of a seed.

    Returns
    -------
    strength : dict
        That of each node.
    owners : dict
        For each node, the set of the objects' indices.

    References
    ----------
    $mofs_paper

    Examples
    --------
    >>> from topovote.reference.mofs import mofs
    >>> strength, owners = mofs([{("a", "b"): 0.8}, {("c", "b"): 0.3}], [["a"], ["c"]])
    >>> strength["b"], owners["b"]
    (0.8, {0})
    """
    strength: dict[Node, float] = {}
    owners: dict[Node, set[int]] = {}
    while True:
        # The strongest claims not yet granted rest on granted ones alone, so they are final.
        claims = []
        for number, (own_links, own_seeds) in enumerate(zip(links, seeds, strict=True)):
            owned = {node for node, objects in owners.items() if number in objects}
            for node, offered in _chain_strengths(own_links, own_seeds, owned, full).items():
                if node not in owned and offered >= strength.get(node, 0):
                    claims.append((offered, node, number))
        if not claims:
            return strength, owners
        strongest = max(offered for offered, _, _ in claims)
        for offered, node, number in claims:
            if offered == strongest:
                strength[node] = offered
                owners.setdefault(node, set()).add(number)


def texture_codes(
    grey: ArrayLike, mask: ArrayLike | None = None, spacing: Sequence[float] | None = None
) -> NDArray[np.uint8]:
    """Describe each pixel of an image or volume by the codes that histograms count.

    Parameters
    ----------
    grey : array_like
        Whole numbers from 0 to 255. They are mirrored at the edges.
    mask : array_like, optional
        A neighbour outside it is replaced by the opposite one, or else by the pixel itself.
    spacing : sequence of float, optional
        Lags shrink along the coarser axes, but not below one pixel.

    Returns
    -------
    ndarray
        The grey values, and then for each pair of axes, the last pair first, the differences at
        lags 1 and 3 and the binary pattern at lag 2.

    Examples
    --------
    >>> import numpy as np
    >>> from topovote.reference.mofs import texture_codes
    >>> texture_codes(np.zeros((4, 5, 6), int)).shape
    (10, 4, 5, 6)
    """
    own = np.asarray(grey, int)
    inside = np.ones(own.shape, bool) if mask is None else np.asarray(mask, bool)
    steps = np.ones(own.ndim) if spacing is None else np.divide(spacing, min(spacing))

    def moved(values: NDArray[Any], offset: NDArray[Any]) -> NDArray[Any]:
        box = (slice(3 + by, 3 + by + size) for by, size in zip(offset, own.shape, strict=True))
        return np.pad(values, 3, "symmetric")[tuple(box)]

    def change(direction: NDArray[Any], lag: int) -> NDArray[Any]:
        offset = direction * np.maximum(np.rint(lag / steps), 1).astype(int)
        opposite = np.where(moved(inside, -offset), moved(own, -offset), own)
        return np.asarray(np.where(moved(inside, offset), moved(own, offset), opposite) - own)

    planes = [own]
    directions = np.eye(own.ndim, dtype=int)[np.array(own.shape) > 1]
    for down, right in reversed(list(itertools.combinations(directions, 2))):
        for lag in (1, 3):
            changes = [change(right, lag), change(down, lag)]
            across, along = np.digitize(changes, [-48, -16, -4, 1, 5, 17, 49])
            planes.append(8 * across + along)
        ring = [y * down + x * right for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]
        planes.append(np.sum([(change(to, 2) > 0) << bit for bit, to in enumerate(ring)], axis=0))
    return np.array(planes, np.uint8)


def skew_divergence(window: Sequence[float], model: Sequence[float], alpha: float = 0.99) -> float:
    """Measure how badly a model's histogram explains that of a window.

    Parameters
    ----------
    window, model : sequence of float
        Two histograms that each sum to 1.
    alpha : float, default 0.99
        The model's share in the mixture that the window is compared with.

    Returns
    -------
    float
        ``KL(window || alpha model + (1 - alpha) window)``.

    Examples
    --------
    >>> from topovote.reference.mofs import skew_divergence
    >>> round(skew_divergence([1, 0], [0.5, 0.5]), 3)
    0.683
    """
    return sum(
        r * math.log(r / (alpha * q + (1 - alpha) * r))
        for r, q in zip(window, model, strict=True)
        if r > 0
    )
