"""Time and peak memory of calls that are to be compared, and the table that reports them."""

import argparse
import ctypes
import gc
import re
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.cases import MissingData


@dataclass
class Measurement:
    seconds: float  # the best run
    megabytes: float  # the peak beyond the input and the result; NaN except on Linux
    result: Any

    def __str__(self) -> str:
        return f"{self.seconds * 1e3:.4g} ms, {self.megabytes:.0f} MB"


def _resident_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def measure_once(call: Callable[[], Any]) -> Measurement:
    if sys.platform != "linux":
        seconds, result = _timed(call)
        return Measurement(seconds, float("nan"), result)
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse freed pages unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = _resident_bytes("VmRSS")
    seconds, result = _timed(call)
    arrays = result if isinstance(result, list) else [result]
    output = sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))
    return Measurement(seconds, max(_resident_bytes("VmHWM") - before - output, 0) / 1e6, result)


def side_by_side(*calls: Callable[[], Any], seconds: float = 0.6) -> list[Measurement]:
    """Measures the calls in turns, so that a passing load on the machine meets them all.

    Each runs for about `seconds`, and at least twice unless one run takes over three seconds.
    """
    measurements = [measure_once(call) for call in calls]
    turns = 3
    for turn in range(turns):
        for call, best in zip(calls, measurements, strict=True):
            if best.seconds > (3 if turn == 0 else seconds):
                continue
            for _ in range(max(1, int(seconds / turns / best.seconds))):
                best.seconds = min(best.seconds, _timed(call)[0])
    return measurements


@dataclass
class Line:
    """One line of a report. `met` is None where there is no target."""

    work: str
    ours: Measurement
    against: str
    figure: str
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        target = self.target + (" MISSED" if self.met is False else "")
        return f"| {self.work} | {self.ours} | {self.against} | {self.figure} | {target} |"


def speedup(
    work: str, ours: Measurement, name: str, baseline: Measurement, target: float | None = None
) -> Line:
    ratio = baseline.seconds / ours.seconds
    line = Line(work, ours, f"{name}: {baseline}", f"{ratio:.1f}x")
    if target is not None:
        line.target, line.met = f">= {target:g}x", ratio >= target
    return line


def report(rows: Mapping[str, Callable[[], Iterable[Line]]], description: str | None) -> None:
    """Runs the rows named on the command line, or all, and prints a Markdown table."""
    import topovote as tv

    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of: {', '.join(rows)}")
    parser.add_argument("--instruction-set", choices=tv.build_info()["instruction_sets"])
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(rows):
        parser.error(f"no row {', '.join(sorted(unknown))}; choose from {', '.join(rows)}")
    with tv.use_instruction_set(arguments.instruction_set or tv.build_info()["instruction_set"]):
        print("{instruction_set}, {threads} threads\n".format(**tv.build_info()))
        print("| work | ours | against | figure | target |\n|---|---|---|---|---|")
        for name in arguments.rows or rows:
            try:
                for line in rows[name]():
                    print(line, flush=True)
            except MissingData as reason:
                print(f"| {name} | skipped: {reason} | | | |")
