"""Zarr arrays and OME-Zarr images, whose files are folders."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from topovote._errors import Option
from topovote.io import _pyramids as pyramids
from topovote.io import _stores as stores
from topovote.io._errors import FileError, reading
from topovote.io._formats import ngff
from topovote.io._formats.ngff import Multiscale
from topovote.io._image import Array, Image
from topovote.io._streams import check_size

try:
    import zarr
except ImportError:
    raise FileError("zarr files need an extra: pip install 'topovote[dask]'") from None

_CHUNK_PIXELS = 1 << 20


@dataclass(frozen=True)
class Header:
    zarr_format: Literal[2, 3] = 3
    multiscale: Multiscale | None = None


class Stored:
    """The zarr array in `folder`, without the axes of length 1 that are not `shown`."""

    def __init__(self, folder: Path, array: Any, shown: Sequence[bool]) -> None:
        self.folder, self.array, self.shown = folder, array, shown
        self.shape, self.chunks = (
            tuple(n for n, is_shown in zip(lengths, shown, strict=True) if is_shown)
            for lengths in (array.shape, array.chunks)
        )
        self.dtype, self.ndim = array.dtype, len(self.shape)

    def __getitem__(self, box: Sequence[slice]) -> Array:
        with reading(self.folder):
            return np.asarray(self.array[self._index(box)])

    def __setitem__(self, box: Sequence[slice], values: Array) -> None:
        self.array[self._index(box)] = values

    def _index(self, box: Sequence[slice]) -> tuple[slice | int, ...]:
        # Zarr would read a folder that is not there as background, and write to a new one.
        if not self.folder.is_dir():
            raise FileError("not found; on a cluster, every worker must see it under this path")
        parts = iter(box)
        return tuple(next(parts, slice(None)) if is_shown else 0 for is_shown in self.shown)


def _one_of(names: Sequence[str], key: str | None, what: str) -> str:
    if key in names or (key is None and len(names) == 1):
        return key or names[0]
    raise FileError(f"holds the {what} {sorted(names)}; choose one with ", Option("key"))


def _find(folder: Path, key: str | None) -> tuple[Path, Any]:
    """The mask's array. In an image that has labels it is one of those, never the picture."""
    node = zarr.open(folder, mode="r")
    if isinstance(node, zarr.Array):
        return folder, node
    fields = ngff.fields(node.attrs)
    if "labels" in fields:
        name = _one_of(fields["labels"], key, "labels")
    elif "labels" in node and isinstance(node["labels"], zarr.Group):
        name = "labels"
    elif "multiscales" in fields:
        name = fields["multiscales"][0]["datasets"][0]["path"]
    else:
        name = _one_of([each for each in node if each != "OME"], key, "arrays")
    if Path(name).is_absolute() or not Path(name).parts or ".." in Path(name).parts:
        raise FileError(f"its metadata names {name!r}, which is not inside it")
    return _find(folder / name, key)


def _multiscale(folder: Path, shape: Sequence[int]) -> Multiscale | None:
    """What a group above the array says about it."""
    for above in folder.parents:
        if not stores.is_node(above):
            break
        fields, path = ngff.fields(zarr.open(above, mode="r").attrs), folder.relative_to(above)
        datasets = fields["multiscales"][0]["datasets"] if "multiscales" in fields else ()
        if any(dataset["path"] == path.as_posix() for dataset in datasets):
            return Multiscale.parse(fields, path.as_posix(), shape)
    return None


def open_lazily(path: Path, key: str | None) -> Image:
    if not stores.is_node(path):
        path.stat()
        raise FileError("is not a zarr array or group")
    folder, array = _find(path.absolute(), key)
    multiscale = _multiscale(folder, array.shape)
    shown = [axis.shown for axis in multiscale.axes] if multiscale else [True] * array.ndim
    for axis, extent in enumerate(array.shape):
        shown[axis] &= extent != 1 or sum(shown) <= 3 or multiscale is not None
    if array.dtype.kind not in "buif" or not array.size:
        raise FileError(f"holds {array.dtype} of shape {array.shape}, which is not a mask")
    names = [axis.name for axis in multiscale.space] if multiscale else []
    stored: Any = Stored(folder, array, shown)
    return Image(
        stored,
        axes="xyz" if names[:2] == ["x", "y"] else "zyx",
        spacing=multiscale.spacing if multiscale else None,
        tiled=True,
        header=Header(array.metadata.zarr_format, multiscale),
    )


def read(path: Path, max_bytes: int, key: str | None) -> Image:
    image = open_lazily(path, key)
    check_size(image.array.shape, image.array.dtype, max_bytes)
    return replace(image, array=image.array[()])


def _layout(path: Path, image: Image) -> Header:
    """OME-Zarr if the name, the model or a pixel size calls for it; else a plain array."""
    header, ndim = image.header or Header(), image.array.ndim
    multiscale = header.multiscale
    if multiscale and len(multiscale.shown) != ndim:
        multiscale = multiscale.without_classes()
    is_ome = image.spacing or path.name.lower().endswith(".ome.zarr") or stores.is_label(path)
    if not multiscale and is_ome:
        multiscale = Multiscale.plain(ndim, image.spacing)
    if multiscale and len(multiscale.shown) != ndim:
        raise FileError(f"OME-Zarr with {len(multiscale.shown)} axes cannot hold {ndim}")
    if stores.is_label(path):
        return Header(zarr.open(path.absolute().parent, mode="r").metadata.zarr_format, multiscale)
    return Header(header.zarr_format, multiscale)


def create_levels(
    folder: Path, shapes: Sequence[Sequence[int]], dtype: Any, chunks: Sequence[int], header: Header
) -> list[Stored]:
    """Empty arrays 0, 1, ... in `folder`, or one that is `folder` itself if it needs no group."""
    axes = header.multiscale.axes if header.multiscale else None
    shown = [axis.shown for axis in axes] if axes else [True] * len(chunks)

    def stored(lengths: Sequence[int]) -> tuple[int, ...]:
        each = iter(lengths)
        return tuple(next(each) if is_shown else 1 for is_shown in shown)

    levels = []
    for level, shape in enumerate(shapes):
        own = folder / str(level) if axes or len(shapes) > 1 else folder
        array = zarr.create_array(
            own,
            shape=stored(shape),
            chunks=stored(list(map(min, chunks, shape))),
            dtype=dtype,
            fill_value=0,
            zarr_format=header.zarr_format,
            chunk_key_encoding={"name": "v2", "separator": "/"}
            if header.zarr_format == 2
            else None,
            dimension_names=[axis.name for axis in axes]
            if axes and header.zarr_format > 2
            else None,
        )
        levels.append(Stored(own, array, shown))
    return levels


def create(folder: Path, path: Path, image: Image, chunks: Sequence[int]) -> list[Stored]:
    """The empty levels of what will be `path`, for an image of this shape, dtype and geometry."""
    header, shape, dtype = _layout(path, image), image.array.shape, image.array.dtype
    folder, multiscale = folder.absolute(), header.multiscale
    if multiscale is None:
        return create_levels(folder, [shape], dtype, chunks, header)
    # Viewers pair the levels of a label image with those of its picture.
    count = multiscale.levels if multiscale.levels > 1 else None
    shapes = pyramids.level_shapes(shape, range(len(shape))[-2:], count)
    attributes = multiscale.describe(len(shapes), dtype.kind != "f", header.zarr_format)
    zarr.create_group(folder, zarr_format=header.zarr_format, attributes=attributes)
    return create_levels(folder, shapes, np.uint8 if dtype.kind == "b" else dtype, chunks, header)


def write(folder: Path, path: Path, image: Image) -> None:
    array = image.array
    side = math.floor(_CHUNK_PIXELS ** (1 / array.ndim) + 0.5)
    for level in create(folder, path, image, [1 << side.bit_length() - 1] * array.ndim):
        array = array[pyramids.halving(array.shape, level.shape)]
        level[()] = array


def announce(path: Path) -> None:
    """Lists a finished label image in its group, where viewers look for it."""
    group = zarr.open_group(path.absolute().parent, mode="r+")
    fields = ngff.fields(group.attrs)
    names = list(dict.fromkeys([*fields.get("labels", ()), path.name]))
    group.attrs.update(ngff.attributes(fields | {"labels": names}, group.metadata.zarr_format))
