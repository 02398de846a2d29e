"""Scores that count pixels, and do not ask where they lie."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from topovote._inputs.kinds import KindName
from topovote._inputs.numbers import Spacing
from topovote._inputs.truth import Ignore
from topovote.metrics._inputs import Pair
from topovote.metrics._items import on_pairs
from topovote.metrics._scoring import Labels, documented, score


@documented
@on_pairs
def jaccard(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    per_label: bool = False,
    labels: Labels = None,
    ignore: Ignore = None,
    kind: KindName | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
) -> Any:
    """Score a mask by its intersection with the truth over their union.

    Empty against empty is 1, and empty against anything else is 0.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $score

    Examples
    --------
    >>> from topovote import metrics
    >>> metrics.jaccard([[1, 1, 2, 0]], [[1, 0, 2, 0]], per_label=True)
    {1: 0.5, 2: 1.0}
    """
    return score("jaccard", Pair(mask, truth, kind, ignore, class_axis), labels, per_label)


@documented
@on_pairs
def dice(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    per_label: bool = False,
    labels: Labels = None,
    ignore: Ignore = None,
    kind: KindName | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
) -> Any:
    """Score a mask by twice its intersection with the truth over the sum of their areas.

    Empty against empty is 1, and empty against anything else is 0.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $score

    Examples
    --------
    >>> from topovote import metrics
    >>> metrics.dice([[1, 1, 1, 0]], [[1, 0, 0, 0]])
    0.5
    """
    return score("dice", Pair(mask, truth, kind, ignore, class_axis), labels, per_label)


@documented
@on_pairs
def accuracy(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    per_label: bool = False,
    labels: Labels = None,
    ignore: Ignore = None,
    kind: KindName | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
) -> Any:
    """Score a mask by the share of its pixels that are right.

    With `labels` or `per_label`, each label is scored against the rest.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $score

    Examples
    --------
    >>> from topovote import metrics
    >>> metrics.accuracy([[1, 1, 2, 0]], [[1, 0, 2, 0]])
    0.75
    """
    return score("accuracy", Pair(mask, truth, kind, ignore, class_axis), labels, per_label)


@documented
@on_pairs
def precision(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    per_label: bool = False,
    labels: Labels = None,
    ignore: Ignore = None,
    kind: KindName | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
) -> Any:
    """Score a mask by the share of its pixels that the truth also has.

    Empty against empty is 1, and empty against anything else is 0.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $score

    Examples
    --------
    >>> from topovote import metrics
    >>> metrics.precision([[1, 1, 1, 1]], [[1, 0, 0, 0]])
    0.25
    """
    return score("precision", Pair(mask, truth, kind, ignore, class_axis), labels, per_label)


@documented
@on_pairs
def recall(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    per_label: bool = False,
    labels: Labels = None,
    ignore: Ignore = None,
    kind: KindName | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
) -> Any:
    """Score a mask by the share of the truth's pixels that it has found, or its sensitivity.

    Empty against empty is 1, and empty against anything else is 0.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $score

    Examples
    --------
    >>> from topovote import metrics
    >>> metrics.recall([[1, 0, 0, 1]], [[1, 1, 0, 0]])
    0.5
    """
    return score("recall", Pair(mask, truth, kind, ignore, class_axis), labels, per_label)


@documented
@on_pairs
def volume_error(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    spacing: Spacing = None,
    per_label: bool = False,
    labels: Labels = None,
    ignore: Ignore = None,
    kind: KindName | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
) -> Any:
    """Measure by how much the two volumes, or in 2D the areas, differ either way.

    With a spacing in millimetres, a volume is in cubic millimetres.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $score

    Examples
    --------
    >>> from topovote import metrics
    >>> metrics.volume_error([[1, 0, 0, 0]], [[1, 1, 1, 0]], spacing=(0.5, 3))
    3.0
    """
    return score(
        "volume_error", Pair(mask, truth, kind, ignore, class_axis), labels, per_label, spacing
    )


@documented
@on_pairs
def relative_volume_error(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    per_label: bool = False,
    labels: Labels = None,
    ignore: Ignore = None,
    kind: KindName | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
) -> Any:
    """Measure by what share of the true volume the two volumes differ either way.

    Empty against empty is 0, and empty against anything else is 1.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $score

    Examples
    --------
    >>> from topovote import metrics
    >>> metrics.relative_volume_error([[1, 1, 1, 0]], [[1, 1, 0, 0]])
    0.5
    """
    return score(
        "relative_volume_error", Pair(mask, truth, kind, ignore, class_axis), labels, per_label
    )
