"""Small cases in forked processes. Their time goes to Python, in which threads take turns."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed

from topovote._errors import InputError
from topovote._pipeline.job import run_job
from topovote._pipeline.settings import Job, Outcome, Settings

_BATCH = 5


def _end_with_the_parent() -> None:
    """A killed run must leave nobody writing. Ctrl-C is for the parent to handle."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _run_all(jobs: Sequence[Job], settings: Settings) -> list[Outcome]:
    return [run_job(job, settings) for job in jobs]


def outcomes(jobs: Sequence[Job], settings: Settings, processes: int) -> Iterator[Outcome]:
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _end_with_the_parent)
    try:
        batches = (jobs[start : start + _BATCH] for start in range(0, len(jobs), _BATCH))
        futures = {pool.submit(_run_all, batch, settings): batch for batch in batches}
        for future in as_completed(futures):
            try:
                yield from future.result()
            except BrokenExecutor:
                problem = InputError("a process was killed; give the same command again")
                yield from (Outcome(job.name, "failed", problem) for job in futures[future])
    finally:
        pool.shutdown(cancel_futures=True)
