"""Arrays that wait in memory, made small at about the speed of a copy."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Self

import imagecodecs
import numpy as np

from topovote._inputs.members import Array


@dataclass(frozen=True)
class Packed:
    """`on` is the foreground of a binary mask, whose `data` are bits; else None."""

    data: bytes
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    order: Literal["C", "F"]
    on: int | None

    @classmethod
    def of(cls, array: Array) -> Self:
        order: Literal["C", "F"] = "F" if array.flags.f_contiguous else "C"
        flat, on = array.ravel(order), None
        if flat.dtype.kind in "bu":
            high = int(flat.max())
            if high <= 1 or np.count_nonzero(flat) == np.count_nonzero(flat == high):
                flat, on = np.packbits(flat), high
        data = imagecodecs.lz4_encode(flat.tobytes(), header=True)
        return cls(bytes(data), array.shape, array.dtype, order, on)

    def unpack(self) -> Array:
        flat: Array = np.frombuffer(imagecodecs.lz4_decode(self.data, header=True), np.uint8)
        if self.on is None:
            flat = flat.view(self.dtype).copy()
        else:
            flat = np.unpackbits(flat, count=math.prod(self.shape))
            flat = flat.view(self.dtype) if self.dtype.itemsize == 1 else flat.astype(self.dtype)
            if self.on > 1:
                flat *= self.dtype.type(self.on)
        return flat.reshape(self.shape, order=self.order)

    def __sizeof__(self) -> int:
        """What Dask counts when it places tasks and limits memory."""
        return len(self.data)
