"""Scores that compare segmentations."""

from topovote.metrics.matching import match_labels, weighted_dice

__all__ = ["match_labels", "weighted_dice"]
