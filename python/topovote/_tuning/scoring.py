"""Scores of a case from the pixel counts of its labels."""

from collections import Counter
from typing import Literal, TypeAlias

import numpy as np

from topovote._inputs.members import Array

Metric: TypeAlias = Literal["jaccard", "dice"]
# Both are shared / (b * (truth + mask) + (1 - 2 b) * shared), with this b.
BALANCE: dict[Metric, float] = {"jaccard": 1.0, "dice": 0.5}


def count_labels(values: Array, has_labels: bool = True) -> Counter[int]:
    """The pixels of each label but the background. Without `has_labels`, all else is label 1."""
    if not has_labels:
        return +Counter({1: int(np.count_nonzero(values))})
    # Runs are far fewer than pixels.
    flat = values.ravel("K")
    starts = np.flatnonzero(np.append(flat.size > 0, flat[1:] != flat[:-1]))
    labels, which = np.unique(flat[starts].astype(np.int64), return_inverse=True)
    counts = np.bincount(which, np.diff(starts, append=flat.size)).astype(np.int64)
    return Counter({k: n for k, n in zip(labels.tolist(), counts.tolist(), strict=True) if k})


def as_rows(labels: Array, *tallies: Counter[int]) -> Array:
    return np.array([[tally[label] for label in labels.tolist()] for tally in tallies], float)


def denominator(true: Array, found: Array, shared: Array, metric: Metric) -> Array:
    balance = BALANCE[metric]
    return np.asarray(balance * (true + found) + (1 - 2 * balance) * shared)


def moved(pairs: Array, amounts: Array, labels: int) -> Array:
    """What each label gains if `amounts` go from the holders to the rivals."""
    gained, lost = np.broadcast_to(amounts, pairs.shape)
    return np.bincount(pairs[0], gained, labels) - np.bincount(pairs[1], lost, labels)


def mean_score(labels: Array, true: Array, found: Array, shared: Array, metric: Metric) -> float:
    """The mean over the labels that occur. The counts may be estimates."""
    occurs = (true + found > 0.5) & (labels != 0)
    if not occurs.any():
        return 1.0
    scores = shared[occurs] / denominator(true, found, shared, metric)[occurs]
    return float(np.clip(scores, 0, 1).mean())


def change(labels: Array, areas: Array, gained: Array, lost: Array) -> float:
    """The Jaccard distance from the consensus, as a mean over the labels.

    A binary case cannot gain or lose more of its Jaccard index than this.
    """
    return 1 - mean_score(labels, areas, areas + gained - lost, areas - lost, "jaccard")
