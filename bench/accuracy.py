"""Mean Jaccard against the truth on real ensembles, checked against figures from a NumPy trial."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType

import numpy as np

import topovote as tv
from bench import cases
from bench.cases import Array

TOLERANCE = 0.0005
DATA = {
    "drive_unets": partial(cases.drive, "drive_unets"),
    "drive_published": partial(cases.drive, "drive_published"),
    "salt": cases.salt,
}
# Column: the function, its options, and the expected figure for each data set above.
COLUMNS = {
    "average member": (None, {}, (0.6530, 0.5935, 0.7049)),
    "mean": ("arithmetic_vote", {}, (0.6593, 0.6868, 0.7389)),
    "STAPLE": ("staple", {}, (0.6618, 0.6476, 0.6850)),
    "topological": ("topological_vote", {}, (0.6531, 0.6481, 0.7310)),
    "topological r=5": ("topological_vote", {"radius": 5}, (0.6594, 0.6459, 0.7384)),
    "hybrid H=2": ("hybrid_vote", {"threshold": 2}, (0.6593, 0.6859, 0.7423)),
    "hybrid H=3": ("hybrid_vote", {"threshold": 3}, (0.6593, 0.6868, 0.7478)),
    "hybrid r=5 H=2": ("hybrid_vote", {"radius": 5}, (0.6597, 0.6813, 0.7433)),
}


def mean_jaccard(fuse: Callable[[Array], Array], maps: Array, truths: Array) -> float:
    scores = []
    for case, truth in zip(maps, truths, strict=True):
        mask = fuse(case)
        overlap, union = (mask & truth).sum(axis=(-2, -1)), (mask | truth).sum(axis=(-2, -1))
        scores.append(np.where(union, overlap / np.maximum(union, 1), 1))
    return float(np.mean(scores))


def print_row(votes: ModuleType, name: str) -> bool:
    """Returns whether every figure is the expected one."""
    maps, truths = DATA[name]()
    cells, reproduced = [], True
    for function, options, figures in COLUMNS.values():
        if function is None:
            score = mean_jaccard(lambda case: case > 127, maps, truths)
        else:
            vote = partial(getattr(votes, function), kind="probabilities", **options)
            score = mean_jaccard(vote, maps, truths)
        expected = figures[list(DATA).index(name)]
        close = abs(score - expected) <= TOLERANCE
        cells.append(f"{score:.4f}" + ("" if close else f" (EXPECTED {expected:.4f})"))
        reproduced &= close
    print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return reproduced


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reference", action="store_true", help="vote with topovote.reference")
    votes = tv.reference if parser.parse_args().reference else tv
    print(f"| data | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 1)}|")
    reproduced = True
    for name in DATA:
        try:
            reproduced &= print_row(votes, name)
        except cases.MissingData as reason:
            print(f"| {name} | skipped: {reason} |")
    return 0 if reproduced else 1


if __name__ == "__main__":
    sys.exit(main())
