"""The members of a case, from their files to a figure."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from topovote import io
from topovote._pipeline.images import planes_of, read_scan
from topovote._pipeline.names import label_name
from topovote.io._image import Array
from topovote.metrics._objects import Matches
from topovote.plots import case_panels


def read_image(ensemble: io.Ensemble, path: Path, max_bytes: int) -> Array:
    """Grey values, or RGB along a last axis, on the members' grid."""
    image = read_scan(ensemble, path, max_bytes)
    planes = planes_of(image)
    if planes[0].ndim == 4 and image.axes == "xyz":
        planes = [planes[0][..., 0]]
    placed = [ensemble.placed(image, plane) for plane in planes]
    return np.stack(placed, axis=-1) if len(placed) > 1 else placed[0]


def _one_layer(mask: Array, ensemble: io.Ensemble) -> Array:
    """Overlapping segments as one label map, in which the later one is on top."""
    if mask.ndim == len(ensemble.grid.shape):
        return mask
    flat = np.zeros_like(mask[0], np.uint16)
    for label, segment in enumerate(ensemble.segments or (), 1):
        flat[mask[segment.layer] == segment.value] = label
    return flat


def _numbered_like(mask: Array, fused: Array) -> Array:
    """Gives each object the id of the fused one that it matches, or else a new id."""
    matches, ids = Matches.of(mask, fused), np.union1d(mask, mask.dtype.type(0))
    numbers = (np.arange(len(ids), dtype=np.int32) + int(fused.max()) + 1) * (ids != 0)
    numbers[np.searchsorted(ids, matches.found_ids)] = matches.true_ids
    return np.take(numbers, np.searchsorted(ids, mask))


def _upright(array: Array, like: io.Image, axes: int) -> Array:
    """A volume's slices first, with the patient's front or head at the top."""
    if like.axes != "xyz":
        return array
    array = array.swapaxes(0, axes - 1)
    down = like.placement()[:3, 1]
    return np.flip(array, axes - 2) if down[np.abs(down).argmax()] > 0 else array


def draw(
    ensemble: io.Ensemble,
    masks: Sequence[Array],
    fused: Array,
    image: Array | None,
    names: Sequence[str],
) -> Figure:
    like, axes = ensemble.style.image, len(ensemble.grid.shape)

    def shown(mask: Array) -> Array:
        if ensemble.kind == "instances":
            mask = _numbered_like(mask, fused)
        return _upright(_one_layer(mask, ensemble), like, axes)

    def name_of(label: int) -> str:
        if fused.ndim > axes and ensemble.segments:
            return ensemble.segments[label - 1].name
        return label_name(ensemble, label)

    spacing = ensemble.spacing if len(ensemble.spacing or ()) == axes else None
    return case_panels(
        [shown(mask) for mask in masks],
        shown(fused),
        image=None if image is None else _upright(image, like, axes),
        truth=None if ensemble.truth is None else shown(ensemble.truth),
        names=names,
        label_name=name_of,
        spacing=spacing[::-1] if spacing and like.axes == "xyz" else spacing,
        kind="labels",
    )
