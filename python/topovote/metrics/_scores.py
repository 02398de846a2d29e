"""Scores of a mask against its truth."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topovote._docstrings import documented_with
from topovote._hausdorff import memory_order
from topovote._inputs.kinds import KindName
from topovote._inputs.numbers import Spacing, is_integer, number
from topovote._inputs.truth import Ignore
from topovote.metrics._comparison import CHUNK, ByLabel, mean_over_labels
from topovote.metrics._inputs import compare, full_values, read_pair

_documented = documented_with(
    {
        "mask": """array_like
            A 2D or 3D binary mask, label map or probability map. Binary masks have the one label 1,
            and probabilities are foreground from 0.5 up.""",
        "truth": """array_like
            The true mask, of the same shape.""",
        "spacing": """float or sequence of float, optional
            The size of a pixel along each axis. By default distances are in pixels.""",
        "percentile": """float, default 95
            Which percentile to take. 100 gives the Hausdorff distance between the edges.""",
        "pooled": """bool, default False
            Whether to take one percentile over both directions, and not the greater of two.""",
        "connectivity": """int, optional
            1 if only faces connect. By default it is the number of axes, so corners do too.""",
        "per_label": """bool, default False
            Whether to return the score of each label, in place of their mean.""",
        "labels": """sequence of int, optional
            The labels to score. By default, all but 0 that either array holds.""",
        "ignore": """int or sequence of int, optional
            Values of `truth` whose pixels do not count.""",
        "kind": """{"binary", "labels", "probabilities"}, optional
            What the values mean, in place of what the dtypes and values say.""",
    }
)


def _result(scores: ByLabel, labels: Sequence[int] | None, per_label: bool, is_share: bool) -> Any:
    if labels is None:
        labels = sorted(scores)
    elif np.ndim(labels) != 1 or not len(labels) or not all(is_integer(k) and k for k in labels):
        raise ValueError(f"labels must list labels other than 0, the background; got {labels!r}")
    chosen = {int(label): scores.get(label, float(is_share)) for label in labels}
    return chosen if per_label else mean_over_labels(chosen, is_share)


@_documented
def jaccard(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    per_label: bool = False,
    labels: Sequence[int] | None = None,
    ignore: Ignore = None,
    kind: KindName | None = None,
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
    return _result(compare(mask, truth, kind, ignore).jaccard(), labels, per_label, True)


@_documented
def dice(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    per_label: bool = False,
    labels: Sequence[int] | None = None,
    ignore: Ignore = None,
    kind: KindName | None = None,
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
    return _result(compare(mask, truth, kind, ignore).dice(), labels, per_label, True)


@_documented
def accuracy(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    per_label: bool = False,
    labels: Sequence[int] | None = None,
    ignore: Ignore = None,
    kind: KindName | None = None,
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
    comparison = compare(mask, truth, kind, ignore)
    if labels is None and not per_label:
        return comparison.pixel_accuracy()
    return _result(comparison.accuracy(), labels, per_label, True)


@_documented
def hausdorff(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    spacing: Spacing = None,
    per_label: bool = False,
    labels: Sequence[int] | None = None,
    ignore: Ignore = None,
    kind: KindName | None = None,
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
    scores = compare(mask, truth, kind, ignore, spacing).hausdorff()
    return _result(scores, labels, per_label, False)


@_documented
def hd95(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    spacing: Spacing = None,
    percentile: float = 95,
    pooled: bool = False,
    per_label: bool = False,
    labels: Sequence[int] | None = None,
    ignore: Ignore = None,
    kind: KindName | None = None,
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
    percentile = number("percentile", percentile, lambda p: 0 <= p <= 100, "from 0 to 100")
    scores = compare(mask, truth, kind, ignore, spacing).hd95(percentile, pooled)
    return _result(scores, labels, per_label, False)


@_documented
def cl_dice(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    per_label: bool = False,
    labels: Sequence[int] | None = None,
    ignore: Ignore = None,
    kind: KindName | None = None,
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
    return _result(compare(mask, truth, kind, ignore).cl_dice(), labels, per_label, True)


@_documented
def component_error(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    connectivity: int | None = None,
    per_label: bool = False,
    labels: Sequence[int] | None = None,
    ignore: Ignore = None,
    kind: KindName | None = None,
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
    comparison = compare(mask, truth, kind, ignore)
    axes = comparison.true.mask.ndim
    if connectivity is not None and not (is_integer(connectivity) and 1 <= connectivity <= axes):
        raise ValueError(f"connectivity must be from 1 to {axes}, got {connectivity!r}")
    return _result(comparison.component_error(connectivity), labels, per_label, False)


@_documented
def soft_jaccard(
    mask: ArrayLike, truth: ArrayLike, *, ignore: Ignore = None, kind: KindName | None = None
) -> float:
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
    arrays, decision, _ = read_pair(mask, truth, kind, ignore)
    if decision.kind == "binary":
        return float(jaccard(*arrays, kind="binary"))
    if decision.kind in ("labels", "instances"):
        raise ValueError(
            "soft_jaccard takes probabilities, and these are label maps: pass "
            "kind='probabilities' for 8- or 16-bit ones, or one class and truth == label"
        )
    ones, order = full_values(arrays, decision), memory_order(arrays[0])
    flat = [each.ravel(order) for each in arrays]
    least = greatest = 0.0
    for start in range(0, len(flat[0]), CHUNK // 8):
        a, b = (
            np.divide(each[start : start + CHUNK // 8], one, dtype=np.float64)
            for each, one in zip(flat, ones, strict=True)
        )
        least += float(np.minimum(a, b).sum())
        greatest += float(np.maximum(a, b).sum())
    return least / greatest if greatest else 1.0
