"""The `regions=` option, as an index per pixel."""

import numpy as np

from topovote._core import fusion as core
from topovote._members import Array
from topovote.fusion.ensemble import Ensemble
from topovote.fusion.options import Regions


def index_regions(ensemble: Ensemble, regions: Regions) -> tuple[Array | None, int]:
    """Each pixel's region as int32, or None for the whole image; and how many there may be."""
    if regions is None:
        return None, 1
    if isinstance(regions, str):
        if regions != "objects":
            raise ValueError(f"regions must be a label image or 'objects', got {regions!r}")
        return _objects(ensemble)
    labels = np.asarray(regions)
    check_shape(labels.shape, ensemble.members.shape)
    index, values = index_labels(labels)
    return index, len(values)


def check_shape(shape: tuple[int, ...], of_masks: tuple[int, ...]) -> None:
    if shape != of_masks:
        raise ValueError(f"regions has shape {shape}, but the masks have shape {of_masks}")


def index_labels(labels: Array) -> tuple[Array, Array]:
    """Each pixel's place, as int32, in a sorted list that holds all the labels; and that list."""
    kind = labels.dtype.kind
    if kind not in "buif" or (kind == "f" and not np.array_equal(labels, np.round(labels))):
        raise ValueError(f"regions must hold whole numbers, got dtype {labels.dtype}")
    if kind == "b":
        labels = labels != 0
    highest = labels.max(initial=0)
    if labels.min(initial=0) >= 0 and highest <= labels.size // 64:
        return labels.astype(np.int32, copy=False), np.arange(int(highest) + 1)
    distinct, index = np.unique(labels, return_inverse=True)
    return index.reshape(labels.shape).astype(np.int32), distinct


def _objects(ensemble: Ensemble) -> tuple[Array, int]:
    from scipy import ndimage

    # Some member has foreground wherever they disagree or the first one has.
    everyone = np.ones((1, len(ensemble.members)))
    union = (ensemble.vote(everyone, core.Product.disagreement) > 0) | (ensemble.own_labels(0) != 0)
    # In the members' memory order, which SciPy and the core then read straight through.
    order = np.argsort(union.strides)[::-1]
    labels, count = ndimage.label(union.transpose(order), np.ones((3,) * union.ndim), np.int32)
    return labels.transpose(np.argsort(order)), count + 1
