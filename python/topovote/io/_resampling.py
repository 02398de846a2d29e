"""Arrays from one grid to another.

A mapping is a 4 x 4 matrix from the indices of the values to those of the new grid.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from topovote._boxes import Box, box_of
from topovote._core import grids as core
from topovote.io._blanks import blank
from topovote.io._image import Array, distinct
from topovote.io._lattice import TOLERANCE, corners, three

# Settles the ties that the core leaves along the axes of the new grid, however values are stored.
_NUDGE = (4e-4, 2e-4, 1e-4)
_LINEAR_DTYPES = tuple(map(np.dtype, ("u1", "u2", "f4", "f8")))


def shifted(by: Sequence[float] | Array) -> Array:
    shift = np.eye(4)
    shift[:3, 3] = by
    return shift


def _slowest_first(volume: Array) -> list[int]:
    return sorted(range(3), key=lambda axis: (volume.shape[axis] > 1, -abs(volume.strides[axis])))


def _interpolate(values: Array, back: Array, out: Array, is_linear: bool, threads: int) -> None:
    """`back` leads from `out` to `values`. The core takes both in the order of their memory."""
    ours, theirs = _slowest_first(out), _slowest_first(values)
    source = np.require(values.transpose(theirs), out.dtype, ["C", "A"])
    rows = back[theirs][:, [*ours, 3]].tolist()
    core.resample(source, out.transpose(ours), rows, is_linear, threads)


def linear(
    values: Array,
    mapping: Array,
    shape: Sequence[int],
    order: Literal["C", "F"],
    threads: int,
    fill: float = 0,
) -> Array:
    """Trilinear interpolation, with `fill` beyond the values."""
    dtype = values.dtype if values.dtype in _LINEAR_DTYPES else np.result_type(values, np.float32)
    out = np.zeros(three(shape), dtype, order)
    if fill:
        out[...] = fill
    _interpolate(values.reshape(three(values.shape)), np.linalg.inv(mapping), out, True, threads)
    return out.reshape(shape)


def box_of_marks(values: Array) -> Box | None:
    """The box round all that is not 0, with the margin that the core looks at."""
    box = box_of(values)
    return tuple(slice(max(s.start - 2, 0), s.stop + 2) for s in box) if values[box].size else None


def _keep_every_label(values: Array, mapping: Array, out: Array) -> None:
    """A label that falls between the new voxels gets the one that holds most of it."""
    ends = (mapping @ corners(values.shape))[:3]
    near = out[tuple(slice(max(int(e.min()) - 1, 0), max(int(e.max()) + 3, 1)) for e in ends)]
    lost = np.setdiff1d(distinct(values), np.append(distinct(near), 0) if near.size else [0])
    if not lost.size:
        return
    own = np.nonzero(np.isin(values, lost))
    there = np.transpose(own) @ mapping[:3, :3].T + mapping[:3, 3]
    is_inside = ((there > -1) & (there < out.shape)).all(axis=1)
    voxels = np.ravel_multi_index(tuple(np.rint(there).astype(np.intp).T), out.shape, "clip")
    found = np.stack([np.searchsorted(lost, values[own]), voxels])[:, is_inside]
    (which, voxels), counts = np.unique(found, axis=1, return_counts=True)
    by_count = np.argsort(-counts, kind="stable")
    best = by_count[np.unique(which[by_count], return_index=True)[1]]
    out.flat[voxels[best]] = lost[which[best]]


def _whole_steps(mapping: Array, shape: Sequence[int]) -> Array:
    """Voxels that lie on the new lattice to within half a voxel are moved as they are."""
    whole: Array = np.rint(mapping)
    steps = np.abs(whole[:3, :3])
    is_turn = (steps.sum(axis=0) == 1).all() and (steps.sum(axis=1) == 1).all()
    is_near = np.abs((mapping - whole) @ corners(shape)).max() <= TOLERANCE
    return whole if is_turn and is_near else mapping


def labels(
    values: Array, mapping: Array, shape: Sequence[int], order: Literal["C", "F"], threads: int
) -> Array:
    """Each voxel takes the label that has the most trilinear weight there, and 0 beyond them."""
    out = blank(three(shape), values.dtype.newbyteorder("="), order)
    values = values.reshape(three(values.shape))
    if box := box_of_marks(values):
        mapping = _whole_steps(mapping, values.shape) @ shifted([side.start for side in box])
        back = np.linalg.inv(mapping) @ shifted(_NUDGE)
        _interpolate(values[box], back, out, False, threads)
        _keep_every_label(values[box], mapping, out)
    return out.reshape(shape)


def reach(marked: Array, mapping: Array, shape: Sequence[int]) -> tuple[Array, Array]:
    """The start and stop of the box that holds both `shape` and all that is marked.

    What sticks out by less than a voxel, of either grid, is within the error of resampling.
    """
    marked = marked.reshape(three(marked.shape))
    start, stop = np.zeros(3, int), np.array(three(shape))
    if not (box := box_of_marks(marked)):
        return start, stop
    marked, mapping = marked[box] != 0, mapping @ shifted([side.start for side in box])
    # The farthest voxel in any direction is the first or the last of its row.
    y, z = np.nonzero(marked.any(axis=0))
    x = np.append(marked.argmax(axis=0)[y, z], len(marked) - 1 - marked[::-1].argmax(axis=0)[y, z])
    there = mapping[:3, :3] @ [x, np.tile(y, 2), np.tile(z, 2)] + mapping[:3, 3:]
    low, high = there.min(axis=1), there.max(axis=1)
    half = np.maximum(np.abs(mapping[:3, :3]).sum(axis=1) / 2, 0.5) - (0.5 - TOLERANCE)
    start = np.where(low + half < -0.5, np.ceil(low - half), start)
    stop = np.where(high - half > stop - 0.5, np.floor(high + half) + 1, stop)
    return start.astype(int), stop.astype(int)
