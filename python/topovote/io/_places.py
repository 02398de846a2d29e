"""Checks of the axes, scale and origin that slides and maps state."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from topovote._errors import Option
from topovote.io._errors import FileError
from topovote.io._image import Image
from topovote.io._lattice import TOLERANCE, check_spacing, extent, off_grid


def _space(image: Image) -> Sequence[Any]:
    multiscale = getattr(image.header, "multiscale", None)
    return [axis for axis in multiscale.axes if axis.type == "space"] if multiscale else ()


def check_axes(image: Image, class_axis: int | None, by_index: bool = False) -> None:
    """Channels and times that a file declares are never taken for slices unasked."""
    axis, shape = image.channel_axis, image.array.shape
    if axis is None or class_axis in (axis, axis - len(shape)):
        return
    could_be_slices = len(shape) - image.colour == 3 and image.axes == "zyx"
    if not (could_be_slices and by_index):
        slices = ", or for slices ", Option("ignore_geometry", True)
        raise FileError(
            f"{image.path}: is {len(shape)}D, with shape {shape}, and axis {axis} is not space; "
            "split a series into its images, or for classes use ",
            Option("class_axis", axis),
            *(slices if could_be_slices else ()),
        )


def _check_on_the_map(images: Sequence[Image]) -> None:
    mapped = [(image, geo) for image in images if (geo := getattr(image.header, "geo", None))]
    for image, geo in mapped[1:]:
        if why := mapped[0][1].difference(geo):
            raise off_grid(image, mapped[0][0], why)


def check_places(images: Sequence[Image]) -> None:
    """Members that state a scale and an origin, as OME-Zarr and GeoTIFF do, must agree."""
    _check_on_the_map(images)
    placed = [image for image in images if _space(image)]
    for image in placed[1:]:
        theirs = {axis.name: axis for axis in _space(image)}
        for ours in _space(placed[0]):
            other = theirs.get(ours.name, ours)
            if bool(ours.millimetres) != bool(other.millimetres):
                continue
            unit = (other.millimetres or 1) / (ours.millimetres or 1)
            is_stretched = not np.isclose(other.scale * unit, ours.scale, rtol=1e-3, atol=0)
            if is_stretched and ours.length > 1:
                sizes = f"{other.scale * unit:g}, not {ours.scale:g}"
                why = f"the pixel size along {ours.name} is {sizes}"
            elif (
                abs(shift := (other.translation * unit - ours.translation) / ours.scale) > TOLERANCE
            ):
                why = f"the origin is shifted by {shift:.3g} pixels along {ours.name}"
            else:
                continue
            raise off_grid(image, placed[0], why)


def check_grid(images: Sequence[Image], shapes: Sequence[Sequence[int]], by_index: bool) -> None:
    """The images, which cover `shapes` without their classes, lie on one grid as they are."""
    first = images[0]
    calibrated = next((image for image in images if image.steps), first)
    if not by_index:
        check_places(images)
    for image, shape in zip(images, shapes, strict=True):
        if tuple(shape) != tuple(shapes[0]):
            ours, theirs = extent(shapes[0]), extent(shape)
            raise FileError(
                f"{image.path}: its shape is {theirs}, but that of {first.path} is {ours}"
            )
        if not by_index:
            check_spacing(calibrated, image)
