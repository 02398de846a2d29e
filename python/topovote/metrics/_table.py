"""Every metric. Python's `scores`, and the choices and scoring of `evaluate`, come from here."""

import enum
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from topovote.metrics._comparison import ByLabel, Comparison


class Form(enum.Flag):
    """What a mask can be."""

    FOREGROUND = enum.auto()  # a binary mask, or one probability per pixel
    CLASSES = enum.auto()  # one probability per class
    LABELS = enum.auto()
    INSTANCES = enum.auto()
    SERIES = enum.auto()  # frames, whose first axis is not one of space


class Unit(enum.Enum):
    """A share runs from 0 to 1, which is best. The others are errors, from 0 up."""

    SHARE = enum.auto()
    ERROR_SHARE = enum.auto()  # up to 1
    RATIO = enum.auto()
    COUNT = enum.auto()
    LENGTH = enum.auto()
    VOLUME = enum.auto()


class Metric(NamedTuple):
    """`options` are the fields of `Rules` that the command takes for it."""

    title: str
    by_label: Callable[[Comparison], ByLabel]
    unit: Unit
    takes: Form
    options: tuple[str, ...] = ()

    @property
    def is_share(self) -> bool:
        return self.unit is Unit.SHARE

    @property
    def needs_probabilities(self) -> bool:
        return Form.LABELS not in self.takes

    @property
    def perfect(self) -> float:
        """Also the score of empty against empty."""
        return float(self.is_share)

    @property
    def bounds(self) -> tuple[float, float]:
        return 0.0, 1.0 if self.unit in (Unit.SHARE, Unit.ERROR_SHARE) else float("inf")

    def mean(self, by_label: Mapping[Any, float]) -> float:
        return sum(by_label.values()) / len(by_label) if by_label else self.perfect


_SOFT = Form.FOREGROUND | Form.CLASSES
_SHAPES = _SOFT | Form.LABELS
_PIXELS = _SHAPES | Form.SERIES
_OBJECTS = _SHAPES | Form.INSTANCES
_TOUCHING = ("connectivity",)
_LESIONS = (*_TOUCHING, "dilation", "min_volume")

METRICS = {
    "jaccard": Metric("Jaccard", Comparison.jaccard, Unit.SHARE, _PIXELS),
    "soft_jaccard": Metric("Soft Jaccard", Comparison.soft_jaccard, Unit.SHARE, Form.FOREGROUND),
    "dice": Metric("Dice", Comparison.dice, Unit.SHARE, _PIXELS),
    "accuracy": Metric("Accuracy", Comparison.accuracy, Unit.SHARE, _PIXELS),
    "precision": Metric("Precision", Comparison.precision, Unit.SHARE, _PIXELS),
    "recall": Metric("Recall", Comparison.recall, Unit.SHARE, _PIXELS),
    "volume_error": Metric("Volume error", Comparison.volume_error, Unit.VOLUME, _SHAPES),
    "relative_volume_error": Metric(
        "Relative volume error", Comparison.relative_volume_error, Unit.RATIO, _PIXELS
    ),
    "hausdorff": Metric("Hausdorff", Comparison.hausdorff, Unit.LENGTH, _SHAPES),
    "hd95": Metric("HD95", Comparison.hd95, Unit.LENGTH, _SHAPES),
    "assd": Metric("ASSD", Comparison.assd, Unit.LENGTH, _SHAPES),
    "surface_dice": Metric(
        "Surface Dice", Comparison.surface_dice, Unit.SHARE, _SHAPES, ("tolerance",)
    ),
    "cl_dice": Metric("Centre-line Dice", Comparison.cl_dice, Unit.SHARE, _SHAPES),
    "component_error": Metric(
        "Component error", Comparison.component_error, Unit.COUNT, _SHAPES, _TOUCHING
    ),
    "mean_precision": Metric(
        "Mean precision", Comparison.mean_precision, Unit.SHARE, _OBJECTS, _TOUCHING
    ),
    "object_f1": Metric("Object F1", Comparison.object_f1, Unit.SHARE, _OBJECTS, _TOUCHING),
    "panoptic_quality": Metric(
        "Panoptic quality", Comparison.panoptic_quality, Unit.SHARE, _OBJECTS, _TOUCHING
    ),
    "lesion_dice": Metric(
        "Lesion-wise Dice", Comparison.lesion_dice, Unit.SHARE, _OBJECTS, _LESIONS
    ),
    "brier_score": Metric("Brier score", Comparison.brier_score, Unit.ERROR_SHARE, _SOFT),
    "calibration_error": Metric(
        "Calibration error", Comparison.calibration_error, Unit.ERROR_SHARE, _SOFT, ("bins",)
    ),
}
