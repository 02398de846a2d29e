"""Whether integer members hold probabilities, stored as 8 or 16 bits."""

import numpy as np

from topovote._inputs.evidence import Evidence
from topovote._inputs.kinds import Dtype
from topovote._inputs.members import Array

MANY_VALUES = 16

_BINS = 16
_LEAST_PILE = 64
_LEAST_FILLED_BINS = 12
# What people store as a probability of 1, where it is not the most that the dtype holds.
_OTHER_SCALES = (100, 255, 1000, 1023, 4095, 10000, 16383)


def is_scaled(dtype: Dtype) -> bool:
    """Whether the dtype can hold probabilities, as shares of its greatest value."""
    return dtype.kind == "u" and dtype.itemsize <= 2


def full_scale(dtype: Dtype) -> int:
    return 256**dtype.itemsize - 1 if is_scaled(dtype) else 1


def is_bright(evidence: Evidence, member: int) -> bool:
    """Whether the member, as probabilities, would have any foreground."""
    greatest, dtype = evidence.values[member].greatest, evidence.dtypes[member]
    return greatest > 127 and is_scaled(dtype) and 2 * greatest > full_scale(dtype)


def _bins(evidence: Evidence, member: int) -> Array | None:
    """The member's pixels by value, if its values run through their range. Its top is left out."""
    values, pixels = evidence.pairs.histogram(member)
    if len(values) <= MANY_VALUES or values[0] < 0:
        return None
    places = (values[:-1] * (_BINS / values[-1])).astype(np.intp)
    bins = np.bincount(places, pixels[:-1], _BINS)
    return bins if np.count_nonzero(bins) >= _LEAST_FILLED_BINS else None


def _piles_up_at_the_ends(evidence: Evidence, member: int) -> bool:
    """Probabilities crowd towards 0 or 1, over several values. One large label does not count."""
    values, pixels = evidence.pairs.histogram(member)
    if len(evidence.pairs.agreed) <= MANY_VALUES:
        is_plateau = np.isin(values, evidence.pairs.agreed)
        values, pixels = values[~is_plateau], pixels[~is_plateau]
    if len(values) < 4 * MANY_VALUES:
        return False
    # A median of each sixteenth, or for 16 bits, whose values are mostly met once, a sum.
    places = (values * (_BINS / (values[-1] + 1))).astype(np.intp)
    parts = [pixels[places == place] for place in range(_BINS)]
    sizes = [len(part) * np.median(part) if len(part) else 0.0 for part in parts]
    return bool(max(sizes[0], sizes[-1]) >= max(2.5 * np.median(sizes), _LEAST_PILE))


def _is_blurred(evidence: Evidence, member: int) -> bool:
    """A smoothed mask is mostly full, and holds shades just above 0 and just below full."""
    values, pixels = evidence.pairs.histogram(member)
    top = full_scale(evidence.dtypes[member])
    if 2 * len(values) < MANY_VALUES or not (np.abs(values / top - 0.5) < 0.25).any():
        return False
    reaches_both_ends = values[0] <= top / 32 and values[-2] >= top - top / 32
    return bool(values[-1] == top and reaches_both_ends and pixels[-1] > 3 * pixels[:-1].max())


def _differ_by_degrees(evidence: Evidence) -> bool:
    """Straight edges agree exactly for the most part, as labels do. Elsewhere both values rise."""
    pairs = evidence.pairs
    return bool((pairs.is_shared & ~pairs.is_equal).any()) and pairs.correlation > 0.8


def graded_members(evidence: Evidence) -> list[int]:
    """The members whose values fade from nothing to foreground."""
    return [
        k
        for k in range(len(evidence.values))
        if is_bright(evidence, k)
        and (
            _bins(evidence, k) is not None
            or (_is_blurred(evidence, k) and _differ_by_degrees(evidence))
        )
    ]


def are_shades(evidence: Evidence, graded: list[int]) -> bool:
    """Whether those members are probabilities, and not many labels, ids or stray pixels."""
    if _spread_like_shades(evidence, graded):
        return True
    return all(_is_blurred(evidence, k) for k in graded) and _differ_by_degrees(evidence)


def _spread_like_shades(evidence: Evidence, graded: list[int]) -> bool:
    pairs = evidence.pairs
    top = full_scale(evidence.dtypes[graded[0]])
    agreed = np.count_nonzero(pairs.agreed < top)
    if agreed > 1 and not pairs.unmatched_values and agreed <= MANY_VALUES:
        # Several plateaus that the members share are labels, whatever is strewn over them.
        return any(_piles_up_at_the_ends(evidence, k) for k in graded)
    if agreed <= MANY_VALUES and pairs.concentration < 0.5:
        return True
    all_hold_many = not any(0 < len(each.labels) <= MANY_VALUES for each in evidence.values)
    is_decided = pairs.unmatched_values > MANY_VALUES and pairs.concentration > 0.9
    if all_hold_many and is_decided and pairs.correlation < 0.5:
        # One value decides the other, and not by a rising curve: these are ids.
        return False
    return any(_piles_up_at_the_ends(evidence, k) for k in graded)


def other_scale(evidence: Evidence, member: int) -> int | None:
    """The value at which the member saturates, if it looks like percentages or fewer bits."""
    greatest, full = evidence.values[member].greatest, full_scale(evidence.dtypes[member])
    scale = next((scale for scale in _OTHER_SCALES if 0.98 * scale <= greatest <= scale), None)
    if scale is None or (2 * scale > full and full > 1):
        return None
    bins = _bins(evidence, member)
    if bins is None:
        return None
    at_the_top = evidence.pairs.histogram(member)[1][-1] + bins[-1]
    return scale if at_the_top >= 2 * np.median(bins) else None
