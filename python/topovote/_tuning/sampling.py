"""A few pixels that stand for a case.

Pixels are sorted into strata by what the truth and the plain vote say, and each stratum gets an
equal part of the sample. Rare situations, where methods differ, are thus seen in full.
"""

from typing import Any, NamedTuple

import numpy as np

from topovote._fusion.voters import Voters
from topovote._inputs.members import Array
from topovote._tuning.cases import LabelledCase
from topovote._tuning.odds import CONTRAST_RADIUS, contrast
from topovote._tuning.reading import as_probability, classes_first, each_slab

_CHUNK = 1 << 18
_LEVELS = 15
_LABEL_GROUPS = 251
_IGNORED = 4 * _LABEL_GROUPS


class Sample(NamedTuple):
    """`votes` is ``(members, pixels)`` or ``(members, classes, pixels)``.

    They are labels or float32 probabilities, and each pixel stands for `weights` of the image's.
    Binary masks and probabilities also have their `contrasts`; for others that has no rows.
    """

    votes: Array
    truth: Array
    weights: Array
    strata: Array
    contrasts: Array

    def thinned(self, size: int) -> "Sample":
        if len(self.truth) <= size:
            return self
        kept = _draw(self.strata, size)[0]
        strata = self.strata[kept]
        weights = np.bincount(self.strata, self.weights)[strata] / np.bincount(strata)[strata]
        return Sample(
            self.votes[..., kept], self.truth[kept], weights, strata, self.contrasts[:, kept]
        )


def sample(case: LabelledCase, size: int) -> tuple[Sample, tuple[Array, ...]]:
    """About `size` pixels, and their coordinates."""
    voters = case.voters
    strata = _strata(case)
    is_fortran = strata.flags.f_contiguous and not strata.flags.c_contiguous
    flat = strata.ravel("F" if is_fortran else "C")
    kept, weights = _draw(flat, size)
    where = np.unravel_index(kept, strata.shape, "F" if is_fortran else "C")
    index: Any = (..., *where)
    values = [array[index] for array in classes_first(voters)]
    if voters.kind == "labels":
        values = [
            (v != 0 if v.dtype == bool else v).astype(voters.decision.row_dtype) for v in values
        ]
    else:
        values = list(map(as_probability, values, voters.decision.on))
    return Sample(
        np.array(values), case.truth[where], weights, flat[kept], _contrasts(voters, where)
    ), where


def _contrasts(voters: Voters, where: tuple[Array, ...]) -> Array:
    if voters.kind in ("labels", "classes"):
        return np.empty((0, len(where[0])), np.float32)
    arrays = voters.members.arrays
    found = np.empty((len(arrays), len(where[0])), np.float32)

    def work(axes: list[int], box: slice, inner: slice) -> None:
        first, *others = (where[axis] for axis in axes)
        first = first - box.start
        inside = np.flatnonzero((inner.start <= first) & (first < inner.stop))
        at = tuple(each[inside] for each in (first, *others))
        for own, array, one in zip(found, arrays, voters.decision.on, strict=True):
            values = as_probability(array.transpose(axes)[box], one)
            own[inside] = contrast(values, CONTRAST_RADIUS)[at]

    each_slab(voters, work, CONTRAST_RADIUS)
    return found


def _strata(case: LabelledCase) -> Array:
    voters, truth = case.voters, case.truth
    equal = np.ones((1, len(voters.members)))
    if voters.kind in ("binary", "probabilities"):
        mean = voters.average(equal, "probability")
        mean *= _LEVELS
        strata = np.ceil(mean, out=mean).astype(np.uint16)
        np.add(strata, _LEVELS + 2, out=strata, where=truth)
    else:
        plain = voters.average(equal, "mask")
        strata = plain.astype(np.uint16)
        np.copyto(strata, truth, casting="unsafe", where=truth != 0)
        strata %= _LABEL_GROUPS
        strata *= 4
        strata += (plain != truth) * np.uint8(2)
        strata += voters.average(equal, "disagreement") > 0
    if case.ignored is not None:
        strata[case.ignored] = _IGNORED
    return strata


def _draw(strata: Array, size: int) -> tuple[Array, Array]:
    """Places in `strata`, and how many each stands for."""
    starts = range(0, len(strata), _CHUNK)
    counts = np.zeros(_IGNORED + 1, np.int64)
    for start in starts:
        counts += np.bincount(strata[start : start + _CHUNK], minlength=len(counts))
    counts[_IGNORED] = 0
    # What the small strata leave of their part goes to the large ones.
    rising = np.sort(counts)
    part = max(np.max((size - np.cumsum(rising) + rising) / np.arange(len(rising), 0, -1)), 16)
    chance = np.minimum(part / np.maximum(counts, 1), counts > 0).astype(np.float32)
    random, found = np.random.default_rng(0), [np.empty(0, np.intp)]
    for start in starts:
        chances = chance.take(strata[start : start + _CHUNK])
        found.append(start + np.flatnonzero(random.random(len(chances), np.float32) < chances))
    kept = np.concatenate(found)
    return kept, counts[strata[kept]] / np.bincount(strata[kept])[strata[kept]]
