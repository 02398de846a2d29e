"""Tells label maps from the integers that look like them: probabilities, and instance masks."""

from collections.abc import Sequence

import numpy as np

from topovote._members import Array, Members

MANY_VALUES = 16
_SAMPLE_PIXELS = 1 << 15


def shared_values(members: Members) -> tuple[Array, Array]:
    """The values found where members share foreground, and whether they often agree on each."""
    shared = members.core.shared_foreground(max(256, 4096 // len(members)))
    neighbours = shared[:, np.arange(-1, len(members) - 1)]
    both = (shared != 0) & (neighbours != 0)
    values = shared[both]
    rising = np.sort(values)
    distinct = rising[np.diff(rising, prepend=-np.inf) > 0]  # np.unique is slow to start
    which = distinct.searchsorted(values)
    return distinct, np.bincount(which, values == neighbours[both]) >= 0.3 * np.bincount(which)


def count_unmatched(seconded: Array) -> int:
    """How many shared values there are, if the members seldom agree on them; else 0."""
    return len(seconded) if 2 * np.count_nonzero(seconded) < len(seconded) else 0


def sample_rows(members: Sequence[Array], marks: Sequence[Array] = ()) -> list[Array]:
    """The same rows of each member, as 2D arrays, spread over those with marks or foreground."""
    is_reversed = members[0].flags.f_contiguous
    rows = [each.T if is_reversed else each for each in members]
    marked = [each.T if is_reversed else each for each in marks] or rows[:3] + rows[-1:]
    filled = np.nonzero(np.logical_or.reduce([each.any(axis=-1) for each in marked]))
    step = 1 + len(filled[0]) // max(_SAMPLE_PIXELS // rows[0].shape[-1], 32)
    return [each[tuple(index[::step] for index in filled)] for each in rows]


def texture(sample: Array) -> tuple[int, float]:
    """How many non-zero values there are, and how often the median one differs from both sides.

    Each value counts once, so that the saturated inside of a probability map cannot hide its edge.
    """
    middle = sample[:, 1:-1]
    alone = ((middle != sample[:, :-2]) & (middle != sample[:, 2:]))[middle != 0]
    if not alone.size:
        return 0, 0.0
    _, index, counts = np.unique(middle[middle != 0], return_inverse=True, return_counts=True)
    return len(counts), float(np.median(np.bincount(index, alone) / counts))


def is_graded(count: int, alone: float) -> bool:
    """Whether a `texture` fades in and out, as probabilities do."""
    return count > MANY_VALUES and alone > 0.5


def _fades_alone(members: Sequence[Array], index: int) -> bool:
    if members[index].dtype.kind != "u" or members[index].itemsize > 2:
        return False
    samples = sample_rows(members, [members[index] > MANY_VALUES])
    own = samples.pop(index)
    high = own > MANY_VALUES
    is_seconded = any(np.mean(other[high] == own[high]) > 0.9 for other in samples if high.any())
    return not is_seconded and is_graded(*texture(own))


def refuse_look_alikes(members: Members, highs: Sequence[float]) -> None:
    """Labels are few, or the members use them alike. Probabilities and instance ids are neither."""
    distinct, seconded = shared_values(members)
    cause = None
    if count_unmatched(seconded) > MANY_VALUES:
        cause = "the members hold many values, and share foreground but seldom its values"
    elif np.count_nonzero(seconded) <= MANY_VALUES and not (
        seconded.all() and max(highs) in distinct
    ):
        # Probabilities may share little: one member alone has a find, or all are saturated.
        brightest = max(range(len(members)), key=highs.__getitem__)
        if _fades_alone(members.arrays, brightest):
            cause = f"member {members.numbers[brightest]} holds many values that fade in and out"
    if cause:
        raise ValueError(
            f"{cause}. Pass kind='probabilities' for 8- or 16-bit probabilities, kind='binary' for "
            "instance masks with unmatched ids, or kind='labels' if they really are label maps"
        )
