"""Scores that compare segmentations, and intervals for their means."""

from topovote.metrics._intervals import Estimate, paired_bootstrap, wilson_interval
from topovote.metrics._matching import match_labels, weighted_dice
from topovote.metrics._objects import mean_precision, object_f1
from topovote.metrics._scores import (
    accuracy,
    cl_dice,
    component_error,
    dice,
    hausdorff,
    hd95,
    jaccard,
    soft_jaccard,
)

__all__ = [
    "Estimate",
    "accuracy",
    "cl_dice",
    "component_error",
    "dice",
    "hausdorff",
    "hd95",
    "jaccard",
    "match_labels",
    "mean_precision",
    "object_f1",
    "paired_bootstrap",
    "soft_jaccard",
    "weighted_dice",
    "wilson_interval",
]
