"""Affinities from the skew divergence between a pixel's window and an object's models."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from topovote._core import texture as core
from topovote.texture._codes import Codes
from topovote.texture._windows import Footprint, Likeness, thinned

LEVELS = 4095
_ALPHA = 0.99
_AGREEMENT = 0.8


def symmetric_terms(one: NDArray[Any], other: NDArray[Any]) -> NDArray[Any]:
    """Each bin's part of the mean of the two skew divergences between two histograms."""
    terms: NDArray[Any] = (_terms(one, other) + _terms(other, one)) / 2
    return terms


def _terms(window: NDArray[Any], model: NDArray[Any]) -> NDArray[Any]:
    terms: NDArray[Any] = -window * np.log(_ALPHA * model / np.maximum(window, 1e-20) + 1 - _ALPHA)
    return terms


def grey_shares(windows: NDArray[np.uint8], footprint: Footprint) -> NDArray[np.float64]:
    values = windows[:, footprint].ravel()
    return np.bincount(values, minlength=256) / len(values)


def _agree(one: NDArray[Any], other: NDArray[Any]) -> bool:
    return bool(max(_terms(one, other).sum(), _terms(other, one).sum()) < _AGREEMENT)


LIKENESS = Likeness(grey_shares, _agree)


def divergences(
    codes: Codes, footprint: Footprint, models: list[NDArray[Any]], strides: list[int]
) -> NDArray[np.float32]:
    """Each object's least divergence from its `(n, bins)` models, at pixels `strides` apart."""
    objects = [number for number, own in enumerate(models) for _ in own]
    shares = np.minimum(codes.shares(np.concatenate(models)), 1)
    image = codes.planes, codes.bins, codes.grid.mask
    return core.window_divergence(
        *image, thinned(footprint), shares, objects, strides, codes.threads
    )


def contrast(distances: NDArray[np.float32], threads: int) -> NDArray[np.float32]:
    """Turn distances into affinities, in place: over 1/2 where no rival object is as near."""
    if len(distances) == 1:
        return np.exp(-distances)
    core.contrast(distances, threads)
    return distances


def quantise(
    affinity: NDArray[np.float32], strides: list[int], out: NDArray[np.uint16], threads: int
) -> None:
    """Fill `out` with levels from 1 up, so that every pixel is reached."""
    core.fill_from_lattice(affinity, strides, LEVELS, out, threads)


def paper_affinity(
    codes: Codes, footprints: list[Footprint], models: list[NDArray[Any]]
) -> NDArray[np.uint16]:
    """exp(-divergence) at every pixel, each object with its own window."""
    affinity = np.empty((len(models), *codes.grid.shape), np.uint16)
    strides = [1] * len(codes.grid.shape)
    groups: dict[tuple[tuple[int, ...], bytes], list[int]] = {}
    for number, footprint in enumerate(footprints):
        groups.setdefault((footprint.shape, footprint.tobytes()), []).append(number)
    for numbers in groups.values():
        own_models = [models[number][None] for number in numbers]
        maps = divergences(codes, footprints[numbers[0]], own_models, strides)
        for number, own in zip(numbers, maps, strict=True):
            quantise(np.exp(-own)[None], strides, affinity[number, None], codes.threads)
    return affinity
