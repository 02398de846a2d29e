"""The one decision on what the members of a case mean.

What the caller declares comes first, then the dtypes, and only then the values. In doubt the case
is refused, unless the other cases of its run settle the doubt.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from topovote._core.fusion import MAX_OVERSHOOT
from topovote._errors import AmbiguousError, InputError, Member, Option, Part
from topovote._inputs import doubts, shades
from topovote._inputs.evidence import Evidence, Values, native
from topovote._inputs.kinds import Decision, Dtype, Kind, Meaning
from topovote._inputs.shades import MANY_VALUES, full_scale, is_scaled

_BOOL, _UINT8, _UINT16, _UINT64 = map(np.dtype, ("?", "u1", "u2", "u8"))
_FLOAT32, _FLOAT64 = map(np.dtype, ("f4", "f8"))
_INTEGERS = [
    (np.dtype(code), np.iinfo(code).min, min(np.iinfo(code).max + 1, 2**63))
    for code in ("u1", "i1", "u2", "i2", "u4", "i4", "i8", "u8")
]
_ALONE = Meaning("", "")
# Label maps are not accepted from foreground at fewer places than this.
_LEAST_SAMPLED = 6
# Two members whose Jaccard index reaches this have found the same object.
_SAME_OBJECT = 0.3
_SUM_TOLERANCE = 0.05


class TooLittleEvidence(Exception):
    """A sample cannot tell, and all pixels must be looked at."""


@functools.lru_cache(maxsize=64)
def from_dtypes(dtypes: tuple[Dtype, ...], classes: int | None, declared: Kind) -> Decision | None:
    """The decision for a declared kind, where no pixel is needed to make it."""
    own = native(dtypes)
    _refuse_multilabel(declared)
    if declared is Kind.BINARY:
        return Decision(Kind.BINARY, _BOOL, (0,) * len(own), _BOOL)
    if declared is Kind.LABELS or declared is Kind.INSTANCES:
        is_whole = all(dtype.kind != "f" for dtype in own) and have_common_integer(own)
        decision = labels_of_range(own, 0, 0) if is_whole else None
        return decision and decision._replace(kind=declared)
    if all(dtype.kind in "fb" or is_scaled(dtype) for dtype in own):
        return _soft(own, list(map(full_scale, own)), classes)
    return None


def one_hot(dtypes: Sequence[Dtype], classes: int | None) -> Decision:
    """The decision for members with a class axis and no declared kind, if their values allow."""
    return _soft(native(dtypes), [1] * len(dtypes), classes)


def _refuse_multilabel(declared: Kind | None) -> None:
    if declared is Kind.MULTILABEL:
        use = " is for votes and scores on channels, and needs "
        raise InputError(Option("kind", "multilabel"), use, Option("class_axis"))


def decide(
    evidence: Evidence,
    declared: Kind | None = None,
    others: Meaning | None = None,
    *,
    from_files: bool = False,
) -> Decision:
    """What the members mean, or an `InputError` that names the member at fault.

    Args:
        others: What the other cases of the run have shown.
        from_files: Files may hold 8- or 16-bit probabilities unannounced. Arrays need ``kind=``.
    """
    _refuse_multilabel(declared)
    _check_finite(evidence)
    if evidence.classes:
        return _classes(evidence, declared)
    if declared is Kind.BINARY:
        return Decision(Kind.BINARY, _BOOL, (0,) * len(evidence.dtypes), _BOOL)
    if declared is Kind.LABELS or declared is Kind.INSTANCES:
        return _labels(evidence)._replace(kind=declared)
    if declared is Kind.PROBABILITIES:
        return _probabilities(evidence, list(map(full_scale, evidence.dtypes)))

    others = others or _ALONE
    if set(evidence.dtypes) == {_BOOL}:
        decision = _binary(evidence, others)
    elif _has_float_probabilities(evidence):
        decision = _among_probabilities(evidence, shades.graded_members(evidence), others)
    elif all(values.on is not None for values in evidence.values):
        decision = _binary(evidence, others)
    else:
        decision = _whole_numbers(evidence, others)
    if decision.shaded and not from_files:
        raise AmbiguousError(
            Member(decision.shaded[0]),
            " holds many values that fade in and out; use ",
            Option("kind", "probabilities"),
            " for 8- or 16-bit probabilities, or ",
            Option("kind", "labels"),
        )
    if not decision.shaded and (doubt := doubts.inverted(evidence, from_files)):
        raise doubt
    return decision


def have_common_integer(dtypes: Sequence[Dtype]) -> bool:
    """False for uint64 beside a signed type, which the core would convert unchecked."""
    return not (_UINT64 in dtypes and any(dtype.kind == "i" for dtype in dtypes))


def _check_finite(evidence: Evidence) -> None:
    for number, values in zip(evidence.numbers, evidence.values, strict=False):
        if values.has_nan:
            raise InputError(
                Member(number),
                " holds NaN; if it has no say there, give ",
                Option("abstain", math.nan),
            )
        if values.greatest == np.inf or values.least == -np.inf:
            advice = "; if these are logits, give ", Option("logits", True)
            raise InputError(Member(number), " holds infinite values", *advice)


def _has_float_probabilities(evidence: Evidence) -> bool:
    if any(values.has_fraction for values in evidence.values):
        return True
    families = {dtype.kind for dtype in evidence.dtypes}
    in_range = all(values.least >= 0 and values.greatest <= 1 for values in evidence.values)
    return in_range and "f" in families and families <= {"f", "b"}


def _soft(dtypes: Sequence[Dtype], ones: Sequence[float], classes: int | None) -> Decision:
    distinct = set(dtypes)
    if distinct in ({_UINT8}, {_UINT16}) and set(ones) == {full_scale(dtypes[0])}:
        row_dtype = dtypes[0]
    else:
        is_narrow = all(dtype.kind == "f" and dtype.itemsize <= 4 for dtype in distinct)
        if classes and set(ones) == {1}:
            is_narrow = _FLOAT64 not in distinct
        row_dtype = _FLOAT32 if is_narrow else _FLOAT64
    if classes is None:
        return Decision(Kind.PROBABILITIES, row_dtype, tuple(ones), _BOOL)
    return Decision(Kind.CLASSES, row_dtype, tuple(ones), _UINT8 if classes <= 256 else _UINT16)


def _probabilities(evidence: Evidence, ones: Sequence[float]) -> Decision:
    """`ones` has each member's value for a probability of 1."""
    # A stray fraction among labels is the likelier fault than the labels round it.
    for k, values in sorted(enumerate(evidence.values), key=lambda item: not item[1].has_fraction):
        if values.least >= 0 and values.greatest <= ones[k]:
            continue
        member, dtype = Member(evidence.numbers[k]), evidence.dtypes[k]
        slack = MAX_OVERSHOOT if dtype.kind == "f" else 0
        if values.least >= -slack and values.greatest <= ones[k] + slack:
            continue
        held = f" holds values from {values.least:.9g} to {values.greatest:.9g}, but "
        stray = values.least if values.least < -slack else values.greatest
        if_void = (
            (f". If {stray:.9g} marks void, give ", Option("abstain", int(stray)))
            if float(stray).is_integer()
            else ()
        )
        if dtype.kind == "f":
            raise InputError(
                member,
                f"{held}probabilities lie in [0, 1] and labels are whole numbers; if these are "
                "logits, give ",
                Option("logits", True),
                *if_void,
            )
        if is_scaled(dtype):
            advice = "one-hot members hold 0 and 1; 8- or 16-bit probabilities need "
            raise InputError(member, held, advice, Option("kind", "probabilities"), *if_void)
        only_scales = f" scales only uint8 and uint16, not {dtype}"
        raise InputError(member, held, Option("kind", "probabilities"), only_scales, *if_void)
    return _soft(evidence.dtypes, ones, evidence.classes)


def check_class_axis(declared: Kind | None) -> None:
    if declared not in (None, Kind.PROBABILITIES):
        given = Option("kind", str(declared))
        raise InputError(Option("class_axis"), " is for probabilities, not for ", given)


def _classes(evidence: Evidence, declared: Kind | None) -> Decision:
    check_class_axis(declared)
    ones = [full_scale(dtype) if declared else 1 for dtype in evidence.dtypes]
    decision = _probabilities(evidence, ones)
    sums = zip(evidence.numbers, evidence.class_sums, evidence.dtypes, ones, strict=False)
    for number, (least, greatest), dtype, one in sums:
        # Each class of a scaled member may have been rounded down by a whole step.
        slack = _SUM_TOLERANCE * one + (evidence.classes or 0) * (one > 1)
        if least >= one - slack and greatest <= one + slack:
            continue
        advice: tuple[Part, ...] = (
            "Channels that are independent, such as nested regions, need ",
            Option("kind", "multilabel"),
        )
        if is_scaled(dtype) and not declared and greatest > (evidence.classes or 0):
            advice = "8- or 16-bit probabilities need ", Option("kind", "probabilities")
        elif dtype.kind == "f" and (least < 0 or greatest > (evidence.classes or 0)):
            advice = "Logits need ", Option("logits", True)
        raise InputError(
            Member(number),
            " does not sum to 1 along ",
            Option("class_axis"),
            f" (it sums to {least / one:.3g} to {greatest / one:.3g}). That counts the axes of "
            "one member, and must include the background. ",
            *advice,
        )
    return decision


def labels_of_range(dtypes: Sequence[Dtype], low: float, high: float) -> Decision | None:
    """Label maps of the narrowest dtype that holds this range and each integer dtype, if any."""
    whole = [d for d in set(dtypes) if d.kind != "f"] if have_common_integer(dtypes) else []
    for dtype, least, past in _INTEGERS:
        if least <= low and high < past and all(np.can_cast(own, dtype) for own in whole):
            return Decision(Kind.LABELS, dtype, (0,) * len(dtypes), dtype)
    return None


def _labels(evidence: Evidence) -> Decision:
    dtypes, by_dtype = evidence.dtypes, have_common_integer(evidence.dtypes)
    if not (by_dtype or evidence.has_every_value):
        raise TooLittleEvidence
    measured: dict[int, Values] = {}
    for number, values, dtype in zip(evidence.numbers, evidence.values, dtypes, strict=True):
        if values.has_fraction:
            raise InputError(Member(number), " holds fractions, which are not labels")
        if dtype.kind == "f" or not by_dtype:
            measured[number] = values
    low = min((values.least for values in measured.values()), default=0)
    high = max((values.greatest for values in measured.values()), default=0)
    if decision := labels_of_range(dtypes, low, high):
        return decision
    widest = max(measured, key=lambda k: max(measured[k].greatest, -measured[k].least))
    raise InputError(Member(widest), " holds labels that fit no integer dtype beside the others'")


def _binary_coding(evidence: Evidence) -> Decision:
    """Which value is foreground in each binary mask, and which in the result."""
    dtypes = set(evidence.dtypes)
    if dtypes == {_BOOL}:
        return Decision(Kind.BINARY, _BOOL, (0,) * len(evidence.dtypes), _BOOL)
    ons, is_one_dtype = [values.on or 0 for values in evidence.values], len(dtypes) == 1
    if 0 in ons and not (is_one_dtype or evidence.has_every_value):
        # A member that only looks empty could hold the first "on" value.
        raise TooLittleEvidence
    first = next((on for on in ons if on), 1)
    read_as = tuple(on or (first if is_one_dtype else 1) for on in ons)
    return Decision(Kind.BINARY, _BOOL, read_as, _labels(evidence).mask_dtype, first)


def _binary(evidence: Evidence, others: Meaning) -> Decision:
    """Members that are each 0 and one of 1, 255 or 65535."""
    decision = _binary_coding(evidence)
    if not evidence.has_every_value:
        return decision

    ons = [values.on or 0 for values in evidence.values]
    marks = set(ons) - {0}
    # 255 beside 1 may be void, and 1 alone may be 1 / 255.
    if len(marks) > 1:
        overlaps = evidence.pairs.overlaps(np.ones(len(ons))).items()
        mixed = [jaccard for (i, j), jaccard in overlaps if 0 != ons[i] != ons[j] != 0]
        is_clear = max(mixed, default=0) >= _SAME_OBJECT
    else:
        is_clear = bool(marks) and (
            not doubts.could_be_faint(evidence) or doubts.agree_well(evidence)
        )
    if others.kind == Kind.PROBABILITIES:
        return _as_others_show(evidence, frozenset() if is_clear else others.shaded)
    if others.kind == Kind.LABELS and (len(marks) < 2 or (marks <= others.agreed and not is_clear)):
        return _labels(evidence)
    return decision._replace(is_clear=is_clear, is_final=is_clear, agreed=tuple(marks))


def _as_others_show(evidence: Evidence, shaded: frozenset[int]) -> Decision:
    """Probabilities, in which a mask is a full vote unless its member is among the `shaded`."""
    ones = []
    for number, values, dtype in zip(
        evidence.numbers, evidence.values, evidence.dtypes, strict=True
    ):
        is_mask = values.on and not (number in shaded and is_scaled(dtype))
        ones.append(values.greatest if is_mask else full_scale(dtype))
    return _probabilities(evidence, ones)


def _among_probabilities(evidence: Evidence, graded: list[int], others: Meaning) -> Decision:
    """Some members surely hold probabilities. Each of the rest does too, or is a binary mask."""
    ones, is_final = list(map(float, map(full_scale, evidence.dtypes))), True
    rest = [k for k, d in enumerate(evidence.dtypes) if d.kind in "iu" and k not in graded]
    if rest and not evidence.has_every_value:
        raise TooLittleEvidence
    shaded = [evidence.numbers[k] for k in graded]
    for k in rest:
        values, number = evidence.values[k], evidence.numbers[k]
        can_be_shaded = is_scaled(evidence.dtypes[k])
        if values.is_empty or (can_be_shaded and number in others.shaded):
            continue
        doubt = None if values.on and not graded else _doubt_among_probabilities(evidence, k)
        if values.on is not None:
            is_final &= values.on == ones[k] or not can_be_shaded
            if doubt and others is _ALONE:
                raise doubt
            ones[k] = values.on
        elif doubt:
            raise doubt
        else:
            shaded.append(number)
    return _probabilities(evidence, ones)._replace(is_final=is_final, shaded=tuple(shaded))


def _doubt_among_probabilities(evidence: Evidence, member: int) -> AmbiguousError | None:
    """Why an integer member that is not graded cannot simply be read as the others are."""
    values, dtype = evidence.values[member], evidence.dtypes[member]
    if values.on == full_scale(dtype) or (values.on and not is_scaled(dtype)):
        return None
    if doubt := doubts.other_scale(evidence, member):
        return doubt
    least = np.array([full_scale(each) / 2 for each in evidence.dtypes])
    least[member] = 0.5
    overlaps = [j for pair, j in evidence.pairs.overlaps(least).items() if member in pair]
    has_found_it = max(overlaps, default=0) >= _SAME_OBJECT
    who, scaled = Member(evidence.numbers[member]), Option("kind", "probabilities")
    if values.on is not None:
        if has_found_it:
            return None
        return AmbiguousError(
            who,
            f" holds only 0 and {values.on} among probabilities; use ",
            scaled,
            f" if that means {values.on} / {full_scale(dtype)}, or else store it as "
            f"{full_scale(dtype)}",
        )
    is_few = 0 < len(values.labels) <= MANY_VALUES
    among_floats = any(each.has_fraction for each in evidence.values)
    if is_scaled(dtype) and not among_floats and not (is_few and has_found_it):
        return None
    return AmbiguousError(
        who,
        f" holds whole numbers up to {values.greatest:.0f}, beside members that are probabilities; "
        "make it a binary mask if it is a label map, or use ",
        scaled,
        " if it holds them too",
    )


def _whole_numbers(evidence: Evidence, others: Meaning) -> Decision:
    """Label maps, or the probabilities and instance masks that look like them."""
    graded = shades.graded_members(evidence)
    if graded and shades.are_shades(evidence, graded):
        return _among_probabilities(evidence, graded, others)
    decision = _labels(evidence)
    if evidence.sampled is not None and (graded or _sample_may_mislead(evidence)):
        raise TooLittleEvidence
    if not evidence.has_every_value:
        return _guess_labels(evidence, decision)

    could_be_faint = doubts.could_be_faint(evidence)
    is_likely = not could_be_faint or doubts.agree_well(evidence)
    doubt = _doubt_of_labels(evidence, is_likely or others.kind == Kind.LABELS, others.agreed)
    agreed = tuple(map(int, evidence.pairs.agreed))
    most_labels = max(len(values.labels) - (values.least == 0) for values in evidence.values)
    is_clear = not could_be_faint or (is_likely and 2 * len(agreed) > most_labels)
    is_unsure = not is_clear or (doubt is not None and len(agreed) < 2)
    is_scalable = all(is_scaled(dtype) or dtype == _BOOL for dtype in evidence.dtypes)
    if others.kind == Kind.PROBABILITIES and is_scalable and is_unsure:
        return _as_others_show(evidence, others.shaded)
    if doubt:
        raise doubt
    return decision._replace(is_clear=is_clear, is_final=is_clear, agreed=agreed)


def _doubt_of_labels(
    evidence: Evidence, are_not_faint: bool, agreed: frozenset[int]
) -> AmbiguousError | None:
    return (
        doubts.unmatched(evidence)
        or (None if are_not_faint else doubts.faint(evidence))
        or doubts.mask_among_labels(evidence, agreed)
        or doubts.renumbered(evidence, agreed)
    )


def _sample_may_mislead(evidence: Evidence) -> bool:
    """Whether it met little foreground, or may have missed a small find of probabilities."""
    if (evidence.sampled or 0) < _LEAST_SAMPLED:
        return True
    return evidence.has_every_value and any(
        shades.is_bright(evidence, k) and not 0 < len(values.labels) <= MANY_VALUES
        for k, values in enumerate(evidence.values)
    )


def _guess_labels(evidence: Evidence, decision: Decision) -> Decision:
    """The decision for members of which only a sample is known, if that raises no doubt."""
    if evidence.pairs.is_diagonal(evidence.pixels):
        doubt = doubts.mask_among_labels(evidence, frozenset())
    else:
        are_not_faint = not doubts.could_be_faint(evidence) or doubts.agree_well(evidence)
        doubt = _doubt_of_labels(evidence, are_not_faint, frozenset())
    if doubt:
        raise TooLittleEvidence
    are_low = all(values.greatest <= MANY_VALUES for values in evidence.values)
    if are_low and all(map(is_scaled, evidence.dtypes)):
        # The core then objects to a high value that the sample has missed.
        return decision._replace(on=(MANY_VALUES,) * len(decision.on))
    return decision
