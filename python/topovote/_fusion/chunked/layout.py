"""Cuts the members into the same blocks, each of which is one task."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks

from topovote._inputs.abstaining import is_masked
from topovote._inputs.members import Array, is_chunked

Lazy: TypeAlias = Any  # a Dask array
Chunks: TypeAlias = tuple[tuple[int, ...], ...]

# Of all members together: enough to hide the cost of a task, and little beside a core's memory.
BLOCK_BYTES = 32 << 20
# In thinner blocks most pixels would be voted on again with their neighbours.
_RADII_PER_BLOCK = 4


class _Uncopied:
    """Dask copies any array that has a `copy` method, even a memory-mapped one."""

    def __init__(self, array: Array) -> None:
        self.array, self.shape, self.dtype, self.ndim = array, array.shape, array.dtype, array.ndim

    def __getitem__(self, box: Any) -> Any:
        return self.array[box]


def as_source(array: Any) -> Any:
    """A Dask, zarr or NumPy array, with no pixel read."""
    if not is_chunked(array):
        return np.asanyarray(array)
    if not hasattr(array, "__dask_graph__"):
        return array
    lazy = da.asarray(array)
    if any(map(math.isnan, lazy.shape)):
        raise ValueError("a Dask array has an unknown shape; call its compute_chunk_sizes() first")
    return lazy


def outline(source: Any) -> Any:
    """Zeros of the shape and dtype of a chunked array, which take no memory."""
    if not is_chunked(source):
        return source
    return np.broadcast_to(np.zeros((), source.dtype), source.shape)


def with_layers(per_axis: Sequence[Any], axis: int | None, layers: Any) -> tuple[Any, ...]:
    """One entry per axis of the image, and `layers` at `axis` if there is one."""
    return tuple(per_axis) if axis is None else (*per_axis[:axis], layers, *per_axis[axis:])


def grown(unit: Sequence[int], shape: Sequence[int], pixels: float) -> tuple[int, ...]:
    """A multiple of the box `unit`, near to a cube, of at most `pixels` if `unit` is no more."""
    box = [max(min(step, extent), 1) for step, extent in zip(unit, shape, strict=True)]
    while short := [axis for axis in range(len(box)) if box[axis] < shape[axis]]:
        if 2 * math.prod(box) > pixels:
            break
        axis = min(reversed(short), key=box.__getitem__)
        box[axis] = min(2 * box[axis], shape[axis])
    return tuple(box)


def _merged(lengths: Sequence[int], least: int) -> tuple[int, ...]:
    """Joins neighbours until all but the last have `least` pixels. Even chunks stay even."""
    merged = [0]
    for length in lengths:
        if merged[-1] >= least and length:
            merged.append(0)
        merged[-1] += length
    return tuple(merged)


def block_lengths(
    model: Any, axes: Sequence[int], radius: Sequence[int], pixel_bytes: int
) -> Chunks:
    """The blocks along `axes` of `model`: several stored chunks, or a Dask array's own chunks.

    Seams cost more than the pixels of a small chunk, so those of a large Dask array are joined too.
    """
    shape, pixels = tuple(model.shape[axis] for axis in axes), BLOCK_BYTES / pixel_bytes
    least = [max(_RADII_PER_BLOCK * r, 1) for r in radius]
    if not isinstance(model, da.Array):
        chunks = normalize_chunks(grown([model.chunks[a] for a in axes], shape, pixels), shape)
        return tuple(map(_merged, chunks, least))
    unit = [model.chunksize[axis] for axis in axes]
    if any(radius) and 8 * math.prod(unit) <= pixels <= math.prod(shape) / 8:
        least = list(map(max, least, grown(unit, shape, pixels)))
    return tuple(map(_merged, (model.chunks[axis] for axis in axes), least))


def cut(source: Any, chunks: Sequence[Any]) -> Lazy:
    if isinstance(source, da.Array):
        return source.rechunk(tuple(chunks))
    in_memory = isinstance(source, np.ndarray)
    meta = np.empty((0,) * source.ndim, source.dtype)
    return da.from_array(
        _Uncopied(source) if in_memory else source,
        tuple(chunks),
        name=False,
        inline_array=not in_memory,
        asarray=not is_masked(source),
        meta=np.ma.asarray(meta) if is_masked(source) else meta,
    )
