"""Exact integer sums over the image, over a box round each pixel, or over regions."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from topovote.reference._ensemble import Array, Ensemble

Radius = int | Sequence[int] | None
Regions = ArrayLike | Literal["objects"] | None


class WholeImage:
    def sum(self, images: Array) -> Array:
        """(m, *shape) to an int64 array that broadcasts to it."""
        return np.asarray(images.sum(tuple(range(1, images.ndim)), np.int64, keepdims=True))


class Box:
    def __init__(self, radius: int | Sequence[int], shape: tuple[int, ...]) -> None:
        radii = np.broadcast_to(radius, len(shape)).tolist()
        if not all(isinstance(r, int) and r >= 0 for r in radii):
            raise ValueError(f"radius must hold integers >= 0, got {radius!r}")
        self._edges = [
            (np.maximum(np.arange(s) - min(r, s), 0), np.minimum(np.arange(s) + min(r, s) + 1, s))
            for r, s in zip(radii, shape, strict=True)
        ]

    def sum(self, images: Array) -> Array:
        """Differences of the integral image at the corners of each box."""
        integral = np.zeros((len(images), *(s + 1 for s in images.shape[1:])), np.int64)
        integral[(slice(None), *[slice(1, None)] * len(self._edges))] = images
        for axis in range(1, images.ndim):
            np.cumsum(integral, axis, out=integral)
        for axis, (start, stop) in enumerate(self._edges, 1):
            integral = integral.take(stop, axis) - integral.take(start, axis)
        return integral


class Partition:
    def __init__(self, regions: Array) -> None:
        _, self._region, sizes = np.unique(regions.ravel(), return_inverse=True, return_counts=True)
        self._by_region = np.argsort(self._region)
        self._starts = np.cumsum(sizes) - sizes

    def sum(self, images: Array) -> Array:
        grouped = images.reshape(len(images), -1)[:, self._by_region]
        sums = np.add.reduceat(grouped, self._starts, axis=1, dtype=np.int64)
        return sums[:, self._region].reshape(images.shape)


Window = WholeImage | Box | Partition


def window_for(ensemble: Ensemble, radius: Radius, regions: Regions) -> Window:
    if regions is None:
        return WholeImage() if radius is None else Box(radius, ensemble.shape)
    if radius is not None:
        raise ValueError("give radius or regions, not both")
    if isinstance(regions, str) and regions == "objects":
        from scipy import ndimage

        union = np.any(ensemble.labels != 0, axis=0)
        return Partition(ndimage.label(union, np.ones((3,) * union.ndim))[0])
    if np.shape(regions) != ensemble.shape:
        raise ValueError(f'regions must be "objects" or have shape {ensemble.shape}')
    return Partition(np.asarray(regions))
