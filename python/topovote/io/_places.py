"""The axes, scale and origin that slides and maps state, and how two files' grids relate."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from topovote._errors import Option
from topovote.io._errors import FileError
from topovote.io._image import Array, Image
from topovote.io._lattice import (
    TOLERANCE,
    by_affines,
    check_spacing,
    farthest,
    off_grid,
    other_shape,
)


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
            stretch = other.scale * unit / ours.scale
            shift = (other.translation * unit - ours.translation) / ours.scale
            if farthest(0, stretch, ours.length) > TOLERANCE:
                sizes = f"{other.scale * unit:g}, not {ours.scale:g}"
                why = f"the pixel size along {ours.name} is {sizes}"
            elif farthest(shift, stretch, ours.length) > TOLERANCE:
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
            raise other_shape(image, first, shape, shapes[0])
        if not by_index:
            check_spacing(calibrated, image, shape)


def _along_axes(steps: Sequence[float], origin: Sequence[float] | Array) -> Array:
    affine = np.diag([*steps, 1.0, 1.0][:4])
    affine[: len(origin), 3] = origin
    return affine


def _stated_place(image: Image, ndim: int) -> tuple[object, Array] | None:
    """The affine of a map or an OME-Zarr, after whatever another must share to be compared."""
    geo = getattr(image.header, "geo", None)
    if geo and geo.transform is not None and ndim == 2:
        affine = np.eye(4)
        affine[:2, :2], affine[:2, 3] = geo.transform[:, [1, 0]], geo.transform @ [0.5, 0.5, 1]
        return ("map", geo.system), affine
    if _space(image) and len(axes := image.header.multiscale.space) == ndim:
        steps = [axis.scale * (axis.millimetres or 1) for axis in axes]
        origin = [axis.translation * (axis.millimetres or 1) for axis in axes]
        return [(axis.name, bool(axis.millimetres)) for axis in axes], _along_axes(steps, origin)
    return None


def _by_spacing(
    target: Image, ours: Sequence[int], image: Image, theirs: Sequence[int]
) -> Array | str:
    """Files without an origin can only be two samplings of one field, edge to edge."""
    if (target.affine is None) != (image.affine is None):
        return "only one of them states its position"
    if not (len(target.spacing or ()) == len(ours) and len(image.spacing or ()) == len(theirs)):
        return "they do not both state a position or a pixel size"
    if (target.axes, target.orientation, len(ours)) != (image.axes, image.orientation, len(theirs)):
        return "they state no position, and their axes differ"
    stretch = np.divide(image.steps, target.steps)
    is_one_field = (np.abs(stretch * theirs - ours) < np.maximum(stretch, 1)).all()
    if target.origin or image.origin or not is_one_field:
        return "they do not both state a position, and may cover different fields"
    return _along_axes(stretch.tolist(), (stretch - 1) / 2)


def mapping_to(target: Image, ours: Sequence[int], image: Image, theirs: Sequence[int]) -> Array:
    """From the indices of `image` to those of `target`. `theirs` and `ours` are their shapes."""
    here, there = _stated_place(target, len(ours)), _stated_place(image, len(theirs))
    found: Array | str
    if len(ours) != len(theirs) and 1 not in (*ours[2:], *theirs[2:]):
        found = "one is 2D and the other 3D"
    elif target.affine is not None and image.affine is not None:
        found = by_affines(target.affine, image.affine, min(ours, theirs, key=len))
    elif here and there:
        is_alike = here[0] == there[0]
        found = (
            np.linalg.solve(here[1], there[1]) if is_alike else "their coordinate systems differ"
        )
    else:
        found = _by_spacing(target, ours, image, theirs)
    if isinstance(found, str):
        raise FileError(f"{image.path}: cannot be resampled to the grid of {target.path}: {found}")
    return found
