"""Zarr arrays and OME-Zarr images, whose files are folders."""

import itertools
import math
import warnings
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
    """The zarr array in `folder`, with only the axes that `shown` numbers, and in that order."""

    def __init__(self, folder: Path, array: Any, shown: Sequence[int]) -> None:
        self.folder, self.array, self.shown = folder, array, shown
        self.shape, self.chunks = (
            tuple(each[k] for k in shown) for each in (array.shape, array.chunks)
        )
        self.dtype, self.ndim = array.dtype, len(self.shape)

    def __getitem__(self, box: Sequence[slice]) -> Array:
        with reading(self.folder):
            stored = np.asarray(self.array[self._index(box)])
        return stored.transpose(np.argsort(np.argsort(self.shown)))

    def __setitem__(self, box: Sequence[slice], values: Array) -> None:
        self.array[self._index(box)] = (
            values.transpose(np.argsort(self.shown)) if np.ndim(values) else values
        )

    def _index(self, box: Sequence[slice]) -> tuple[slice | int, ...]:
        # Zarr would read a folder that is not there as background, and write to a new one.
        if not self.folder.is_dir():
            raise FileError("not found; on a cluster, every worker must see it under this path")
        parts = dict(itertools.zip_longest(self.shown, box, fillvalue=slice(None)))
        return tuple(parts.get(k, 0) for k in range(self.array.ndim))


def _one_of(names: Sequence[str], key: str | None, what: str) -> str:
    if key in names or (key is None and len(names) == 1):
        return key or names[0]
    raise FileError(f"holds the {what} {sorted(names)}; choose one with ", Option("key"))


def _inside(folder: Path, name: str) -> Path:
    if Path(name).is_absolute() or not Path(name).parts or ".." in Path(name).parts:
        raise FileError(f"{name!r} is not inside it")
    return folder / name


def _find(folder: Path, key: str | None) -> tuple[Path, Any, bool]:
    """The mask's array, and whether `key` chose it. Of an image that has labels it is one of those.

    The folders are asked, as consolidated metadata lacks what was added later.
    """
    node = zarr.open(folder, mode="r")
    if isinstance(node, zarr.Array):
        return folder, node, False
    fields = ngff.fields(node.attrs)
    is_path = key is not None and stores.is_node(_inside(folder, key))
    if "labels" in fields and (key in fields["labels"] or not is_path):
        name = _one_of(fields["labels"], key, "labels")
    elif (
        "multiscales" in fields
        and stores.is_node(folder / "labels")
        and not (is_path and "/" in str(key))
    ):
        return _find(folder / "labels", key)
    elif is_path:
        name = str(key)
    elif stores.is_node(folder / "labels") and isinstance(
        zarr.open(folder / "labels", mode="r"), zarr.Group
    ):
        return _find(folder / "labels", key)
    elif "multiscales" in fields:
        if key is not None and "image-label" not in fields and not stores.is_label(folder):
            raise FileError("has no labels, so ", Option("key", key), " chooses nothing")
        return _find(_inside(folder, fields["multiscales"][0]["datasets"][0]["path"]), None)
    else:
        names = [each.name for each in folder.iterdir() if stores.is_node(each)]
        names = [each for each in names if each != "OME" and not each.startswith(".")]
        return _find(folder / _one_of(names, None if len(names) == 1 else key, "arrays"), key)
    return *_find(_inside(folder, name), None)[:2], key is not None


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
    folder, array, keyed = _find(path.absolute(), key)
    if array.dtype.kind not in "buif" or not array.size:
        raise FileError(f"holds {array.dtype} of shape {array.shape}, which is not a mask")
    multiscale = _multiscale(folder, array.shape)
    spare = [k for k, length in enumerate(array.shape) if length == 1][: max(array.ndim - 3, 0)]
    shown = multiscale.shown if multiscale else [k for k in range(array.ndim) if k not in spare]
    space = multiscale.space if multiscale else []
    steps = tuple(axis.scale * axis.millimetres for axis in space)
    origin = tuple(axis.translation * axis.millimetres for axis in space)
    stored: Any = Stored(folder, array, shown)
    return Image(
        stored,
        axes="xyz" if [axis.name.lower() for axis in space[:2]] == ["x", "y"] else "zyx",
        spacing=steps if steps and all(steps) else None,
        partial_spacing=steps if any(steps) else None,
        origin=origin if any(origin) else None,
        channel_axis=multiscale.channel_axis if multiscale else None,
        tiled=True,
        keyed=keyed,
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
    is_ome = image.steps or path.name.lower().endswith(".ome.zarr") or stores.is_label(path)
    if not multiscale and is_ome:
        multiscale = Multiscale.plain(image)
    if multiscale and len(multiscale.shown) != ndim:
        raise FileError(f"OME-Zarr with {len(multiscale.shown)} axes cannot hold {ndim}")
    if multiscale and not image.keeps_legend:
        multiscale = replace(multiscale, legend=None)
    if not stores.is_label(path):
        return Header(header.zarr_format, multiscale)
    if image.array.dtype.kind == "f":
        raise FileError("the labels of an image are whole numbers; write a map elsewhere")
    above = next(filter(stores.is_node, path.absolute().parents))
    return Header(zarr.open(above, mode="r").metadata.zarr_format, multiscale)


def _levels_of_picture(path: Path) -> list[Multiscale]:
    """The pyramid of the image among whose labels `path` lies, if there is one."""
    folder = path.absolute().parents[1]
    if not (stores.is_label(path) and stores.is_node(folder)):
        return []
    fields = ngff.fields(zarr.open(folder, mode="r").attrs)
    names = (
        [each["path"] for each in fields["multiscales"][0]["datasets"]]
        if "multiscales" in fields
        else []
    )
    shapes = [zarr.open_array(_inside(folder, name), mode="r").shape for name in names]
    return [Multiscale.parse(fields, *each) for each in zip(names, shapes, strict=True)]


def _pyramid(
    path: Path, own: Multiscale, shape: tuple[int, ...]
) -> tuple[list[Multiscale], list[tuple[int, ...]]]:
    """The place and the shape of each level. Viewers pair a label's with those of its picture."""
    picture = [level.ordered_as(own) for level in _levels_of_picture(path)]
    shapes = [tuple(level.axes[k].length for k in level.shown) for level in picture]
    if shapes[:1] == [shape]:
        return [replace(level, legend=own.legend) for level in picture], shapes
    if picture and not any(axis.unit or axis.scale != 1 for axis in own.space):
        raise FileError(f"its image has the shape {shapes[0]}, and the result {shape}")
    space = [n for n, k in enumerate(own.shown) if own.axes[k].type == "space"]
    plane = [n for n in space if own.axes[own.shown[n]].name.lower() != "z"][-2:]
    shapes = pyramids.level_shapes(
        shape, plane, len(picture) or (own.levels if own.levels > 1 else None)
    )
    return [
        own.halved([own.shown[n] for n in plane], level) for level in range(len(shapes))
    ], shapes


def create_levels(
    folder: Path, shapes: Sequence[Sequence[int]], dtype: Any, chunks: Sequence[int], header: Header
) -> list[Stored]:
    """Empty arrays 0, 1, ... in `folder`, or one that is `folder` itself if it needs no group."""
    axes = header.multiscale.axes if header.multiscale else None
    shown = header.multiscale.shown if header.multiscale else range(len(chunks))

    def stored(lengths: Sequence[int]) -> tuple[int, ...]:
        by_axis = dict(zip(shown, lengths, strict=True))
        return tuple(by_axis.get(k, 1) for k in range(len(axes or shown)))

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
    levels, shapes = _pyramid(path, multiscale, shape)
    header = replace(header, multiscale=levels[0])
    attributes = ngff.describe(levels, dtype.kind != "f", header.zarr_format)
    zarr.create_group(folder, zarr_format=header.zarr_format, attributes=attributes)
    return create_levels(folder, shapes, np.uint8 if dtype.kind == "b" else dtype, chunks, header)


def write(folder: Path, path: Path, image: Image) -> None:
    array = image.array
    side = 2 ** round(math.log2(_CHUNK_PIXELS) / array.ndim)
    # Equal chunks, as one that juts out of the image is padded and compressed whole.
    chunks = [math.ceil(length / math.ceil(length / side)) for length in array.shape]
    for level in create(folder, path, image, chunks):
        array = pyramids.shrunk(array, level.shape)
        level[()] = array


def _is_consolidated(folder: Path) -> bool:
    return zarr.open_group(folder, mode="r").metadata.consolidated_metadata is not None


def announce(path: Path) -> None:
    """Lists a finished label image in its group, where viewers look for it."""
    folder, zarr_format = path.absolute().parent, zarr.open(path, mode="r").metadata.zarr_format
    holders = [
        each
        for each in path.absolute().parents[:3]
        if stores.is_node(each) and _is_consolidated(each)
    ]
    group = zarr.open_group(folder, mode="a", zarr_format=zarr_format)
    fields = ngff.fields(group.attrs)
    names = list(dict.fromkeys([*fields.get("labels", ()), path.name]))
    group.attrs.update(ngff.attributes(fields | {"labels": names}, zarr_format))
    with warnings.catch_warnings(action="ignore"):
        for holder in holders:
            zarr.consolidate_metadata(holder)
