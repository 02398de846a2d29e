"""What 16 threads cost and gain, on a machine with any number of cores: python -m bench.scaling

The split of a call depends on `threads` alone, and not on the machine. Each row is run three ways:
on one thread; on 16 real threads, whose CPU time includes all starting and waiting; and as a
rehearsal, in which one thread does the tasks of all 16, each with the buffers of the thread that
would be free first. The critical path is the busiest thread of each loop, plus all the time outside
the loops, plus an allowance for starting and waking threads. It knows nothing of what cores share,
such as the bandwidth of memory, so the gain that it gives is an upper bound.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import topovote as tv
from bench import cases
from bench.cases import Array
from bench.measure import Line, report, side_by_side
from topovote import _core

THREADS = 16
START_SECONDS = 400e-6  # to start 15 threads, one after another
WAKE_SECONDS = 20e-6  # to let them into a loop, and to see them out
LONG_SECONDS = 25e-3  # shorter work is not expected to gain eightfold
TURNS = 9


def cpu_time(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = call()
    time.sleep(0.002)  # the threads end after the call, and that counts too
    return time.process_time() - start, result


def rehearsed(call: Callable[[], Any]) -> tuple[float, float, float]:
    """The CPU time, the part of it that is outside parallel loops, and the critical path."""
    start = time.process_time()
    work, longest, loops, starts = _core.rehearse(call)
    total = time.process_time() - start
    serial = total - work
    return total, serial, serial + longest + starts * START_SECONDS + loops * WAKE_SECONDS


def scaling(work: str, vote: Callable[..., Array]) -> Iterator[Line]:
    alone, together = partial(vote, threads=1), partial(vote, threads=THREADS)
    (ours,) = side_by_side(together, seconds=0.1)
    if not np.array_equal(ours.result, alone()):
        raise AssertionError(f"{work}: the result depends on the threads")
    turns = [
        (cpu_time(alone)[0], cpu_time(together)[0], *rehearsed(together)) for _ in range(TURNS)
    ]
    one, real, dealt, serial, path = 1e3 * np.min(turns, axis=0)
    # On few cores some threads come too late for any task, and never make their buffers.
    cost = max(real, dealt) / one
    against = f"CPU: {one:.1f} ms on one thread, {real:.1f} on {THREADS}, {dealt:.1f} rehearsed"
    yield Line(work, ours, against, f"{cost:.2f}x the CPU time", "<= 1.5x", cost <= 1.5)
    against = f"critical path: {path:.2f} ms, of which {serial:.2f} serial"
    line = Line(work, ours, against, f"gains {one / path:.1f}x")
    if one >= 1e3 * LONG_SECONDS:
        line.target, line.met = ">= 8x", one / path >= 8
    yield line


def large() -> Iterator[Line]:
    vote = partial(tv.topological_vote, cases.vessels(8192), 10)
    yield from scaling("vessels, 8192², radius 10", vote)


def vessels() -> Iterator[Line]:
    masks = cases.vessels()
    for radius in (10, 120, 1000):
        vote = partial(tv.topological_vote, masks, radius)
        yield from scaling(f"vessels, 2048², radius {radius}", vote)


def _gliomas() -> list[Array]:
    return [member.astype(np.uint8) for member in cases.brats()]


def brats() -> Iterator[Line]:
    maps = _gliomas()
    yield from scaling("BraTS, radius 3", partial(tv.topological_vote, maps, 3))
    doubled = [member.T.repeat(2, 0).repeat(2, 1).repeat(2, 2).T for member in maps]
    for radius in (3, 20):
        vote = partial(tv.topological_vote, doubled, radius)
        yield from scaling(f"BraTS at twice the side, radius {radius}", vote)


def classes() -> Iterator[Line]:
    from scipy.ndimage import gaussian_filter

    # Each class is likely round its own blobs, whose outlines differ between the members.
    ids = cases.blobs(5, (64, 80, 80), labels=13)
    shares = (ids[:, None] == np.arange(14).reshape(-1, 1, 1, 1)).astype(np.float32)
    shares = np.tile(gaussian_filter(shares, 0.7, axes=(2, 3, 4)).clip(0, 1), (2, 2, 2))
    vote = partial(tv.hybrid_vote, shares, 3, class_axis=0)
    yield from scaling("5 x 14 classes x 128 x 160 x 160, hybrid, radius 3", vote)


def staple() -> Iterator[Line]:
    yield from scaling("STAPLE, vessels", partial(tv.staple, cases.vessels()))
    yield from scaling("STAPLE, BraTS", partial(tv.staple, _gliomas()))


if __name__ == "__main__":
    report({row.__name__: row for row in (large, vessels, brats, classes, staple)}, __doc__)
