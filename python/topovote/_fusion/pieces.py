"""The size and the connected components of each label of a mask, in memory or in chunks.

Pixels of one label are connected if they touch, if only at a corner.
"""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from topovote._boxes import order_of
from topovote._core.shapes import Pieces
from topovote._inputs.members import Array, is_chunked


class Extent(NamedTuple):
    """For each label other than 0, its pixels and its components."""

    pixels: Counter[int]
    components: Counter[int]

    @classmethod
    def total(cls, parts: Iterable["Extent"]) -> "Extent":
        total = cls(Counter(), Counter())
        for part in parts:
            total.pixels.update(part.pixels)
            total.components.update(part.components)
        return total


class _Box(NamedTuple):
    """A part of a mask.

    Attributes:
        extent: Counted as if nothing lay beyond the box.
        labels: 0 for the background, and then the label of each piece that touches a face.
        faces: For each axis that is yet to be joined, the first and the last slice along it, as
            places in `labels`. They have three axes, also those of an image of two.
    """

    extent: Extent
    labels: Array
    faces: Sequence[Sequence[Array]]


def extent_of(mask: Array) -> Any:
    """The `Extent`, as the one entry of a list or of a lazy array."""
    if not is_chunked(mask):
        return [_pieces(mask.T if order_of(mask) == "F" else mask)[0]]
    import dask.array as da

    from topovote._fusion.chunked import graphs

    def step(work: Any, lazy: Any, axes: int) -> Any:
        """If `axes` leaves out the last one, `work` gets the list of the blocks along it."""
        name, meta = graphs.new_name("pieces"), np.empty((0,) * axes, object)
        kept, given = tuple(range(axes)), tuple(range(lazy.ndim))
        return da.blockwise(work, kept, lazy, given, name=name, meta=meta)

    boxes = step(_box, mask, mask.ndim)
    for axis in reversed(range(mask.ndim)):
        boxes = step(partial(_joined, axis, mask.ndim), boxes, axis)
    return graphs.boxed(graphs.derive(boxes, lambda whole: whole.extent))


def _pieces(mask: Array) -> tuple[Extent, Pieces, Array]:
    dtype = np.dtype(np.int64) if mask.dtype.kind == "f" else mask.dtype.newbyteorder("=")
    volume = np.require(mask, dtype, ["C", "A"]).reshape((1, *mask.shape)[-3:])
    pieces = Pieces(volume, 3)
    labels = pieces.values().astype(np.uint8 if dtype.kind == "b" else dtype)
    distinct, places = np.unique(labels, return_inverse=True)
    sums = np.bincount(places, pieces.sizes()), np.bincount(places)
    counts = (dict(zip(distinct.tolist(), map(int, each), strict=True)) for each in sums)
    return Extent(*map(Counter, counts)), pieces, labels


def _box(mask: Array) -> _Box:
    extent, pieces, labels = _pieces(mask)
    faces = [
        [pieces.slice(axis, place) for place in (0, length - 1)]
        for axis, length in enumerate(mask.shape, 3 - mask.ndim)
    ]
    return _trimmed(extent, np.insert(labels, 0, 0), faces)


def _trimmed(extent: Extent, labels: Array, faces: Sequence[Sequence[Array]]) -> _Box:
    """Forgets the pieces that touch no face."""
    touches = np.arange(len(labels)) == 0
    for face in itertools.chain(*faces):
        touches[face] = True
    places = (np.cumsum(touches) - 1).astype(np.min_scalar_type(touches.sum()))
    return _Box(extent, labels[touches], [[places[face] for face in ends] for ends in faces])


def _joined(axis: int, axes: int, row: Sequence[_Box]) -> _Box:
    """Boxes that follow each other along `axis`, as one."""
    from scipy import sparse

    labels = np.concatenate([row[0].labels[:1], *(box.labels[1:] for box in row)])
    starts = np.cumsum([0, *(len(box.labels) - 1 for box in row)])

    def face(box: int, along: int, end: int) -> Array:
        own = row[box].faces[along][end]
        return np.where(own, own + starts[box], 0)

    seams = (_touching(face(k - 1, axis, 1), face(k, axis, 0)) for k in range(1, len(row)))
    pairs = np.hstack([np.empty((2, 0), int), *seams])
    pairs = pairs[:, labels[pairs[0]] == labels[pairs[1]]]
    links = sparse.coo_array((np.ones(pairs.shape[1], bool), pairs), (len(labels),) * 2)
    # The background is linked to nothing and comes first, so it stays number 0.
    groups = sparse.csgraph.connected_components(links, directed=False)[1]
    firsts = np.unique(groups, return_index=True)[1]
    extent = Extent.total(box.extent for box in row)
    extent.components.subtract(np.delete(labels, firsts).tolist())
    faces = [
        [
            np.concatenate([groups[face(k, along, end)] for k in range(len(row))], axis - axes)
            for end in (0, 1)
        ]
        for along in range(axis)
    ]
    return _trimmed(extent, labels[firsts], faces)


def _touching(ours: Array, theirs: Array) -> Array:
    """The distinct pairs of pieces that touch across two facing slices, as two rows."""
    ours, theirs = np.atleast_1d(ours.squeeze(), theirs.squeeze())
    around, base = np.pad(theirs, 1), theirs.max() + 1
    found = []
    for shift in itertools.product(range(3), repeat=ours.ndim):
        near = around[tuple(slice(at, at + n) for at, n in zip(shift, ours.shape, strict=True))]
        found.append(np.unique((ours * base + near)[(ours > 0) & (near > 0)]))
    return np.array(np.divmod(np.unique(np.concatenate(found)), base))
