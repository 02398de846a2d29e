"""A case's Jaccard index at each cutoff, from its sample."""

import numpy as np

from topovote._inputs.members import Array
from topovote._tuning.sampling import Sample

_STEPS = 50
CUTOFFS = np.arange(1, _STEPS) / _STEPS
MIDDLE = len(CUTOFFS) // 2
LOG_ODDS = np.log(CUTOFFS / (1 - CUTOFFS))


def binary_curve(probability: Array, sample: Sample) -> Array:
    levels = (probability * _STEPS + 1e-5).astype(np.intp)
    pixels = np.bincount(2 * levels + sample.truth, sample.weights, 2 * _STEPS + 2).reshape(-1, 2)
    false, true = np.cumsum(pixels[::-1], axis=0)[::-1].T
    union = true[0] + false[1:-1]
    return np.asarray(np.divide(true[1:-1], union, out=np.ones(len(union)), where=union > 0))


def label_score(mask: Array, sample: Sample) -> float:
    return float(label_curve(mask, np.full(len(mask), np.inf), sample)[MIDDLE])


def label_curve(labels: Array, lead: Array, sample: Sample) -> Array:
    """The mean over the labels that occur, if `labels` stand where they `lead` the background."""
    ids = np.union1d(labels, sample.truth)
    found, true = ids.searchsorted(labels), ids.searchsorted(sample.truth)
    cells = 2 * (LOG_ODDS.searchsorted(lead, "right") * len(ids) + found) + (found == true)
    pixels = np.bincount(cells, sample.weights, 2 * _STEPS * len(ids)).reshape(_STEPS, len(ids), 2)
    standing = np.cumsum(pixels[::-1], axis=0)[::-1][1:, ids != 0]
    union = np.bincount(true, sample.weights, len(ids))[ids != 0] + standing[..., 0]
    occurring = np.count_nonzero(union, axis=1)
    total = (standing[..., 1] / np.where(union > 0, union, 1)).sum(axis=1)
    return np.asarray(np.where(occurring > 0, total / np.maximum(occurring, 1), 1))


def at_default_cutoff(score: float) -> Array:
    """For a vote that has no cutoff to tune."""
    return np.where(np.arange(len(CUTOFFS)) == MIDDLE, score, 0)
