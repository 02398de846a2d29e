"""One case's members, read as a recipe reads them."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, TypeAlias

import numpy as np

from topovote._kinds import Kind, decide
from topovote._members import Array, Masks, Members
from topovote._runtime import thread_count
from topovote.fusion.ensemble import Ensemble
from topovote.fusion.options import DEFAULT_CUTOFF

Content: TypeAlias = Literal["binary", "labels", "probabilities", "classes"]
DESCRIPTIONS: dict[str, str] = {
    "binary": "binary masks",
    "labels": "label maps",
    "probabilities": "probabilities",
    "classes": "per-class probabilities",
}
_SLAB_PIXELS = 1 << 18


def read(
    masks: Masks,
    kind: Kind | None,
    class_axis: int | None,
    threads: int | None,
    weights: Sequence[float] | None = None,
    cutoff: float = DEFAULT_CUTOFF,
) -> Ensemble:
    """Checks every pixel, because NumPy will read them too, and it checks nothing."""
    members, count = Members(masks, class_axis, weights), thread_count(threads)
    meaning = decide(members, kind, sample=False, threads=count)
    return Ensemble(members, meaning, cutoff, count)


def as_probability(values: Array, one: float, dtype: Any = np.float32) -> Array:
    """`one` is a member's entry in `Meaning.on`."""
    if values.dtype == dtype and one == 1:
        return values
    if values.dtype == bool:
        values, one = values.view(np.uint8), 0
    return (values != 0).astype(dtype) if one == 0 else np.divide(values, one, dtype=dtype)


def slabs(ensemble: Ensemble, values: int, least: int = 1) -> tuple[int, list[slice]]:
    """The image's slowest axis, and slices of it in which the members hold about `values`."""
    members = ensemble.members
    strides = [s for axis, s in enumerate(members.arrays[0].strides) if axis != members.class_axis]
    axis = int(np.argmax([abs(s) * (n > 1) for s, n in zip(strides, members.shape, strict=True)]))
    extent, per_pixel = members.shape[axis], len(members) * (members.classes or 1)
    step = max(least, values * extent // max(ensemble.pixels * per_pixel, 1))
    return axis, [slice(start, min(start + step, extent)) for start in range(0, extent, step)]


def each_slab(
    ensemble: Ensemble, work: Callable[[list[int], slice, slice], None], halo: int = 0
) -> None:
    """Calls `work`, in parallel, on slabs of an image without classes.

    It gets the axes from slowest to fastest, a slice of the slowest that includes the halo, and the
    part of that slice that does not.
    """
    members = ensemble.members
    slowest, parts = slabs(ensemble, _SLAB_PIXELS * len(members), 8 * halo or 1)
    strides = np.abs(members.arrays[0].strides)
    axes = sorted(range(len(strides)), key=lambda axis: (axis != slowest, -strides[axis]))

    def run(part: slice) -> None:
        start = max(part.start - halo, 0)
        work(axes, slice(start, part.stop + halo), slice(part.start - start, part.stop - start))

    if min(ensemble.threads, len(parts)) < 2:
        list(map(run, parts))
        return
    with ThreadPoolExecutor(ensemble.threads) as pool:
        list(pool.map(run, parts))


def classes_first(ensemble: Ensemble) -> list[Array]:
    axis = ensemble.members.class_axis
    return [a if axis is None else np.moveaxis(a, axis, 0) for a in ensemble.members.arrays]
