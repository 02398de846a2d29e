"""Scores of where the edges and the centre lines lie."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from topovote._inputs.kinds import KindName
from topovote._inputs.numbers import Spacing
from topovote._inputs.truth import Ignore
from topovote.metrics._inputs import Pair
from topovote.metrics._items import on_pairs
from topovote.metrics._rules import Rules
from topovote.metrics._scoring import Labels, documented, score


@documented
@on_pairs
def hausdorff(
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
    """Measure how far a pixel of either mask can be from the nearest of the other.

    Empty against empty is 0, and empty against anything else is the image's diagonal.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $score

    Examples
    --------
    >>> from topovote import metrics
    >>> metrics.hausdorff([[1, 0, 0, 0]], [[0, 0, 0, 1]], spacing=0.5)
    1.5
    """
    return score(
        "hausdorff", Pair(mask, truth, kind, ignore, class_axis), labels, per_label, spacing
    )


@documented
@on_pairs
def hd95(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    spacing: Spacing = None,
    percentile: float = 95,
    pooled: bool = False,
    per_label: bool = False,
    labels: Labels = None,
    ignore: Ignore = None,
    kind: KindName | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
) -> Any:
    """Measure a percentile of the distances from each mask's edge to the other's.

    The edge is the foreground that shares a face with another value or with the image's border.
    Empty masks score as in `hausdorff`.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $score

    Examples
    --------
    >>> from topovote import metrics
    >>> metrics.hd95([[1, 0, 0, 0]], [[0, 0, 0, 1]])
    3.0
    """
    rules = Rules(percentile=percentile, pooled=pooled)
    return score(
        "hd95", Pair(mask, truth, kind, ignore, class_axis), labels, per_label, spacing, rules
    )


@documented
@on_pairs
def assd(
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
    """Measure the average symmetric surface distance.

    It is the mean, over the pixels of both edges, of the distance to the other edge. Edges are
    those of `hd95`, and empty masks score as in `hausdorff`.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $score

    Examples
    --------
    >>> from topovote import metrics
    >>> metrics.assd([[1, 1, 0, 0]], [[0, 1, 1, 0]], spacing=3)
    1.5
    """
    return score("assd", Pair(mask, truth, kind, ignore, class_axis), labels, per_label, spacing)


@documented
@on_pairs
def surface_dice(
    mask: ArrayLike,
    truth: ArrayLike,
    tolerance: float,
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
    """Score a mask by the share of both edges that lies within a tolerance of the other edge.

    This is the normalised surface distance, counted in the edge pixels of `hd95` as MONAI does.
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
    >>> metrics.surface_dice([[1, 1, 0, 0]], [[0, 0, 1, 1]], 1)
    0.5
    """
    rules = Rules(tolerance=tolerance)
    return score(
        "surface_dice",
        Pair(mask, truth, kind, ignore, class_axis),
        labels,
        per_label,
        spacing,
        rules,
    )


@documented
@on_pairs
def cl_dice(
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
    """Score thin structures by the centre-line Dice index.

    It is the harmonic mean of the share of each skeleton that lies inside the other mask.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $score

    References
    ----------
    S. Shit et al., "clDice - a novel topology-preserving loss function for tubular structure
    segmentation", CVPR 2021. https://arxiv.org/abs/2003.07311

    Examples
    --------
    >>> from topovote import metrics
    >>> metrics.cl_dice([[1, 1, 1, 0]], [[1, 1, 1, 0]])
    1.0
    """
    return score("cl_dice", Pair(mask, truth, kind, ignore, class_axis), labels, per_label)
