"""Scores that compare segmentations, and intervals for their means."""

from topovote.metrics._intervals import Estimate, bootstrap_mean, paired_bootstrap, wilson_interval
from topovote.metrics._matching import match_labels, weighted_dice
from topovote.metrics._of_objects import (
    component_error,
    lesion_dice,
    mean_precision,
    object_f1,
    panoptic_quality,
)
from topovote.metrics._of_pixels import (
    accuracy,
    dice,
    jaccard,
    precision,
    recall,
    relative_volume_error,
    volume_error,
)
from topovote.metrics._of_probabilities import brier_score, calibration_error, soft_jaccard
from topovote.metrics._of_shapes import assd, cl_dice, hausdorff, hd95, surface_dice
from topovote.metrics._scoring import scores

__all__ = [
    "Estimate",
    "accuracy",
    "assd",
    "bootstrap_mean",
    "brier_score",
    "calibration_error",
    "cl_dice",
    "component_error",
    "dice",
    "hausdorff",
    "hd95",
    "jaccard",
    "lesion_dice",
    "match_labels",
    "mean_precision",
    "object_f1",
    "paired_bootstrap",
    "panoptic_quality",
    "precision",
    "recall",
    "relative_volume_error",
    "scores",
    "soft_jaccard",
    "surface_dice",
    "volume_error",
    "weighted_dice",
    "wilson_interval",
]
