"""Tiled TIFF, read and written a tile at a time.

tifffile's own bridge to zarr is tied to one release of zarr at a time, so it is not used.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from topovote.io._errors import reading
from topovote.io._formats.tiff_tags import opened
from topovote.io._image import Array
from topovote.io._pyramids import TILE

# Tiles are fetched this many at a time along a row.
_RUN = 8


@functools.lru_cache(maxsize=64)
def _directory(path: Path, *version: int) -> tuple[Any, Array, Array]:
    """The decoder, and per page each tile's offset and size. Parsed once in each process."""
    with opened(path) as tiff:
        series: Any = tiff.series[0]
        offsets, sizes = (
            np.array([getattr(page, name) for page in series], np.int64)
            for name in ("dataoffsets", "databytecounts")
        )
        return series.keyframe.decode, offsets, sizes


class Tiles:
    """The finest level of a TIFF that has one tiled page per slice. It holds no open file."""

    def __init__(self, path: Path, shape: tuple[int, ...], page: Any) -> None:
        self.path, self.shape, self.ndim, self.dtype = (
            path.absolute(),
            shape,
            len(shape),
            page.dtype,
        )
        self.chunks = (1, page.tilelength, page.tilewidth)[-self.ndim :]
        self.fill = page.nodata

    def __getitem__(self, box: Sequence[slice]) -> Array:
        spans = [range(*part.indices(n)) for part, n in zip(box, self.shape, strict=True)]
        pages, rows, columns = [range(1), *spans][-3:]
        height, width = self.chunks[-2:]
        result = np.full((len(pages), len(rows), len(columns)), self.fill, self.dtype)
        tops = range(rows.start // height * height, rows.stop, height)
        lefts = range(columns.start // width * width, columns.stop, width)
        with reading(self.path), open(self.path, "rb") as file:
            status = self.path.stat()
            decode, offsets, sizes = _directory(self.path, status.st_mtime_ns, status.st_size)
            for page, top, left in itertools.product(pages, tops, lefts):
                number = top // height * -(-self.shape[-1] // width) + left // width
                # A sparse file leaves out the tiles that hold nothing.
                if offsets[page, number] and sizes[page, number]:
                    file.seek(offsets[page, number])
                    tile = decode(file.read(sizes[page, number]), number)[0][0, :, :, 0]
                    y, x = max(top, rows.start), max(left, columns.start)
                    part = tile[y - top : rows.stop - top, x - left : columns.stop - left]
                    target = result[page - pages.start, y - rows.start :, x - columns.start :]
                    target[: part.shape[0], : part.shape[1]] = part
        return result.reshape([len(span) for span in spans])


def in_order(level: Any) -> Iterator[Array]:
    """The tiles of an array, as a TIFF stores them."""
    *layers, height, width = level.shape
    for index, top in itertools.product(np.ndindex(*layers), range(0, height, TILE)):
        page = tuple(slice(at, at + 1) for at in index)
        for left in range(0, width, _RUN * TILE):
            run = level[*page, top : top + TILE, left : left + _RUN * TILE]
            yield from np.split(run.reshape(run.shape[-2:]), range(TILE, run.shape[-1], TILE), 1)


def write_pyramid(
    file: Any, levels: Sequence[Any], dtype: np.dtype[Any], ome: bool, threads: int, **options: Any
) -> None:
    """`levels` are sliced, and never loaded whole. The other options are tifffile's."""
    finest, metadata = levels[0], options.pop("metadata")
    # Bio-Formats looks for the levels under each page, and OpenSlide after it.
    nested = ome or finest.ndim > 2
    is_big = np.prod(finest.shape, dtype=float) * dtype.itemsize >= 2**31
    resolution, tags = options.pop("resolution", None), options.pop("extratags")
    # OpenSlide opens no pyramid of single bits.
    dtype = np.dtype(np.uint8) if dtype.kind == "b" else dtype
    with tifffile.TiffWriter(file, bigtiff=bool(is_big), ome=ome) as tiff:
        for number, level in enumerate(levels):
            tiff.write(
                (tile.astype(dtype, copy=False) for tile in in_order(level)),
                shape=level.shape,
                dtype=dtype,
                tile=(TILE, TILE),
                compression="zlib",
                compressionargs={"level": 1},
                subifds=len(levels) - 1 if nested and not number else None,
                subfiletype=int(number > 0),
                metadata=metadata if ome and not number else None,
                resolution=resolution and tuple(each / 2**number for each in resolution),
                extratags=[tag for tag in tags if not (number and tag[-1])],
                maxworkers=threads,
                buffersize=32 << 20,
                **options,
            )
