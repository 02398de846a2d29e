"""Structures, each cut to its box, and their way back into as few label maps as hold them."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from topovote._boxes import Box, box_of, order_of
from topovote.io._blanks import blank, blank_layers
from topovote.io._image import Array, Segment
from topovote.io._segments import folded, with_unnamed


class Piece(NamedTuple):
    """A structure. `content` is its voxels within `box`: packed bits, or else their values."""

    segment: Segment
    box: Box
    content: Array

    @classmethod
    def of(cls, segment: Segment, values: Array, corner: Sequence[int] = (0, 0, 0)) -> "Piece":
        """`values` are 0 outside the structure, and start at `corner` of the image."""
        box = box_of(values)
        content = np.packbits(values[box].T) if values.dtype == bool else values[box].copy("K")
        return cls(segment, box, content).moved(corner)

    @property
    def key(self) -> str:
        return folded(self.segment.name)

    @property
    def is_soft(self) -> bool:
        return self.content.dtype.kind == "f"

    @property
    def marks(self) -> Array:
        if self.content.ndim > 1:
            return self.content
        # Reversed, as volumes are stored with their first axis running fastest.
        shape = [side.stop - side.start for side in reversed(self.box)]
        return np.unpackbits(self.content, count=math.prod(shape)).view(bool).reshape(shape).T

    @property
    def size(self) -> int:
        is_packed = self.content.ndim == 1
        return int(
            np.bitwise_count(self.content).sum() if is_packed else np.count_nonzero(self.content)
        )

    def called(self, name: str, value: int) -> "Piece":
        return self._replace(segment=replace(self.segment, name=name, value=value))

    def moved(self, by: Sequence[int]) -> "Piece":
        sides = zip(self.box, by, strict=False)
        return self._replace(box=tuple(slice(s.start + n, s.stop + n) for s, n in sides))

    def whole(self, shape: tuple[int, ...], order: Literal["C", "F"]) -> Array:
        marks = self.marks
        image = blank(shape, marks.dtype, order)
        image[self.box] = marks
        return image


def boxes_of(labels: Array, values: Sequence[int]) -> Iterator[Box]:
    """The box of each of these values in a label map, which is empty for one that it lacks."""
    from scipy.ndimage import find_objects

    outer = box_of(labels)
    inside, largest = labels[outer], max(values, default=0)
    if not inside.size or largest > np.iinfo(np.uint16).max or min(values, default=1) < 1:
        yield from (box_of(labels == value) for value in values)
        return
    turn = slice(None, None, -1 if order_of(labels) == "F" else 1)
    inside = inside.transpose(range(inside.ndim)[turn])
    found = find_objects(inside.view(np.uint8) if inside.dtype == bool else inside, largest)
    for value in values:
        own = (found[value - 1] or (slice(0, 0),) * labels.ndim)[turn]
        yield tuple(
            slice(o.start + s.start, o.start + s.stop) for o, s in zip(outer, own, strict=True)
        )


def pieces_of(segments: Sequence[Segment], layers: Sequence[Array]) -> list[Piece]:
    """One piece for each segment, and for each value that has none."""
    if layers[0].dtype.kind == "f":
        return [Piece.of(segment, layers[segment.layer]) for segment in segments]
    pieces, segments = [], with_unnamed(segments, layers)
    for index, layer in enumerate(layers):
        own = [segment for segment in segments if segment.layer == index]
        for segment, box in zip(own, boxes_of(layer, [s.value for s in own]), strict=True):
            pieces.append(Piece(segment, box, np.packbits(segment.value == layer[box].T)))
    return pieces


def shared(ours: Piece, theirs: Piece) -> int:
    """How many voxels both mark."""
    sides = list(zip(ours.box, theirs.box, strict=True))
    both = [(max(a.start, b.start), min(a.stop, b.stop)) for a, b in sides]
    if any(low >= high for low, high in both):
        return 0

    def within(piece: Piece) -> Array:
        ends = zip(both, piece.box, strict=True)
        return piece.marks[tuple(slice(low - s.start, high - s.start) for (low, high), s in ends)]

    return int(np.count_nonzero(np.logical_and(within(ours), within(theirs))))


def _layers_of(members: Sequence[Sequence[Piece]], apart: bool) -> dict[str, int]:
    """For each name, the first layer in which it meets no other structure in any member."""
    rivals: dict[str, set[str]] = {piece.key: set() for pieces in members for piece in pieces}
    if apart:
        return {name: index for index, name in enumerate(rivals)}
    for pieces in members:
        for ours, theirs in itertools.combinations(pieces, 2):
            if theirs.key not in rivals[ours.key] and shared(ours, theirs):
                rivals[ours.key].add(theirs.key)
                rivals[theirs.key].add(ours.key)
    layers: dict[str, int] = {}
    for name, others in rivals.items():
        taken = {layers.get(other) for other in others}
        layers[name] = next(index for index in itertools.count() if index not in taken)
    return layers


def painted(
    members: Sequence[Sequence[Piece]], models: Sequence[Array]
) -> list[tuple[tuple[Segment, ...], Array]]:
    """Each member's segments, and its layers in the shape of its model. Pieces of one name merge.

    If any piece holds probabilities, each structure has a layer of them to itself.
    """
    everything = [piece for pieces in members for piece in pieces]
    is_soft = any(piece.is_soft for piece in everything)
    layer_of = _layers_of(members, apart=is_soft)
    values = (np.min_scalar_type(piece.segment.value) for piece in everything)
    dtype = np.float32 if is_soft else np.result_type(np.uint8, *values)
    results = []
    for pieces, model in zip(members, models, strict=True):
        count = 1 + max((layer_of[piece.key] for piece in pieces), default=0)
        layers, segments = blank_layers(count, model, dtype), dict[str, Segment]()
        for piece in pieces:
            own = replace(piece.segment, layer=layer_of[piece.key])
            segment, box = segments.setdefault(piece.key, own), layers[own.layer][piece.box]
            if is_soft:
                np.maximum(box, piece.marks, out=box)
            else:
                np.copyto(box, segment.value, "unsafe", where=piece.marks)
        results.append((tuple(segments.values()), layers))
    return results
