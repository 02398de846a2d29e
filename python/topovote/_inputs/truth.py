"""A truth must be coded as its members are, or every score would be wrong."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from topovote._errors import AmbiguousError, InputError, Member, Option
from topovote._inputs import doubts
from topovote._inputs.evidence import ON_VALUES, Values, count_pairs, survey
from topovote._inputs.kinds import Kind
from topovote._inputs.members import Array, Members
from topovote._inputs.numbers import is_integer, must_be
from topovote._inputs.shades import MANY_VALUES

Ignore: TypeAlias = int | Sequence[int] | None

# With the truth these make five, of which every pair is compared.
_COMPARED_MEMBERS = 4
# Values with fewer pixels than this share of a label's are what blending leaves along its edge.
_BLENDED_SHARE = 0.01


def ignored_pixels(truth: Array, ignore: Any) -> Array:
    values = list(ignore) if np.ndim(ignore) else [ignore]
    if not all(map(is_integer, values)):
        raise must_be("ignore", "a label or a list of labels", ignore)
    ignored = np.zeros_like(truth, bool)
    for value in values:
        ignored |= truth == value
    return ignored


def blanked(mask: Array, ignored: Array | None) -> Array:
    if ignored is None:
        return mask
    mask = mask.copy("K")
    np.copyto(mask, mask.dtype.type(0), where=ignored)
    return mask


def _refuse_several_values(values: Values, kind: Kind) -> None:
    if values.is_empty or values.has_one_value:
        return
    if not 0 < len(values.labels) <= MANY_VALUES:
        raise InputError("the truth holds shades, but a truth is a mask; threshold it first")
    labels = ", ".join(f"{label:.0f}" for label in values.labels)
    void = int(values.greatest) if values.greatest in ON_VALUES[1:] else None
    raise AmbiguousError(
        f"the members are {kind.description}, but the truth holds several labels ({labels}); use ",
        Option("ignore", void),
        " for a value that does not count, ",
        Option("kind", "labels"),
        " if the members have missed a class, or ",
        Option("kind", "binary"),
        " if all but 0 is the object",
    )


def check_numbering(members: Sequence[Array], truth: Array, threads: int) -> None:
    """Refuses a truth whose numbers cannot be those of the label maps `members`."""
    together = Members([truth, *members[:_COMPARED_MEMBERS]])
    evidence = count_pairs(together, survey(together, threads), threads)
    pairs, filled = evidence.pairs, sum(not each.is_empty for each in evidence.values[1:])
    cells = doubts.renumbered_cells(evidence) & ((pairs.first == 0) | (pairs.second == 0))
    if 2 * len(np.unique(pairs.pair[cells])) > filled:
        cell = int((pairs.pixels * cells).argmax())
        is_first = pairs.first[cell] == 0
        true, found = (pairs.ours[cell], pairs.theirs[cell])[:: 1 if is_first else -1]
        raise AmbiguousError(
            f"the truth marks with {true:.0f} what ",
            Member(int(pairs.first[cell] + pairs.second[cell]) - 1),
            f" marks with {found:.0f}; give them one numbering. To score them as they are, use ",
            Option("kind", "labels"),
        )
    labels, pixels = pairs.histogram(0)
    is_known = np.isin(labels, [label for each in evidence.values[1:] for label in each.labels])
    strays = pixels[~is_known]
    is_blended = len(strays) > max(MANY_VALUES, int(is_known.sum())) and is_known.any()
    if is_blended and np.median(strays) < _BLENDED_SHARE * np.median(pixels[is_known]):
        raise InputError(
            f"the truth holds {len(strays)} rare values that no member has, as blended edges "
            "leave; save it without smoothing"
        )


def coded_like(
    members: Sequence[Array],
    kind: Kind,
    truth: Array,
    classes: int | None,
    declared: Kind | None,
    threads: int,
) -> Array:
    """The truth as bool or as labels, to match members of `kind`. Ignored pixels must be 0."""
    try:
        values = survey(Members([truth]), threads).values[0]
    except InputError as error:
        raise error.naming(["the truth"]) from None
    if values.has_nan:
        raise InputError("the truth holds NaN")
    if values.has_fraction:
        raise InputError("the truth holds shades, but a truth is a mask; threshold it first")
    if truth.dtype.kind == "f":
        truth = truth.astype(np.int64)
        values = survey(Members([truth]), threads).values[0]
    if not kind.has_labels:
        if declared is not Kind.BINARY:
            _refuse_several_values(values, kind)
        return truth != 0  # type: ignore[no-any-return]
    if truth.dtype == bool:
        truth = (truth.view(np.uint8) != 0).view(np.uint8)
    if classes and not 0 <= values.least <= values.greatest < classes:
        raise InputError(f"the truth holds labels outside the {classes} classes")
    if members and declared is not Kind.LABELS:
        check_numbering(members, truth, threads)
    return truth
