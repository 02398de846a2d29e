"""The meaning of files, whose dtypes say little and whose cases share one kind.

As arrays, 8-bit probabilities are refused. As files, they are told from instance masks here.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from topovote._kinds.arrays import ON_VALUES
from topovote._kinds.look_alikes import (
    MANY_VALUES,
    count_unmatched,
    is_graded,
    sample_rows,
    shared_values,
    texture,
)
from topovote._members import Array, Members

_SEVERAL = 8
# Fewer pixels than this could as well be the faint trace in a nearly empty probability map.
_FIRM_AREA = 400


@dataclass(frozen=True)
class Evidence:
    """What the members of one case look like.

    Attributes:
        looks: Per member: "empty", "binary", "labels", "graded" (integers that fade in and out
            over most of their range) or "fractions".
        doubt: Why the case cannot be taken for label maps, if it cannot.
        firm: Why the case cannot be taken for probabilities, if it cannot.
        mixes_on_values: The members reach different highest values.
    """

    looks: tuple[str, ...]
    doubt: str | None = None
    firm: str | None = None
    mixes_on_values: bool = False

    @property
    def is_empty(self) -> bool:
        return set(self.looks) == {"empty"}

    @property
    def is_soft(self) -> bool:
        return not {"graded", "fractions"}.isdisjoint(self.looks)


def check_range(values: Array, name: str) -> None:
    if values.dtype.kind == "f":
        low, high = values.min(), values.max()
        if np.isnan(low):
            raise ValueError(f"{name}: holds NaN")
        if low < 0 or high > 1:
            raise ValueError(
                f"{name}: holds fractions from {low:.4g} to {high:.4g}, which are neither labels "
                "nor probabilities; turn logits into probabilities first"
            )


def class_axes(values: Array) -> list[int]:
    """The outer axes of a 3D array along which it sums to 1 everywhere."""
    axes = []
    for axis in (0, -1) if values.ndim == 3 else ():
        stack = np.moveaxis(values, axis, 0)
        if 1 < len(stack) < min(stack.shape[1:]) and all(
            np.abs(part.sum(axis=0, dtype=np.float32) - 1).max() < 0.01
            for part in (stack[:, :1, :1], stack)
        ):
            axes.append(axis)
    return axes


def is_two_valued(values: Array) -> bool:
    return np.count_nonzero(values) in (0, np.count_nonzero(values == values.max()))


def is_binary(values: Array, high: int | None = None) -> bool:
    """Whether all that is not 0 is 1, or all 255, or all 65535."""
    high = int(values.max()) if high is None else high
    if high <= 1:
        return values.dtype.kind in "bu" or bool(values.min() >= 0)
    return high in ON_VALUES and is_two_valued(values)


def _unmatched(members: Sequence[Array]) -> int:
    return count_unmatched(shared_values(Members(members))[1])


def _jumps(sample: Array) -> float:
    """The share of changes between neighbours that skip a value. A faint map has few."""
    steps = np.abs(np.diff(sample.astype(np.int64)))
    return np.count_nonzero(steps > 1) / max(int(np.count_nonzero(steps)), 1)


def _are_alike(samples: Sequence[Array]) -> bool:
    """Whether most members draw much the same shapes as the next, in the same values."""
    alike = [
        np.count_nonzero((ours == theirs) & (ours != 0))
        > 0.6 * np.count_nonzero((ours != 0) | (theirs != 0))
        and 0 < np.count_nonzero(ours) < 0.9 * ours.size
        for ours, theirs in zip(samples, [*samples[1:], samples[0]], strict=True)
    ]
    return bool(2 * sum(alike) > len(alike))


def firmness(members: Sequence[Array], names: Sequence[str]) -> str | None:
    """Why these cannot be nearly empty probability maps, which are low and flat like labels.

    Such maps change by one value at a time, and differ from member to member.
    """
    low = [
        index
        for index, values in enumerate(members)
        if values.dtype.kind in "iu"
        and 0 < values.max() < 4 * MANY_VALUES
        and np.count_nonzero(values) >= _FIRM_AREA
    ]
    samples = sample_rows([members[index] for index in low]) if low else []
    all_alike = len(low) == len(members) > 1 and _are_alike(samples)
    for index, sample in zip(low, samples, strict=True):
        count, alone = texture(sample)
        if alone < 0.2 and (all_alike or (count > 1 and _jumps(sample) > 0.4)):
            return f"{names[index]}: looks like a mask or a label map, not like probabilities"
    return None


def faintness(members: Sequence[Array], names: Sequence[str]) -> str | None:
    """Why these, though they have few values, may be nearly empty probability maps."""
    if len(members) < 2 or any(each.dtype not in (np.uint8, np.uint16) for each in members):
        return None
    highs = [int(each.max()) for each in members]
    if not 1 < max(highs) < 255 or len(set(highs)) == 1:
        return None
    samples = sample_rows(members)
    if any(_jumps(sample) > 0.4 for sample in samples) or not _unmatched(members):
        return None
    return (
        f"{names[highs.index(max(highs))]}: could be a nearly empty probability map; use "
        "--kind probabilities or --kind labels"
    )


def mismatch(members: Sequence[Array], names: Sequence[str], looks: Sequence[str]) -> str | None:
    """Why these may show one object in different values, which as labels would never agree."""
    if "labels" not in looks:
        return None
    highs = {k: int(each.max()) for k, each in enumerate(members) if looks[k] != "empty"}
    labelled = looks.index("labels")
    highest = max(high for k, high in highs.items() if looks[k] == "labels")
    odd = [k for k, high in highs.items() if looks[k] == "binary" and high > max(highest, 1)]
    if len(set(highs.values())) == len(highs) and all(map(is_two_valued, members)):
        odd = [k for k in highs if k != labelled]
    if not odd:
        return None
    return (
        f"{names[odd[0]]}: marks its object with a value or colour that {names[labelled]} does "
        "not use; use --kind binary if all show one class, or --kind labels"
    )


def _look(values: Array, name: str) -> tuple[str, int]:
    if values.dtype.kind == "f":
        check_range(values, name)
        return "fractions", 1
    high = int(values.max())
    if is_binary(values, high):
        return "binary" if high else "empty", high
    return "labels", high


def examine(members: Sequence[Array], names: Sequence[str]) -> Evidence:
    """Look at the members of one case. Only those with large values are sampled."""
    looks, highs = map(list, zip(*map(_look, members, names), strict=True))
    doubt = None
    suspects = [k for k, look in enumerate(looks) if look == "labels" and highs[k] >= _SEVERAL]
    samples = sample_rows([members[k] for k in suspects]) if suspects else []
    unmatched = _unmatched(members) if suspects and len(members) > 1 else 0
    for k, sample in zip(suspects, samples, strict=True):
        count, alone = texture(sample)
        dtype = members[k].dtype
        is_bright = dtype in (np.uint8, np.uint16) and highs[k] > np.iinfo(dtype).max // 2
        # A few objects, or a few shades, are given away by being flat, or by being thin.
        few = _SEVERAL - 1 if alone <= 0.5 else 2 if is_bright else MANY_VALUES
        if is_graded(count, alone) and is_bright:
            looks[k] = "graded"
        elif unmatched > few:
            doubt = doubt or (
                f"{names[k]}: holds many values, and the members share foreground but seldom its "
                "values; use --kind probabilities for shades, --kind binary for objects with "
                "unmatched ids, or --kind labels"
            )
    return Evidence(tuple(looks), doubt, mixes_on_values=len(set(highs) - {0}) > 1)


def decide(cases: Sequence[Evidence]) -> str:
    """The kind of a run. The few cases that contradict it are left to fail by themselves."""
    soft = sum(case.is_soft for case in cases)
    if soft and soft >= sum(case.firm is not None and not case.is_soft for case in cases):
        return "probabilities"
    doubts = [case.doubt for case in cases if case.doubt]
    if 2 * len(doubts) > sum(not case.is_empty for case in cases):
        raise ValueError(doubts[0])
    return "labels" if any("labels" in case.looks for case in cases) else "binary"


def binary_members(cases: Sequence[Evidence]) -> tuple[int, ...]:
    """The members that are only ever on or off, even where the others show all their shades."""
    return tuple(
        index
        for index, looks in enumerate(zip(*(case.looks for case in cases), strict=True))
        if set(looks) <= {"empty", "binary"}
        and any(case.is_soft and case.looks[index] == "binary" for case in cases)
    )


def confirm(case: Evidence, kind: str, names: Sequence[str]) -> str:
    """The kind of one case in a run of binary masks or label maps."""
    if "graded" in case.looks:
        raise ValueError(
            f"{names[case.looks.index('graded')]}: looks like probabilities, unlike the other "
            "cases; say which with --kind"
        )
    if case.doubt:
        raise ValueError(case.doubt)
    if "labels" not in case.looks and case.mixes_on_values:
        return "binary"
    # A rare second class may appear in any case.
    return "labels" if "labels" in case.looks else kind
