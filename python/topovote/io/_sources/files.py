"""The files of one case onto one grid and into one coding."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from topovote._errors import Option
from topovote._runtime import in_threads
from topovote.io import _places as places
from topovote.io._coding import Coded
from topovote.io._ensemble import Ensemble, default_on_value
from topovote.io._errors import FileError
from topovote.io._geometry import Grid, align
from topovote.io._image import Array, Image
from topovote.io._lattice import Placement
from topovote.io._palettes import is_two_valued, match_colours
from topovote.io._sources import names, nnunet
from topovote.io._sources.member import Reading, check_key, read_classes, read_mask
from topovote.io._streams import check_size


def _models(paths: Sequence[Path], reading: Reading) -> list[nnunet.Model | None]:
    models = [nnunet.model_of(path) if reading.class_axis is None else None for path in paths]
    if reading.is_hard or not any(models):
        return models
    path, first = next((path, model) for path, model in zip(paths, models, strict=True) if model)
    for other, model in zip(paths, models, strict=True):
        if model is None:
            raise FileError(
                f"{other}: is no nnU-Net prediction, but {path} is; use ", Option("kind", "labels")
            )
        if (model.labels, model.regions_class_order) != (first.labels, first.regions_class_order):
            raise FileError(
                f"{model.files[0]}: its labels are not those of {first.files[0]}; to match the "
                "label files by name, use ",
                Option("kind", "labels"),
            )
    if reading.invert:
        raise FileError(f"{path}: nnU-Net predictions cannot be inverted")
    return models


def _on_value(members: Sequence[Coded]) -> int:
    """The foreground of a binary result, or 0 if the members' values are to tell it."""
    first = members[0]
    alike = [member.values for member in members if member.coding == first.coding]
    if len(alike) == len(members):
        return 0
    marked = next((values for values in alike if values.any()), None)
    is_mask = marked is not None and marked.dtype.kind != "f" and is_two_valued(marked)
    return int(marked.max()) if marked is not None and is_mask else default_on_value(first)


def _place_classes(stack: Array, grid: Grid, placement: Placement, axis: int) -> Array:
    if not (grid.covers(placement) and placement.is_upright):
        full = 1 if stack.dtype.kind == "f" else np.iinfo(stack.dtype).max
        stack = np.stack([grid.place(p, placement, full * (c == 0)) for c, p in enumerate(stack)])
    return np.moveaxis(stack.reshape(-1, *grid.shape), 0, axis)


def _on_a_real_grid(members: Sequence[Coded]) -> list[Coded]:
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


def _without_data(
    members: Sequence[Coded], gaps: Sequence[Array | None], layers: Sequence[Sequence[Array]]
) -> Array | None:
    """Where no member has data. Elsewhere a gap may pass for background if all others say so."""
    for member, gap in zip(members, gaps, strict=True):
        for other, own in zip(members, layers, strict=True):
            if gap is not None and (count := np.count_nonzero(own[0][gap])):
                raise FileError(
                    f"{member.image.path}: has NaN or no data at {count:,} pixels that "
                    f"{other.image.path} marks, and a member must vote everywhere; fill them in"
                )
    known = [gap for gap in gaps if gap is not None]
    return np.all(known, axis=0) if len(known) == len(gaps) else None


def _read_truth(path: Path, reading: Reading) -> Coded:
    own = Reading(max_bytes=reading.max_bytes, ignore_geometry=reading.ignore_geometry)
    try:
        return read_mask(path, own, inverted=False)
    except FileError as error:
        if error.option != "key" or reading.key is None:
            raise
    return read_mask(path, replace(own, key=reading.key), inverted=False)


def _place(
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


def load(paths: Sequence[Path], reading: Reading, truth: Path | None, threads: int) -> Ensemble:
    """The members as they are. `kind` stays empty where only their values can tell."""
    models, count = _models(paths, reading), len(paths)
    by_class = 0 if reading.class_axis is None else count

    def read_one(index: int) -> Coded:
        if truth is not None and index == count:
            return _read_truth(truth, reading)
        if reading.class_axis is not None:
            return read_classes(paths[index], reading, reading.class_axis)
        path = model.label_file(paths[index]) if (model := models[index]) else paths[index]
        coded = read_mask(path, reading, index in reading.invert)
        return replace(coded, image=nnunet.with_spacing(coded.image)) if model else coded

    members = in_threads(read_one, range(count + (truth is not None)), threads)
    if not any(models):
        check_key([member.image for member in members], reading)
    if not by_class:
        if not all(member.image.has_frames for member in members[:count]):
            for member in members:
                places.check_axes(member.image, None, reading.ignore_geometry)
        members = _on_a_real_grid(members)
    kind = reading.kind if reading.kind in ("binary", "instances") else ""
    if by_class or (all(models) and not reading.is_hard):
        kind = "probabilities"
    elif kind == "instances":
        members = list(map(names.own_ids, members))
    elif not kind and reading.kind != "probabilities":
        members, only_on = match_colours(members, stated=reading.kind is not None)
        kind = "binary" if only_on else ""
    if by_class and members[0].values.ndim < members[0].image.array.ndim:
        # Axes of length 1 were dropped, so the user's count no longer holds.
        reading = replace(reading, class_axis=0)
    grid, placements, layers = _place(members, by_class, reading)

    gaps = [
        None
        if member.missing is None
        else grid.place(member.missing.reshape(member.values.shape), placement)
        for member, placement in zip(members, placements, strict=True)
    ]
    images, on = [member.image for member in members], _on_value(members)
    named, first = names.Named(layers, None, kind), images[0]
    if kind == "binary":
        named, first = names.as_one(images, layers), replace(first, segments=None)
    elif not kind and reading.kind != "probabilities":
        named = names.by_name(images, layers, count, reading.kind)
    if named.segments and len(named.segments) == 1 and images[0].segments is not None:
        on = named.segments[0].value
    missing = _without_data(members[:count], gaps[:count], layers[:count])
    # A value that marks no gap in the result may be one of its labels.
    no_data = None if missing is None and first.no_data else first.no_data
    first = replace(first, missing=missing, no_data=no_data)
    true = named.layers[-1] if truth else None
    return Ensemble(
        paths=tuple(paths),
        kind=named.kind,
        stacks=[list(layer) for layer in zip(*named.layers[:count], strict=True)],
        grid=grid,
        style=replace(members[0], image=first),
        on=on,
        class_axis=reading.class_axis,
        segments=named.segments,
        predictions=tuple(
            (nnunet.Prediction(paths[k], model, images[k], reading.max_bytes), placements[k])
            for k, model in enumerate(models)
            if model and kind == "probabilities"
        ),
        truth=None if true is None else true[0] if len(true) == 1 else np.stack(true),
        ignored=gaps[-1] if truth else None,
        truth_is_named=named.segments is not None and images[-1].segments is not None,
    )
