"""The meaning of one ensemble, from its dtypes and values."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from topovote._kinds.look_alikes import MANY_VALUES, refuse_look_alikes
from topovote._members import Members

Kind: TypeAlias = Literal["binary", "labels", "probabilities"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Dtype: TypeAlias = np.dtype[Any]

ON_VALUES = (1, 255, 65535)
_BOOL, _UINT8, _UINT16, _UINT64 = map(np.dtype, ("?", "u1", "u2", "u8"))
_FLOAT32, _FLOAT64 = map(np.dtype, ("f4", "f8"))
_SCALED = {_BOOL, _UINT8, _UINT16}
_INTEGERS = [
    (np.dtype(code), np.iinfo(code).min, min(np.iinfo(code).max + 1, 2**63))
    for code in ("u1", "i1", "u2", "i2", "u4", "i4", "i8", "u8")
]
# Below this many values, reading them twice after a wrong guess costs less than a sample.
_FEW_TO_READ = 1 << 20


class Meaning(NamedTuple):
    """How the core reads the members, and what the mask that it makes is."""

    kind: Literal["binary", "labels", "probabilities", "classes"]
    row_dtype: Dtype
    on: tuple[float, ...]  # each member's full foreground, or the highest label; 0 for any
    mask_dtype: Dtype
    mask_on: int = 1


class Values(NamedTuple):
    """What a member holds."""

    least: float
    least_positive: float
    greatest: float
    has_nan: bool
    has_fraction: bool

    @property
    def on(self) -> int | None:
        """The foreground value of a binary mask, 0 if it is empty, None if it is not binary."""
        if self.least < 0:
            return None
        if self.greatest <= 0:
            return 0
        single = self.least_positive == self.greatest and self.greatest in ON_VALUES
        return int(self.greatest) if single else None


def survey(members: Members, *, sample: bool, threads: int = 1) -> list[Values]:
    return list(map(Values._make, members.core.survey(sample, threads)))


def decide(members: Members, kind: Kind | None, *, sample: bool, threads: int = 1) -> Meaning:
    """The members' meaning, or a ValueError that names the member at fault.

    With `sample`, it is a guess from few pixels or none. The core checks a guess as it reads, and
    raises ValueError if it is wrong; so a right guess saves a pass and a wrong one does no harm.
    """
    if kind is not None and kind not in KINDS:
        raise ValueError(f"kind must be one of {KINDS} or None, got {kind!r}")
    dtypes = [array.dtype for array in members.arrays]
    distinct = set(dtypes)
    if not all(dtype.isnative for dtype in distinct):
        dtypes = [dtype.newbyteorder("=") for dtype in dtypes]
        distinct = set(dtypes)
    families: set[str] = {dtype.kind for dtype in distinct}
    if members.class_axis is not None:
        _check_classes(members, kind, families)
        kind = "probabilities"
    if kind == "binary" or (kind is None and families == {"b"}):
        if not sample and "f" in families:
            _check_finite(members, survey(members, sample=False, threads=threads))
        return Meaning("binary", _BOOL, (0,) * len(dtypes), _BOOL)
    if kind == "labels" and "f" not in families and _have_common_integer(distinct):
        return _labels(members, dtypes, [])
    if kind is None:
        likely = families == {"f"} and len(members) * members.arrays[0].size < _FEW_TO_READ
    else:
        likely = kind == "probabilities" and all(d.kind == "f" or d in _SCALED for d in distinct)
    if likely and sample:
        return _probabilities(members, dtypes, [])

    found = survey(members, sample=sample and _have_common_integer(distinct), threads=threads)
    _check_finite(members, found)
    floats = [values for values, dtype in zip(found, dtypes, strict=True) if dtype.kind == "f"]
    if kind is None and floats:
        fractional = any(values.has_fraction for values in floats)
        unit = families <= {"f", "b"} and all(v.least >= 0 and v.greatest <= 1 for v in floats)
        if fractional or unit:
            if sample and not families <= {"f", "b"}:
                return decide(members, kind, sample=False, threads=threads)
            return _probabilities(members, dtypes, found, integers_are_binary=True)
    if kind == "probabilities":
        return _probabilities(members, dtypes, found)
    labels = _labels(members, dtypes, found)
    if kind is None:
        ons = [values.on for values in found]
        if None not in ons:
            if sample and 0 in ons and len(distinct) > 1:
                # A member that only looks empty could hold the first "on" value.
                return decide(members, kind, sample=False, threads=threads)
            return _binary(dtypes, [on or 0 for on in ons], labels.mask_dtype)
        highs = [values.greatest for values in found]
        lowest = min(values.least for values in found)
        if len(members) > 1 and (max(highs) > MANY_VALUES or lowest < 0):
            refuse_look_alikes(members, highs)
        elif len(members) > 1 and sample:
            return labels._replace(on=(MANY_VALUES,) * len(members))
    return labels


def _have_common_integer(dtypes: set[Dtype]) -> bool:
    """False for uint64 beside a signed type, which the core would convert unchecked."""
    return not (_UINT64 in dtypes and any(dtype.kind == "i" for dtype in dtypes))


def _check_finite(members: Members, found: Sequence[Values]) -> None:
    for number, values in zip(members.numbers, found, strict=True):
        if values.has_nan:
            raise ValueError(f"member {number} holds NaN")
        if values.greatest == np.inf or values.least == -np.inf:
            raise ValueError(f"member {number} holds infinite values")


def _check_classes(members: Members, kind: Kind | None, families: set[str]) -> None:
    if kind not in (None, "probabilities"):
        raise ValueError(f"class_axis is for probabilities, but kind={kind!r}")
    if kind is None and not families <= {"f", "b"}:
        raise ValueError(
            "class_axis needs float members, or uint8 or uint16 ones with kind='probabilities'"
        )
    axis, first = members.class_axis, members.arrays[0]
    if axis not in (0, first.ndim - 1) and first.size:
        # Most likely the caller counted the axis of the members too.
        steps = tuple(
            slice(None, None, 1 if a == axis else -(-n // 8)) for a, n in enumerate(first.shape)
        )
        totals = first[steps].sum(axis, dtype=np.float64) / _one(first.dtype)
        if not np.allclose(totals, 1, atol=0.05):
            raise ValueError(
                f"member {members.numbers[0]} of shape {first.shape} does not sum to 1 along "
                f"class_axis={axis}, which counts the axes of one member: use 0 for "
                "(classes, ...) and -1 for (..., classes)"
            )


def _one(dtype: Dtype) -> int:
    return 256**dtype.itemsize - 1 if dtype.kind == "u" and dtype.itemsize <= 2 else 1


def _probabilities(
    members: Members,
    dtypes: Sequence[Dtype],
    found: Sequence[Values],
    integers_are_binary: bool = False,
) -> Meaning:
    ones = list(map(_one, dtypes))
    # A stray fraction among labels is the likelier fault than the labels round it.
    for k, values in sorted(enumerate(found), key=lambda item: not item[1].has_fraction):
        member = f"member {members.numbers[k]}"
        held = f"holds values from {values.least:.9g} to {values.greatest:.9g}"
        if integers_are_binary and dtypes[k].kind != "f":
            if values.on is None:
                raise ValueError(
                    f"{member} is {dtypes[k]} and {held}, beside members that are probabilities; "
                    "pass kind='probabilities' if it holds them too"
                )
            ones[k] = values.on or 1
        elif values.least < 0 or values.greatest > ones[k]:
            cause = (
                "probabilities lie in [0, 1] and labels are whole numbers; "
                "if these are logits, apply a sigmoid or softmax first"
                if dtypes[k].kind == "f"
                else f"kind='probabilities' scales only uint8 and uint16, not {dtypes[k]}"
            )
            raise ValueError(f"{member} {held}, but {cause}")
    distinct = set(dtypes)
    if distinct in ({_UINT8}, {_UINT16}):
        row_dtype = dtypes[0]
    else:
        narrow = all(dtype.kind == "f" and dtype.itemsize <= 4 for dtype in distinct)
        row_dtype = _FLOAT32 if narrow else _FLOAT64
    if members.classes is None:
        return Meaning("probabilities", row_dtype, tuple(ones), _BOOL)
    return Meaning("classes", row_dtype, tuple(ones), _UINT8 if members.classes <= 256 else _UINT16)


def _labels(members: Members, dtypes: Sequence[Dtype], found: Sequence[Values]) -> Meaning:
    distinct = set(dtypes)
    whole = {d for d in distinct if d.kind != "f"} if _have_common_integer(distinct) else set()
    measured = []
    for k, values in enumerate(found):
        if values.has_fraction:
            raise ValueError(f"member {members.numbers[k]} holds fractions, which are not labels")
        if dtypes[k] not in whole:
            measured.append((members.numbers[k], values))
    low = min((values.least for _, values in measured), default=0)
    high = max((values.greatest for _, values in measured), default=0)
    for dtype, least, past in _INTEGERS:
        if least <= low and high < past and all(np.can_cast(own, dtype) for own in whole):
            return Meaning("labels", dtype, (0,) * len(dtypes), dtype)
    number = max(measured, key=lambda item: max(item[1].greatest, -item[1].least))[0]
    raise ValueError(f"member {number} holds labels that fit no integer dtype beside the others'")


def _binary(dtypes: Sequence[Dtype], ons: Sequence[int], mask_dtype: Dtype) -> Meaning:
    first = next((on for on in ons if on), 1)
    if_empty = first if len(set(dtypes)) == 1 else 1
    return Meaning("binary", _BOOL, tuple(on or if_empty for on in ons), mask_dtype, first)
