"""The files of one case onto one grid and into one coding."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from topovote._errors import Option, OptionError
from topovote.io import _places as places
from topovote.io._coding import Coded
from topovote.io._declared import Reading
from topovote.io._ensemble import Ensemble
from topovote.io._errors import FileError
from topovote.io._image import Array, Image
from topovote.io._label_table import TRUTH
from topovote.io._palettes import is_two_valued, match_colours
from topovote.io._parts import Parts, Source, files_of, path_of
from topovote.io._sources import absence, channels, names, nnunet
from topovote.io._sources.gathering import Gathered, gather
from topovote.io._sources.member import check_key, read_classes, read_mask
from topovote.io._sources.patient import of_one_study
from topovote.io._sources.placing import gap_of, on_a_real_grid, place, resampled
from topovote.io._template import Layout, default_on_value


def _models(members: dict[int, Source], reading: Reading) -> dict[int, nnunet.Model]:
    """Those of the members that are nnU-Net predictions."""
    files = {k: each for k, each in members.items() if isinstance(each, Path)}
    relabels = reading.labels is not None and not reading.labels.is_for_the_truth
    if reading.class_axis is not None:
        if relabels or len(files) < len(members):
            raise FileError(Option("class_axis"), " takes one file per member, and no label table")
        return {}
    models = {k: model for k, path in files.items() if (model := nnunet.model_of(path))}
    if reading.is_hard or not models:
        return models
    path, first = members[min(models)], models[min(models)]
    for index, other in members.items():
        model = models.get(index)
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
    if reading.logits or reading.kind == "multilabel":
        said = Option("logits", True) if reading.logits else Option("kind", "multilabel")
        raise FileError(f"{path}: nnU-Net says itself what it holds, so leave out ", said)
    if reading.invert:
        raise FileError(f"{path}: nnU-Net predictions cannot be inverted")
    if relabels:
        advice = "; for the label files, use ", Option("kind", "labels")
        raise FileError(f"{path}: ", Option("labels"), " does not apply to probabilities", *advice)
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


def _without_data(gaps: Sequence[Array | None], first: Image, reading: Reading) -> Image:
    """The first member's image, which marks as without data the pixels that no member has."""
    known = [gap for gap in gaps if gap is not None]
    is_declared = reading.abstain is None or first.no_data or first.missing is not None
    missing = np.all(known, axis=0) if is_declared and len(known) == len(gaps) else None
    # A value that marks no gap in the result may be one of its labels.
    no_data = None if missing is None and first.no_data else first.no_data
    return replace(first, missing=missing, no_data=no_data)


def _read_truth(path: Path, reading: Reading) -> Coded:
    own = Reading(
        max_bytes=reading.max_bytes, ignore_geometry=reading.ignore_geometry, series=reading.series
    )
    if reading.kind == "multilabel" and reading.class_axis is not None:
        return read_classes(path, replace(own, kind=reading.kind), reading.class_axis)
    try:
        return read_mask(path, own, inverted=False)
    except FileError as error:
        if error.option != "key" or reading.key is None:
            raise
    return read_mask(path, replace(own, key=reading.key), inverted=False)


def _read(
    members: dict[int, Source],
    truth: Source | None,
    models: dict[int, nnunet.Model],
    reading: Reading,
    threads: int,
) -> Gathered:
    studies = {}

    def read_file(who: int | str, path: Path) -> Coded:
        if isinstance(who, str):
            return _read_truth(path, reading)
        if reading.class_axis is not None:
            return read_classes(path, reading, reading.class_axis)
        model = models.get(who)
        coded = read_mask(model.label_file(path) if model else path, reading, who in reading.invert)
        return replace(coded, image=nnunet.with_spacing(coded.image)) if model else coded

    def read_one(who: int | str, path: Path) -> Coded:
        coded = read_file(who, path)
        studies[path] = coded.image.study
        return coded

    sources: dict[int | str, Source] = dict(members.items())
    sources |= {TRUTH: truth} if truth else {}
    gathered = gather(sources, read_one, reading, threads)
    files = (path for source in sources.values() for path in files_of(source))
    dicom = {path: studies[path] for path in files if studies[path]}
    return gathered._replace(members=of_one_study(gathered.members, dicom, reading.max_bytes))


def _with_known_axes(
    gathered: Gathered, count: int, reading: Reading, parted: Sequence[Parts]
) -> tuple[list[Coded], Reading, Layout]:
    """The members with layers for their structures or channels, and what is still to be read."""
    members, axis = gathered.members, reading.class_axis
    is_dicom = any(member.image.study and member.image.segments for member in members[:count])
    order = reading.labels.order if reading.labels else ()
    layout = gathered.layout._replace(by_structure=bool(parted) or is_dicom, order=order)
    if axis is not None:
        # Where axes of length 1 were dropped, the user's count no longer holds.
        axis = 0 if members[0].values.ndim < members[0].image.array.ndim else axis
        if reading.kind != "multilabel" and len(members[0].values) > 1:
            return members, replace(reading, class_axis=axis), layout
        own = len(members) if reading.kind == "multilabel" else count
        members = [*channels.as_layers(members[:own], count), *members[own:]]
        plain = replace(reading, kind=None, class_axis=None, logits=False)
        return members, plain, layout._replace(channel_axis=axis)
    if reading.kind == "multilabel" and not (layout.by_structure or members[0].image.cropped):
        raise OptionError(Option("kind", "multilabel"), " needs ", Option("class_axis"))
    said_what_each_holds = any(each.are_files for each in parted) or reading.kind == "multilabel"
    if said_what_each_holds and reading.kind not in ("instances", "labels"):
        reading = replace(reading, kind=None, logits=False)
    if not all(member.image.has_frames for member in members[:count]):
        for member in members:
            places.check_axes(member.image, None, reading.ignore_geometry)
    return on_a_real_grid(members), reading, layout


def _in_one_coding(
    members: list[Coded], reading: Reading, layout: Layout, are_predicted: bool
) -> tuple[list[Coded], str]:
    """Also gives the kind, which stays empty where only the values or the names can tell."""
    if layout.channel_axis is not None:
        are_soft = any(member.values.dtype.kind == "f" for member in members)
        return members, "probabilities" if are_soft else "binary"
    if reading.class_axis is not None or (are_predicted and not reading.is_hard):
        return members, "probabilities"
    if reading.kind == "instances":
        return list(map(names.own_ids, members)), "instances"
    if reading.kind in ("binary", "probabilities"):
        return members, "binary" if reading.kind == "binary" else ""
    members, only_on = match_colours(members, stated=reading.kind is not None)
    return members, "binary" if only_on else ""


def load(
    sources: Sequence[Source],
    reading: Reading,
    truth: Source | None,
    threads: int,
    shaded: Collection[int] = (),
) -> Ensemble:
    """The members that are present, as they are. `kind` stays empty if only values can tell."""
    present = absence.present(sources, reading)
    paths, count = tuple(map(path_of, present.values())), len(present)
    models = _models(present, reading)
    gathered = _read(present, truth, models, reading, threads)
    if not models:
        check_key([member.image for member in gathered.members], reading)
    parted = [each for each in present.values() if isinstance(each, Parts)]
    members, reading, layout = _with_known_axes(gathered, count, reading, parted)
    members, kind = _in_one_coding(members, reading, layout, bool(models))
    by_class = 0 if reading.class_axis is None else count
    grid, placements, layers = place(members, by_class, reading, count, threads, shaded)

    gaps = [gap_of(each, grid, there) for each, there in zip(members, placements, strict=True)]
    images, on = [member.image for member in members], _on_value(members)
    named, first = names.Named(layers, None, kind), images[0]
    if layout.channel_axis is not None:
        named, on = named._replace(segments=first.segments), 1
    elif kind == "binary":
        named, first = names.as_one(images, layers), replace(first, segments=None)
    elif not kind and (reading.kind != "probabilities" or names.are_named_shares(members)):
        declared, may_differ = (
            "labels" if layout.are_numbered else reading.kind,
            bool(reading.missing),
        )
        # The result may have to take the layout of a member that is absent.
        always = gathered.are_drawn or count < len(sources)
        named = names.by_name(members, layers, count, declared, always, may_differ)
        absence.check_structures(named, paths, reading, len(sources))
        if truth and reading.missing == "abstain":
            gaps[-1] = absence.unknown_to_the_truth(named, images[-1], gaps[-1])
    elif truth and models and not models[min(models)].has_regions:
        layers[-1] = names.truth_like(members[0], layers[0], members[-1], layers[-1])
    if named.segments and len(named.segments) == 1 and images[0].segments is not None:
        on = named.segments[0].value
    first = _without_data(gaps[:count], first, reading)
    true = named.layers[-1] if truth else None
    return Ensemble(
        paths=paths,
        kind=named.kind,
        stacks=[list(layer) for layer in zip(*named.layers[:count], strict=True)],
        grid=grid,
        style=replace(members[0], image=grid.like(first)),
        on=on,
        class_axis=reading.class_axis,
        segments=named.segments,
        predictions=tuple(
            (nnunet.Prediction(path, model, image, reading.max_bytes), placement)
            for path, model, image, placement in zip(
                paths, models.values(), images, placements, strict=False
            )
            if kind == "probabilities"
        ),
        truth=None if true is None else true[0] if len(true) == 1 else np.stack(true),
        ignored=gaps[-1] if truth else None,
        resampled=resampled(placements),
        truth_is_named=named.segments is not None and images[-1].segments is not None,
        missing=reading.missing,
        gaps=gaps[:count],
        unlisted=named.unlisted,
        layout=layout,
        inputs=tuple(file for each in sources for file in files_of(each)),
    )
