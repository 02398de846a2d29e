"""The threads that share the many short steps on the patches."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from topovote._blas import serial_blas

Result = TypeVar("Result")

_PARTS = 16
_LEAST_ROWS = 128


class Team:
    """Work is cut up in the same way for any number of threads, so it is rounded the same."""

    def __init__(self, pool: ThreadPoolExecutor | None = None) -> None:
        self._map = map if pool is None else pool.map

    def each(self, work: Callable[..., Result], *items: Iterable[object]) -> list[Result]:
        return list(self._map(work, *items))

    def in_parts(self, work: Callable[[slice], Result], rows: int) -> list[Result]:
        step = max(-(-rows // _PARTS), _LEAST_ROWS)
        return self.each(work, [slice(first, first + step) for first in range(0, rows, step)])


@contextlib.contextmanager
def team_of(threads: int) -> Iterator[Team]:
    with serial_blas(), ThreadPoolExecutor(min(threads, _PARTS)) as pool:
        yield Team(pool if threads > 1 else None)
