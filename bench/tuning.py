"""What tuning gains on cases that it has not seen, and its time: python -m bench.tuning"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import topovote as tv
from bench import cases, ensembles
from bench.cases import Array
from bench.measure import Line, measure_once, report

KIND = {"kind": "probabilities"}
PEERS: dict[str, Callable[[Array], Array]] = {
    "mean": lambda masks: tv.arithmetic_vote(masks, **KIND),
    "majority": lambda masks: tv.arithmetic_vote(masks > 127),
    "STAPLE": lambda masks: tv.staple(masks, **KIND),
}


def _scores(fuse: Callable[[Array], Array], maps: Array, truths: Array) -> list[float]:
    return [tv.metrics.jaccard(fuse(m), truth) for m, truth in zip(maps, truths, strict=True)]


def two_fold(work: str, maps: Array, truths: Array, peers: list[str], target: float) -> Line:
    """Tunes on the even cases and scores the odd ones, and the other way round."""
    scores = []
    for half in (0, 1):
        run = measure_once(lambda half=half: tv.tune(maps[half::2], truths[half::2], **KIND))
        scores += _scores(run.result, maps[1 - half :: 2], truths[1 - half :: 2])
    best, name = max((np.mean(_scores(PEERS[name], maps, truths)), name) for name in peers)
    gain = 100 * float(np.mean(scores) - best)
    figure = f"{np.mean(scores):.4f}, {gain:+.2f} points"
    return Line(work, run, f"{name}: {best:.4f}", figure, f">= {target:+g}", gain >= target)


def drive_published() -> Iterator[Line]:
    line = two_fold("drive_published", *cases.drive("drive_published"), ["mean"], 1.3)
    yield line
    seconds = line.ours.seconds
    yield Line("tuning on 10 cases", line.ours, "", f"{seconds:.1f} s", "<= 5 s", seconds <= 5)


def salt() -> Iterator[Line]:
    yield two_fold("salt", *cases.salt(), ["mean"], 1.0)


def drive_unets() -> Iterator[Line]:
    yield two_fold("drive_unets", *cases.drive("drive_unets"), list(PEERS), -0.1)


def small_ensembles(part: str, trials: int = 8) -> Iterator[Line]:
    """Each family of `bench.ensembles`: the gain over the mean on cases that were not tuned on."""
    for family, (kind, _) in ensembles.FAMILIES.items():
        gains = []
        for trial in range(trials):
            labelled, new = ensembles.draw(family, part, trial)
            run = measure_once(partial(tv.tune, *zip(*labelled, strict=True), kind=kind))
            tuned, plain = (
                _scores(fuse, *zip(*new, strict=True))
                for fuse in (run.result, partial(tv.arithmetic_vote, kind=kind))
            )
            gains.append(100 * (np.mean(tuned) - np.mean(plain)))
        figure = f"{np.mean(gains):+.2f} points: " + " ".join(f"{gain:+.1f}" for gain in gains)
        yield Line(family, run, "mean", figure)


if __name__ == "__main__":
    rows = {row.__name__: row for row in (drive_published, salt, drive_unets)}
    report(rows | {part: partial(small_ensembles, part) for part in ensembles.PARTS}, __doc__)
