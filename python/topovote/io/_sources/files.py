"""The files of one case onto one grid and into one coding."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from topovote._errors import Option
from topovote._runtime import in_threads
from topovote.io import _places as places
from topovote.io._coding import Coded
from topovote.io._declared import Reading
from topovote.io._ensemble import Ensemble, default_on_value
from topovote.io._errors import FileError
from topovote.io._image import Array
from topovote.io._palettes import is_two_valued, match_colours
from topovote.io._sources import names, nnunet
from topovote.io._sources.member import check_key, read_classes, read_mask
from topovote.io._sources.placing import on_a_real_grid, place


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
        members = on_a_real_grid(members)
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
    grid, placements, layers = place(members, by_class, reading)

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
