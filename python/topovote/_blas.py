"""Keeps the linear algebra on one thread."""

import contextlib
import functools
import os
import threading
from collections.abc import Iterator
from typing import Any


@functools.cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


# A forked child must not inherit a lock that another thread holds.
_locks: dict[int, threading.Lock] = {}


@contextlib.contextmanager
def serial_blas() -> Iterator[None]:
    """BLAS threads would ignore `threads`, change the rounding, and slow such small matrices.

    The limit is the whole process's, and only the thread that set it can lift it, so concurrent
    callers take turns.
    """
    with _locks.setdefault(os.getpid(), threading.Lock()), _libraries().limit(limits=1):
        yield
