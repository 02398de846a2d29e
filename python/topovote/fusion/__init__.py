"""The votes, and what they can tell about the members."""

from topovote.fusion.insight import agreement, disagreement, kept, pairwise_jaccard, winner
from topovote.fusion.medoid import medoid
from topovote.fusion.votes import arithmetic_vote, hybrid_vote, topological_vote, weighted_vote

__all__ = [
    "agreement",
    "arithmetic_vote",
    "disagreement",
    "hybrid_vote",
    "kept",
    "medoid",
    "pairwise_jaccard",
    "topological_vote",
    "weighted_vote",
    "winner",
]
