"""Multi-object fuzzy segmentation and the skew divergence, written as they are defined."""

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import TypeVar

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


def mofs(
    links: Sequence[Mapping[tuple[Node, Node], float]],
    seeds: Sequence[Collection[Node]],
    full: float = 1.0,
) -> tuple[dict[Node, float], dict[Node, set[int]]]:
    """The strength and the owners of each node that some object reaches.

    Object m has the affinity `links[m][start, end]`, from 0 to `full`, and the nodes `seeds[m]`.
    A node's strength is that of the best chain by which any object reaches it through nodes that
    the object owns, and its owners are all objects that reach it so strongly.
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
    """KL(window || alpha model + (1 - alpha) window), for two histograms that sum to 1."""
    return sum(
        r * math.log(r / (alpha * q + (1 - alpha) * r))
        for r, q in zip(window, model, strict=True)
        if r > 0
    )
