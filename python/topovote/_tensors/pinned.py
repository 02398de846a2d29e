"""The pinned host memory through which arrays leave a GPU.

Pinning costs more than the copy does, so one block is kept from call to call.
"""

import mmap
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from topovote._tensors.libraries import Library

MOST_KEPT_BYTES = 1 << 30
_ALIGNMENT = 64

_lock = threading.Lock()
_kept: "Block | None" = None


def _rounded_up(size: int, step: int) -> int:
    return -(-size // step) * step


class Block:
    """Whole pages for the use of one call. Where they cannot be pinned, copies are just slower."""

    def __init__(self, size: int, library: Library, array: Any) -> None:
        self.size = _rounded_up(max(size, 1), mmap.PAGESIZE)
        memory = np.empty(self.size + mmap.PAGESIZE, np.uint8)
        self._bytes = memory[-memory.ctypes.data % mmap.PAGESIZE :][: self.size]
        self._library = library
        self.is_pinned = library.pin(self._bytes.ctypes.data, self.size, array)

    @classmethod
    def for_arrays(
        cls, arrays: Sequence[tuple[Library, Any]]
    ) -> tuple["Block", list[NDArray[Any]]]:
        """The block that was kept if it is large enough, and a place in it for each array."""
        global _kept
        dtypes = [np.dtype(library.staged_dtype(array)) for library, array in arrays]
        sizes = [
            int(np.prod(array.shape)) * dtype.itemsize
            for (_, array), dtype in zip(arrays, dtypes, strict=True)
        ]
        *starts, end = np.cumsum([0, *(_rounded_up(size, _ALIGNMENT) for size in sizes)]).tolist()
        with _lock:
            block, _kept = _kept, None
        if block is not None and block.size < end:
            block.unpin()
            block = None
        block = block or cls(end, *arrays[0])
        return block, [
            np.ndarray(tuple(array.shape), dtype, block._bytes, start)
            for (_, array), dtype, start in zip(arrays, dtypes, starts, strict=True)
        ]

    def unpin(self) -> None:
        """The memory itself lives for as long as any array views it."""
        if self.is_pinned:
            self.is_pinned = False
            self._library.unpin(self._bytes.ctypes.data)

    def give_back(self) -> None:
        """Offers it to the next call, which will overwrite it."""
        global _kept
        with _lock:
            if self.is_pinned and self.size <= MOST_KEPT_BYTES and _kept is None:
                _kept = self
                return
        self.unpin()


def free_pinned_memory() -> int:
    """Free the pinned host memory that is kept for votes on GPU tensors.

    At most 1 GiB is kept. The next such vote pins what it needs anew.

    Returns
    -------
    int
        How many bytes were freed.

    Examples
    --------
    >>> import topovote as tv
    >>> _ = tv.free_pinned_memory()
    >>> tv.free_pinned_memory()
    0
    """
    global _kept
    with _lock:
        block, _kept = _kept, None
    if block is None:
        return 0
    block.unpin()
    return block.size
