"""Where streamed members have no say, by the rules that `_coding.decode` has for whole files."""

import functools
import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from dask.array.core import slices_from_chunks

from topovote._fusion.chunked.layout import Lazy
from topovote._inputs import abstaining
from topovote.io._image import Image


def _at_any(values: Sequence[float], block: Any, class_axis: int | None) -> Any:
    found = np.zeros_like(block, bool).any(() if class_axis is None else class_axis)
    for value in values:
        hidden = abstaining.hidden_pixels(None, block, abstaining.checked_value(value), class_axis)
        found = found if hidden is None else found | hidden
    return found


def _marks_only_its_object(image: Image, member: Lazy, voids: Sequence[float]) -> bool:
    """Then its no-data is background. Of other files, the first block with data mostly tells."""
    seen: set[float] = set()
    for box in slices_from_chunks(member.chunks):
        block = np.asarray(image.array[box])
        if (rest := block[~_at_any(voids, block, None)]).size:
            seen |= {float(rest.min()), float(rest.max())}
        if len(seen) > 1 or 0 in seen:
            return False
    return any(value.is_integer() for value in seen)


def _blanked(block: Any, gap: Any, class_axis: int | None) -> Any:
    hidden = gap if class_axis is None else gap.squeeze(class_axis)
    return abstaining.with_background(block, hidden, class_axis)


def with_background(member: Lazy, gap: Lazy | None, class_axis: int | None) -> Lazy:
    if gap is None:
        return member
    aligned = gap if class_axis is None else np.expand_dims(gap, class_axis)
    return member.map_blocks(_blanked, aligned, class_axis, meta=member)


def split(
    image: Image, member: Lazy, abstain: float | None, class_axis: int | None
) -> tuple[Lazy, Lazy | None]:
    """The member with the background where it has no data, and where it has no say, if anywhere."""

    def pixels_at(values: Sequence[float]) -> Lazy:
        layers = [] if class_axis is None else [class_axis]
        find = functools.partial(_at_any, values, class_axis=class_axis)
        return member.map_blocks(find, drop_axis=layers, meta=np.empty(0, bool))

    given = [] if abstain is None else [abstain]
    voids = [*given, image.no_data] if image.no_data else given
    if not voids:
        return member, None
    gap = pixels_at(voids)
    blanked = with_background(member, gap, class_axis)
    if image.no_data and class_axis is None and _marks_only_its_object(image, member, voids):
        return blanked, pixels_at(given) if given else None
    return blanked, gap


def with_common_gap(first: Image, gaps: Sequence[Lazy | None]) -> Image:
    """The first member's image, which marks as without data the pixels that no member has."""
    if not first.no_data:
        return first
    if any(gap is None for gap in gaps):
        return replace(first, no_data=None)
    return replace(first, missing=functools.reduce(operator.and_, gaps))


def with_gap_marked(result: Image, labels: Sequence[float]) -> Image:
    """A lazy result with its no-data value in the gap, unless that may be one of its `labels`."""
    gap, value, array = result.missing, result.no_data, result.array
    if gap is None or value is None:
        return replace(result, missing=None)
    with np.errstate(invalid="ignore"):
        fill = np.array(value).astype(array.dtype)
    if value in labels or gap.shape != array.shape or not np.array_equal(fill, value, True):
        return replace(result, missing=None, no_data=None)
    return replace(result, array=np.where(gap, fill, array), missing=None)
