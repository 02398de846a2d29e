"""Scores of objects: the connected components of a label, or the ids of an instance mask."""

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


def _of_objects(
    name: str,
    mask: ArrayLike,
    truth: ArrayLike,
    connectivity: int | None,
    per_label: bool,
    labels: Labels,
    ignore: Ignore,
    kind: KindName | None,
    class_axis: int | None,
) -> Any:
    is_by_id = kind is None and labels is None and not per_label and class_axis is None
    pair = Pair(mask, truth, "instances" if is_by_id else kind, ignore, class_axis)
    if is_by_id:
        pair.split_binary_masks()
    return score(name, pair, labels, per_label, rules=Rules(connectivity=connectivity))


@documented
@on_pairs
def component_error(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    connectivity: int | None = None,
    per_label: bool = False,
    labels: Labels = None,
    ignore: Ignore = None,
    kind: KindName | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
) -> Any:
    """Count by how many the numbers of connected components differ.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $score

    Examples
    --------
    >>> from topovote import metrics
    >>> metrics.component_error([[1, 0, 1, 0]], [[1, 1, 1, 0]])
    1.0
    """
    rules = Rules(connectivity=connectivity)
    return score(
        "component_error",
        Pair(mask, truth, kind, ignore, class_axis),
        labels,
        per_label,
        rules=rules,
    )


@documented
@on_pairs
def mean_precision(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    connectivity: int | None = None,
    per_label: bool = False,
    labels: Labels = None,
    ignore: Ignore = None,
    kind: KindName | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
) -> Any:
    """Score objects by ``TP / (TP + FP + FN)``, averaged over ten levels of overlap.

    An object is a true positive if its Jaccard index with a true object is above the level. The
    levels are 0.5, 0.55, ... 0.95, as in the 2018 Data Science Bowl.

    Each id is an object, and a binary mask's objects are its connected components. With `labels`,
    `per_label` or ``kind="labels"``, they are the components of each label. Empty against empty
    is 1.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $score

    Examples
    --------
    >>> from topovote import metrics
    >>> metrics.mean_precision([[7, 7, 0, 0]], [[1, 1, 2, 2]])
    0.5
    """
    return _of_objects(
        "mean_precision", mask, truth, connectivity, per_label, labels, ignore, kind, class_axis
    )


@documented
@on_pairs
def object_f1(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    connectivity: int | None = None,
    per_label: bool = False,
    labels: Labels = None,
    ignore: Ignore = None,
    kind: KindName | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
) -> Any:
    """Score objects by ``2 TP / (2 TP + FP + FN)``.

    An object is a true positive if its Jaccard index with a true object is above 0.5.

    Each id is an object, and a binary mask's objects are its connected components. With `labels`,
    `per_label` or ``kind="labels"``, they are the components of each label. Empty against empty
    is 1.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $score

    Examples
    --------
    >>> from topovote import metrics
    >>> metrics.object_f1([[7, 7, 0, 5]], [[1, 1, 2, 0]])
    0.5
    """
    return _of_objects(
        "object_f1", mask, truth, connectivity, per_label, labels, ignore, kind, class_axis
    )


@documented
@on_pairs
def panoptic_quality(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    connectivity: int | None = None,
    per_label: bool = False,
    labels: Labels = None,
    ignore: Ignore = None,
    kind: KindName | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
) -> Any:
    """Score objects by `object_f1` times the mean Jaccard index of the true positives.

    Each id is an object, and a binary mask's objects are its connected components. With `labels`,
    `per_label` or ``kind="labels"``, they are the components of each label. Empty against empty
    is 1.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $score

    Examples
    --------
    >>> from topovote import metrics
    >>> metrics.panoptic_quality([[7, 7, 7, 0, 5]], [[1, 1, 1, 1, 2]])
    0.875
    """
    return _of_objects(
        "panoptic_quality", mask, truth, connectivity, per_label, labels, ignore, kind, class_axis
    )


@documented
@on_pairs
def lesion_dice(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    dilation: int = 0,
    min_volume: float = 0,
    spacing: Spacing = None,
    connectivity: int | None = None,
    per_label: bool = False,
    labels: Labels = None,
    ignore: Ignore = None,
    kind: KindName | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
) -> Any:
    """Score each true lesion by its own Dice index, so that small ones count as much as large ones.

    A lesion is a connected component of a label, and is compared with all the components of `mask`
    that overlap it. One that overlaps no lesion adds a score of 0 to the mean. BraTS 2023 scores
    gliomas so, with ``dilation=3, min_volume=50``. Empty against empty is 1.

    With ``kind="instances"`` each id is a lesion, and an object of `mask` goes only to the one
    with which its Jaccard index is highest.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $score

    Examples
    --------
    >>> from topovote import metrics
    >>> metrics.lesion_dice([[1, 1, 1, 0, 0]], [[1, 1, 1, 0, 1]])
    0.5
    """
    rules = Rules(connectivity=connectivity, dilation=dilation, min_volume=min_volume)
    return score(
        "lesion_dice",
        Pair(mask, truth, kind, ignore, class_axis),
        labels,
        per_label,
        spacing,
        rules,
    )
