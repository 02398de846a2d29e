"""The Gaussian affinities, from the mean and the difference of two adjacent grey values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from topovote.texture._markers import Seeds, at_most
from topovote.texture._skew import LEVELS
from topovote.texture._windows import Footprint, Likeness, windows_at

_LEAST_DEVIATION = 0.001
_AGREEMENT = np.array([0.06, 0.04])
_BLOCK = np.ones((3, 3), bool)


def _pair_statistics(windows: NDArray[np.uint8], footprint: Footprint) -> NDArray[np.float64]:
    """Rows: the pairs' brightness and their difference. Columns: mean and deviation."""
    down, across = footprint[1:] & footprint[:-1], footprint[:, 1:] & footprint[:, :-1]
    if not (down.any() or across.any()):
        raise ValueError("a Gaussian affinity needs a footprint with two adjacent pixels")
    one = np.hstack([windows[:, 1:][:, down], windows[:, :, 1:][:, across]]) / 255
    other = np.hstack([windows[:, :-1][:, down], windows[:, :, :-1][:, across]]) / 255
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
    """The next pixel down and the next to the right; past the edge, the pixel itself."""
    padded = np.pad(image, (0, 1), "edge")
    return np.stack([padded[1:, :-1], padded[:-1, 1:]])


def _window_mean(image: NDArray[np.float32], footprint: Footprint) -> NDArray[np.float32]:
    from scipy import ndimage

    if footprint.all():
        return np.asarray(ndimage.uniform_filter(image, footprint.shape))
    return np.asarray(ndimage.correlate(image, footprint / footprint.sum()))


def gaussian_links(
    grey: NDArray[np.uint8], seeds: Seeds, footprints: list[Footprint] | None
) -> NDArray[np.uint16]:
    """`(objects, 2, *shape)` links. With footprints, the difference is averaged over a window."""
    following = _with_next(grey.astype(np.int16))
    sums, differences = following + grey, np.abs(following - grey)
    links = np.empty((len(seeds), *following.shape), np.uint16)
    smoothed_with, roughness = None, differences
    for number, places in enumerate(seeds.places):
        footprint = footprints[number] if footprints else _BLOCK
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
