"""Structures that may overlap, into as few layers of labels as they need."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

from topovote.io._formats.dicom.study import Study
from topovote.io._image import LPS_TO_RAS, Array, Image, Segment, spacing_of
from topovote.io._streams import check_size

# A part of a structure: where it lies in a (levels, rows, columns) volume, and its pixels there.
Patch: TypeAlias = tuple[tuple[int | slice, ...], Array]


class Layers:
    def __init__(self, shape: Sequence[int], values: Iterable[int], max_bytes: int) -> None:
        """`shape` is (columns, rows, levels)."""
        self._shape, self._max_bytes = tuple(shape), max_bytes
        self._dtype = np.min_scalar_type(max(values, default=0))
        self._layers: list[Array] = []
        self._grow()

    def _grow(self) -> None:
        count = [len(self._layers) + 1] if self._layers else []
        check_size([*count, *self._shape], self._dtype, self._max_bytes)
        self._layers.append(np.zeros(self._shape[::-1], self._dtype))

    def add(self, value: int, patches: Sequence[Patch]) -> int:
        """Paints a structure in the first layer that has room, and gives that layer's index."""
        for index, layer in enumerate(self._layers):  # noqa: B007
            if not any(np.logical_and(layer[box], inside).any() for box, inside in patches):
                break
        else:
            index += 1
            self._grow()
        for box, inside in patches:
            np.copyto(self._layers[index][box], value, where=inside)
        return index

    def stacked(self) -> Array:
        return self._layers[0][None] if len(self._layers) == 1 else np.stack(self._layers)


def as_image(
    stack: Array, affine: Array | None, study: Study, segments: Sequence[Segment] | None
) -> Image:
    """From (layers, levels, rows, columns) and an affine in LPS."""
    for series in study.series:
        for level, source in series.repeats():
            stack[:, level] = stack[:, source]
    array = stack.transpose(0, 3, 2, 1)
    return Image(
        array[0] if len(array) == 1 else array,
        axes="xyz",
        affine=None if affine is None else LPS_TO_RAS @ affine,
        spacing=None if affine is None else spacing_of(affine, 3),
        segments=None if segments is None else tuple(segments),
        cropped=segments is not None,
        study=study,
    )
