"""The votes, and what they can tell about the members."""

from topovote.fusion.medoid import medoid
from topovote.methods.insight import agreement, disagreement, kept, pairwise_jaccard, winner
from topovote.methods.simple import simple, simple_weights
from topovote.methods.staple import StapleRates, staple, staple_rates
from topovote.methods.votes import arithmetic_vote, hybrid_vote, topological_vote, weighted_vote

__all__ = [
    "StapleRates",
    "agreement",
    "arithmetic_vote",
    "disagreement",
    "hybrid_vote",
    "kept",
    "medoid",
    "pairwise_jaccard",
    "simple",
    "simple_weights",
    "staple",
    "staple_rates",
    "topological_vote",
    "weighted_vote",
    "winner",
]
