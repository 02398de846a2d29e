"""How many threads to use, and which build of the kernels."""

import contextlib
import functools
import math
import os
import platform
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from topovote import _core
from topovote._inputs.numbers import integer, must_be

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 256
_MOUNT, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_BASELINES = {"x86_64": "sse2", "amd64": "sse2", "aarch64": "neon", "arm64": "neon"}
_INSTRUCTION_SETS = (_BASELINES.get(platform.machine().lower(), "generic"), "avx2", "avx512")


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _control_groups(membership: Path) -> set[Path]:
    """Those of this process and all above them, whose limits hold for it too."""
    groups = {Path(line.split(":", 2)[-1].lstrip("/")) for line in _words(membership)} | {Path()}
    return {above for own in groups for above in (own, *own.parents)}


@functools.cache
def cpu_quota(mount: Path = _MOUNT, membership: Path = _MEMBERSHIP) -> int:
    """The cores that the tightest control group above this process pays for."""
    cores = MAX_THREADS
    for group in _control_groups(membership):
        version1 = mount / "cpu" / group
        limit = _words(mount / group / "cpu.max") or (
            _words(version1 / "cpu.cfs_quota_us") + _words(version1 / "cpu.cfs_period_us")
        )
        if len(limit) == 2 and limit[0].isdigit():
            cores = min(cores, math.ceil(int(limit[0]) / int(limit[1])))
    return cores


def memory_limit(mount: Path = _MOUNT, membership: Path = _MEMBERSHIP) -> int | None:
    """The bytes that this machine has, or that its container or batch job may use."""
    if not hasattr(os, "sysconf"):
        return None
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for group in _control_groups(membership):
        version1 = mount / "memory" / group / "memory.limit_in_bytes"
        words = _words(mount / group / "memory.max") + _words(version1)
        limits += [int(word) for word in words if word.isdigit()]
    return min(limits)


def thread_count(threads: int | None = None) -> int:
    """`threads`, or what affinity, the CPU quota, OMP_NUM_THREADS and threadpoolctl allow."""
    if threads is not None:
        return min(integer("threads", threads, 1, math.inf), MAX_THREADS)
    limit = min(_core.openmp_thread_limit(), cpu_quota())
    if hasattr(os, "sched_getaffinity"):
        limit = min(limit, len(os.sched_getaffinity(0)))
    return limit


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """Like ``map``, on so many threads."""
    if threads == 1:
        return list(map(work, items))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def instruction_sets() -> tuple[str, ...]:
    """The builds of the kernels that this CPU can run, slowest first."""
    return _INSTRUCTION_SETS[: _core.best_isa() + 1]


@contextlib.contextmanager
def use_instruction_set(name: str) -> Iterator[None]:
    """Run the whole process on one build of the kernels, for tests and benchmarks.

    Parameters
    ----------
    name : str
        One of ``build_info()["instruction_sets"]``.

    Returns
    -------
    context manager
        The earlier build is in use again when its block ends.

    Examples
    --------
    >>> import topovote as tv
    >>> slowest = tv.build_info()["instruction_sets"][0]
    >>> with tv.use_instruction_set(slowest):
    ...     tv.build_info()["instruction_set"] == slowest
    True
    """
    if name not in instruction_sets():
        raise must_be("name", f"one of the instruction sets {instruction_sets()}", name)
    before = _core.active_isa()
    _core.set_active_isa(_INSTRUCTION_SETS.index(name))
    try:
        yield
    finally:
        _core.set_active_isa(before)


def build_info() -> dict[str, Any]:
    """Tell what this build does on this machine.

    Returns
    -------
    dict
        The ``instruction_set`` in use, the ``instruction_sets`` that the CPU has, whether
        ``openmp`` is built in, and the default number of ``threads``.

    Examples
    --------
    >>> import topovote as tv
    >>> sorted(tv.build_info())
    ['instruction_set', 'instruction_sets', 'openmp', 'threads']
    """
    return {
        "instruction_set": _INSTRUCTION_SETS[_core.active_isa()],
        "instruction_sets": instruction_sets(),
        "openmp": _core.has_openmp(),
        "threads": thread_count(),
    }
