"""The pictures of one case: its result, its errors or its disagreement, and each member."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from topovote._pipeline.images import planes_of, read_scan
from topovote._pipeline.report.focus import Focus, Labels, find_focus
from topovote._pipeline.report.masks import Masks
from topovote._pipeline.report.painting import Window
from topovote._pipeline.report.panels import Painter, Row
from topovote._pipeline.report.planes import Plane, whole_slice
from topovote.io import Ensemble
from topovote.io._image import Array

# A picture shows at least this share of the slice, and more if there is anatomy to be told.
_CONTEXT, _CONTEXT_WITH_IMAGE = 0.1, 0.4


class Pictures(NamedTuple):
    """`images` are by the axis of their plane."""

    said: list[str]
    images: dict[int, str]
    rows: list[Row]
    members: Row


def read_image(ensemble: Ensemble, path: Path, max_bytes: int) -> list[Array]:
    """Grey values, or red, green and blue ones, on the members' grid."""
    image = read_scan(ensemble, path, max_bytes)
    channels = planes_of(image)
    if channels[0].ndim == 4 and image.axes == "xyz":
        channels = [channels[0][..., 0]]
    return [ensemble.placed(image, channel, linear=True) for channel in channels]


def _images(
    masks: Masks, image: Sequence[Array], planes: Sequence[Plane], focus: Focus
) -> tuple[dict[int, str], str]:
    """All planes have one window."""
    channels = list(map(masks.view.turned, image))
    crops = [np.stack([each[plane.cut] for each in channels], axis=-1) for plane in planes]
    under = [
        crop[masks.anything(plane.cut, focus.places)]
        for crop, plane in zip(crops, planes, strict=True)
    ]
    window = Window.of(channels, np.concatenate(crops, axis=None), np.concatenate(under))
    sources = {plane.axis: window.source(crop) for plane, crop in zip(planes, crops, strict=True)}
    return sources, window.said


def draw(
    masks: Masks, image: Sequence[Array], labels: Labels, members: Sequence[str]
) -> Pictures | None:
    """None if no mask has any mark."""
    if not (focus := find_focus(masks, labels)):
        return None
    view, point, context = masks.view, focus.point, _CONTEXT_WITH_IMAGE if image else _CONTEXT
    planes = [
        Plane.round(
            view, axis, point, masks.anything(whole_slice(axis, point), focus.places), context
        )
        for axis in view.cuts
    ]
    images, window = _images(masks, image, planes, focus) if image else ({}, "")
    position = view.position(point)
    said = [f"The cross marks {focus.said}" + f", at {position}" * bool(position), window]
    if len(planes) > 1 and not position:
        said.append("No side is marked, as the files state no orientation that can be trusted")
    painter = Painter(masks, labels, focus, planes, bool(image))
    return Pictures(list(filter(None, said)), images, painter.rows(), painter.members(members))
