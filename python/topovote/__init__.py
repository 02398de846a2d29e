"""Fusion of segmentation masks by topological voting, and texture segmentation."""

import importlib
from typing import TYPE_CHECKING, Any

from topovote._runtime import build_info, use_instruction_set
from topovote.methods import (
    StapleRates,
    agreement,
    arithmetic_vote,
    disagreement,
    hybrid_vote,
    kept,
    medoid,
    pairwise_jaccard,
    simple,
    simple_weights,
    staple,
    staple_rates,
    topological_vote,
    weighted_vote,
    winner,
)

if TYPE_CHECKING:
    from topovote.tuning import Recipe, tune

__version__ = "0.1.0"
__all__ = [
    "Recipe",
    "StapleRates",
    "agreement",
    "arithmetic_vote",
    "build_info",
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
    "tune",
    "use_instruction_set",
    "weighted_vote",
    "winner",
]

_LAZY_MODULES = ("io", "metrics", "plots", "reference", "texture", "tuning")


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return importlib.import_module(f"topovote.{name}")
    if name in ("Recipe", "tune"):
        return getattr(importlib.import_module("topovote.tuning"), name)
    raise AttributeError(f"module 'topovote' has no attribute {name!r}")
