"""Members in common blocks, and the graph that visits them."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.layers import ArraySliceDep

from topovote._boxes import Box
from topovote._fusion import regions
from topovote._fusion.chunked import graphs, layout
from topovote._fusion.chunked.layout import Chunks, Lazy
from topovote._fusion.options import radius_per_axis
from topovote._inputs.abstaining import is_masked
from topovote._inputs.members import Members, is_chunked


class Blocks:
    """The members that take part, and perhaps a map of regions, cut alike.

    `chunks` are the blocks' lengths along the image's axes, without a class axis. They are thick
    enough for `radius`. `outlines` has the members' shapes and dtypes.
    """

    def __init__(
        self,
        masks: Any,
        class_axis: int | None = None,
        weights: Any = None,
        radius: Any = None,
        region_map: Any = None,
    ) -> None:
        stack = None if isinstance(masks, list | tuple) else layout.as_source(masks)
        given = [stack] if stack is not None else [self._source(each) for each in masks]
        outlines = [layout.outline(source) for source in given]
        members = Members(
            outlines if stack is None else outlines[0], class_axis, weights, stay=True
        )
        self.are_masked = any(map(is_masked, given))
        self.outlines, self.shape = members, members.shape
        if stack is None:
            given = [
                given[number] if is_chunked(given[number]) else array
                for number, array in zip(members.numbers, members.masked, strict=True)
            ]
        if region_map is not None:
            region_map = layout.as_source(region_map)
            regions.check_shape(region_map.shape, self.shape)

        reach = radius_per_axis(radius or 0, self.shape)
        self.chunks = self._block_lengths(given, reach, region_map)
        chunks = layout.with_layers(self.chunks, members.class_axis, (members.classes,))
        if stack is None:
            self.arrays = [layout.cut(source, chunks) for source in given]
        else:
            whole = layout.cut(stack, (stack.chunks[0] if is_chunked(stack) else 1, *chunks))
            self.arrays = [whole[number] for number in members.numbers]
        self.regions = None if region_map is None else layout.cut(region_map, self.chunks)

    @staticmethod
    def _source(member: Any) -> Any:
        return layout.as_source(member) if is_chunked(member) else member

    def _block_lengths(self, sources: Sequence[Any], radius: list[int], region_map: Any) -> Chunks:
        members, model = self.outlines, next(filter(is_chunked, sources), None)
        ndim = len(members.member_shape)
        if model is not None:
            axes = [axis - ndim for axis in range(ndim) if axis != members.class_axis]
        elif is_chunked(region_map):
            model, axes = region_map, list(range(len(self.shape)))
        else:
            return tuple((extent,) for extent in self.shape)
        pixel_bytes = sum(array.itemsize for array in members.stored) * (members.classes or 1)
        return layout.block_lengths(model, axes, radius, pixel_bytes)

    def map(self, work: Callable[..., Any], after: Lazy | None = None) -> Lazy:
        """One object for each block: ``work(members, box, regions, after)``.

        `after` is one lazy object that took a pass over the members. They are then read anew,
        because Dask would keep every chunk from the first pass until the second.
        """
        axes = tuple(range(len(self.shape)))
        arrays, region_map = self.arrays, self.regions
        if after is not None and region_map is not None:
            *arrays, region_map = graphs.anew([*arrays, region_map], after)
        elif after is not None:
            arrays = graphs.anew(arrays, after)
        member_axes = layout.with_layers(axes, self.outlines.class_axis, -1)
        inputs = [
            (ArraySliceDep(self.chunks), axes),
            (region_map, None if region_map is None else axes),
            (after, None if after is None else ()),
            *((array, member_axes) for array in arrays),
        ]
        return da.blockwise(
            partial(_visit, work),
            axes,
            *itertools.chain.from_iterable(inputs),
            name=graphs.new_name("vote"),
            align_arrays=False,
            meta=np.empty((0,) * len(axes), object),
        )


def _visit(work: Callable[..., Any], box: Box, region_map: Any, after: Any, *members: Any) -> Any:
    # A block with a class axis comes in a list of one.
    blocks = [block[0] if isinstance(block, list) else block for block in members]
    return work(blocks, box, region_map, after)
