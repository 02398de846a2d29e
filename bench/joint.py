"""The joint vote beside ANTs: accuracy, time and memory.

    TOPOVOTE_DATA=FOLDER python -m bench.joint ants [SET ...]
    python -m bench.joint memory

ANTs (`pip install antspyx`) takes minutes for a mouse brain, so its results are kept in a folder.
"""

import argparse
import functools
import itertools
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import ndimage

import topovote as tv
from bench import atlases
from bench.atlases import Array, Case, mean_dice
from bench.cases import MissingData
from bench.measure import measure_once


def cpu_seconds(call: Callable[[], object], runs: int = 3) -> float:
    """The best of some runs."""
    times = []
    for _ in range(runs):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def compare(case: Case, setting: str, cache: Path) -> list[float]:
    """The Dice of the plurality, of ANTs and of the joint vote, then the last two's seconds."""
    radii = atlases.PATCH_RADIUS, atlases.SEARCH_RADIUS
    given = case.masks, case.images, case.target, *radii
    vote = functools.partial(tv.joint_vote, *given, kind="labels", threads=1)
    theirs, their_seconds = atlases.ants_fusion(case, setting, cache)
    masks = tv.arithmetic_vote(case.masks, kind="labels"), theirs, vote()
    return [*(mean_dice(mask, case.truth) for mask in masks), their_seconds, cpu_seconds(vote)]


def beside_ants(options: argparse.Namespace) -> None:
    print("| set | cases | plurality | ANTs | joint | ANTs, CPU time | joint, CPU time | ratio |")
    print("|---" * 8 + "|")
    for name in options.sets:
        cases = itertools.islice(atlases.cases(name), options.cases)
        rows = [compare(case, options.setting, options.cache) for case in cases]
        *scores, theirs, ours = np.mean(rows, axis=0)
        cells = [name, str(len(rows)), *(f"{score:.4f}" for score in scores)]
        cells += [f"{theirs * 1e3:.0f} ms", f"{ours * 1e3:.3g} ms", f"{theirs / ours:.0f}x"]
        print(f"| {' | '.join(cells)} |", flush=True)


def large_case(side: int, count: int = 20, labels: int = 100) -> Case:
    """Cells that fill the volume. Each atlas is the truth, moved by up to three pixels."""
    random = np.random.default_rng(0)
    seeds = np.zeros((side // 2,) * 3, np.uint8)
    seeds.flat[random.choice(seeds.size, labels, replace=False)] = np.arange(1, labels + 1)
    nearest = ndimage.distance_transform_edt(seeds == 0, None, False, True)
    truth = seeds[tuple(nearest)].repeat(2, 0).repeat(2, 1).repeat(2, 2)
    brightness = random.integers(0, 1000, labels + 1, np.int16)

    def image(mask: Array) -> Array:
        return np.asarray(brightness[mask] + random.integers(0, 200, mask.shape, np.int16))

    masks = [np.roll(truth, move, (0, 1, 2)) for move in random.integers(-3, 4, (count, 3))]
    return Case("cells", masks, [image(mask) for mask in masks], image(truth), truth)


def memory(options: argparse.Namespace) -> None:
    case = large_case(options.side)
    if options.all_disputed:
        case.masks[0] = case.masks[1] % 100 + 1
    disputed = functools.reduce(np.logical_or, (mask != case.masks[0] for mask in case.masks))
    start = time.process_time()
    measured = measure_once(
        lambda: tv.joint_vote(case.masks, case.images, case.target, threads=options.threads)
    )
    print(
        f"20 atlases x {options.side}³, 100 labels, {disputed.mean():.0%} disputed, "
        f"{options.threads} threads: {time.process_time() - start:.1f} s of CPU time, "
        f"{measured.megabytes:.0f} MB beyond input and output"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(dest="command", required=True)
    ants = commands.add_parser("ants", help="Dice and time on one thread")
    ants.add_argument("sets", nargs="*", default=atlases.SETS, help=", ".join(atlases.SETS))
    ants.add_argument("--cases", type=int, help="take only the first so many")
    ants.add_argument("--setting", choices=atlases.ANTS_SETTINGS, default="antspyx")
    ants.add_argument("--cache", type=Path, default=Path("build/ants"))
    large = commands.add_parser("memory", help="peak memory on a large generated case")
    large.add_argument("--side", type=int, default=256, help="an even number of pixels")
    large.add_argument("--threads", type=int, default=1)
    large.add_argument("--all-disputed", action="store_true", help="the worst case")
    options = parser.parse_args()
    try:
        (memory if options.command == "memory" else beside_ants)(options)
    except MissingData as reason:
        print(f"skipped: {reason}")


if __name__ == "__main__":
    main()
