"""Multi-object fuzzy segmentation and the skew divergence, written as they are defined."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import TypeVar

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
