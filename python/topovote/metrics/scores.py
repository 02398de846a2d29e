"""Scores of a mask against its truth. They share the options and rules of `jaccard`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topovote._hausdorff import memory_order
from topovote._kinds import Kind
from topovote._members import is_integer
from topovote.fusion.options import Spacing, number
from topovote.metrics._comparison import CHUNK, ByLabel, mean_over_labels
from topovote.metrics._inputs import Ignore, compare, full_values, read_pair


def _result(scores: ByLabel, labels: Sequence[int] | None, per_label: bool, is_share: bool) -> Any:
    if labels is None:
        labels = sorted(scores)
    elif np.ndim(labels) != 1 or not len(labels) or not all(is_integer(k) and k for k in labels):
        raise ValueError(f"labels must list labels other than 0, the background; got {labels!r}")
    chosen = {int(label): scores.get(label, float(is_share)) for label in labels}
    return chosen if per_label else mean_over_labels(chosen, is_share)


def jaccard(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    per_label: bool = False,
    labels: Sequence[int] | None = None,
    ignore: Ignore = None,
    kind: Kind | None = None,
) -> Any:
    """Intersection over union. Empty against empty is 1, and empty against anything else is 0.

    Parameters
    ----------
    mask, truth
        2D or 3D arrays of one shape, read as the votes read their members. Binary masks have the
        one label 1. Probabilities are foreground from 0.5 up.
    per_label
        Return a dict from label to score, in place of the mean over the labels.
    labels
        The labels to score. By default, all but 0 that either array holds.
    ignore
        A value of `truth`, or a list of them, whose pixels do not count.
    kind
        ``"binary"``, ``"labels"`` or ``"probabilities"``, in place of what the dtypes say.

    Examples
    --------
    >>> jaccard([[1, 1, 2, 0]], [[1, 0, 2, 0]], per_label=True)
    {1: 0.5, 2: 1.0}
    """
    return _result(compare(mask, truth, kind, ignore).jaccard(), labels, per_label, True)


def dice(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    per_label: bool = False,
    labels: Sequence[int] | None = None,
    ignore: Ignore = None,
    kind: Kind | None = None,
) -> Any:
    """Twice the intersection over the sum of the areas."""
    return _result(compare(mask, truth, kind, ignore).dice(), labels, per_label, True)


def accuracy(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    per_label: bool = False,
    labels: Sequence[int] | None = None,
    ignore: Ignore = None,
    kind: Kind | None = None,
) -> Any:
    """The share of pixels that are right. With `labels` or `per_label`, one against the rest."""
    comparison = compare(mask, truth, kind, ignore)
    if labels is None and not per_label:
        return comparison.pixel_accuracy()
    return _result(comparison.accuracy(), labels, per_label, True)


def hausdorff(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    spacing: Spacing = None,
    per_label: bool = False,
    labels: Sequence[int] | None = None,
    ignore: Ignore = None,
    kind: Kind | None = None,
) -> Any:
    """How far a pixel of one mask can be from the nearest of the other, in units of `spacing`.

    Empty against empty is 0, and empty against anything else is the image's diagonal.
    """
    scores = compare(mask, truth, kind, ignore, spacing).hausdorff()
    return _result(scores, labels, per_label, False)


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
    kind: Kind | None = None,
) -> Any:
    """A percentile of the distances from each mask's edge to the other's: the greater of the two.

    The edge is the foreground that shares a face with another value or the image's border. With
    `pooled`, one percentile is taken over both directions. Empty masks score as in `hausdorff`.
    """
    percentile = number("percentile", percentile, lambda p: 0 <= p <= 100, "from 0 to 100")
    scores = compare(mask, truth, kind, ignore, spacing).hd95(percentile, pooled)
    return _result(scores, labels, per_label, False)


def cl_dice(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    per_label: bool = False,
    labels: Sequence[int] | None = None,
    ignore: Ignore = None,
    kind: Kind | None = None,
) -> Any:
    """Centre-line Dice: the harmonic mean of the share of each skeleton inside the other mask."""
    return _result(compare(mask, truth, kind, ignore).cl_dice(), labels, per_label, True)


def component_error(
    mask: ArrayLike,
    truth: ArrayLike,
    *,
    connectivity: int | None = None,
    per_label: bool = False,
    labels: Sequence[int] | None = None,
    ignore: Ignore = None,
    kind: Kind | None = None,
) -> Any:
    """By how many the numbers of connected components differ.

    `connectivity` is 1 if only faces connect. By default it is the number of axes: corners do too.
    """
    comparison = compare(mask, truth, kind, ignore)
    axes = comparison.true.mask.ndim
    if connectivity is not None and not (is_integer(connectivity) and 1 <= connectivity <= axes):
        raise ValueError(f"connectivity must be from 1 to {axes}, got {connectivity!r}")
    return _result(comparison.component_error(connectivity), labels, per_label, False)


def soft_jaccard(
    mask: ArrayLike, truth: ArrayLike, *, ignore: Ignore = None, kind: Kind | None = None
) -> float:
    """``sum(min) / sum(max)`` of two probability maps or binary masks, with no ramp."""
    arrays, meaning, _ = read_pair(mask, truth, kind, ignore)
    if meaning.kind == "binary":
        return float(jaccard(*arrays, kind="binary"))
    if meaning.kind == "labels":
        raise ValueError(
            "soft_jaccard takes probabilities, and these are label maps: pass "
            "kind='probabilities' for 8- or 16-bit ones, or one class and truth == label"
        )
    ones, order = full_values(arrays, meaning), memory_order(arrays[0])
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
