"""The columns of the matrix: a function of topovote, and its options."""

from typing import Any

LOCAL = {"radius": 5}
SHARE = {"output": "probability"}

FEATURES: dict[str, tuple[str, dict[str, Any]]] = {
    "mean": ("arithmetic_vote", {}),
    "mean p": ("arithmetic_vote", SHARE),
    "disagree": ("disagreement", {}),
    "topo": ("topological_vote", {}),
    "hybrid": ("hybrid_vote", {}),
    "weighted": ("weighted_vote", {}),
    "euclid": ("hybrid_vote", {"distance": "euclidean"}),
    "staple": ("staple", {}),
    "simple": ("simple", {}),
    "hausdorff": ("topological_vote", {"distance": "hausdorff"}),
    "objects": ("hybrid_vote", {"regions": "objects"}),
    "topo r": ("topological_vote", LOCAL),
    "hybrid r": ("hybrid_vote", LOCAL),
    "select r": ("hybrid_vote", {**LOCAL, "n_select": 2}),
    "weighted r": ("weighted_vote", LOCAL),
    "hybrid r p": ("hybrid_vote", {**LOCAL, **SHARE}),
    "dice r": ("hybrid_vote", {**LOCAL, "distance": "dice"}),
    "accuracy r": ("hybrid_vote", {**LOCAL, "distance": "accuracy"}),
    "euclid r": ("hybrid_vote", {**LOCAL, "distance": "euclidean"}),
    "scores r": ("agreement", LOCAL),
    "winner r": ("winner", LOCAL),
}
