"""How many threads to use, and which build of the kernels."""

import contextlib
import functools
import math
import os
import platform
from collections.abc import Iterator
from numbers import Integral
from pathlib import Path
from typing import Any

from topovote import _core

MAX_THREADS = 256
_BASELINES = {"x86_64": "sse2", "amd64": "sse2", "aarch64": "neon", "arm64": "neon"}
_INSTRUCTION_SETS = (_BASELINES.get(platform.machine().lower(), "generic"), "avx2", "avx512")


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


@functools.cache
def cpu_quota(
    mount: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")
) -> int:
    """The cores that the tightest control group above this process pays for."""
    cores = MAX_THREADS
    groups = {Path(line.split(":", 2)[-1].lstrip("/")) for line in _words(membership)} | {Path()}
    for group in {above for own in groups for above in (own, *own.parents)}:
        version1 = mount / "cpu" / group
        limit = _words(mount / group / "cpu.max") or (
            _words(version1 / "cpu.cfs_quota_us") + _words(version1 / "cpu.cfs_period_us")
        )
        if len(limit) == 2 and limit[0].isdigit():
            cores = min(cores, math.ceil(int(limit[0]) / int(limit[1])))
    return cores


def thread_count(threads: int | None = None) -> int:
    """`threads`, or what affinity, the CPU quota, OMP_NUM_THREADS and threadpoolctl allow."""
    if threads is not None:
        if isinstance(threads, bool) or not isinstance(threads, Integral) or threads < 1:
            raise ValueError(f"threads must be a positive integer or None, got {threads!r}")
        return min(int(threads), MAX_THREADS)
    limit = min(_core.openmp_thread_limit(), cpu_quota())
    if hasattr(os, "sched_getaffinity"):
        limit = min(limit, len(os.sched_getaffinity(0)))
    return limit


def instruction_sets() -> tuple[str, ...]:
    """The builds of the kernels that this CPU can run, slowest first."""
    return _INSTRUCTION_SETS[: _core.best_isa() + 1]


@contextlib.contextmanager
def use_instruction_set(name: str) -> Iterator[None]:
    """Run the whole process on one build of the kernels, for tests and benchmarks."""
    if name not in instruction_sets():
        raise ValueError(f"instruction set must be one of {instruction_sets()}, got {name!r}")
    before = _core.active_isa()
    _core.set_active_isa(_INSTRUCTION_SETS.index(name))
    try:
        yield
    finally:
        _core.set_active_isa(before)


def build_info() -> dict[str, Any]:
    """The instruction set in use, those available, OpenMP and the default thread count."""
    return {
        "instruction_set": _INSTRUCTION_SETS[_core.active_isa()],
        "instruction_sets": instruction_sets(),
        "openmp": _core.has_openmp(),
        "threads": thread_count(),
    }
