"""The levels of a pyramid. Each is some of the pixels of the last, so no label is invented."""

from collections.abc import Sequence
from typing import Any

import numpy as np

TILE = 512


def level_shapes(
    shape: Sequence[int], axes: Sequence[int], count: int | None = None
) -> list[tuple[int, ...]]:
    """Halves `axes` until one tile holds them, or until there are `count` levels."""
    shapes = [tuple(shape)]
    while len(shapes) < count if count else max(shapes[-1][axis] for axis in axes) > TILE:
        shapes.append(tuple(-(-n // 2) if a in axes else n for a, n in enumerate(shapes[-1])))
    return shapes


def shrunk(larger: Any, shape: Sequence[int]) -> Any:
    """The level of this `shape` that follows a NumPy or Dask array."""
    for axis, (length, wanted) in enumerate(zip(larger.shape, shape, strict=True)):
        step = max(round(length / wanted), 1)
        index: Any = slice(None, wanted * step, step)
        if wanted not in (length // step, -(-length // step)):
            index = np.arange(wanted) * length // wanted
        larger = larger[*[slice(None)] * axis, index]
    return larger
