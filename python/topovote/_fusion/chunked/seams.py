"""Steps that look round each pixel, with each chunk read once.

A block is voted on alone, which is right but for a frame as thick as the radius. Its task keeps
that result and the members' pixels near its faces, and lets the members go. The frame is voted on
again when the neighbours' faces, its halo, are there. What waits meanwhile is compressed, so that
the front of the work costs little memory even across a wide slide.
"""

import itertools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from dask.task_spec import List, Task, TaskRef

from topovote._boxes import Box
from topovote._fusion.chunked.blocks import Blocks
from topovote._fusion.chunked.graphs import from_tasks, new_name
from topovote._fusion.chunked.layout import Lazy, with_layers
from topovote._fusion.chunked.packing import Packed
from topovote._fusion.chunked.reader import Known, Reader
from topovote._fusion.method import Measure
from topovote._fusion.voters import Product, Voters
from topovote._inputs.members import Array

# For each axis, the box and the packed pixels of the faces across it. If members may abstain,
# their masks follow them.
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


class Begun(NamedTuple):
    """What a block's first task leaves for its second."""

    result: Any
    faces: Faces
    known: Known


@dataclass(frozen=True)
class Seams:
    reader: Reader
    shape: tuple[int, ...]
    radius: Sequence[int]

    @property
    def class_axis(self) -> int | None:
        return self.reader.class_axis

    def begun(self, result: Any, voters: Voters, model: Any, box: Box) -> Begun:
        faces: Faces = [[] for _ in box]
        blocks = voters.members.stored
        if voters.members.hidden is not None:
            blocks = [*blocks, *map(np.ma.getmaskarray, voters.members.masked)]
        for axis, across in enumerate(faces):
            for face in self._sides(box, axis, 2 * self.radius[axis]):
                index = _within(face, box, self.class_axis)
                pixels = [self._thin_first(block[index], axis) for block in blocks]
                groups = itertools.groupby(pixels, lambda each: each.dtype)
                across.append((face, [Packed.of(np.array(list(group))) for _, group in groups]))
        return Begun(result, faces, Known(voters.decision, model))

    def split(self, box: Box) -> tuple[Box, list[tuple[int, Box]]]:
        """The inside of a block, and the parts of its frame with their axes. None overlap."""
        parts = []
        for axis, radius in enumerate(self.radius):
            start, stop = box[axis].start, box[axis].stop
            low = min(start + radius, stop) if start > 0 else start
            high = max(stop - radius, low) if stop < self.shape[axis] else stop
            before, box, after = (
                (*box[:axis], slice(*ends), *box[axis + 1 :])
                for ends in itertools.pairwise((start, low, high, stop))
            )
            parts += [(axis, side) for side in (before, after) if _overlap(side, side)]
        return box, parts

    def frame(
        self, box: Box, begun: Begun, neighbours: Sequence[Faces]
    ) -> Iterator[tuple[Box, Box, list[Array]]]:
        """Each part of a block's frame, a window round it, and the members in that window."""
        for axis, part in self.split(box)[1]:
            faces = [face for each in (begun.faces, *neighbours) for face in each[axis]]
            window = tuple(
                slice(max(along.start - r, 0), min(along.stop + r, extent))
                for along, r, extent in zip(part, self.radius, self.shape, strict=True)
            )
            yield part, window, self._gather(faces, window, axis)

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
        count = len(self.reader.numbers)
        if masks := members[count:]:
            return list(map(np.ma.MaskedArray, members[:count], masks))
        return members

    def _empty(self, like: Array, window: Box) -> Array:
        extents = [part.stop - part.start for part in window]
        classes = like.shape[self.class_axis or 0]
        return np.empty_like(like, shape=with_layers(extents, self.class_axis, classes))


@dataclass(frozen=True)
class Painting:
    """The two tasks that paint a block."""

    seams: Seams
    paint: Callable[[Voters, Any, Box], dict[Product, Array]]
    layer_axes: Mapping[Product, int | None]

    def begin(self, voters: Voters, model: Any, box: Box) -> Begun:
        images = {p: Packed.of(image) for p, image in self.paint(voters, model, box).items()}
        return self.seams.begun(images, voters, model, box)

    def finish(self, box: Box, begun: Begun, neighbours: Sequence[Faces]) -> dict[Product, Array]:
        images = {product: packed.unpack() for product, packed in begun.result.items()}
        visit = partial(self.seams.reader.visit, self.paint, False, known=begun.known)
        for part, window, members in self.seams.frame(box, begun, neighbours):
            voted, _ = visit(members, window)
            for product, layer_axis in self.layer_axes.items():
                source, target = (_within(part, b, layer_axis) for b in (window, box))
                images[product][target] = voted[product][source]
        return images


@dataclass(frozen=True)
class Measuring:
    """The two tasks that measure each pixel of a block once."""

    seams: Seams
    measure: Measure
    merge: Callable[[list[Any]], Any]

    def inside(self, voters: Voters, model: Any, box: Box) -> Any:
        return self._part(self.seams.split(box)[0], voters, model, box)

    def begin(self, voters: Voters, model: Any, box: Box) -> Begun:
        return self.seams.begun(self.inside(voters, model, box), voters, model, box)

    def finish(self, box: Box, begun: Begun, neighbours: Sequence[Faces]) -> Any:
        visit = partial(self.seams.reader.visit, known=begun.known)
        frame = [
            visit(partial(self._part, part), False, members, window)[0]
            for part, window, members in self.seams.frame(box, begun, neighbours)
        ]
        return self.merge([begun.result, *frame])

    def _part(self, part: Box, voters: Voters, model: Any, window: Box) -> Any:
        return self.measure(voters, model, _within(part, window, None))


def are_needed(blocks: Blocks, radius: Sequence[int]) -> bool:
    is_cut = any(r > 0 and len(along) > 1 for r, along in zip(radius, blocks.chunks, strict=True))
    return is_cut and 0 not in blocks.shape


def finish_all(
    finish: Callable[[Box, Begun, Sequence[Faces]], Any], radius: Sequence[int], begun: Lazy
) -> Lazy:
    """For each block, the result of its second task."""
    faces, name = new_name("faces"), new_name("seams")
    edges = [[0, *itertools.accumulate(lengths)] for lengths in begun.chunks]
    tasks = []
    for index in np.ndindex(*begun.numblocks):
        box = tuple(slice(*along[at : at + 2]) for along, at in zip(edges, index, strict=True))
        near = [
            range(max(at - 1, 0), min(at + 2, count)) if r else [at]
            for at, r, count in zip(index, radius, begun.numblocks, strict=True)
        ]
        others = [TaskRef((faces, *other)) for other in itertools.product(*near) if other != index]
        own = TaskRef((begun.name, *index))
        tasks.append(Task((faces, *index), operator.attrgetter("faces"), own))
        tasks.append(Task((name, *index), finish, box, own, List(*others)))
    return from_tasks(name, tasks, [begun], begun.chunks, object)
