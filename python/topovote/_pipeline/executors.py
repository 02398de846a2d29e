"""Cases side by side, so that one is read or written while another is voted on."""

import contextlib
import functools
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import TypeVar

from topovote._pipeline.job import run_job
from topovote._pipeline.settings import Job, Outcome, Settings
from topovote._runtime import memory_limit
from topovote.io import Ensemble, FileError
from topovote.io._parts import Source, files_of

Item = TypeVar("Item")
Result = TypeVar("Result")

# Decoding, aligning and the outputs take a multiple of what the members hold.
_HEADROOM = 4
_MANY_CASES = 40
_SMALL_CASE_BYTES = 2 << 20
_TRIED_CASES = 3


def _stored_bytes(paths: Sequence[Source]) -> int:
    with contextlib.suppress(OSError):
        return sum(file.stat().st_size for path in paths for file in files_of(path))
    return 0


def read_largest(
    cases: Iterable[Item],
    sources_of: Callable[[Item], Sequence[Source]],
    read: Callable[[Item], Ensemble],
) -> tuple[Item, Ensemble] | None:
    """The largest case that can be read. It sizes the work, and has no say in any result."""
    by_size = sorted(cases, key=lambda case: _stored_bytes(sources_of(case)), reverse=True)
    for case in by_size[:_TRIED_CASES]:
        with contextlib.suppress(FileError):
            return case, read(case)
    return None


def share_cores(
    cores: int, cases: int, case_bytes: int, jobs: int | None = None
) -> tuple[int, int]:
    """How many cases to run at once, and with how many threads each."""
    if jobs is None:
        memory = memory_limit()
        jobs = min(cores, memory // (_HEADROOM * case_bytes)) if memory and case_bytes else cores
    jobs = max(min(jobs, cases), 1)
    return jobs, max(cores // jobs, 1)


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


@dataclass(frozen=True)
class Executor:
    """Runs jobs in threads, in forked processes or on a cluster, whichever suits them."""

    cores: int
    case_bytes: int = 0
    at_once: int | None = None
    scheduler: str | None = None

    def outcomes(self, jobs: Sequence[Job], settings: Settings) -> Iterator[Outcome]:
        whole = [job for job in jobs if not job.streams]
        streamed = [job for job in jobs if job.streams]
        with_all_cores = replace(settings, threads=self.cores)
        if self.scheduler:
            from topovote._pipeline import cluster

            yield from cluster.outcomes(self.scheduler, whole, streamed, with_all_cores)
            return
        at_once, threads = share_cores(self.cores, len(whole), self.case_bytes, self.at_once)
        shared = replace(settings, threads=threads)
        if at_once > 1 and self._are_worth_forking(len(whole)):
            from topovote._pipeline import forks

            yield from forks.outcomes(whole, shared, at_once)
        else:
            yield from as_finished(functools.partial(run_job, settings=shared), whole, at_once)
        yield from (run_job(job, with_all_cores) for job in streamed)

    def stays_in_this_process(self, cases: int) -> bool:
        return not (self.scheduler or self._are_worth_forking(cases))

    def _are_worth_forking(self, cases: int) -> bool:
        """Only Linux starts a process both safely and in less time than a few cases take."""
        import multiprocessing

        # A daemon, such as a worker of another pool, may have no children.
        may_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
        return may_fork and cases >= _MANY_CASES and 0 < self.case_bytes <= _SMALL_CASE_BYTES
