"""A user's mask and truth, checked and brought into one coding."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from topovote._kinds import Kind, Meaning, decide
from topovote._members import Array, Members, is_integer
from topovote._runtime import thread_count
from topovote.fusion.options import Spacing, spacing_per_axis
from topovote.metrics._comparison import Comparison, Structures

Ignore: TypeAlias = int | Sequence[int] | None


def ignored_pixels(truth: Array, ignore: Any) -> Array:
    values = list(ignore) if np.ndim(ignore) else [ignore]
    if not all(map(is_integer, values)):
        raise ValueError(f"ignore must be a label or a list of labels, got {ignore!r}")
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


def _meaning(members: Members, kind: Kind | None) -> Meaning:
    # A sample can prove that integers are labels. Anything else takes every pixel.
    if all(array.dtype.kind in "iu" for array in members.arrays) and kind is None:
        guess = decide(members, kind, sample=True)
        if guess.kind == "labels":
            return guess
    return decide(members, kind, sample=False, threads=thread_count())


def read_pair(
    mask: ArrayLike, truth: ArrayLike, kind: Kind | None, ignore: Ignore
) -> tuple[list[Array], Meaning, int]:
    """The two arrays without what is ignored, what they mean, and how many pixels count."""
    try:
        members = Members([mask, truth])
        pixels = math.prod(members.shape)
        if not pixels:
            raise ValueError(f"the masks have shape {members.shape}, and so no pixels")
        if ignore is not None:
            ignored = ignored_pixels(members.arrays[1], ignore)
            members = Members([blanked(each, ignored) for each in members.arrays])
            pixels -= int(np.count_nonzero(ignored))
        return members.arrays, _meaning(members, kind), pixels
    except ValueError as error:
        message = str(error).replace("member 0", "mask").replace("member 1", "truth")
        raise ValueError(message.replace("the members", "mask and truth")) from None


def full_values(arrays: Sequence[Array], meaning: Meaning) -> list[float]:
    """What stands for a probability of 1 in each. An integer truth may be 0 and 1, or 0 and 255."""
    truth = arrays[1]
    is_flag = truth.dtype.kind == "u" and truth.max() == 1
    return [meaning.on[0], 1 if is_flag else meaning.on[1]]


def compare(
    mask: ArrayLike, truth: ArrayLike, kind: Kind | None, ignore: Ignore, spacing: Spacing = None
) -> Comparison:
    arrays, meaning, pixels = read_pair(mask, truth, kind, ignore)
    if meaning.kind == "probabilities":
        ones = full_values(arrays, meaning)
        arrays = [each >= one / 2 for each, one in zip(arrays, ones, strict=True)]
    elif meaning.kind == "binary":
        # Pillow's 1-bit arrays hold True as byte 255, which the comparison makes 1.
        arrays = [(each.view(np.uint8) if each.dtype == bool else each) != 0 for each in arrays]
    elif kind is None and any(each.dtype == bool for each in arrays):
        raise ValueError(
            "one of mask and truth is bool, and the other holds several values or labels. Pass "
            "kind='binary' if all but 0 is foreground, kind='probabilities' for 8- or 16-bit "
            "probabilities, or kind='labels' if True is label 1"
        )
    else:
        arrays = [each.astype(meaning.row_dtype, copy=False) for each in arrays]
    steps = spacing_per_axis(spacing, arrays[0].ndim)
    found, true = (Structures(each, steps) for each in arrays)
    return Comparison(found, true, pixels, thread_count())
