"""Checks of the axes, scale and origin that slides state."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from topovote._errors import Option
from topovote.io._errors import FileError
from topovote.io._geometry import TOLERANCE, check_spacing
from topovote.io._image import Image


def _space(image: Image) -> Sequence[Any]:
    multiscale = getattr(image.header, "multiscale", None)
    return multiscale.space if multiscale else ()


def check_axes(image: Image, class_axis: int | None) -> None:
    """OME-Zarr names its axes, so channels and times are never taken for slices."""
    multiscale = getattr(image.header, "multiscale", None)
    for number, axis in enumerate(multiscale.shown if multiscale else ()):
        if axis.type != "space" and class_axis not in (number, number - image.array.ndim):
            raise FileError(
                f"{image.path}: has {image.array.shape[number]} entries along {axis.name!r}, "
                "which is not space; if they are classes, use ",
                Option("class_axis", number),
            )


def check_places(images: Sequence[Image]) -> None:
    """Members that state a scale and an origin, as OME-Zarr does, must state the same."""
    placed = [image for image in images if _space(image)]
    for image in placed[1:]:
        theirs = {axis.name: axis for axis in _space(image)}
        for ours in _space(placed[0]):
            other = theirs.get(ours.name, ours)
            if (ours.millimetres is None) != (other.millimetres is None):
                continue
            unit = (other.millimetres or 1) / (ours.millimetres or 1)
            if not np.isclose(other.scale * unit, ours.scale, rtol=1e-3, atol=0):
                sizes = f"{other.scale * unit:g}, not {ours.scale:g}"
                why = f"the pixel size along {ours.name} is {sizes}"
            elif (
                abs(shift := (other.translation * unit - ours.translation) / ours.scale) > TOLERANCE
            ):
                why = f"the origin is shifted by {shift:.3g} pixels along {ours.name}"
            else:
                continue
            raise FileError(
                f"{image.path}: not on the grid of {placed[0].path}: {why}; resample it first"
            )


def check_grid(images: Sequence[Image], shapes: Sequence[Sequence[int]]) -> None:
    """The images, which cover `shapes` without their classes, lie on one grid as they are."""
    first = images[0]
    calibrated = next((image for image in images if image.spacing), first)
    for image, shape in zip(images, shapes, strict=True):
        if tuple(shape) != tuple(shapes[0]):
            ours, theirs = (" x ".join(map(str, each)) for each in (shapes[0], shape))
            raise FileError(
                f"{image.path}: its shape is {theirs}, but that of {first.path} is {ours}"
            )
        check_spacing(calibrated, image)
