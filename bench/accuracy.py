"""Every method beside the mean, STAPLE and the best member, on each real ensemble with a truth.

    TOPOVOTE_DATA=FOLDER python -m bench.accuracy [SET ...]

The mean's column is its score in points, which are hundredths of the mean Jaccard index over the
cases. The other columns are points gained over it.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from skimage.measure import label

import topovote as tv
from bench import atlases, cases
from bench.cases import Array

VOTES: dict[str, Callable[..., Array]] = {
    "consensus": tv.consensus_vote,
    "hybrid": tv.hybrid_vote,
    "hybrid r=5": partial(tv.hybrid_vote, radius=5),
    "topological": tv.topological_vote,
    "weighted": tv.weighted_vote,
    "SIMPLE": tv.simple,
    "STAPLE": tv.staple,
}
COLUMNS = ["mean", "best member", *VOTES, "joint"]


def _masks(members: Array, kind: str) -> Iterator[tuple[str | int, Array]]:
    """Each column's mask, and each member's own under its number."""
    if kind == "instances":
        # Ids cannot be averaged, so a script votes on the foreground and numbers its pieces.
        yield "mean", label(tv.arithmetic_vote(members, kind="binary"))
        yield "consensus", tv.consensus_vote(members, kind=kind)
        yield from enumerate(members)
        return
    yield "mean", tv.arithmetic_vote(members, kind=kind)
    for name, vote in VOTES.items():
        yield name, vote(members, kind=kind)
    for k in range(len(members)):
        yield k, tv.arithmetic_vote(members[k : k + 1], kind=kind)


def points(name: str) -> dict[str, float]:
    """The best member is the one with the highest score over all cases, known only afterwards."""
    kind, scores = cases.WITH_TRUTH[name], defaultdict(list)
    metric = tv.metrics.mean_precision if kind == "instances" else tv.metrics.jaccard
    metric = partial(metric, kind=kind) if kind == "labels" else metric
    for members, truth in cases.labelled(name):
        for column, mask in _masks(members, kind):
            scores[column].append(metric(mask, truth))
    if name.startswith("atlas_"):
        for case in atlases.cases(name.removeprefix("atlas_")):
            mask = tv.joint_vote(case.masks, case.images, case.target, kind=kind)
            scores["joint"].append(metric(mask, case.truth))
    means = {column: 100 * float(np.mean(each)) for column, each in scores.items()}
    best = max(mean for column, mean in means.items() if isinstance(column, int))
    return {column: means[column] for column in COLUMNS if column in means} | {"best member": best}


def _print(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="*", default=cases.WITH_TRUTH, metavar="SET")
    _print("ensemble", *COLUMNS)
    print("|---" * (1 + len(COLUMNS)) + "|")
    for name in parser.parse_args().sets:
        try:
            found = points(name)
        except cases.MissingData as reason:
            _print(name, f"skipped: {reason}")
            continue
        gains = (
            f"{found[each] - found['mean']:+z.2f}" if each in found else "" for each in COLUMNS
        )
        _print(name, f"{found['mean']:.1f}", *list(gains)[1:])


if __name__ == "__main__":
    main()
