"""Scores of instance masks, whose ids are arbitrary: objects are matched by their overlap."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from topovote._docstrings import documented_with
from topovote._hausdorff import memory_order
from topovote._inputs.members import Array
from topovote._inputs.truth import Ignore
from topovote.metrics._inputs import read_pair

# Jaccard indices from 0.5 to 0.95, in twentieths, so that they are compared exactly.
_LEVELS = np.arange(10, 20)

_documented = documented_with(
    {
        "mask": """array_like
            A 2D or 3D instance mask. An object is all the pixels of one id other than 0.""",
        "truth": """array_like
            The true instance mask, of the same shape. Its ids need not be those of `mask`.""",
        "ignore": """int or sequence of int, optional
            Values of `truth` whose pixels do not count.""",
    }
)


class Matches(NamedTuple):
    """The pairs of objects whose Jaccard index is above 0.5, of which no object has two.

    `objects` counts those of both masks, and `by_level` the pairs above each level.
    """

    found_ids: Array
    true_ids: Array
    objects: int
    by_level: Array

    @classmethod
    def of(cls, mask: Array, truth: Array) -> Matches:
        order = memory_order(truth)
        found, true = mask.ravel(order), truth.ravel(order)
        # Masks are made of runs, which are far fewer to sort than pixels.
        changes = (found[1:] != found[:-1]) | (true[1:] != true[:-1])
        starts = np.append(0, np.flatnonzero(changes) + 1)
        lengths = np.diff(starts, append=len(found))
        found_ids, found = np.unique(found[starts], return_inverse=True)
        true_ids, true = np.unique(true[starts], return_inverse=True)
        pairs, pair = np.unique(found * len(true_ids) + true, return_inverse=True)
        ours, theirs = np.divmod(pairs, len(true_ids))
        shared = np.bincount(pair, lengths)
        unions = np.bincount(found, lengths)[ours] + np.bincount(true, lengths)[theirs] - shared
        match = (found_ids[ours] != 0) & (true_ids[theirs] != 0) & (2 * shared > unions)
        return cls(
            found_ids[ours[match]],
            true_ids[theirs[match]],
            int(np.count_nonzero(found_ids) + np.count_nonzero(true_ids)),
            np.sum(20 * shared[match] > np.outer(_LEVELS, unions[match]), axis=1),
        )

    def mean_precision(self) -> float:
        hits = self.by_level
        return float(np.mean(hits / (self.objects - hits))) if self.objects else 1.0

    def object_f1(self) -> float:
        return float(2 * self.by_level[0] / self.objects) if self.objects else 1.0


OBJECT_METRICS = {"mean_precision": Matches.mean_precision, "object_f1": Matches.object_f1}


@_documented
def mean_precision(mask: ArrayLike, truth: ArrayLike, *, ignore: Ignore = None) -> float:
    """Score an instance mask by ``TP / (TP + FP + FN)``, averaged over ten levels of overlap.

    An object is a true positive if its Jaccard index with a true object is above the level. The
    levels are 0.5, 0.55, ... 0.95, as in the 2018 Data Science Bowl.

    Parameters
    ----------
    $parameters

    Returns
    -------
    float
        From 0 to 1. Empty against empty is 1.

    Examples
    --------
    >>> from topovote import metrics
    >>> metrics.mean_precision([[7, 7, 0, 0]], [[1, 1, 2, 2]])
    0.5
    """
    return Matches.of(*read_pair(mask, truth, "instances", ignore)[0]).mean_precision()


@_documented
def object_f1(mask: ArrayLike, truth: ArrayLike, *, ignore: Ignore = None) -> float:
    """Score an instance mask by ``2 TP / (2 TP + FP + FN)``.

    An object is a true positive if its Jaccard index with a true object is above 0.5.

    Parameters
    ----------
    $parameters

    Returns
    -------
    float
        From 0 to 1. Empty against empty is 1.

    Examples
    --------
    >>> from topovote import metrics
    >>> metrics.object_f1([[7, 7, 0, 5]], [[1, 1, 2, 0]])
    0.5
    """
    return Matches.of(*read_pair(mask, truth, "instances", ignore)[0]).object_f1()
