"""A user's mask and truth, checked and brought into one coding."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from topovote._errors import AmbiguousError, InputError, Option
from topovote._inputs.evidence import ON_VALUES
from topovote._inputs.kinds import Decision, Kind, KindName, declared_kind
from topovote._inputs.looking import examine, guess
from topovote._inputs.members import Array, Members
from topovote._inputs.numbers import Spacing, spacing_per_axis
from topovote._inputs.truth import Ignore, blanked, ignored_pixels
from topovote._runtime import thread_count
from topovote.metrics._comparison import Comparison, Structures


def _decide(members: Members, declared: Kind | None) -> Decision:
    if all(array.dtype == bool for array in members.arrays) and declared is None:
        # A mask that is the inverse of its truth is simply wrong, and scores 0.
        declared = Kind.BINARY
    if declared and all(array.dtype.kind != "f" for array in members.arrays):
        return guess(members, declared) or examine(members, declared, thread_count())[0]
    decision, evidence = examine(members, declared, thread_count())
    mask, truth = evidence.values
    has_void = truth.on is None and truth.greatest in ON_VALUES[1:] and mask.on in (0, 1)
    if has_void and declared is None and decision.kind is Kind.LABELS:
        void = int(truth.greatest)
        raise AmbiguousError(
            f"the mask is binary, but the truth also holds {void}; use ",
            Option("ignore", void),
            " if those pixels do not count, or ",
            Option("kind", "labels"),
        )
    return decision


def read_pair(
    mask: ArrayLike, truth: ArrayLike, kind: KindName | None, ignore: Ignore
) -> tuple[list[Array], Decision, int]:
    """The two arrays without what is ignored, what they mean, and how many pixels count."""
    try:
        members = Members([mask, truth])
        pixels = math.prod(members.shape)
        if not pixels:
            raise InputError(f"the masks have shape {members.shape}, and so no pixels")
        if ignore is not None:
            ignored = ignored_pixels(members.arrays[1], ignore)
            members = Members([blanked(each, ignored) for each in members.arrays])
            pixels -= int(np.count_nonzero(ignored))
        return members.arrays, _decide(members, declared_kind(kind)), pixels
    except InputError as error:
        raise error.naming(["mask", "truth"]) from None


def full_values(arrays: Sequence[Array], decision: Decision) -> list[float]:
    """What stands for a probability of 1 in each. An integer truth may be 0 and 1, or 0 and 255."""
    truth = arrays[1]
    is_flag = truth.dtype.kind == "u" and truth.max() == 1
    return [decision.on[0], 1 if is_flag else decision.on[1]]


def compare(
    mask: ArrayLike,
    truth: ArrayLike,
    kind: KindName | None,
    ignore: Ignore,
    spacing: Spacing = None,
) -> Comparison:
    if kind == "instances":
        advice = "score instance masks with mean_precision or object_f1, or their foreground with "
        raise InputError(advice, Option("kind", "binary"))
    arrays, decision, pixels = read_pair(mask, truth, kind, ignore)
    if decision.kind == "probabilities":
        ones = full_values(arrays, decision)
        arrays = [each >= one / 2 for each, one in zip(arrays, ones, strict=True)]
    elif decision.kind == "binary":
        # Pillow's 1-bit arrays hold True as byte 255, which the comparison makes 1.
        arrays = [(each.view(np.uint8) if each.dtype == bool else each) != 0 for each in arrays]
    elif kind is None and any(each.dtype == bool for each in arrays):
        raise InputError(
            "one of mask and truth is bool, and the other holds several values or labels. Pass "
            "kind='binary' if all but 0 is foreground, kind='probabilities' for 8- or 16-bit "
            "probabilities, or kind='labels' if True is label 1"
        )
    else:
        arrays = [each.astype(decision.row_dtype, copy=False) for each in arrays]
    steps = spacing_per_axis(spacing, arrays[0].ndim)
    found, true = (Structures(each, steps) for each in arrays)
    return Comparison(found, true, pixels, thread_count())
