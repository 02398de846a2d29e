"""Local votes, with each chunk read once.

A block is voted on alone, which is right but for a frame as thick as the radius. Its task keeps
that result and the members' pixels near its faces, and lets the members go. The frame is voted on
again when the neighbours' faces, its halo, are there. What waits meanwhile is compressed, so that
the front of the work costs little memory even across a wide slide.
"""

import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from dask.task_spec import List, Task, TaskRef

from topovote._members import Array
from topovote.chunked.blocks import Blocks
from topovote.chunked.graphs import from_tasks, new_name
from topovote.chunked.layout import Lazy, with_layers
from topovote.chunked.packing import Packed
from topovote.chunked.reader import Box

# For each axis, the box and the packed pixels of the faces across it.
Faces: TypeAlias = list[list[tuple[Box, list[Packed]]]]


def _within(box: Box, outer: Box, layer_axis: int | None) -> Box:
    """The index of `box` in an array that covers `outer`."""
    index = [slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, outer, strict=True)]
    return with_layers(index, layer_axis, slice(None))


def _overlap(one: Box, other: Box) -> Box | None:
    box = tuple(
        slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(one, other, strict=True)
    )
    return box if all(part.start < part.stop for part in box) else None


@dataclass(frozen=True)
class Seams:
    vote: Callable[[Sequence[Array], Box], Array]
    shape: tuple[int, ...]
    radius: Sequence[int]
    class_axis: int | None
    layer_axis: int | None

    def begin(self, blocks: Sequence[Array], box: Box) -> tuple[Packed, Faces]:
        faces: Faces = [[] for _ in box]
        for axis, across in enumerate(faces):
            for face in self._sides(box, axis, 2 * self.radius[axis]):
                index = _within(face, box, self.class_axis)
                pixels = [self._thin_first(block[index], axis) for block in blocks]
                groups = itertools.groupby(pixels, lambda each: each.dtype)
                across.append((face, [Packed.of(np.array(list(group))) for _, group in groups]))
        return Packed.of(self.vote(blocks, box)), faces

    def finish(self, box: Box, begun: tuple[Packed, Faces], neighbours: Sequence[Faces]) -> Array:
        result = begun[0].unpack()
        for axis, radius in enumerate(self.radius):
            faces = [face for each in (begun[1], *neighbours) for face in each[axis]]
            for frame in self._sides(box, axis, radius):
                window = tuple(
                    slice(max(part.start - r, 0), min(part.stop + r, extent))
                    for part, r, extent in zip(frame, self.radius, self.shape, strict=True)
                )
                voted = self.vote(self._gather(faces, window, axis), window)
                source, target = (_within(frame, b, self.layer_axis) for b in (window, box))
                result[target] = voted[source]
        return result

    def _sides(self, box: Box, axis: int, depth: int) -> Iterator[Box]:
        """The parts of `box` within `depth` of another block along `axis`."""
        start, stop = box[axis].start, box[axis].stop
        if depth and start > 0:
            yield (*box[:axis], slice(start, min(start + depth, stop)), *box[axis + 1 :])
        if depth and stop < self.shape[axis]:
            yield (*box[:axis], slice(max(stop - depth, start), stop), *box[axis + 1 :])

    def _thin_first(self, array: Array, axis: int) -> Array:
        """Its own inverse. The core likes long rows, so a face is stored thin axis first."""
        return array.swapaxes(0, axis + (self.class_axis is not None and self.class_axis <= axis))

    def _gather(
        self, faces: Sequence[tuple[Box, list[Packed]]], window: Box, axis: int
    ) -> list[Array]:
        members: list[Array] = []
        for face, packed in faces:
            if common := _overlap(face, window):
                parts = [self._thin_first(part, axis) for each in packed for part in each.unpack()]
                members = members or [self._empty(part, window) for part in parts]
                source, target = (_within(common, b, self.class_axis) for b in (face, window))
                for member, part in zip(members, parts, strict=True):
                    member[target] = part[source]
        return members

    def _empty(self, like: Array, window: Box) -> Array:
        extents = [part.stop - part.start for part in window]
        classes = like.shape[self.class_axis or 0]
        return np.empty_like(like, shape=with_layers(extents, self.class_axis, classes))


def map_with_halo(
    blocks: Blocks,
    vote: Callable[[Sequence[Array], Box], Array],
    like: Array,
    layer_axis: int | None,
) -> Lazy:
    """Like `blocks.map`, for a `vote` that looks as far as the radius round each pixel."""
    counts = [len(lengths) for lengths in blocks.chunks]
    reach = [int(r > 0 and count > 1) for r, count in zip(blocks.radius, counts, strict=True)]
    if not any(reach) or 0 in blocks.shape:
        return blocks.map(vote, like, layer_axis)
    seams = Seams(vote, blocks.shape, blocks.radius, blocks.reader.class_axis, layer_axis)
    begun, faces, name = blocks.map(seams.begin), new_name("faces"), new_name("seams")
    edges = [[0, *itertools.accumulate(lengths)] for lengths in blocks.chunks]
    tasks = []
    for index in np.ndindex(*counts):
        box = tuple(slice(*along[at : at + 2]) for along, at in zip(edges, index, strict=True))
        near = [
            range(max(at - step, 0), min(at + step + 1, count))
            for at, step, count in zip(index, reach, counts, strict=True)
        ]
        others = [TaskRef((faces, *other)) for other in itertools.product(*near) if other != index]
        own, key = TaskRef((begun.name, *index)), (name, *with_layers(index, layer_axis, 0))
        tasks.append(Task((faces, *index), operator.getitem, own, 1))
        tasks.append(Task(key, seams.finish, box, own, List(*others)))
    chunks = with_layers(blocks.chunks, layer_axis, (like.shape[layer_axis or 0],))
    return from_tasks(name, tasks, [begun], chunks, like.dtype)
