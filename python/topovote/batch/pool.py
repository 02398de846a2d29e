"""Cases side by side, so that one is read or written while another is voted on."""

import contextlib
import itertools
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from pathlib import Path
from typing import TypeVar

from topovote.io.members import Mapper

Item = TypeVar("Item")
Result = TypeVar("Result")
# Decoding, aligning and the outputs take a multiple of what the members hold.
_HEADROOM = 4
_MANY_CASES = 40
_SMALL_CASE_BYTES = 2 << 20


def _memory() -> int | None:
    """What this machine has, or its container may use."""
    if not hasattr(os, "sysconf"):
        return None
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for path in map(
        Path, ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
    ):
        if path.is_file() and (text := path.read_text().strip()).isdigit():
            limits.append(int(text))
    return min(limits)


def share_cores(
    cores: int, cases: int, case_bytes: int, jobs: int | None = None
) -> tuple[int, int]:
    """How many cases to run at once, and with how many threads each."""
    if jobs is None:
        memory = _memory()
        jobs = min(cores, memory // (_HEADROOM * case_bytes)) if memory and case_bytes else cores
    jobs = max(min(jobs, cases), 1)
    return jobs, max(cores // jobs, 1)


def are_worth_forking(cases: int, case_bytes: int) -> bool:
    """Only Linux starts a process both safely and in less time than a few cases take."""
    return sys.platform == "linux" and cases >= _MANY_CASES and case_bytes <= _SMALL_CASE_BYTES


@contextlib.contextmanager
def mapping(threads: int) -> Iterator[Mapper]:
    """A `map` that runs on so many threads."""
    if threads == 1:
        yield map
        return
    with ThreadPoolExecutor(threads) as pool:
        yield pool.map


def as_finished(
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> Iterator[Result]:
    """The results of `work`, in the order in which they finish. Ctrl-C starts no further item."""
    if jobs == 1:
        yield from map(work, items)
        return
    waiting = iter(items)
    pool = ThreadPoolExecutor(jobs)
    try:
        running = {pool.submit(work, item) for item in itertools.islice(waiting, 2 * jobs)}
        while running:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            running |= {pool.submit(work, item) for item in itertools.islice(waiting, len(done))}
            yield from (future.result() for future in done)
    finally:
        pool.shutdown(cancel_futures=True)
