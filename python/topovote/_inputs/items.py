"""The items of a batch, and the channels of a member, each of which gets a vote of its own."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from topovote._errors import InputError, Option
from topovote._inputs.members import checked_axis, is_chunked

# Of an item along each axis that is split.
Index: TypeAlias = dict[int, int]


class WithinItem(NamedTuple):
    """A class axis that is counted without the batch axis, as that of a recipe is."""

    axis: int


class Items:
    """How a member of some shape is cut into items.

    `class_axis` is split too for ``kind="multilabel"``, and if it has a single channel.
    """

    def __init__(
        self, shape: tuple[int, ...], batch_axis: Any, class_axis: Any, is_multilabel: bool
    ) -> None:
        self.shape, self.is_multilabel = shape, is_multilabel
        self.batch_axis = checked_axis("batch_axis", batch_axis, shape)
        if isinstance(class_axis, WithinItem):
            rest = [axis for axis in range(len(shape)) if axis != self.batch_axis]
            within = checked_axis("class_axis", class_axis.axis, tuple(shape[a] for a in rest))
            class_axis = rest[within or 0]
        self.class_axis = checked_axis("class_axis", class_axis, shape)
        if is_multilabel and self.class_axis is None:
            raise InputError(Option("kind", "multilabel"), " needs ", Option("class_axis"))
        if self.class_axis is not None and self.class_axis == self.batch_axis:
            raise InputError(Option("batch_axis"), " and ", Option("class_axis"), " are one axis")
        is_split = self.class_axis is not None and (is_multilabel or shape[self.class_axis] == 1)
        self.channel_axis = self.class_axis if is_split else None
        self.split_axes = [a for a in (self.batch_axis, self.channel_axis) if a is not None]
        self.item_axes = [axis for axis in range(len(shape)) if axis not in self.split_axes]
        self.image_axes = [axis for axis in self.item_axes if axis != self.class_axis]
        self.counts = [shape[axis] for axis in self.split_axes]
        if 0 in self.counts:
            raise InputError(f"the shape {shape} leaves no items or no channels")

    def __len__(self) -> int:
        return math.prod(self.counts)

    def __iter__(self) -> Iterator[Index]:
        for places in itertools.product(*map(range, self.counts)):
            yield dict(zip(self.split_axes, places, strict=True))

    @property
    def item_class_axis(self) -> int | None:
        has_classes = self.class_axis in self.item_axes
        return self.item_axes.index(self.class_axis or 0) if has_classes else None

    def pick(self, array: Any, index: Index, axes: Sequence[int] | None = None) -> Any:
        """One item of an array that has these `axes` of a member. Axis -1 is any other."""
        axes = range(len(self.shape)) if axes is None else axes
        return array[tuple(index.get(axis, slice(None)) for axis in axes)]

    def pick_image(self, image: Any, index: Index, name: str) -> Any:
        """One item of an image that has the batch axis, or all of one that the items share."""
        if self.batch_axis is None or np.ndim(image) != len(self.image_axes) + 1:
            return image
        axes = sorted([self.batch_axis, *self.image_axes])
        shape, own = tuple(self.shape[axis] for axis in axes), np.shape(image)
        if own != shape:
            raise InputError(Option(name), f" has shape {own}, but the batch has shape {shape}")
        return self.pick(sliceable(image), index, axes)

    def naming(self, work: Callable[[Index], Any]) -> Callable[[Index], Any]:
        """`work`, with errors that say which item is at fault."""

        def named(index: Index) -> Any:
            try:
                return work(index)
            except InputError as error:
                places = [
                    f"{'item' if axis == self.batch_axis else 'channel'} {place}"
                    for axis, place in index.items()
                    if self.shape[axis] > 1
                ]
                raise (error.after(f"in {', '.join(places)}: ") if places else error) from None

        return named


def sliceable(array: Any) -> Any:
    """A NumPy, masked or Dask array. A slice of a zarr array would be read at once."""
    if isinstance(array, np.ndarray):
        return array
    if not is_chunked(array):
        return np.asarray(array)
    import dask.array as da

    return da.asarray(array)
