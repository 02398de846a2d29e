"""Large images of which little is ever written."""

import math
import mmap
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from topovote._boxes import order_of
from topovote.io._image import Array


def blank(shape: Sequence[int], dtype: Any, order: Literal["C", "F"] = "C") -> Array:
    """Zeros that take memory only where they are written, which NumPy's large pages do not."""
    pages = mmap.mmap(-1, math.prod(shape) * np.dtype(dtype).itemsize, access=mmap.ACCESS_COPY)
    return np.frombuffer(pages, dtype).reshape(shape, order=order)


def blank_layers(count: int, like: Array, dtype: Any) -> Array:
    """So many blank images along a first axis, each in the shape and memory order of `like`."""
    if order_of(like) == "F":
        return np.moveaxis(blank((*like.shape, count), dtype, "F"), -1, 0)
    return blank((count, *like.shape), dtype)
