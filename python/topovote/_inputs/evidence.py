"""What the pixels of a case show, gathered in one form from arrays, files and chunks alike."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from topovote._inputs.kinds import Dtype
from topovote._inputs.members import Members
from topovote._inputs.pairs import Pairs

ON_VALUES = (1, 255, 65535)

# Up to this many values, reading all of them costs no more than a sample.
_FEW_VALUES = 1 << 12
# More foreground than this would not change the shape of a joint histogram.
_PAIRED_PIXELS = 1 << 18
_MOST_LISTED_LABELS = 4096
_SUMS_PER_AXIS = 12
_MOST_SUMS = 1 << 15
_NO_PAIRS = Pairs(np.empty((0, 6)))


class Values(NamedTuple):
    """What a member holds. `labels` lists an integer member's values, unless they are very many."""

    least: float
    least_positive: float
    greatest: float
    has_nan: bool
    has_fraction: bool
    labels: Sequence[float]

    @property
    def is_empty(self) -> bool:
        return self.least >= 0 >= self.greatest

    @property
    def has_one_value(self) -> bool:
        """Whether all that is not 0 is one positive value."""
        return self.least >= 0 and self.least_positive == self.greatest

    @property
    def on(self) -> int | None:
        """The foreground value of a binary mask, 0 if it is empty, None if it is not binary."""
        if self.greatest <= 0 <= self.least:
            return 0
        return int(self.greatest) if self.has_one_value and self.greatest in ON_VALUES else None

    @classmethod
    def merge(cls, parts: Sequence["Values"]) -> "Values":
        least, least_positive, greatest, has_nan, has_fraction, labels = zip(*parts, strict=True)
        listed = sorted(set().union(*labels)) if all(labels) else []
        return cls(
            min(least),
            min(least_positive),
            max(greatest),
            any(has_nan),
            any(has_fraction),
            listed if len(listed) <= _MOST_LISTED_LABELS else [],
        )


class Evidence(NamedTuple):
    """All that `decide` is told about a case.

    Attributes:
        numbers: The members' places among those that the caller gave.
        values: What each member holds. From a sample, a member may hold more.
        class_sums: For each member, the least and the greatest sum over its classes.
        sampled: At how many places `pairs` saw foreground, if it is only an estimate.
    """

    numbers: Sequence[int]
    dtypes: Sequence[Dtype]
    classes: int | None
    pixels: int
    values: Sequence[Values]
    pairs: Pairs = _NO_PAIRS
    class_sums: Sequence[tuple[float, float]] = ()
    sampled: int | None = None
    has_every_value: bool = True

    @classmethod
    def merge(cls, parts: Sequence["Evidence"]) -> "Evidence":
        """That of a whole image, from that of its chunks."""
        parts = [part for part in parts if part.pixels] or parts[:1]
        sums = zip(*(part.class_sums for part in parts), strict=True)
        return parts[0]._replace(
            pixels=sum(part.pixels for part in parts),
            values=[Values.merge(own) for own in zip(*(p.values for p in parts), strict=True)],
            pairs=Pairs.merge([part.pairs for part in parts]),
            class_sums=[(min(own)[0], max(high for _, high in own)) for own in sums],
        )


def native(dtypes: Sequence[Dtype]) -> Sequence[Dtype]:
    if all(dtype.isnative for dtype in set(dtypes)):
        return dtypes
    return [dtype.newbyteorder("=") for dtype in dtypes]


def _class_sums(members: Members) -> list[tuple[float, float]]:
    """On a coarse grid, as channels that are not classes fail to sum to 1 nearly everywhere."""
    if members.class_axis is None or members.logits or not members.pixels:
        return []
    # Each member is a further chance to see such a fault, so many of them need fewer places each.
    per_axis = min(_SUMS_PER_AXIS, (_MOST_SUMS / len(members)) ** (1 / len(members.shape)))
    grid = tuple(
        slice(None, None, 1 if axis == members.class_axis else math.ceil(length / per_axis))
        for axis, length in enumerate(members.member_shape)
    )
    axis, coarse = members.class_axis, np.array([array[grid] for array in members.stored])
    with np.errstate(invalid="ignore"):
        sums = coarse.sum(axis + 1, dtype=np.float64).reshape(len(members), -1)
    speaks: Any = True
    if members.hidden is not None:
        speaks = np.ones(sums.shape, bool)
        for row, hidden in zip(speaks, members.hidden, strict=True):
            row[:] = True if hidden is None else ~hidden[grid[:axis] + grid[axis + 1 :]].ravel()
    least = sums.min(1, where=speaks, initial=np.inf)
    greatest = sums.max(1, where=speaks, initial=-np.inf)
    return list(zip(least.tolist(), greatest.tolist(), strict=True))


def _with_values(members: Members, values: Sequence[Values]) -> Evidence:
    dtypes, sums = native(members.dtypes), _class_sums(members)
    return Evidence(
        members.numbers, dtypes, members.classes, members.pixels, values, class_sums=sums
    )


def survey(members: Members, threads: int) -> Evidence:
    """Every value that each member holds, without how the members agree."""
    return _with_values(members, list(map(Values._make, members.core.survey(threads))))


def sample(members: Members, effort: int = 1) -> Evidence:
    """An estimate from a few places, at a small part of the cost of a pass.

    `effort` times as many places are seen, and the first ones among them.
    """
    if members.classes:
        return _with_values(members, ())._replace(has_every_value=False)
    size = len(members) * members.pixels
    if size <= _FEW_VALUES:
        return count_pairs(members, survey(members, 1), 1)
    least_probes = 4 * len(members)
    if any(array.dtype.kind in "iu" for array in members.stored):
        probes = max(min(effort * max(size >> 12, 256), 1 << 16), least_probes)
        values, cells, finds = members.core.sample(probes, 10 * effort, 3, 48)
    else:
        # Bool and floats mostly say what they are, so little but an inverted member is sought.
        probes = effort * max(min(size >> 18, 128), least_probes)
        values, cells, finds = members.core.sample(probes, 6 * effort, 1, 64)
    return _with_values(members, list(map(Values._make, values)))._replace(
        pairs=Pairs(cells), sampled=finds, has_every_value=False
    )


def count_pairs(members: Members, evidence: Evidence, threads: int) -> Evidence:
    """`evidence`, with joint histograms that are counted and not estimated."""
    estimate = evidence.pairs
    if evidence.sampled is None and members.pixels > _PAIRED_PIXELS:
        estimate = sample(members).pairs
    cells = members.core.count_pairs(max(int(estimate.foreground / _PAIRED_PIXELS), 1), threads)
    return evidence._replace(pairs=Pairs(cells), sampled=None)


def gather(members: Members, threads: int) -> Evidence:
    """All the evidence, as for one chunk of an image."""
    evidence = survey(members, threads)
    return evidence if members.classes else count_pairs(members, evidence, threads)
