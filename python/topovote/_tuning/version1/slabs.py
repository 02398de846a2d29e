"""The members as probabilities, a slab at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from topovote._fusion.voters import Voters
from topovote._inputs.members import Array
from topovote._runtime import in_threads

_SLAB_PIXELS = 1 << 18


def as_probability(values: Array, one: float, dtype: Any = np.float32) -> Array:
    """`one` is a member's entry in `Decision.on`."""
    if values.dtype == dtype and one == 1:
        return values.clip(0, 1)
    if values.dtype == bool:
        values, one = values.view(np.uint8), 0
    if one == 0:
        return np.asarray(values != 0, dtype)
    return np.asarray(np.divide(values, one, dtype=dtype).clip(0, 1))


def slabs(voters: Voters, values: int, least: int = 1) -> tuple[int, list[slice]]:
    """The image's slowest axis, and slices of it in which the members hold about `values`."""
    members = voters.members
    strides = [s for axis, s in enumerate(members.arrays[0].strides) if axis != members.class_axis]
    axis = int(np.argmax([abs(s) * (n > 1) for s, n in zip(strides, members.shape, strict=True)]))
    extent, per_pixel = members.shape[axis], len(members) * (members.classes or 1)
    step = max(least, values * extent // max(voters.members.pixels * per_pixel, 1))
    return axis, [slice(start, min(start + step, extent)) for start in range(0, extent, step)]


def each_slab(
    voters: Voters, work: Callable[[list[int], slice, slice], None], halo: int = 0
) -> None:
    """Calls `work`, in parallel, on slabs of an image without classes.

    It gets the axes from slowest to fastest, a slice of the slowest that includes the halo, and the
    part of that slice that does not.
    """
    members = voters.members
    slowest, parts = slabs(voters, _SLAB_PIXELS * len(members), 8 * halo or 1)
    strides = np.abs(members.arrays[0].strides)
    axes = sorted(range(len(strides)), key=lambda axis: (axis != slowest, -strides[axis]))

    def run(part: slice) -> None:
        start = max(part.start - halo, 0)
        work(axes, slice(start, part.stop + halo), slice(part.start - start, part.stop - start))

    in_threads(run, parts, max(min(voters.threads, len(parts)), 1))
