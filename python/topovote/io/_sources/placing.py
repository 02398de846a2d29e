"""The members of one case onto one grid."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from topovote.io import _places as places
from topovote.io._coding import Coded
from topovote.io._declared import Reading
from topovote.io._errors import FileError
from topovote.io._geometry import Grid, align
from topovote.io._image import Array, Image
from topovote.io._lattice import Placement
from topovote.io._streams import check_size


def _place_classes(stack: Array, grid: Grid, placement: Placement, axis: int) -> Array:
    if not (grid.covers(placement) and placement.is_upright):
        full = 1 if stack.dtype.kind == "f" else np.iinfo(stack.dtype).max
        stack = np.stack([grid.place(p, placement, full * (c == 0)) for c, p in enumerate(stack)])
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


def place(
    members: Sequence[Coded], by_class: int, reading: Reading
) -> tuple[Grid, list[Placement], list[list[Array]]]:
    """Each member's layers on the common grid. The first `by_class` members hold classes."""
    images = [member.image for member in members]
    if not reading.ignore_geometry:
        places.check_places(images)
    stacks = [
        member.values if index < by_class or member.values.ndim == 4 else member.values[None]
        for index, member in enumerate(members)
    ]
    grid, placements = align(
        images, [stack[0] for stack in stacks], reading.pad, reading.ignore_geometry
    )
    try:
        check_size(grid.shape, stacks[0].dtype, reading.max_bytes)
    except FileError as error:
        raise error.after(f"{images[0].path}: padded to hold the others, it is ") from None
    layers = []
    for index, (stack, placement) in enumerate(zip(stacks, placements, strict=True)):
        if index >= by_class:
            layers.append([grid.place(plane, placement) for plane in stack])
        elif len(stack) == len(stacks[0]):
            layers.append([_place_classes(stack, grid, placement, reading.class_axis or 0)])
        else:
            raise FileError(
                f"{images[index].path}: has {len(stack)} classes, but {images[0].path} has "
                f"{len(stacks[0])}"
            )
    return grid, placements, layers
