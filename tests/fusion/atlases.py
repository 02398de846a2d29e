"""Made-up atlases."""

import numpy as np
from scipy import ndimage


def atlases(shape, n=4, labels=4, seed=0):
    """Masks, images, a target and its truth. Each atlas is the target, moved and with noise."""
    random = np.random.default_rng(seed)
    fields = ndimage.gaussian_filter(random.normal(size=(labels, *shape)), (0, *[4] * len(shape)))
    truth = fields.argmax(axis=0).astype(np.int32)
    clean = random.permutation(labels)[truth] * (80 / labels) + 20
    moves = random.integers(-2, 3, (n, len(shape)))
    masks = [ndimage.shift(truth, move, order=0, mode="nearest") for move in moves]
    images = [ndimage.shift(clean, move, order=0, mode="nearest") for move in moves]
    *images, target = (image + random.normal(0, 2, shape) for image in [*images, clean])
    return masks, images, target, truth
