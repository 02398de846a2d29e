"""Where things lie in an array, and how the array lies in memory."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Box: TypeAlias = tuple[slice, ...]


def order_of(values: NDArray[Any]) -> Literal["C", "F"]:
    return "F" if abs(values.strides[0]) < abs(values.strides[-1]) else "C"


def box_of(values: NDArray[Any]) -> Box:
    """The least box round all values with a bit set. Only the first step reads the whole image."""
    box = [slice(0, length) for length in values.shape]
    if not values.size:
        return tuple(box)
    bits = values.view(f"u{values.itemsize}") if values.itemsize <= 8 else values != 0
    for axis in np.argsort(np.abs(bits.strides))[::-1].tolist():
        others = tuple(other for other in range(bits.ndim) if other != axis)
        found = np.flatnonzero(bits[tuple(box)].max(axis=others))
        if not found.size:
            return (slice(0, 0),) * bits.ndim
        box[axis] = slice(int(found[0]), int(found[-1]) + 1)
    return tuple(box)
