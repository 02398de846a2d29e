"""What the members' files call their labels, and what follows for the vote and the result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from topovote._inputs.evidence import ON_VALUES
from topovote.io._coding import Coded
from topovote.io._errors import FileError
from topovote.io._image import Array, Image, Segment, distinct
from topovote.io._segments import folded, is_placeholder, match_segments, match_shares
from topovote.io._sources import nnunet


class Named(NamedTuple):
    """The layers of each member and of the truth. `kind` is empty unless the names tell it."""

    layers: list[list[Array]]
    segments: tuple[Segment, ...] | None = None
    kind: str = ""
    # For each member, the segments that its file does not name.
    unlisted: Sequence[tuple[Segment, ...]] = ()


def _differ(images: Sequence[Image]) -> bool:
    tables = {
        frozenset((segment.value, segment.name) for segment in image.segments)
        for image in images
        if image.segments
    }
    return len(tables) > 1


def _is_mask(values: Array) -> bool:
    marks = set(distinct(values).tolist()) - {0}
    return len(marks) < 2 and marks <= set(ON_VALUES)


def with_listed_names(coded: Coded) -> Coded:
    """A plain label map with the names of the `dataset.json` beside it, if there is one."""
    image = coded.image
    if image.segments is not None or coded.values.dtype.kind == "f":
        return coded
    listed = nnunet.segments_in(image.path.parent)
    return replace(coded, image=replace(image, segments=listed)) if listed else coded


def are_named_shares(members: Sequence[Coded]) -> bool:
    return any(each.image.segments and each.values.dtype.kind == "f" for each in members)


def by_name(
    members: Sequence[Coded],
    layers: list[list[Array]],
    count: int,
    kind: str | None,
    always: bool,
    may_differ: bool,
) -> Named:
    """Gives equal names equal numbers. After `count` members comes the truth, if there is one.

    Unless `always`, plain files that all have one table of names are left as they are.
    """
    images = [with_listed_names(member).image for member in members]
    always &= any(image.segments is not None for image in images)
    if not (always or any(image.cropped for image in images) or _differ(images)):
        return Named(layers)
    plain = [k for k, image in enumerate(images) if image.segments is None]
    plain_members = [layers[k][0] for k in plain if k < count]
    if are_named_shares(members):
        (segments, layers), found = match_shares(images, layers), "probabilities"
    else:
        segments, layers = match_segments(images, layers, kind == "labels", may_differ)
        if len(segments) > 1 or (always and not plain):
            # The numbers of a plain member must stand the same checks as any others.
            found = "" if plain_members else "labels"
        elif segments and plain and kind is None and all(map(_is_mask, plain_members)):
            found = "binary"
        else:
            found = ""
    return Named(layers, segments, found, [unlisted_in(segments, each) for each in images[:count]])


def truth_like(model: Coded, own: list[Array], truth: Coded, layers: list[Array]) -> list[Array]:
    """The layers of a truth that has names, with the numbers that `model` has for those."""
    images = [with_listed_names(each).image for each in (model, truth)]
    return match_segments(images, [own, layers])[1][1] if _differ(images) else layers


def unlisted_in(segments: Sequence[Segment], image: Image) -> tuple[Segment, ...]:
    if image.segments is None:
        return ()
    listed = {folded(segment.name) for segment in image.segments}
    # Values without a name are those of a plain map, which has its say on all.
    named = (segment for segment in segments if not is_placeholder(segment.name))
    return tuple(segment for segment in named if folded(segment.name) not in listed)


def as_one(images: Sequence[Image], layers: list[list[Array]]) -> Named:
    """All segments as one object, which keeps its name if it had only one."""
    layers = [[np.any(each, axis=0)] if len(each) > 1 else each for each in layers]
    if not images[0].cropped:
        return Named(layers, None, "binary")
    named = next((image.segments for image in images if image.segments), ())
    segments = (Segment("Foreground", 0, named[0].value),) if len(named) > 1 else named
    return Named(layers, tuple(replace(segment, layer=0) for segment in segments), "binary")


def own_ids(coded: Coded) -> Coded:
    """An instance mask as plain ids, which owe nothing to another member's colours or names."""
    image, values = coded.image, coded.values
    if image.cropped and values.ndim == 4:
        values, *more = match_segments([image], [list(values)])[1][0]
        if more:
            raise FileError(f"{image.path}: its segments overlap, which instances cannot")
    elif coded.coding == "colours":
        colours = np.union1d(distinct(values), np.uint32(0))
        values = np.searchsorted(colours, values).astype(np.min_scalar_type(len(colours) - 1))
    if image.colour or image.palette is not None:
        image = replace(image, array=values)
    return Coded(image.geometry(), values, missing=coded.missing)
