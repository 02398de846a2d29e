"""Comparison of label maps whose numbering is arbitrary, as after clustering."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_LABELS = 4096
_LARGEST_COUNTED_VALUE = 65535


class _Coded(NamedTuple):
    values: NDArray[Any]
    codes: NDArray[np.intp]


def _encode(labels: ArrayLike, name: str) -> _Coded:
    array = np.asarray(labels)
    if array.dtype.kind not in "buif" or array.size == 0:
        raise ValueError(f"{name} must be a non-empty label map, got {array.dtype} {array.shape}")
    if array.dtype.kind != "f" and array.min() >= 0 and array.max() <= _LARGEST_COUNTED_VALUE:
        # Counting is several times as fast as the sort behind np.unique.
        indices = array.astype(np.intp)
        present = np.bincount(indices.ravel()) > 0
        values, codes = np.flatnonzero(present).astype(array.dtype), (present.cumsum() - 1)[indices]
    else:
        values, codes = np.unique(array, return_inverse=True)
        if not np.all(np.isfinite(values) & (values == np.round(values))):
            raise ValueError(f"{name} must hold whole numbers")
    if len(values) > MAX_LABELS:
        raise ValueError(f"{name} has {len(values)} labels; at most {MAX_LABELS} can be matched")
    return _Coded(values, codes)


def _best_pairs(
    found: _Coded, wanted: _Coded
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
    """The codes that are paired on each side, and what each pair adds to the weighted Dice."""
    from scipy.optimize import linear_sum_assignment

    if found.codes.shape != wanted.codes.shape:
        raise ValueError(f"shapes differ: {found.codes.shape} and {wanted.codes.shape}")
    n_found, n_wanted = len(found.values), len(wanted.values)
    pairs = (found.codes * n_wanted + wanted.codes).ravel()
    overlap = np.bincount(pairs, minlength=n_found * n_wanted).reshape(n_found, n_wanted)
    sizes = overlap.sum(axis=0)
    gain = 2 * overlap / (overlap.sum(axis=1, keepdims=True) + sizes) * sizes
    rows, columns = linear_sum_assignment(gain, maximize=True)
    return rows, columns, gain[rows, columns]


def match_labels(labels: ArrayLike, reference: ArrayLike) -> NDArray[Any]:
    """Renumber a label map to agree with another, so that the two can be compared or fused.

    The pairing is one to one, and maximises `weighted_dice`. Every value is a region, 0 too.

    Parameters
    ----------
    labels : array_like
        The label map to renumber.
    reference : array_like
        A label map of the same shape, whose numbers are to be used.

    Returns
    -------
    ndarray
        In the dtype of `reference`, widened if need be. Regions that are left over get new values
        above the largest of `reference`.

    Examples
    --------
    >>> from topovote import metrics
    >>> metrics.match_labels([[2, 2, 1, 1]], [[5, 5, 5, 7]])
    array([[5, 5, 7, 7]])
    """
    found, wanted = _encode(labels, "labels"), _encode(reference, "reference")
    rows, columns, _ = _best_pairs(found, wanted)
    left_over = np.setdiff1d(np.arange(len(found.values)), rows)
    dtype, largest = wanted.values.dtype, int(wanted.values[-1])
    new_values = range(largest + 1, largest + 1 + len(left_over))
    if new_values and (dtype.kind not in "iu" or new_values[-1] > np.iinfo(dtype).max):
        dtype = np.promote_types(dtype, np.min_scalar_type(new_values[-1]))
    renumbered = np.empty(len(found.values), dtype)
    renumbered[rows] = wanted.values[columns]
    renumbered[left_over] = new_values
    return renumbered[found.codes]


def weighted_dice(labels: ArrayLike, truth: ArrayLike) -> float:
    """Score a clustering by the Dice index of each true region, after the best matching of labels.

    Every value is a region, 0 too. A true region that is left without a partner scores 0.

    Parameters
    ----------
    labels : array_like
        A label map whose numbering is arbitrary.
    truth : array_like
        The true label map, of the same shape.

    Returns
    -------
    float
        The mean over the true regions, weighted by their sizes.

    Examples
    --------
    >>> from topovote import metrics
    >>> metrics.weighted_dice([[2, 2, 1, 1]], [[5, 5, 7, 7]])
    1.0
    """
    found, wanted = _encode(labels, "labels"), _encode(truth, "truth")
    return float(_best_pairs(found, wanted)[2].sum() / wanted.codes.size)
