"""A member whose structures lie in several files, or are picked from one."""

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from topovote._boxes import box_of, order_of
from topovote._errors import Option
from topovote._inputs.shades import full_scale
from topovote._runtime import in_threads
from topovote.io import _places as places
from topovote.io._blanks import blank
from topovote.io._coding import Coded
from topovote.io._declared import Reading
from topovote.io._errors import FileError
from topovote.io._image import Array, Segment
from topovote.io._parts import Part, Parts, files_of
from topovote.io._pieces import Piece, pieces_of
from topovote.io._segments import folded
from topovote.io._sources.placing import is_layered, on_a_real_grid, together

# The files of structures are worked on side by side, as many as fit in this.
_BYTES_AT_ONCE = 256 << 20
_NAMELESS = re.compile(r"(segment|label)[_ ]?\d+")
_MOST_NAMED = 12


class Drawing(NamedTuple):
    """Structures, and the file whose grid they lie on. That has no voxels of its own.

    Attributes:
        has_numbers: Whether the structures' values are the member's own, and not given by us.
        on: The value that marks a structure in a file of its own.
    """

    model: Coded
    pieces: list[Piece]
    has_numbers: bool = False
    on: int = 0


def _hollow(coded: Coded, plane: Array) -> Coded:
    values = blank(plane.shape, np.uint8, order_of(plane))
    missing = None if coded.missing is None else coded.missing.reshape(plane.shape)
    image = replace(coded.image.geometry(), array=values, missing=None)
    return Coded(image, values, missing=missing)


def _layers(coded: Coded) -> list[Array]:
    return list(coded.values) if is_layered(coded) else [coded.values]


def drawing_of(coded: Coded) -> Drawing:
    """A whole file, by its segments or its values."""
    layers = _layers(coded)
    return Drawing(_hollow(coded, layers[0]), pieces_of(coded.image.segments or (), layers), True)


def _one_structure(coded: Coded, kind: str | None) -> Drawing | None:
    """None if the file holds more than one."""
    if is_layered(coded):
        return None
    box = box_of(coded.values)
    inside, on = coded.values[box], 0
    if inside.dtype.kind == "f" or kind in ("probabilities", "multilabel"):
        highest = inside.max(initial=0)
        content = inside.astype(np.float32) / (1 if highest == 1 else full_scale(inside.dtype))
    else:
        content, on = inside != 0, int(inside.max(initial=0))
        if kind != "binary" and np.count_nonzero(inside == on) != np.count_nonzero(content):
            return None
    piece = Piece.of(Segment("", 0, 1), content, [side.start for side in box])
    return Drawing(_hollow(coded, coded.values), [piece], on=on)


def _picked(pieces: Sequence[Piece], part: Part) -> list[Piece]:
    assert part.pick is not None
    found = [piece for piece in pieces if piece.key == folded(part.pick)]
    if not found and len(pieces) < 2 and all(_NAMELESS.fullmatch(piece.key) for piece in pieces):
        return list(pieces)
    if not found:
        names = [repr(piece.segment.name) for piece in pieces]
        some = ", ".join(names[:_MOST_NAMED]) + (", ..." if len(names) > _MOST_NAMED else "")
        raise FileError(f"{part.path}: has no structure {part.pick!r}; it has {some}")
    return found


def _draw(coded: Coded, parts: Sequence[Part], kind: str | None) -> Drawing:
    """What some `parts` take from one file."""
    segments, first = coded.image.segments, parts[0]
    # A file of one structure may have inherited the whole label table of another's header.
    is_by_name = segments is not None and (first.pick or not first.structure or len(parts) > 1)
    has_several = coded.image.cropped and len(segments or ()) > 1
    alone = None if is_by_name or has_several else _one_structure(coded, kind)
    if segments is None and (alone is None or len(parts) > 1):
        raise FileError(
            f"{first.path}: stands for the structure {first.structure!r}, but holds several values "
            "and no names; move it away if it is a scan or a label map, or say what it holds with ",
            Option("kind"),
        )
    drawing, pieces = alone or drawing_of(coded), []
    for part in parts:
        if part.structure and (alone or part.pick):
            own = drawing.pieces if alone else _picked(drawing.pieces, part)
            pieces += [piece.called(part.structure, part.number or 1) for piece in own]
        else:
            pieces += drawing.pieces
    return drawing._replace(pieces=pieces, has_numbers=False)


def _on_one_grid(drawings: Sequence[Drawing], reading: Reading, threads: int) -> list[Drawing]:
    def place(model: Coded) -> object:
        image = model.image
        affine = None if image.affine is None else image.affine.tolist()
        return model.values.shape, image.axes, image.orientation, image.steps, image.origin, affine

    models = [drawing.model for drawing in drawings]
    if not reading.ignore_geometry:
        places.check_places([model.image for model in models])
    if all(place(model) == place(models[0]) for model in models):
        return list(drawings)
    wholes = [
        Coded(model.image, piece.whole(model.values.shape, order_of(model.values)))
        for model, pieces, *_ in drawings
        for piece in pieces
    ]
    moved = together(on_a_real_grid([*wholes, *models]), reading, threads)
    values = (coded.values for coded in moved)
    return [
        drawing._replace(
            model=_hollow(model, model.values),
            pieces=[Piece.of(piece.segment, next(values)) for piece in drawing.pieces],
        )
        for drawing, model in zip(drawings, moved[len(wholes) :], strict=True)
    ]


def _joined(drawings: Sequence[Drawing], path: Path) -> Drawing:
    first = drawings[0].model
    gaps = [each.model.missing for each in drawings if each.model.missing is not None]
    missing = functools.reduce(np.logical_or, gaps) if gaps else None
    return Drawing(
        replace(first, image=replace(first.image, path=path), missing=missing),
        [piece for drawing in drawings for piece in drawing.pieces],
        on=next((drawing.on for drawing in drawings if drawing.on), 0),
    )


def _refuse_versions(member: Parts, drawings: Sequence[Drawing]) -> None:
    """Whole files that name one structure, as two saves of a structure set do, are no parts."""
    whole = {part.path for part in member.parts if part.structure is None}
    seen: dict[str, Path] = {}
    for path, drawing in zip(files_of(member), drawings, strict=True):
        for piece in drawing.pieces if path in whole else ():
            if (other := seen.setdefault(piece.key, path)) != path:
                raise FileError(f"{other} and {path} both hold {piece.segment.name!r}; keep one")


def files_at_once(bytes_each: int, threads: int) -> int:
    return min(threads, max(_BYTES_AT_ONCE // bytes_each, 1))


def read_structures(
    member: Parts, read: Callable[[Path], Coded], reading: Reading, threads: int
) -> Drawing:
    """Each file is cut to its structures as soon as it is read, so few are whole at a time."""

    def draw(coded: Coded) -> Drawing:
        parts = [part for part in member.parts if part.path == coded.image.path]
        return _draw(coded, parts, reading.kind)

    first, *others = files_of(member)
    coded = read(first)
    at_once = files_at_once(coded.image.array.nbytes, threads)
    drawings = [draw(coded)]
    del coded
    drawings += in_threads(lambda path: draw(read(path)), others, at_once)
    _refuse_versions(member, drawings)
    drawing = _joined(_on_one_grid(drawings, reading, threads), member.path)
    if any(part.structure for part in member.parts):
        return drawing
    numbers = {name: number for number, name in enumerate(member.numbering, 1)}
    pieces = [p.called(p.segment.name, numbers.get(p.key, p.segment.value)) for p in drawing.pieces]
    return drawing._replace(pieces=pieces)
