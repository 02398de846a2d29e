"""The Gaussian affinities, from the mean and the difference of two adjacent grey values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from topovote.texture._markers import Seeds, at_most
from topovote.texture._skew import LEVELS
from topovote.texture._windows import Footprint, Likeness, windows_at

_LEAST_DEVIATION = 0.001
_AGREEMENT = np.array([0.06, 0.04])


def _pair_statistics(windows: NDArray[np.uint8], footprint: Footprint) -> NDArray[np.float64]:
    """Rows: the pairs' brightness and their difference. Columns: mean and deviation."""
    ones, others = [], []
    for axis in range(footprint.ndim):
        inside, values = np.moveaxis(footprint, axis, 0), np.moveaxis(windows, axis + 1, 1)
        adjacent = inside[1:] & inside[:-1]
        ones.append(values[:, 1:][:, adjacent])
        others.append(values[:, :-1][:, adjacent])
    one, other = np.hstack(ones) / 255, np.hstack(others) / 255
    if not one.size:
        raise ValueError("a Gaussian affinity needs a footprint with two adjacent pixels")
    features = (one + other) / 2, np.abs(one - other)
    return np.array([[f.mean(), max(f.std(), _LEAST_DEVIATION)] for f in features])


def _agree(one: NDArray[Any], other: NDArray[Any]) -> bool:
    return bool(np.all(np.abs(one - other) < _AGREEMENT))


LIKENESS = Likeness(_pair_statistics, _agree)


def _bell(values: NDArray[Any], mean: float, deviation: float) -> NDArray[np.float32]:
    """One of the two terms of a link, in levels."""
    exponent = np.maximum(-(((values - mean) / deviation) ** 2) / 2, -30)
    return np.asarray(LEVELS / 2 * np.exp(exponent), np.float32)


def _with_next(image: NDArray[Any]) -> NDArray[Any]:
    """The next pixel along each axis; past the edge, the pixel itself."""
    return np.stack(
        [image.take(range(1, size + 1), axis, mode="clip") for axis, size in enumerate(image.shape)]
    )


def _window_mean(image: NDArray[np.float32], footprint: Footprint) -> NDArray[np.float32]:
    from scipy import ndimage

    if footprint.all():
        return np.asarray(ndimage.uniform_filter(image, footprint.shape))
    return np.asarray(ndimage.correlate(image, footprint / footprint.sum()))


def gaussian_links(
    grey: NDArray[np.uint8], seeds: Seeds, footprints: list[Footprint] | None
) -> NDArray[np.uint16]:
    """`(objects, axes, *shape)` links. With footprints, differences are averaged in a window."""
    following = _with_next(grey.astype(np.int16))
    sums, differences = following + grey, np.abs(following - grey)
    links = np.empty((len(seeds), *following.shape), np.uint16)
    smoothed_with, roughness = None, differences
    for number, places in enumerate(seeds.places):
        footprint = footprints[number] if footprints else np.ones((3,) * grey.ndim, bool)
        windows = windows_at(grey, at_most(1024, places), footprint)
        brightness, difference = _pair_statistics(windows, footprint).tolist()
        link = _bell(np.arange(511) / 510, *brightness)[sums]
        if not footprints:
            link += _bell(np.arange(256) / 255, *difference)[differences]
        else:
            if smoothed_with is None or not np.array_equal(smoothed_with, footprint):
                local = _window_mean(differences.mean(axis=0, dtype=np.float32) / 255, footprint)
                smoothed_with, roughness = footprint, (local + _with_next(local)) / 2
            link += _bell(roughness, *difference)
        links[number] = np.clip(np.rint(link, out=link), 1, LEVELS, out=link)
    return links
