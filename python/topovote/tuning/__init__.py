"""Fits the fusion to labelled cases."""

from topovote.tuning.recipe import Recipe, Validation
from topovote.tuning.search import tune

__all__ = ["Recipe", "Validation", "tune"]
