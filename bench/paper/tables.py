"""The paper's tables on real ensembles. The figures beside each vote are the paper's."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

import topovote as tv
from bench import cases
from bench.cases import Array
from topovote import metrics

Vote = Callable[..., Array]
Rows = Iterator[list[str]]
Data = tuple[Array, Array]

mean, topological, hybrid = tv.arithmetic_vote, tv.topological_vote, tv.hybrid_vote
SALT_FOLDS = (0.7253, 0.7360, 0.7240, 0.7404, 0.7429, 0.7371, 0.7479, 0.7358, 0.7426, 0.7086)
SALT_ACCURACIES = (0.9334, 0.9356, 0.9373, 0.9288, 0.9315, 0.9297, 0.9374, 0.9296, 0.9306, 0.9367)
DRIVE_FOLDS = (
    *(0.6159, 0.6339, 0.6116, 0.6197, 0.6282, 0.6224, 0.6105, 0.6105),
    *(0.6175, 0.6145, 0.6204, 0.6133, 0.6139, 0.6241, 0.6117),
)
DRIVE_VOTES = {
    "arithmetic": (mean, 0.6364),
    "topological r=5": (partial(topological, radius=5), 0.6391),
    "topological r=10": (partial(topological, radius=10), 0.6384),
    "topological r=20": (partial(topological, radius=20), 0.6347),
    "hybrid H=2 r=5": (partial(hybrid, radius=5), 0.6412),
    "hybrid H=2 r=10": (partial(hybrid, radius=10), 0.6418),
    "hybrid H=2 r=20": (partial(hybrid, radius=20), 0.6399),
}


def scores(vote: Vote, data: Data, metric: Callable[..., float] = metrics.jaccard) -> Array:
    pairs = zip(*data, strict=True)
    return np.array([metric(vote(maps, kind="probabilities"), truth) for maps, truth in pairs])


def gain(ours: Array, baseline: Array, scale: float = 100) -> str:
    """A paired difference with its 90% interval, by default in points."""
    difference, low, high = np.multiply(metrics.paired_bootstrap(ours, baseline), scale)
    return f"{difference:+.2f} ({low:+.2f}, {high:+.2f})"


def _beside_the_paper(
    data: Data,
    folds: Sequence[float],
    votes: dict[str, tuple[Vote, float]],
    metric: Callable[..., float] = metrics.jaccard,
) -> Rows:
    maps, truths = data
    members = [scores(mean, (maps[:, k : k + 1], truths), metric) for k in range(len(folds))]
    results = {
        "average member": (np.mean(members, axis=0), np.mean(folds)),
        "best member": (max(members, key=np.mean), max(folds)),
    }
    results |= {name: (scores(vote, data, metric), paper) for name, (vote, paper) in votes.items()}
    baseline, papers_baseline = results["arithmetic"]
    yield ["", "paper", "paper's gain", "ours", "Wilson interval", "our gain"]
    for name, (ours, paper) in results.items():
        low, high = metrics.wilson_interval(ours.mean(), len(ours))
        gains = [f"{100 * (paper - papers_baseline):+.2f}", gain(ours, baseline)]
        theirs, own = ["", ""] if name == "arithmetic" else gains
        yield [name, f"{paper:.4f}", theirs, f"{ours.mean():.4f}", f"({low:.4f}, {high:.4f})", own]


def table1() -> Rows:
    """Table 1: salt, five members, Jaccard"""
    maps, truths = cases.salt()
    votes = {
        "arithmetic": (mean, 0.7813),
        "topological": (topological, 0.7847),
        "topological, hard": (partial(topological, hard=True), 0.7831),
    }
    return _beside_the_paper((maps[:, :5], truths), SALT_FOLDS[:5], votes)


def table2() -> Rows:
    """Table 2: salt, ten members, Jaccard"""
    votes = {
        "arithmetic": (mean, 0.7877),
        "topological": (topological, 0.7996),
        "topological, hard": (partial(topological, hard=True), 0.8001),
    }
    for h, paper in {1.2: 0.8009, 2: 0.8018, 3: 0.8027, 4: 0.7998}.items():
        votes[f"hybrid H={h}"] = (partial(hybrid, threshold=h), paper)
    for k, paper in {4: 0.8019, 5: 0.8000, 7: 0.7979}.items():
        votes[f"hybrid K={k}"] = (partial(hybrid, n_select=k), paper)
    return _beside_the_paper(cases.salt(), SALT_FOLDS, votes)


def table3() -> Rows:
    """Table 3: salt, ten members, with accuracy as the distance and the score"""
    votes = {
        "arithmetic": (mean, 0.9421),
        "topological": (partial(topological, distance="accuracy"), 0.9412),
    }
    for h, paper in {1.5: 0.9417, 2: 0.9418, 3: 0.9421}.items():
        votes[f"hybrid H={h}"] = (partial(hybrid, threshold=h, distance="accuracy"), paper)
    return _beside_the_paper(cases.salt(), SALT_ACCURACIES, votes, metrics.accuracy)


def table5() -> Rows:
    """Table 5: DRIVE, fifteen members, Jaccard"""
    return _beside_the_paper(cases.drive("drive_unets"), DRIVE_FOLDS, DRIVE_VOTES)


def continuity() -> Rows:
    """Are the vessels less broken?"""
    data = cases.drive("drive_unets")
    measures = ((metrics.cl_dice, 100, ".4f"), (metrics.component_error, 1, ".1f"))
    baselines = [scores(mean, data, metric) for metric, _, _ in measures]
    yield ["", "centre-line Dice", "gain", "component error", "change"]
    for name, (vote, _) in DRIVE_VOTES.items():
        cells = [name]
        for (metric, scale, form), baseline in zip(measures, baselines, strict=True):
            ours = baseline if vote is mean else scores(vote, data, metric)
            cells += [f"{ours.mean():{form}}", "" if vote is mean else gain(ours, baseline, scale)]
        yield cells


def failures() -> Rows:
    """Failed members added to a real ensemble"""
    yield ["ensemble", "added", "arithmetic", "hybrid H=2", "hybrid's gain"]
    ensembles = {"salt, 10": cases.salt(), "DRIVE, 15": cases.drive("drive_unets")}
    for name, (maps, truths) in ensembles.items():
        count = 2 * maps.shape[1] // 5
        strays = [np.roll(maps[:, k], k + 1, axis=0) for k in range(count)]
        added = {
            "none": [],
            f"{count} maps of other cases": strays,
            f"{count} maps of one other case": [np.roll(maps[:, k], 1, 0) for k in range(count)],
            f"{count} empty maps": [np.zeros_like(maps[:, 0])] * count,
        }
        for what, failed in added.items():
            spoilt = [[*own, *(each[k] for each in failed)] for k, own in enumerate(maps)]
            plain, ours = (scores(vote, (spoilt, truths)) for vote in (mean, hybrid))
            yield [name, what, f"{plain.mean():.4f}", f"{ours.mean():.4f}", gain(ours, plain)]
