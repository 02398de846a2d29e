"""What tuning gains on cases that it has not seen, and its time: python -m bench.tuning"""

import functools
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice

import numpy as np

import topovote as tv
from bench import cases, ensembles
from bench.cases import Array
from bench.measure import Line, measure_once, report, side_by_side

Case = tuple[Array, Array]

# The points that the `tune` of release 0.1.0 gets in `two_fold`, for each of the `SPLITS`.
SETS = {
    "salt": (74.36, 75.53, 75.49, 75.05),
    "drive_published": (70.2, 70.22, 70.02, 70.23),
    "drive_unets": (66.36, 66.32, 66.21, 66.33),
    "change_dsifn": (75.32, 75.38, 75.69, 75.29),
    "change_levir": (87.32, 88.24, 87.21, 87.6),
    "coco_crowd": (86.19, 86.19, 86.19, 86.19),
    "dibco": (81.57, 82.01, 82.53, 80.7),
    "cfos": (60.36, 60.5, 60.55, 60.64),
    "lidc": (66.58, 66.58, 66.58, 66.58),
    "atlas_hippocampus": (67.54, 68.27, 66.74, 67.43),
    "atlas_mouse": (83.34, 83.34, 83.34, 83.34),
    "brain_forests": (54.76, 54.76, 54.67, 54.74),
    "segthor": (71.61, 71.54, 70.71, 71.64),
}
# 0 is the even cases against the odd ones, and the others seed a shuffle.
SPLITS = (0, 1, 2, 7)
_MOST_LOADED = 600
_LONGEST_SIDE = {2: 600, 3: 128}
_MOST_CASES = 40


def _cropped(masks: Array, truth: Array) -> Case:
    """A box of bounded size round the middle of the truth."""
    box, side = [], _LONGEST_SIDE[truth.ndim]
    for axis, length in enumerate(truth.shape):
        used = np.flatnonzero(np.moveaxis(truth, axis, 0).reshape(length, -1).any(axis=1))
        middle = (used[0] + used[-1]) // 2 if len(used) else length // 2
        start = max(0, min(middle - side // 2, length - side))
        box.append(slice(start, start + side))
    return masks[:, *box].copy(), truth[*box].copy()


@functools.lru_cache(1)
def load(name: str) -> list[Case]:
    """Per case, the stacked members and the truth. Among raters, the last one is the truth."""
    found = list(islice((_cropped(m, t) for m, t in cases.labelled(name)), _MOST_LOADED))
    if cases.WITH_TRUTH[name] != "labels":
        found = [(masks, truth != 0) for masks, truth in found]
    raters = len(found[0][0]) + 1
    return found[raters - 1 :: raters] if name in ("lidc", "cfos") else found


def _tune(kind: str, labelled: list[Case]) -> tv.Recipe:
    return tv.tune(*zip(*labelled, strict=True), kind=kind)


def _points(fuse: Callable[..., Array], kind: str, labelled: list[Case]) -> list[float]:
    return [100 * tv.metrics.jaccard(fuse(m, kind=kind), t) for m, t in labelled]


def _gain(recipe: tv.Recipe, kind: str, labelled: list[Case]) -> float:
    tuned, plain = (_points(fuse, kind, labelled) for fuse in (recipe, tv.consensus_vote))
    return float(np.mean(tuned) - np.mean(plain))


def two_fold() -> Iterator[Line]:
    """Tunes on half of the cases and scores the others, both ways round, for each split."""
    leads = []
    for name, earlier in SETS.items():
        labelled, kind, tuned = load(name), cases.WITH_TRUTH[name], []
        for split in SPLITS:
            order, scores = np.arange(len(labelled)), []
            order = np.random.default_rng(split).permutation(order) if split else order
            halves = [[labelled[k] for k in order[first::2]] for first in (0, 1)]
            for seen, unseen in (halves, halves[::-1]):
                run = measure_once(partial(_tune, kind, seen))
                scores += _points(run.result, kind, unseen)
            tuned.append(np.mean(scores))
        plain = np.mean(_points(tv.consensus_vote, kind, labelled))
        leads.append(np.subtract(tuned, earlier))
        figure = f"{_listed(leads[-1])} over 0.1.0; {_listed(tuned - plain)} over the consensus"
        met = min(*leads[-1], *(tuned - plain)) >= -0.2
        yield Line(name, run, f"consensus: {plain:.2f}", figure, ">= -0.2", met)
    means = np.mean(leads, axis=0)
    yield Line("all sets", run, "0.1.0", _listed(means), ">= +0.5", min(means) >= 0.5)


def _listed(points: Iterable[float]) -> str:
    return " ".join(f"{each:+.2f}" for each in points)


def draws(count: int = 200, seed: int = 11) -> Iterator[Line]:
    """Whether claimed gains hold on a set's other cases.

    A draw has all members or 2 to 5 of them, and 2 to 40 cases, but at most half of the set.
    """
    claims: list[tuple[float, float]] = []
    for place, name in enumerate(SETS):
        labelled, kind, before = load(name), cases.WITH_TRUTH[name], len(claims)
        members, most = len(labelled[0][0]), min(_MOST_CASES, len(labelled) // 2)
        for number in range(place, count, len(SETS)):
            rng = np.random.default_rng([seed, number])
            chosen = rng.permutation(members)[: rng.choice([members, 2, 3, 4, 5])]
            drawn = [
                (labelled[k][0][chosen], labelled[k][1]) for k in rng.permutation(len(labelled))
            ]
            seen = int(np.exp(rng.uniform(np.log(2), np.log(most + 1))))
            run = measure_once(partial(_tune, kind, drawn[:seen]))
            if not run.result.is_plain:
                claims.append((100 * run.result.gain, _gain(run.result, kind, drawn[seen:])))
        yield Line(name, run, "consensus", _summary(claims[before:]))
    real = np.array(claims)[:, 1]
    met = np.mean(real <= -0.3) <= 0.1 and real.min() > -1.5
    target = "at most 1 in 10 loses 0.3, and none 1.5"
    yield Line(f"all {count} draws", run, "consensus", _summary(claims), target, met)


def _summary(claims: list[tuple[float, float]]) -> str:
    if not claims:
        return "no claims"
    reported, real = np.transpose(claims)
    return (
        f"{len(claims)} claims of {reported.mean():+.2f} gain {real.mean():+.2f}; "
        f"{np.sum(real <= -0.3)} lose 0.3; the worst is {real.min():+.2f}"
    )


def distorted(trials: int = 8) -> Iterator[Line]:
    """The gain on new cases for each draw from each family of `bench.ensembles`."""
    for family, (kind, _) in ensembles.FAMILIES.items():
        gains = []
        for trial in range(trials):
            labelled, new = ensembles.draw(family, "check", trial)
            run = measure_once(partial(_tune, kind, labelled))
            gains.append(_gain(run.result, kind, new))
        yield Line(family, run, "consensus", f"{np.mean(gains):+.2f} points: {_listed(gains)}")


def applying() -> Iterator[Line]:
    """A recipe that corrects the consensus, beside a local vote."""
    for name in ("drive_published", "change_dsifn", "segthor"):
        labelled, kind = load(name), cases.WITH_TRUTH[name]
        recipe, masks = _tune(kind, labelled), labelled[0][0]
        ours, local = side_by_side(
            partial(recipe, masks), partial(tv.hybrid_vote, masks, 5, kind=kind)
        )
        work = f"{name}, {masks.shape}" + (", plain" if recipe.is_plain else "")
        yield Line(work, ours, f"hybrid, radius 5: {local}", f"{ours.seconds / local.seconds:.1f}x")


if __name__ == "__main__":
    report({row.__name__: row for row in (two_fold, draws, distorted, applying)}, __doc__)
