"""Times each feature on each input, against its peer or else against one pass over the input."""

import argparse
import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import topovote as tv
from bench.matrix.features import FEATURES, applies
from bench.matrix.inputs import INPUTS, Input
from bench.matrix.interfaces import INTERFACES, Call
from bench.matrix.peers import peer


class Cell(NamedTuple):
    row: Input
    feature: str
    seconds: float
    passes: float
    speedup: float | None  # over the peer

    def __str__(self) -> str:
        against = (
            f"{self.passes:.3g} passes" if self.speedup is None else f"{self.speedup:.3g}x peer"
        )
        return f"{self.seconds * 1e3:.3g} ms, {against}"


def best_time(call: Call) -> float:
    """The best run in about 40 ms, and of at least two unless one takes over half a second."""
    times: list[float] = []
    while sum(times) < 0.04 or (len(times) < 2 and times[0] < 0.5):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(row: Input, features: list[str], interface: str) -> Iterator[Cell]:
    masks = row.make()
    with tempfile.TemporaryDirectory() as folder:
        way = INTERFACES[interface](masks, Path(folder))
        one_pass = best_time(way.one_pass)
        for feature in features:
            function, options = FEATURES[feature]
            call = way.call(function, options | row.options)
            if call is None:
                continue
            seconds = best_time(call)
            other = peer(row, feature, masks) if interface in ("python", "tensors") else None
            speedup = best_time(other) / seconds if other else None
            yield Cell(row, feature, seconds, seconds / one_pass, speedup)


def out_of_line(cells: list[Cell]) -> dict[Cell, float]:
    """Each cell's time over the median of its feature on inputs that differ only in kind."""
    groups: dict[object, list[Cell]] = {}
    for cell in cells:
        row = cell.row
        groups.setdefault((cell.feature, row.size, row.axes, row.pattern, row.members), []).append(
            cell
        )
    return {
        cell: cell.seconds / float(np.median([other.seconds for other in group]))
        for group in groups.values()
        for cell in group
    }


def print_worst(title: str, figures: dict[Cell, float]) -> None:
    print(f"\n{title}:\n")
    for cell in sorted(figures, key=figures.__getitem__, reverse=True)[:8]:
        print(f"- {figures[cell]:.3g}: {cell.feature} on {cell.row}: {cell}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", default="", help="a pattern, such as 'large 3D.* 15 x'")
    parser.add_argument("--features", default="", help=f"a pattern over: {', '.join(FEATURES)}")
    parser.add_argument("--interface", choices=INTERFACES, default="python")
    build = tv.build_info()
    parser.add_argument(
        "--instruction-set", choices=build["instruction_sets"], default=build["instruction_set"]
    )
    arguments = parser.parse_args()
    if arguments.interface == "command" and arguments.instruction_set != build["instruction_set"]:
        parser.error("the command always uses the best instruction set")
    features = [name for name in FEATURES if re.search(arguments.features, name)]
    print("| input |", " | ".join(features), "|\n" + "|---" * (len(features) + 1) + "|")
    cells: list[Cell] = []
    with tv.use_instruction_set(arguments.instruction_set):
        for row in INPUTS:
            own = [name for name in features if applies(name, row)]
            if own and re.search(arguments.inputs, str(row)):
                found = {cell.feature: cell for cell in measure(row, own, arguments.interface)}
                texts = (str(found.get(name, "")) for name in features)
                print(f"| {row} |", " | ".join(texts), "|", flush=True)
                cells += found.values()
    compared = [cell.speedup for cell in cells if cell.speedup]
    print(
        f"\n{sum(each < 1 for each in compared)} of {len(compared)} cells are slower than a peer."
    )
    print_worst("Most times the peer's time", {c: 1 / c.speedup for c in cells if c.speedup})
    print_worst("Most passes", {cell: cell.passes for cell in cells})
    print_worst("Most times the median over the kinds of input", out_of_line(cells))


if __name__ == "__main__":
    main()
