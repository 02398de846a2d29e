"""TIFF, with ImageJ and OME voxel sizes, through tifffile."""

import hashlib
import json
import math
import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import tifffile

from topovote.io import _pyramids as pyramids
from topovote.io._errors import FileError
from topovote.io._formats import tiff_tags, tiles
from topovote.io._formats.geotiff import Geo
from topovote.io._formats.tiff_tags import JPEG, Header
from topovote.io._image import Array, Image
from topovote.io._streams import check_size

_ORIENTATION = 274
# Quicker than the usual level of compression, for files that are only a little larger.
_LEVEL = 3
_ASIDES = ("label", "label image", "macro", "macro image", "overview", "thumbnail")
# tifffile's letters for time, channels, samples, wavelengths and separate images.
_NOT_SPACE = "TCSER"


def _check_complete(series: Any, file_size: int) -> None:
    # tifffile fills in what is missing with zeros.
    for page in series:
        if page is None:
            raise ValueError("a page is missing")
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > file_size:
            raise EOFError("the file ends before its pixels do")


def _check_declared_shape(tiff: Any) -> None:
    # Of a stack that was cut short, newer tifffile gives the first page with a mere warning.
    description = tiff.pages.first.shaped_description or ""
    shape = json.loads(description)["shape"] if description.startswith("{") else ()
    if tiff.is_shaped and math.prod(shape) > tiff.series[0].size:
        raise EOFError("it has fewer pages than it declares")


def _parts(tiff: Any) -> tuple[list[Any], list[Any]]:
    """The images, and the masks in which GDAL marks where they have data."""
    _check_declared_shape(tiff)
    # A stack that was appended page by page is one series per page.
    parts = [part for part in tiff.series if not part.keyframe.is_reduced] or tiff.series
    # An OME slide may come with small pictures of its label and its glass.
    others = [part for part in parts[1:] if part.name.lower() not in _ASIDES]
    masks = [part for part in others if part.keyframe.is_mask]
    return [parts[0], *(part for part in others if not part.keyframe.is_mask)], masks


def _described(tiff: Any, page: Any, array: Any, axes: str) -> Image:
    """`axes` has a letter for each axis of `array` but that of its colours."""
    palette = None
    if page.photometric == 3 and page.colormap is not None:
        palette = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
    others = (k for k, axis in enumerate(axes) if axis in _NOT_SPACE and array.shape[k] > 1)
    channel_axis = next(others, None)
    metadata, sizes = tiff_tags.calibration(tiff)
    steps = tuple(
        sizes.get(axis, 0.0) for axis in "ZYX"[-(len(axes) - (channel_axis is not None)) :]
    )
    header = Header(
        page.is_ome,
        tiff.is_imagej,
        metadata,
        page.photometric == 0,
        (page.resolution, page.resolutionunit),
        "T" if channel_axis is not None and axes[channel_axis] == "T" else "C",
        Geo.of(page),
    )
    return Image(
        array,
        axes="zyx",
        spacing=steps if all(steps) else None,
        partial_spacing=steps if any(steps) else None,
        colour=array.ndim > len(axes),
        palette=palette,
        lossy=tiff_tags.is_lossy(tiff, page),
        tiled=page.is_tiled,
        header=header,
        orientation=int(page.tags.valueof(_ORIENTATION, 1)),
        channel_axis=channel_axis,
        no_data=tiff_tags.no_data(page),
    )


def open_lazily(path: Path, key: str | None) -> Image | None:
    """None unless it is one image of tiled pages, whose numbers are the mask's own."""
    with tiff_tags.opened(path) as tiff:
        if not tiff.pages.first.is_tiled:
            return None
        (series, *others), masks = _parts(tiff)
        page = series.keyframe
        if others or masks or not (page.is_tiled and page.photometric in (0, 1) and page.ndim == 2):
            return None
        shape = (*(n for n in series.shape[:-2] if n > 1), *page.shape)
        if len(shape) > 3 or shape != series.shape[-len(shape) :]:
            return None
        _check_complete(series, tiff.filehandle.size)
        image = _described(tiff, page, tiles.Tiles(path, shape, page), series.axes[-len(shape) :])
        return None if image.lossy or image.orientation != 1 else image


def _check_colours(page: Any) -> None:
    """Samples of other colour models would pass for RGB, or for slices."""
    # The JPEG codec turns YCbCr into RGB.
    is_known = page.photometric in (0, 1, 2) or (page.photometric == 6 and page.compression in JPEG)
    is_cmyk = page.photometric == 5 and page.samplesperpixel == 4 and page.dtype == np.uint8
    if page.samplesperpixel > 1 and not (is_known or is_cmyk):
        model = getattr(page.photometric, "name", page.photometric)
        raise FileError(f"has {page.samplesperpixel} channels of {model}; save it as grey or RGB")


def _from_cmyk(inks: Array) -> Array:
    light = 255 - inks.astype(np.uint16)
    return (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)


def read(path: Path, max_bytes: int) -> Image:
    with tiff_tags.opened(path) as tiff:
        parts, masks = _parts(tiff)
        first, page = parts[0], parts[0].keyframe
        if any((part.shape, part.dtype) != (first.shape, first.dtype) for part in parts):
            raise FileError(f"holds {len(parts)} images of different shapes or types")
        check_size((len(parts),) * (len(parts) > 1) + first.shape, first.dtype, max_bytes)
        _check_colours(page)
        for part in parts:
            _check_complete(part, tiff.filehandle.size)
        array, axes = first.asarray(maxworkers=1), first.axes
        if len(parts) > 1:
            array = np.stack([array, *(part.asarray() for part in parts[1:])])
            axes = ("R" if tiff.is_ome else "Z") + axes
        # Unless told otherwise, tifffile saves a stack of 3 or 4 slices as planes of colour.
        is_stack = tiff.is_shaped and not axes.endswith("S")
        is_alpha = page.samplesperpixel == 2 and any(page.extrasamples)
        colour = "S" in axes and not is_stack and (page.photometric in (2, 5, 6) or is_alpha)
        if colour:
            array = np.moveaxis(array, axes.index("S"), -1)
            array = _from_cmyk(array) if page.photometric == 5 else array
        axes = axes.replace("S", "" if colour else "Z" if is_stack else "S")
        while len(axes) > 3 and 1 in array.shape[: len(axes)]:
            spare = array.shape.index(1)
            array, axes = array.squeeze(spare), axes[:spare] + axes[spare + 1 :]
        image = _described(tiff, page, array, axes)
        for mask in masks[:1]:
            _check_complete(mask, tiff.filehandle.size)
            if mask.shape != array.shape[: len(axes)][-2:]:
                raise FileError("its mask of valid pixels has another shape than its pixels")
            missing = np.broadcast_to(mask.asarray() == 0, array.shape[: len(axes)])
            image = replace(image, missing=missing)
        return image


def _with_no_data(image: Image) -> tuple[Array, Array | None, list[Any]]:
    """The pixels, a mask of the valid ones if no value can mark the rest, and the value's tag."""
    array, value, missing = image.array, image.no_data, image.missing
    if missing is not None and missing.shape != array.shape[: array.ndim - image.colour]:
        missing = None
    if value is not None and not image.colour:
        with np.errstate(invalid="ignore"):
            fill = np.array(value).astype(array.dtype)
        is_taken = value and missing is not None and (array[~missing] == fill).any()
        if np.array_equal(fill, value, equal_nan=True) and not is_taken:
            marked = array if missing is None else np.where(missing, fill, array)
            return marked, None, [(tiff_tags.NO_DATA, "s", 0, f"{value:.17g}", False)]
    return array, None if missing is None or missing.ndim > 2 else ~missing, []


def _lettered(image: Image, array: Array, imagej: bool, by_plane: bool) -> tuple[Array, str]:
    """The array and the letters of its axes. An axis of classes moves if it must."""
    ndim, axis = array.ndim - image.colour, image.channel_axis
    if axis is None:
        return array, "CZYX"[-ndim:]
    letter = image.header.channel if image.header else "C"
    # ImageJ has its channels just before the planes.
    place = ndim - 3 if imagej and letter == "C" else 0 if by_plane and axis > ndim - 3 else axis
    space = "ZYX"[1 - ndim :]
    moved = array if place == axis else np.moveaxis(array, axis, place)
    return moved, space[:place] + letter + space[place:]


def _ome_sizes(steps: Sequence[float], is_slide: bool) -> dict[str, Any]:
    # Slide viewers expect micrometres.
    unit, per_mm = ("µm", 1e3) if is_slide else ("mm", 1)
    sizes: dict[str, Any] = {}
    for axis, step in zip("XYZ", reversed(steps), strict=False):
        if step:
            sizes |= {f"PhysicalSize{axis}": step * per_mm, f"PhysicalSize{axis}Unit": unit}
    return sizes


def _display(image: Image, ome: bool, imagej: bool) -> dict[str, Any]:
    """tifffile's options for how the numbers are shown."""
    array = image.array
    if image.colour and array.shape[-1] == 2:
        return {
            "photometric": "minisblack",
            "planarconfig": "contig",
            "extrasamples": ["unassalpha"],
        }
    if image.colour:
        return {"photometric": "rgb"}
    if image.palette is not None and array.dtype.char in "BH" and not ome:
        colormap = np.zeros((3, 256**array.itemsize), np.uint16)
        colormap[:, : len(image.palette)] = image.palette.T.astype(np.uint16) * 257
        return {"photometric": "palette", "colormap": colormap}
    is_white = image.header and image.header.white_is_zero and array.dtype.kind != "f"
    return {"photometric": "miniswhite" if is_white and not imagej else "minisblack"}


def write(
    file: IO[bytes], suffix: str, image: Image, levels: Sequence[Any] = (), threads: int = 1
) -> None:
    """With `levels`, which are read in pieces, `image.array` gives only the shape and dtype."""
    header = image.header or Header()
    array, valid, tags = _with_no_data(image)
    # GDAL looks for classes among the samples of one page.
    has_bands = header.geo and image.channel_axis is not None and array.ndim == 3 and not levels
    is_pyramid = bool(levels) or (image.tiled and not (image.colour or has_bands) and valid is None)
    metadata = dict(header.metadata)
    # ImageJ's own format has no tiles, and few dtypes.
    imagej = header.imagej and not is_pyramid and array.dtype.char in "BHhf"
    is_foreign = not image.header or (header.imagej and not imagej)
    ome = suffix.startswith(".ome") or header.ome or bool(image.steps and is_foreign)
    imagej &= not ome
    array, axes = _lettered(image, array, imagej, ome or imagej or is_pyramid)
    array = array if levels else np.ascontiguousarray(array)
    if ome:
        if array.dtype.kind in "iu" and array.itemsize == 8:
            stored = levels[0] if levels else array
            ends = [end for tile in tiles.in_order(stored) for end in (tile.min(), tile.max())]
            dtype = np.result_type(*map(np.min_scalar_type, (min(ends), max(ends))))
            array = array.astype(dtype)
        if not header.ome:
            metadata = _ome_sizes(image.steps, is_pyramid)
        # The default identifier holds the time, and equal content must give equal files.
        digest = hashlib.sha256()
        for part in tiles.in_order(levels[-1]) if levels else [array]:
            digest.update(np.ascontiguousarray(part).data)
        metadata["UUID"] = str(uuid.UUID(bytes=digest.digest()[:16]))
    if ome or imagej or image.channel_axis is not None:
        metadata["axes"] = axes + "S" * image.colour
    options = _display(image, ome, imagej)
    if has_bands := has_bands and not (ome or imagej or image.colour):
        options["planarconfig"] = "contig" if image.channel_axis == 2 else "separate"
    if header.resolution and all(header.resolution[0]):
        options["resolution"], options["resolutionunit"] = header.resolution
    if image.orientation != 1:
        tags.append((_ORIENTATION, "H", 1, image.orientation, False))
    options["extratags"] = [*tags, *(header.geo.tags if header.geo else ())]
    if not is_pyramid:
        # OME and ImageJ have no place for a mask page.
        has_mask = valid is not None and not (ome or imagej)
        options |= {"compression": "zlib", "metadata": None if has_mask or has_bands else metadata}
        with tifffile.TiffWriter(
            file, bigtiff=array.nbytes >= 2**32 and not imagej, ome=ome, imagej=imagej
        ) as tiff:
            tiff.write(array, compressionargs={"level": _LEVEL}, **options)
            if has_mask:
                tiff.write(
                    valid, photometric="mask", subfiletype=4, metadata=None, compression="zlib"
                )
        return
    if not levels:
        count = len(pyramids.level_shapes(array.shape, range(array.ndim)[-2:]))
        levels = [array[..., :: 2**level, :: 2**level] for level in range(count)]
    tiles.write_pyramid(file, levels, array.dtype, ome, threads, metadata=metadata, **options)
