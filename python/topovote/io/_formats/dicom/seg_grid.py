"""The grid of a SEG, which leaves out empty frames and need not say how far apart they are."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from nibabel import orientations

from topovote._errors import Option
from topovote.io._errors import FileError
from topovote.io._formats.dicom.series import (
    SAME_PLACE,
    SLACK,
    Groups,
    Plane,
    Series,
    direction_of,
    nearest,
)
from topovote.io._image import LPS_TO_RAS, Array, Image, spacing_of
from topovote.io._streams import check_size


class Stacking(NamedTuple):
    """The level of each frame, how many there are, and their affine in LPS."""

    levels: Array
    depth: int
    affine: Array | None
    knows_step: bool = True


def on_series(positions: Array, plane: Plane, stated: float, series: Series) -> Stacking | None:
    """The frames on the levels of the series, if they are its slices."""
    normal, slices = series.plane.normal, series.slices_at(positions)
    lean = np.abs(np.array(plane[:2]) @ normal) @ (plane.columns, plane.rows)
    is_coarser = series.is_even and len(series.slices) > 1 and stated > (1 + SLACK) * series.step
    if (slices < 0).any() or lean > SLACK * series.step or is_coarser:
        return None
    shifts = positions - np.array([each.position for each in series.slices])[slices]
    shifts -= np.outer(shifts @ normal, normal)
    if np.ptp(shifts, axis=0).max() > 2 * SLACK * np.linalg.norm(plane.across):
        return None
    affine = plane.affine(series.affine[:3, 2], series.affine[:3, 3] + shifts[0])
    return Stacking(series.levels[slices], series.shape[2], affine)


def by_itself(positions: Array, plane: Plane, groups: Groups, images: int) -> Stacking:
    """`images` is how many the SEG cites, if each of its frames lies on one of those."""
    heights = positions @ plane.normal
    places = np.sort(heights)
    places = places[np.diff(places, prepend=-np.inf) > SAME_PLACE]
    gaps, span = np.diff(places), places[-1] - places[0]
    stated, thickness = groups.measure("SpacingBetweenSlices"), groups.measure("SliceThickness")
    smallest = gaps.min() if gaps.size else 1.0
    # Slices may be thinner than their distance, but among three frames two are likely neighbours.
    guesses = (smallest, thickness) if len(places) > 2 else (thickness, smallest)
    for step in () if groups.has_uneven_thickness else filter(None, (stated, *guesses)):
        counts = np.rint(gaps / step)
        # One that cites images without a frame cites them all, so there are no more slices.
        is_too_fine = step != stated and len(places) < images <= counts.sum()
        if counts.all() and not is_too_fine and (np.abs(gaps / step - counts) <= 2 * SLACK).all():
            levels = np.cumsum([0, *counts]).astype(np.int64)
            is_exact = abs(span / step - levels[-1]) < SLACK / 10
            way = direction_of(positions, plane) * (step if is_exact else span / levels[-1])
            affine = plane.affine(way, positions[heights.argmin()])
            own = levels[nearest(places, heights)]
            return Stacking(own, int(levels[-1]) + 1, affine, step == stated)
    raise FileError(
        "its frames are not evenly spaced; name the folder of its images with ", Option("series")
    )


def turned(array: Array, affine: Array, like: Array) -> tuple[Array, Array]:
    """The last three axes of `array`, and its affine, in the order and sense of another affine."""
    turn = orientations.io_orientation(np.linalg.solve(like, affine))
    back = orientations.inv_ornt_aff(turn, array.shape[-3:])
    layers_last = np.moveaxis(array, 0, -1) if array.ndim == 4 else array
    moved = orientations.apply_orientation(layers_last, turn)
    return np.moveaxis(moved, -1, 0) if array.ndim == 4 else moved, affine @ back


def _regridded(
    image: Image, affine: Array, shape: Sequence[int], box: Sequence[slice], max_bytes: int
) -> Image:
    layers = image.array.shape[:-3]
    check_size([*layers, *shape], image.array.dtype, max_bytes)
    array = np.zeros((*layers, *shape[::-1]), image.array.dtype).swapaxes(-1, -3)
    array[..., box[0], box[1], box[2]] = image.array
    return replace(image, array=array, affine=affine, spacing=spacing_of(affine, 3))


def with_extent_of(series: Series, image: Image, max_bytes: int) -> Image:
    """On the very grid of its series, if it is a part of that."""
    target = LPS_TO_RAS @ series.affine
    array, affine = turned(image.array, image.placement(), target)
    mapping, size = np.linalg.solve(target, affine), np.array(array.shape[-3:])
    start = np.rint(mapping[:3, 3]).astype(int)
    drift = np.abs(mapping[:3, :3] - np.eye(3)) @ size + np.abs(mapping[:3, 3] - start)
    if drift.max() > 2 * SLACK or start.min() < 0 or (start + size > series.shape).any():
        return image
    if array.shape[-3:] == series.shape:
        return replace(image, array=array, affine=target, spacing=spacing_of(target, 3))
    box = list(map(slice, start, start + size))
    return _regridded(replace(image, array=array), target, series.shape, box, max_bytes)


def common_step(images: Sequence[Image]) -> float:
    """A SEG of a few frames may not tell its slice distance, which the other members then do."""
    placed = [image for image in images if image.spacing]
    stated = [each.steps[2] for each in placed if each.study.knows_step]
    return min(stated or [each.steps[2] for each in placed if each.array.shape[-1] > 1], default=0)


def on_step(image: Image, step: float, max_bytes: int) -> Image:
    """With empty slices between its own, if that gives it this slice distance."""
    if not step or image.affine is None:
        return image
    *size, count = image.array.shape[-3:]
    ratio = image.steps[2] / step
    stride = round(ratio) if count > 1 else 1
    if count > 1 and (stride < 2 or abs(ratio - stride) > SLACK):
        return image
    affine = image.affine * [1, 1, 1 / (stride if count > 1 else ratio), 1]
    box = [slice(None), slice(None), slice(None, None, stride)]
    try:
        return _regridded(image, affine, (*size, (count - 1) * stride + 1), box, max_bytes)
    except FileError as error:
        raise error.after(f"{image.path}: ") from None
