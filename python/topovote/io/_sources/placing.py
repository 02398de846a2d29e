"""The members of one case onto one grid."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from topovote._errors import Option
from topovote._inputs.shades import full_scale, is_scaled
from topovote.io import _files as files
from topovote.io import _places as places
from topovote.io import _resampling as resampling
from topovote.io._coding import Coded
from topovote.io._declared import Reading
from topovote.io._errors import FileError
from topovote.io._geometry import Grid, align, locate_all
from topovote.io._image import Array, Image
from topovote.io._lattice import Placement, three
from topovote.io._streams import check_size

# Fainter probabilities may be cut off, as a softmax is above 0 everywhere.
_FAINT = 0.01
# Voxels whose sizes differ by less are equally fine.
_SAME_SIZE = 1.001


def _place_plane(
    plane: Array, gap: Array | None, grid: Grid, placement: Placement, fill: int, is_linear: bool
) -> Array:
    """One layer or class, which holds `fill` in the member's gap and beyond its field."""
    placed = grid.place(plane, placement, fill, is_linear)
    if gap is None or placement.mapping is None:
        return placed
    gap = gap.reshape(plane.shape)
    if is_linear or plane.dtype.kind == "f":
        # What fills a gap is no probability, and must not blend into those beside it.
        known = grid.place((~gap).astype(np.float32), placement, fill=1).clip(min=_FAINT)
        own = np.clip(fill + (placed - np.float32(fill)) / known, 0, full_scale(plane.dtype))
        placed[...] = own if plane.dtype.kind == "f" else np.rint(own)
    placed[grid.place(gap, placement)] = fill
    return placed


def _place_classes(member: Coded, grid: Grid, placement: Placement, axis: int) -> Array:
    stack = member.values
    if not (grid.covers(placement) and placement.is_upright):
        fills = [full_scale(stack.dtype)] + [0] * (len(stack) - 1)
        stack = np.stack(
            [
                _place_plane(plane, member.missing, grid, placement, fill, True)
                for plane, fill in zip(stack, fills, strict=True)
            ]
        )
    return np.moveaxis(stack.reshape(-1, *grid.shape), 0, axis)


def on_a_real_grid(members: Sequence[Coded]) -> list[Coded]:
    """Slicer saves a segmentation without content as one voxel, which lies nowhere."""

    def is_blank(member: Coded) -> bool:
        values = member.values
        return member.image.cropped and values.shape[-3:] == (1, 1, 1) and not values.any()

    model = next((member for member in members if not is_blank(member)), members[0])

    def moved(own: Image) -> Coded:
        segments = tuple(replace(segment, layer=0) for segment in own.segments or ())
        image = replace(model.image.geometry(), path=own.path, segments=segments, cropped=True)
        return Coded(image, np.zeros_like(model.values, np.uint8, shape=model.values.shape[-3:]))

    return [moved(member.image) if is_blank(member) else member for member in members]


def is_layered(member: Coded) -> bool:
    """Whether the first axis of its values counts layers of segments."""
    return member.values.ndim == 4 or any(each.layer for each in member.image.segments or ())


def _grid_of_file(path: Path, reading: Reading) -> tuple[Image, Array]:
    """The file, and one volume or plane of it."""
    try:
        image = files.read(path, max_bytes=reading.max_bytes, series=reading.series)
    except FileError as error:
        raise FileError(
            Option("resample"), " takes first, finest or a file: ", *error.args
        ) from None
    values = image.array[..., 0] if image.colour else image.array
    if image.channel_axis is not None or (values.ndim == 4 and image.cropped):
        values = np.moveaxis(values, image.channel_axis or 0, 0)[0]
    if values.ndim not in (2, 3):
        raise FileError(f"{path}: shape {image.array.shape} is not that of a 2D or 3D grid")
    return image, values


def _target(
    images: Sequence[Image], samples: Sequence[Array], reading: Reading
) -> tuple[Image, Array]:
    """The file whose grid the result is to have, among these members or beside them."""
    if reading.resample == "first":
        return images[0], samples[0]
    if reading.resample != "finest":
        return _grid_of_file(Path(str(reading.resample)), reading)
    sizes = [
        math.prod(step for step, n in zip(image.steps, sample.shape, strict=True) if n > 1)
        if len(image.spacing or ()) == sample.ndim
        else math.inf
        for image, sample in zip(images, samples, strict=True)
    ]
    finest = next(k for k, size in enumerate(sizes) if size <= min(sizes) * _SAME_SIZE)
    return images[finest], samples[finest]


def _marks(stack: Array, has_classes: bool, is_linear: bool) -> Iterator[Array]:
    """Arrays that are not 0 where the member has found something."""
    if has_classes:
        yield stack[0] < (1 - _FAINT) * full_scale(stack.dtype)
        return
    for layer in stack:
        is_graded = is_linear or layer.dtype.kind == "f"
        yield layer > _FAINT * full_scale(layer.dtype) if is_graded else layer


def _holding(grid: Grid, image: Image, there: Placement, marks: Iterator[Array], pad: bool) -> Grid:
    """`grid`, grown if it would cut off some of a member's marks."""
    home = three(grid.home.shape)
    if there.mapping is None and min(there.start) >= 0 and np.less_equal(there.stop, home).all():
        return grid
    grown = grid
    for marked in marks:
        if there.mapping is None:
            box = resampling.reach(there.turn(marked), resampling.shifted(there.start), home)
        else:
            box = resampling.reach(marked, there.mapping, home)
        grown = grown.holding(*box)
    can_grow = grid.first.affine is not None and len(grown.shape) == len(grid.shape)
    if grown.shape == grid.shape or (can_grow and (pad or grid.first.cropped)):
        return grown
    growing = ", or let this one grow with ", Option("pad", True)
    raise FileError(
        f"{image.path}: some of what it marks lies outside the grid of {grid.first.path}; give ",
        Option("resample"),
        " a larger grid",
        *(growing if can_grow else ()),
    )


def place(
    members: Sequence[Coded],
    by_class: int,
    reading: Reading,
    count: int | None = None,
    threads: int = 1,
    shaded: Collection[int] = (),
) -> tuple[Grid, list[Placement], list[list[Array]]]:
    """Each member's layers on the common grid.

    Args:
        by_class: How many of the first hold classes.
        count: How many vote, if a truth follows them.
        shaded: Those whose whole numbers have turned out to be probabilities.
    """
    images, resamples = [member.image for member in members], reading.resample is not None
    stacks = [
        member.values if index < by_class or is_layered(member) else member.values[None]
        for index, member in enumerate(members)
    ]
    samples = [stack[0] for stack in stacks]
    if reading.kind == "probabilities":
        shaded = [k for k, stack in enumerate(stacks[:count]) if is_scaled(stack.dtype)]
    if resamples:
        first, home = _target(images[:count], samples[:count], reading)
        grid = Grid(first, home, (0, 0, 0), home.shape, resamples=True, threads=threads)
        grid, placements = locate_all(grid, images, samples, reading.pad)
        for index, (stack, placement) in enumerate(zip(stacks, placements, strict=True)):
            marks = _marks(stack, index < by_class, index in shaded)
            grid = _holding(grid, images[index], placement, marks, reading.pad)
    else:
        if not reading.ignore_geometry:
            places.check_places(images)
        grid, placements = align(images, samples, reading.pad, reading.ignore_geometry)
    try:
        for index, stack in enumerate(stacks):
            if math.prod(grid.shape) > stack[0].size:
                classes = stack.shape[: index < by_class]
                check_size((*classes, *grid.shape), stack.dtype, reading.max_bytes)
    except FileError as error:
        how = f"on the grid of {grid.first.path}" if resamples else "padded to hold the others"
        raise error.after(f"{images[index].path}: {how}, it is ") from None
    layers = []
    for index, (stack, placement) in enumerate(zip(stacks, placements, strict=True)):
        if index >= by_class:
            gap, is_linear = members[index].missing, index in shaded
            layers.append([_place_plane(p, gap, grid, placement, 0, is_linear) for p in stack])
        elif len(stack) == len(stacks[0]):
            layers.append(
                [_place_classes(members[index], grid, placement, reading.class_axis or 0)]
            )
        else:
            raise FileError(
                f"{images[index].path}: has {len(stack)} classes, but {images[0].path} has "
                f"{len(stacks[0])}"
            )
    return grid, placements, layers


def together(parts: Sequence[Coded], reading: Reading, threads: int = 1) -> list[Coded]:
    """The files of one member on one grid, which holds all that they mark."""
    if reading.resample is not None:
        # The member as a whole may be resampled again, so no detail is given up here.
        target = "finest" if reading.resample == "first" else reading.resample
        reading = replace(reading, resample=target, pad=reading.pad or target == "finest")
    grid, placements, layers = place(parts, 0, reading, threads=threads)
    geometry = replace(grid.first, affine=grid.affine, other_affine=None)
    model = replace(grid, first=geometry if any(grid.start) else grid.first, resamples=True)
    return [
        replace(
            part,
            image=replace(model.like(part.image), resampled=bool(resampled(placements))),
            values=np.stack(own) if is_layered(part) else own[0],
            missing=gap_of(part, grid, placement),
        )
        for part, placement, own in zip(parts, placements, layers, strict=True)
    ]


def gap_of(member: Coded, grid: Grid, placement: Placement) -> Array | None:
    """The member's pixels without data, on the grid."""
    if member.missing is None:
        return None
    # It may still have the axes of length 1 that the values have lost.
    shape = member.values.shape[-3:] if member.missing.ndim > 3 else member.missing.shape
    return grid.place(member.missing.reshape(shape), placement)


def resampled(placements: Sequence[Placement]) -> tuple[int, ...]:
    return tuple(k for k, placement in enumerate(placements) if placement.is_resampled)
