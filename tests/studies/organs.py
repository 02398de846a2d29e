"""Raters who draw a few organs, and the ways in which they save them."""

from pathlib import Path

import nibabel
import numpy as np

from topovote.io._formats import caret
from topovote.io._image import Segment

SHAPE = (30, 26, 12)
AFFINE = np.array([[-0.8, 0, 0, 40], [0, 0.8, 0, -20], [0, 0, 2.5, 7], [0, 0, 0, 1]])
CORNERS = {"liver": (2, 3, 2), "spleen": (11, 3, 2), "aorta": (20, 14, 1)}


def draw(rater, names=tuple(CORNERS)):
    """Each rater's organs are shifted, so that one's liver is another's spleen."""
    organs, rng = {}, np.random.default_rng(rater)
    for name, (x, y, z) in CORNERS.items():
        mask = np.zeros(SHAPE, bool)
        mask[
            x + rater % 3 : x + 7 + rater % 3 + (name == "liver"), y + rater : y + 8, z : z + 7
        ] = True
        organs[name] = mask & (rng.random(SHAPE) > 0.1)
    return {name: organs[name] for name in names}


def save(path, array, names=None, affine=AFFINE):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image = nibabel.Nifti1Image(array.astype("u1") if array.dtype == bool else array, affine)
    if names:
        table = caret.compose([Segment(name, 0, value) for name, value in names.items()])
        image.header.extensions.append(nibabel.nifti1.Nifti1Extension(30, table))
    image.to_filename(path)
    return str(path)


def load(path):
    return np.asarray(nibabel.load(path).dataobj)


def save_apart(folder, organs):
    for name, mask in organs.items():
        save(f"{folder}/{name}.nii.gz", mask)


def label_map(organs, numbers):
    labels = np.zeros(SHAPE, "u1")
    for name, number in numbers.items():
        labels[organs.get(name, np.zeros(SHAPE, bool))] = number
    return labels


def majority(raters, name):
    masks = [organs[name] for organs in raters if name in organs]
    return np.mean(masks, axis=0) >= 0.5


def table(path, *rows):
    Path(path).write_text("\n".join(rows) + "\n", encoding="utf-8")
    return path
