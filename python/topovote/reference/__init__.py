"""NumPy versions of the votes that read like their formulas, for checking the fast path.

They share only the handling of tensors with it, and take the same options less `threads` and `out`.
They hold every intermediate array in memory, and they take an integer input at its word: whether a
label map is really 8-bit probabilities or unmatched instances is for the fast path to notice.
"""

from topovote.reference import mofs
from topovote.reference._consensus import consensus_vote
from topovote.reference._inspection import agreement, disagreement, kept, pairwise_jaccard, winner
from topovote.reference._instances import object_support
from topovote.reference._joint import joint_vote
from topovote.reference._peers import simple, simple_weights, staple, staple_rates
from topovote.reference._raters import label_shares, rater_agreement, uncertainty
from topovote.reference._unbounded import medoid
from topovote.reference._votes import arithmetic_vote, hybrid_vote, topological_vote, weighted_vote

__all__ = [
    "agreement",
    "arithmetic_vote",
    "consensus_vote",
    "disagreement",
    "hybrid_vote",
    "joint_vote",
    "kept",
    "label_shares",
    "medoid",
    "mofs",
    "object_support",
    "pairwise_jaccard",
    "rater_agreement",
    "simple",
    "simple_weights",
    "staple",
    "staple_rates",
    "topological_vote",
    "uncertainty",
    "weighted_vote",
    "winner",
]
