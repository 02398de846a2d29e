"""Where the structures of a result go: each to a file of its own, or all into one label map."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from topovote._boxes import order_of
from topovote._errors import Option
from topovote.io._blanks import blank
from topovote.io._errors import FileError
from topovote.io._image import Array, Segment
from topovote.io._parts import file_name
from topovote.io._pieces import Piece, pieces_of
from topovote.io._segments import folded


def file_names(pieces: Sequence[Piece], suffix: str) -> list[str]:
    names = [file_name(piece.segment.name) + suffix for piece in pieces]
    seen: dict[str, Piece] = {}
    for name, piece in zip(names, pieces, strict=True):
        if (other := seen.setdefault(folded(name), piece)) is not piece:
            raise FileError(
                f"the structures {other.segment.name!r} and {piece.segment.name!r} would both go "
                f"to {name}; rename one with ",
                Option("labels"),
            )
    return names


def numbered_apart(segments: Sequence[Segment], layers: Array) -> tuple[tuple[Segment, ...], Array]:
    """Binary layers, one for each segment, with the numbers 1, 2 and so on."""
    numbers = np.arange(1, len(layers) + 1, dtype=np.min_scalar_type(len(layers)))
    renumbered = tuple(replace(segment, value=segment.layer + 1) for segment in segments)
    return renumbered, (layers != 0) * numbers.reshape(-1, *[1] * (layers.ndim - 1))


def flattened(
    layers: Array, segments: Sequence[Segment], order: Sequence[int | str], path: Path
) -> Array:
    """One label map. `order` has the numbers or names of those that may lie on others, top last."""
    ranks = {key: rank for rank, key in enumerate(order, 1)}

    def rank(segment: Segment) -> int:
        return ranks.get(segment.value) or ranks.get(folded(segment.name), 0)

    def refusal(why: str) -> FileError:
        return FileError(
            f"{path}: cannot hold overlapping segments, and {why}; write .seg.nrrd or .seg.dcm "
            "instead, or number them from the lowest to the topmost with ",
            Option("labels"),
        )

    pieces = sorted(pieces_of(segments, list(layers)), key=lambda piece: rank(piece.segment))
    flat, painted = blank(layers.shape[1:], layers.dtype, order_of(layers[0])), dict[int, Segment]()
    for segment, box, marks in ((piece.segment, piece.box, piece.marks) for piece in pieces):
        for value in np.unique(flat[box][marks]).tolist():
            if value and not rank(painted[value]):
                raise refusal(f"{segment.name!r} overlaps {painted[value].name!r}")
        if (other := painted.setdefault(segment.value, segment)) is not segment:
            raise refusal(f"{segment.name!r} has the number of {other.name!r}")
        flat[box][marks] = segment.value
    return flat
