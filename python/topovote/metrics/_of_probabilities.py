"""Scores of probabilities."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from topovote._inputs.kinds import KindName
from topovote._inputs.truth import Ignore
from topovote.metrics._inputs import Pair
from topovote.metrics._items import on_pairs
from topovote.metrics._rules import BINS, Rules
from topovote.metrics._scoring import Labels, documented, score


@documented
@on_pairs
def soft_jaccard(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    ignore: Ignore = None,
    kind: KindName | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
) -> Any:
    """Score probabilities by ``sum(min) / sum(max)`` against the truth, with no ramp.

    Parameters
    ----------
    $parameters

    Returns
    -------
    float
        From 0 to 1. Empty against empty is 1.

    Examples
    --------
    >>> from topovote import metrics
    >>> metrics.soft_jaccard([[0.5, 0.25, 0.0]], [[1.0, 0.0, 0.0]])
    0.4
    """
    return float(score("soft_jaccard", Pair(mask, truth, kind, ignore, class_axis), None, False))


@documented
@on_pairs
def brier_score(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    class_axis: int | None = None,
    per_label: bool = False,
    labels: Labels = None,
    ignore: Ignore = None,
    kind: KindName | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
) -> Any:
    """Measure the mean squared difference between probabilities and the truth.

    With `class_axis`, each class but 0 is scored against the rest.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $score

    Examples
    --------
    >>> from topovote import metrics
    >>> metrics.brier_score([[0.5, 0.0]], [[1, 0]])
    0.125
    """
    return score("brier_score", Pair(mask, truth, kind, ignore, class_axis), labels, per_label)


@documented
@on_pairs
def calibration_error(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    bins: int = BINS,
    class_axis: int | None = None,
    per_label: bool = False,
    labels: Labels = None,
    ignore: Ignore = None,
    kind: KindName | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
) -> Any:
    """Measure the expected calibration error: how far probabilities are from how often they hold.

    The pixels are sorted into bins by their probability. The gap between a bin's mean probability
    and its share of true pixels counts by the size of the bin.
    With `class_axis`, each class but 0 is scored against the rest.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $score

    Examples
    --------
    >>> from topovote import metrics
    >>> metrics.calibration_error([[0.75, 0.75, 0.75, 0.75]], [[1, 1, 0, 0]])
    0.25
    """
    return score(
        "calibration_error",
        Pair(mask, truth, kind, ignore, class_axis),
        labels,
        per_label,
        rules=Rules(bins=bins),
    )
