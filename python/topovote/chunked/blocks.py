"""Members in common blocks, and the graphs that visit them."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.layers import ArraySliceDep

from topovote._members import Array, Members, is_chunked
from topovote.chunked import graphs, layout
from topovote.chunked.layout import Chunks, Lazy
from topovote.chunked.reader import Box, Reader
from topovote.fusion import options, regions
from topovote.fusion.options import Radius, Reading


class Blocks:
    """The members that take part, and perhaps a map of regions, cut alike.

    `chunks` are the blocks' lengths along the image's axes, without a class axis.
    """

    def __init__(
        self, masks: Any, reading: Reading, radius: Radius = None, region_map: Any = None
    ) -> None:
        stack = None if isinstance(masks, list | tuple) else layout.as_source(masks)
        given = [stack] if stack is not None else [self._source(each) for each in masks]
        outlines = [layout.outline(source) for source in given]
        members = Members(
            outlines if stack is None else outlines[0], reading.class_axis, reading.weights
        )
        self.reader, self.shape = Reader(members, reading), members.shape
        self.radius = options.radius_per_axis(0 if radius is None else radius, self.shape)
        if stack is None:
            given = [
                given[number] if is_chunked(given[number]) else array
                for number, array in zip(members.numbers, members.arrays, strict=True)
            ]
        if region_map is not None:
            region_map = layout.as_source(region_map)
            regions.check_shape(region_map.shape, self.shape)

        self.chunks = self._block_lengths(given, members, region_map)
        chunks = layout.with_layers(self.chunks, members.class_axis, (members.classes,))
        if stack is None:
            self.arrays = [layout.cut(source, chunks) for source in given]
        else:
            whole = layout.cut(stack, (stack.chunks[0] if is_chunked(stack) else 1, *chunks))
            self.arrays = [whole[number] for number in members.numbers]
        self.regions = [] if region_map is None else [layout.cut(region_map, self.chunks)]

    @staticmethod
    def _source(member: Any) -> Any:
        return layout.as_source(member) if is_chunked(member) else member

    def _block_lengths(self, sources: Sequence[Any], members: Members, region_map: Any) -> Chunks:
        model = next(filter(is_chunked, sources), None)
        ndim = len(members.member_shape)
        if model is not None:
            axes = [axis - ndim for axis in range(ndim) if axis != members.class_axis]
        elif is_chunked(region_map):
            model, axes = region_map, list(range(len(self.shape)))
        else:
            return tuple((extent,) for extent in self.shape)
        pixel_bytes = sum(array.itemsize for array in members.arrays) * (members.classes or 1)
        return layout.block_lengths(model, axes, self.radius, pixel_bytes)

    def map(
        self,
        work: Callable[..., Any],
        like: Array | None = None,
        layer_axis: int | None = None,
        after: Lazy | None = None,
    ) -> Lazy:
        """`work(blocks, box)` for each block; then come the regions there and `after`, if any.

        Args:
            like: A result for one pixel. Without it, the results are objects and not pixels.
            after: One lazy object that took a pass over the members. They are then read anew,
                because Dask would keep every chunk from the first pass until the second.
        """
        axes = tuple(range(len(self.shape)))
        arrays, region_maps = self.arrays, self.regions
        if after is not None:
            again = graphs.anew([*arrays, *region_maps], after)
            arrays, region_maps = again[: len(arrays)], again[len(arrays) :]
        member_axes = layout.with_layers(axes, self.reader.class_axis, -1)
        inputs = [(ArraySliceDep(self.chunks), axes)]
        inputs += [(array, member_axes) for array in arrays]
        inputs += [(array, axes) for array in region_maps] + [(after, ())] * (after is not None)
        result_axes = layout.with_layers(axes, layer_axis, -2)
        return da.blockwise(
            partial(_visit, work, len(arrays)),
            result_axes,
            *itertools.chain.from_iterable(inputs),
            name=graphs.new_name("vote"),
            new_axes={} if like is None or layer_axis is None else {-2: like.shape[layer_axis]},
            align_arrays=False,
            meta=np.empty((0,) * len(result_axes), object if like is None else like.dtype),
        )

    def total(self, work: Callable[..., Any], merge: Callable[[list[Any]], Any]) -> Lazy:
        """One lazy object: the results of `work`, as for `map`, merged a few at a time."""
        return graphs.merged(self.map(work), merge)


def _visit(work: Callable[..., Any], members: int, box: Box, *inputs: Any) -> Any:
    # A block with a class axis comes in a list of one.
    blocks = [block[0] if isinstance(block, list) else block for block in inputs[:members]]
    return work(blocks, box, *inputs[members:])
