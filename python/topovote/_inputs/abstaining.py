"""Where members have no say: under the mask of a masked array, or at the value `abstain`."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from topovote._inputs.numbers import is_integer, must_be

_Array: TypeAlias = NDArray[Any]


def checked_value(abstain: Any) -> float | None:
    """As a Python number, which NumPy compares in the members' own dtype."""
    if abstain is None:
        return None
    if isinstance(abstain, bool) or not isinstance(abstain, Real):
        raise must_be("abstain", "a number or NaN", abstain)
    value: Any = abstain
    return int(value) if is_integer(value) or float(value).is_integer() else float(value)


def is_masked(array: Any) -> bool:
    """Whether this is a masked array, or a Dask array of them. `numpy.ma` loads only if needed."""
    array = getattr(array, "_meta", array)
    return type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray)


def with_mask(member: Any, hidden: Any) -> Any:
    """A masked array, or a Dask array of them. `hidden` broadcasts to the member."""
    mask = np.broadcast_to(hidden, member.shape)
    if not hasattr(member, "__dask_graph__"):
        return np.ma.MaskedArray(member, mask)
    from dask.array import ma

    return ma.masked_array(member, mask)


def _unrepeated(flags: _Array) -> _Array:
    """Without the copies that broadcasting has made."""
    return flags[tuple(slice(None) if stride else slice(1) for stride in flags.strides)]


def is_everywhere(flags: _Array | None) -> bool:
    return flags is not None and bool(_unrepeated(flags).all())


def _may_hold(array: _Array, value: float) -> bool:
    """Void lies past the other values as a rule, so one end of the range mostly spares a search."""
    if array.dtype == bool or not array.size:
        return True
    if isinstance(value, float) and math.isnan(value):
        return bool(np.isnan(array.max()))
    with np.errstate(over="ignore"):
        return not (array.max() < value if value > 0 else array.min() > value)


def hidden_pixels(
    given: Any, array: _Array, abstain: float | None, class_axis: int | None
) -> _Array | None:
    """Where a member abstains, without a class axis, or None if nowhere. `array` is its data."""
    hidden: Any = None
    if is_masked(given) and (mask := np.ma.getmask(given)).ndim:
        hidden = _unrepeated(mask)
        hidden = hidden if class_axis is None else hidden.any(class_axis)
    if abstain is not None and not is_everywhere(hidden) and _may_hold(array, abstain):
        at_value: Any
        is_nan = isinstance(abstain, float) and math.isnan(abstain)
        if array.dtype == bool:
            at_value = array.view(np.uint8).astype(bool).view(np.uint8) == abstain
        else:
            with np.errstate(over="ignore"):
                at_value = np.isnan(array) if is_nan else array == abstain
        if class_axis is not None:
            # One class may well have a value such as 0, but none is NaN.
            at_value = at_value.any(class_axis) if is_nan else at_value.all(class_axis)
        hidden = at_value if hidden is None else hidden | at_value
    if hidden is None or not hidden.any():
        return None
    return np.broadcast_to(hidden, [n for axis, n in enumerate(array.shape) if axis != class_axis])


def with_background(array: _Array, hidden: _Array, class_axis: int | None) -> _Array:
    """A copy that holds the background where it is `hidden`."""
    speaks = np.logical_not(_unrepeated(hidden)).view(np.uint8)
    if class_axis is not None:
        speaks = np.expand_dims(speaks, class_axis)
    # A product of the bits is several times quicker than `where`, and clears NaN too.
    filled, bits = np.empty_like(array), f"u{array.itemsize}"
    np.multiply(array.view(bits), speaks, out=filled.view(bits))
    if class_axis is not None:
        is_scaled = array.dtype.kind == "u" and filled.max(initial=0) != 1  # or else one-hot
        certain = np.iinfo(array.dtype).max if is_scaled else True
        np.copyto(np.moveaxis(filled, class_axis, 0)[0], certain, where=hidden)
    return filled


def group_pixels(images: Sequence[_Array], order: Sequence[int]) -> tuple[_Array, _Array]:
    """Groups the pixels at which all `images` are the same: a map, and a row of values per group.

    The map's axes lie in memory in this `order`. The first row is of zeros, and may be that of no
    pixel. Such images change seldom, so only the starts of runs are sorted.
    """
    turned = [image.transpose(order) for image in images]
    rows, size = [image.ravel() for image in turned], turned[0].size
    changes = np.empty(size, bool)
    changes[:1] = True
    np.not_equal(rows[0][1:], rows[0][:-1], out=changes[1:])
    for row in rows[1:]:
        changes[1:] |= row[1:] != row[:-1]
    starts = np.flatnonzero(changes)
    values = np.zeros((len(starts) + 1, len(rows)), np.result_type(*rows))
    for column, row in zip(values.T, rows, strict=True):
        column[1:] = row[starts]
    keys = np.packbits(values, axis=1) if values.dtype == bool else values
    width = keys.shape[1] * keys.itemsize
    keys = keys.view(f"u{width}" if width in (1, 2, 4, 8) else f"V{width}")[:, 0]
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    groups = groups[1:].astype(np.uint8 if len(firsts) <= 256 else np.int32)
    places = np.repeat(groups, np.diff(starts, append=size)).reshape(turned[0].shape)
    return places.transpose(np.argsort(order)), values[firsts]


class Silence(NamedTuple):
    """The pixels, grouped by who speaks there.

    Attributes:
        groups: The group of each pixel, as uint8 or int32.
        speaks: For each group, whether each member speaks. In the first, all do.
        meet: For each two members, whether both speak at some pixel.
    """

    groups: _Array
    speaks: _Array
    meet: _Array

    @classmethod
    def of(
        cls, hidden: Sequence[_Array | None], shape: tuple[int, ...], order: Sequence[int]
    ) -> "Silence":
        """`order` is that of the image's axes in memory."""
        some = {k: flags for k, flags in enumerate(hidden) if flags is not None}
        if not some:
            speaks = np.ones((1, len(hidden)), bool)
            meet = np.full((len(hidden),) * 2, 0 not in shape)
            return cls(np.broadcast_to(np.int32(0), shape), speaks, meet)
        places, silent = group_pixels(list(some.values()), order)
        speaks = np.ones((len(silent), len(hidden)), bool)
        speaks[:, list(some)] = ~silent
        occurring = speaks[int(places.min(initial=1)) :].astype(np.float32)
        return cls(places, speaks, occurring.T @ occurring > 0)
