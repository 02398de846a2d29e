"""Writes images that are Dask arrays, a block at a time, each with its pyramid."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import dask
import dask.array as da

from topovote._fusion.chunked import layout
from topovote._fusion.chunked.layout import Lazy
from topovote.io import _pyramids as pyramids
from topovote.io._atomic import Staging
from topovote.io._errors import FileError
from topovote.io._formats import store
from topovote.io._formats.table import format_of, suffix_of
from topovote.io._image import Image
from topovote.io._sources import slides


def _levels(
    source: slides.Slides, image: Image, path: Path, staging: Staging
) -> list[store.Stored]:
    """Where the workers write: the output, or for a single file what it is then made from."""
    result = image.array
    axis = source.class_axis if result.ndim > len(source.shape) else None
    if format_of(path).is_folder:
        return store.create(
            staging.folder(path), path, image, layout.with_layers(source.chunk, axis, 1)
        )
    if axis:
        raise FileError(f"{path}: cannot hold classes along axis {axis}; write .zarr instead")
    shapes = pyramids.level_shapes(result.shape, range(result.ndim)[-2:])
    folder = staging.folder(path, is_scratch=True).absolute()
    # The file is written page by page, in rows of tiles.
    rows = pyramids.TILE if source.block[-2] % pyramids.TILE == 0 else source.chunk[-2]
    chunks = (*[1] * (result.ndim - 2), rows, source.block[-1])
    return store.create_levels(folder, shapes, result.dtype, chunks, store.Header())


def _store(array: Lazy, target: store.Stored) -> Any:
    return da.store(array, target, lock=False, compute=False)


def _shrink(levels: Sequence[store.Stored]) -> None:
    for larger, smaller in itertools.pairwise(levels):
        block = layout.grown(smaller.chunks, smaller.shape, slides.CHUNK_PIXELS)
        steps = [max(round(a / b), 1) for a, b in zip(larger.shape, smaller.shape, strict=True)]
        cut = layout.cut(larger, [n * step for n, step in zip(block, steps, strict=True)])
        # Two tasks must never write to one chunk.
        dask.compute(_store(pyramids.shrunk(cut, smaller.shape).rechunk(block), smaller))


def stage_all(
    source: slides.Slides, images: Mapping[Path, Image], staging: Staging, also: Any, threads: int
) -> Any:
    """Stages `images` in one pass over the members, in which `also` is computed and returned."""
    targets = []
    for path, image in images.items():
        header = image.header if image.format is format_of(path) else None
        spacing = image.spacing and image.spacing[-len(source.shape) :]
        steps = image.partial_spacing and image.partial_spacing[-len(source.shape) :]
        image = replace(image, header=header, spacing=spacing, partial_spacing=steps)
        targets.append((path, image, _levels(source, image, path, staging)))
    _, computed = dask.compute(
        [_store(image.array, levels[0]) for _, image, levels in targets], also
    )
    for path, image, levels in targets:
        _shrink(levels)
        if not (target := format_of(path)).is_folder:
            with staging.open(path) as file:
                target.module.write(file, suffix_of(path), image, levels, threads)
    return computed
