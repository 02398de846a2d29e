"""The joint vote in plain NumPy.

Floats are combined in the core's order, so the results are equal to the last bit.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from topovote._docstrings import documented
from topovote.reference._average import average, tied_pixels, with_ties
from topovote.reference._ensemble import Array, Masks, read
from topovote.reference._items import looped

_FEW_ATLASES = 8
_RIDGE = 0.1
_FULL_WEIGHT = 65536
_TALLY_TOLERANCE = 1e-12


@documented
@looped("image")
def joint_vote(
    masks: Masks,
    images: Masks,
    target: ArrayLike,
    patch_radius: int | Sequence[int] = 2,
    search_radius: int | Sequence[int] = 3,
    *,
    kind: str | None = None,
    abstain: float | None = None,
    batch_axis: int | None = None,
    cutoff: float = 0.5,
    ties: str | int = "object",
    output: str = "mask",
) -> Array:
    """Fuse registered atlases, trusting each where its image resembles the target.

    This is `topovote.joint_vote` in plain NumPy.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $fused

    Examples
    --------
    $atlases
    >>> tv.reference.joint_vote(masks, images, target)
    array([[0, 0, 0, 0, 1, 1, 1, 1, 1, 1]])
    """
    ensemble = read(masks, kind, None, None, cutoff, abstain)
    if ensemble.kind not in ("binary", "labels"):
        raise ValueError(f"the joint vote does not take {ensemble.kind}")
    labels, target = ensemble.values, np.asarray(target)
    result = average(ensemble, np.ones(1), output)
    longest = np.array(target.shape) - 1
    patch, search = np.minimum(patch_radius, longest), np.minimum(search_radius, longest)
    margin = np.minimum(search, 1 if len(labels) <= _FEW_ATLASES else 0)
    is_open = _grown(ensemble.differ(ensemble.speaks), margin)
    is_centre = _grown(is_open, patch)
    centres = np.argwhere(is_centre)

    wanted = _patches(_padded(_levels(target, is_centre, patch), patch), patch)[is_centre]
    offsets, errors = [], []
    for image in itertools.compress(map(np.asarray, images), ensemble.present):
        atlas = _patches(_padded(_levels(image, is_centre, patch), patch + search), patch)
        offsets.append(_best_offsets(atlas, wanted, centres, search))
        errors.append(_errors(atlas[tuple((centres + search + offsets[-1]).T)], wanted))
    weights = _weights(np.stack(errors, axis=1), ensemble.speaks[:, is_centre])

    ids, votes = _votes(labels, ensemble.speaks, centres, offsets, weights, patch, search)
    is_open &= votes.any(axis=-1)
    tied = tied_pixels(ensemble, np.ones(1))
    votes = votes[is_open]
    if ensemble.kind == "binary":
        share = votes[:, ids].sum(axis=1) / votes.sum(axis=1)
        winner = ((share > 0) & (share >= cutoff - _TALLY_TOLERANCE)) * ensemble.foreground
        tied[is_open] = (np.abs(share - cutoff) <= _TALLY_TOLERANCE) & (share > 0) & (share < 1)
    else:
        share = votes.max(axis=1) / votes.sum(axis=1)
        winner = ids[::-1][votes[:, ::-1].argmax(axis=1)]
        tied[is_open] = (votes == votes.max(axis=1, keepdims=True)).sum(axis=1) > 1
    result[is_open] = winner if output == "mask" else share
    return with_ties(result, tied, ties) if output == "mask" else result


def _padded(image: Array, radius: Array) -> Array:
    return np.pad(image, np.c_[radius, radius], mode="edge")


def _patches(image: Array, radius: Array) -> Array:
    return sliding_window_view(image, tuple(2 * radius + 1))


def _grown(pixels: Array, radius: Array) -> Array:
    around = _patches(_padded(pixels, radius), radius)
    return np.asarray(around.any(axis=tuple(range(pixels.ndim, around.ndim))))


def _flattened(patches: Array) -> Array:
    return patches.reshape(len(patches), math.prod(patches.shape[1:]))


def _levels(image: Array, is_centre: Array, patch: Array) -> Array:
    """The image as small integers, standardised on a sample of the patches' centres."""
    values = image.astype(np.float64)
    step = np.clip(is_centre.sum() // 2048, 1, 31)
    is_sampled = is_centre & (np.indices(image.shape).sum(axis=0) % step == 0)
    sample = np.sort(values[is_sampled & np.isfinite(values)])
    flat = np.zeros(image.shape, np.int64)
    if len(sample) == 0:
        return flat
    outliers = len(sample) // 100
    low, high = float(sample[outliers]), float(sample[-1 - outliers])
    if low == high:
        low, high = float(sample[0]), float(sample[-1])
    span = high - low
    if span == 0 or math.isinf(span):
        return flat

    wholes = ((np.clip(sample, low, high) - low) / span * 4096).astype(np.int64)
    mean = wholes.sum() / len(wholes)
    deviation = math.sqrt((wholes**2).sum() / len(wholes) - mean * mean)
    limit = min(1023, math.isqrt((2**31 - 1) // math.prod(2 * patch + 1)) // 2)
    with np.errstate(all="ignore"):
        levels = (values - (low + mean / 4096 * span)) / (deviation / 4096 * span * (8 / limit))
    return np.asarray(np.rint(np.nan_to_num(np.clip(levels, -limit, limit))), np.int64)


def _best_offsets(atlas: Array, wanted: Array, centres: Array, search: Array) -> Array:
    """For each centre, the offset of the atlas's closest patch; the shortest of several."""
    box = itertools.product(*(range(-radius, radius + 1) for radius in search))
    offsets = np.array(sorted(box, key=lambda offset: np.dot(offset, offset)))
    ignored_bits = (len(offsets) - 1).bit_length()
    costs = []
    for offset in offsets:
        differences = _flattened(atlas[tuple((centres + search + offset).T)] - wanted)
        squares = (differences**2).sum(axis=1).astype(np.float32)
        total = differences.sum(axis=1).astype(np.float32)
        cost = squares - total * total * (np.float32(15 / 16) / np.float32(differences.shape[1]))
        costs.append(cost.view(np.int32) >> ignored_bits)
    return np.asarray(offsets[np.argmin(costs, axis=0)])


def _errors(found: Array, wanted: Array) -> Array:
    """The absolute differences, after 3/4 of their mean is taken off."""
    differences = _flattened(found - wanted)
    forgiven = np.trunc(0.75 * differences.sum(axis=1, keepdims=True) / differences.shape[1])
    return np.asarray(np.abs(differences - forgiven), np.int64)


def _weights(errors: Array, speaks: Array) -> Array:
    """From errors (centre, atlas, pixel) to whole weights (atlas, centre), like `speaks`."""
    n, errors = errors.shape[1], errors * speaks.T[..., None]
    matrix = np.einsum("cip,cjp->ijc", errors, errors).astype(np.float64) ** 2
    matrix[range(n), range(n)] += (
        sum(matrix[i, i] for i in range(n)) * (_RIDGE / np.maximum(speaks.sum(axis=0), 1)) + 1
    )
    weights = np.maximum(_solve(matrix, 1.0 * speaks), 0)
    return np.asarray(
        np.rint(weights * (_FULL_WEIGHT / np.maximum(sum(weights), 1e-300))), np.int64
    )


def _solve(matrix: Array, x: Array) -> Array:
    """Gaussian elimination from the last row up, which reads only the lower triangle."""
    for k in reversed(range(len(x))):
        factors = matrix[k, :k] * (1 / matrix[k, k])
        matrix[:k, :k] -= factors[:, None] * matrix[k, :k]
        x[:k] -= factors * x[k]
    for i in range(len(x)):
        for j in range(i):
            x[i] -= matrix[i, j] * x[j]
        x[i] /= matrix[i, i]
    return x


def _votes(
    labels: Array,
    speaks: Array,
    centres: Array,
    offsets: list[Array],
    weights: Array,
    patch: Array,
    search: Array,
) -> tuple[Array, Array]:
    """The labels in rising order, and the votes (*shape, label) that the patches give them."""
    ids, shape = np.unique(labels), labels.shape[1:]
    votes = np.zeros((*shape, len(ids)), np.int64)
    for member, is_heard, offset, weight in zip(labels, speaks, offsets, weights, strict=True):
        codes = _padded(np.searchsorted(ids, member), search)
        offers = _padded(is_heard, search)
        for step in itertools.product(*(range(-radius, radius + 1) for radius in patch)):
            pixels = centres + step
            inside = np.all((pixels >= 0) & (pixels < shape), axis=1)
            source, goal = tuple((pixels + search + offset)[inside].T), tuple(pixels[inside].T)
            votes[(*goal, codes[source])] += weight[inside] * (offers[source] & is_heard[goal])
    return ids, votes
