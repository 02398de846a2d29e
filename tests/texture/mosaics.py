"""Mosaics of procedural textures with equal means and deviations."""

import numpy as np
from scipy import ndimage

BLURS = [(0, 0), (0.3, 2.5), (2.5, 0.3), (1.2, 1.2), (3, 3)]


def texture(shape, blur, rng):
    noise = ndimage.gaussian_filter(rng.normal(size=shape), blur)
    return np.clip(128 + 35 * noise / noise.std(), 0, 255).astype(np.uint8)


def layout(name, shape):
    y, x = np.indices(shape) / np.reshape(shape, (2, 1, 1))
    radius = np.hypot(y - 0.5, x - 0.5)
    return {
        "halves": (x > 0.4) * 1,
        "quad": np.where(radius < 0.23, 4, 2 * (y > 0.5) + (x > 0.5)),
        "rings": (radius > 0.2) * 1 + (radius > 0.38),
        "chequer": ((3 * y).astype(int) + (3 * x).astype(int)) % 2,
    }[name]


def mosaic(name, shape=(256, 256)):
    """The image, and its truth numbered from 1."""
    truth, rng = layout(name, shape), np.random.default_rng(0)
    return np.choose(truth, [texture(shape, blur, rng) for blur in BLURS]), truth + 1


def volume(shape, blurs=((0, 1, 1), (2.5, 1, 1))):
    """Slanted slabs across the last axis. By default they differ only along the first."""
    z, _, x = np.indices(shape) / np.reshape(shape, (3, 1, 1, 1))
    truth = (len(blurs) * (0.8 * x + 0.2 * z)).astype(int)
    rng = np.random.default_rng(0)
    return np.choose(truth, [texture(shape, blur, rng) for blur in blurs]), truth + 1


def clicks(truth):
    """One click in the depth of each region."""
    markers = np.zeros(truth.shape, np.uint8)
    for label in np.unique(truth[truth > 0]):
        depth = ndimage.distance_transform_edt(np.pad(truth == label, 1))[
            (slice(1, -1),) * truth.ndim
        ]
        markers.flat[depth.argmax()] = label
    return markers
