"""Labelled cases of each content, on which tuning pays."""

import numpy as np
from scipy import ndimage

READING = {"binary": {}, "labels": {}, "probabilities": {}, "classes": {"class_axis": -1}}


def case(content, seed, shape=None):
    """One fair member, and two that find too little."""
    rng, shape = np.random.default_rng(seed), shape or (30 + 2 * seed, 36)
    fields = ndimage.gaussian_filter(rng.normal(size=(5, *shape)), [0] + [2] * len(shape))
    fields /= fields.std()
    seen = np.array([fields[0] + 0.2 * fields[k + 1] - b for k, b in enumerate((0, 0.7, 0.9))])
    soft, labels = 1 / (1 + np.exp(-3 * seen)), 1 + (fields[4] > 0)
    masks = {
        "binary": seen > 0,
        "labels": (seen > 0) * labels,
        "probabilities": soft,
        "classes": np.stack([1 - soft, soft * (labels == 1), soft * (labels == 2)], axis=-1),
    }[content]
    return masks, (fields[0] > 0) * (labels if content in ("labels", "classes") else True)


def cases(content, count=4):
    return tuple(map(list, zip(*(case(content, seed) for seed in range(count)), strict=True)))
