"""One case's members, read as a recipe reads them."""

from collections.abc import Sequence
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


def read(
    masks: Masks,
    kind: Kind | None,
    class_axis: int | None,
    threads: int | None,
    weights: Sequence[float] | None = None,
) -> Ensemble:
    """Checks every pixel, because NumPy will read them too, and it checks nothing."""
    members, count = Members(masks, class_axis, weights), thread_count(threads)
    meaning = decide(members, kind, sample=False, threads=count)
    return Ensemble(members, meaning, DEFAULT_CUTOFF, count)


def as_probability(values: Array, one: float, dtype: Any = np.float32) -> Array:
    """`one` is a member's entry in `Meaning.on`."""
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


def classes_first(ensemble: Ensemble) -> list[Array]:
    axis = ensemble.members.class_axis
    return [a if axis is None else np.moveaxis(a, axis, 0) for a in ensemble.members.arrays]
