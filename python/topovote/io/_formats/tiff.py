"""TIFF, with ImageJ and OME voxel sizes, through tifffile."""

import hashlib
import json
import math
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from topovote.io import _pyramids as pyramids
from topovote.io._errors import FileError
from topovote.io._formats import tiles
from topovote.io._image import Array, Image
from topovote.io._streams import check_size

_MICRONS = ("µm", "μm", "um", "micron", "microns", "\\u00B5m")
_MILLIMETRES = {"m": 1e3, "cm": 10.0, "mm": 1.0, "nm": 1e-6} | dict.fromkeys(_MICRONS, 1e-3)
_JPEG = (6, 7, 33007, 34892)
_ORIENTATION = 274
_ASIDES = ("label", "label image", "macro", "macro image", "overview", "thumbnail")
_RESOLUTION_MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0, 5: 1e-3}
# A coarser resolution is a program's default, or meant for a printer.
_SLIDE_PIXEL = 0.02


def _calibration(tiff: Any) -> tuple[dict[str, Any], dict[str, float]]:
    """The metadata to write back, and the millimetres along each axis that has a known unit."""
    metadata: dict[str, Any] = {}
    sizes = {}
    if tiff.is_ome:
        pixels = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels")
        attributes = {} if pixels is None else pixels.attrib
        metadata = {name: value for name, value in attributes.items() if "PhysicalSize" in name}
        for axis in "ZYX":
            name = f"PhysicalSize{axis}"
            sizes[axis] = (float(metadata.get(name, 0)), metadata.get(f"{name}Unit", "µm"))
    elif tiff.is_imagej:
        stored = tiff.imagej_metadata
        metadata = {name: stored[name] for name in ("spacing", "unit") if name in stored}
        x, y = (1 / per_unit if per_unit else 0 for per_unit in tiff.pages[0].resolution)
        steps = {"Z": stored.get("spacing", 1), "Y": y, "X": x}
        sizes = {axis: (step, stored.get("unit")) for axis, step in steps.items()}
    elif (page := tiff.pages[0]).is_tiled and min(page.resolution) > 0:
        x, y = (_RESOLUTION_MILLIMETRES.get(page.resolutionunit, 0) / n for n in page.resolution)
        sizes = {"Y": (y, "mm"), "X": (x, "mm")} if max(x, y) < _SLIDE_PIXEL else {}
    known = {axis: step * _MILLIMETRES.get(unit, 0) for axis, (step, unit) in sizes.items()}
    return metadata, known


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
    if math.prod(shape) > tiff.series[0].size:
        raise EOFError("it has fewer pages than it declares")


def _parts(tiff: Any) -> list[Any]:
    _check_declared_shape(tiff)
    # A stack that was appended page by page is one series per page.
    parts = [part for part in tiff.series if not part.keyframe.is_reduced] or tiff.series
    # An OME slide may come with small pictures of its label and its glass.
    return [parts[0], *(part for part in parts[1:] if part.name.lower() not in _ASIDES)]


def _described(tiff: Any, page: Any, array: Any, colour: bool = False) -> Image:
    palette = None
    if page.photometric == 3 and page.colormap is not None:
        palette = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
    metadata, sizes = _calibration(tiff)
    spacing = tuple(sizes.get(axis, 0.0) for axis in "ZYX"[-(array.ndim - colour) :])
    header = {
        "ome": tiff.is_ome,
        "imagej": tiff.is_imagej,
        "metadata": metadata,
        "white_is_zero": page.photometric == 0,
        "resolution": (page.resolution, page.resolutionunit),
    }
    return Image(
        array,
        axes="zyx",
        spacing=spacing if all(spacing) else None,
        colour=colour,
        palette=palette,
        lossy=page.compression in _JPEG,
        tiled=page.is_tiled,
        header=header,
        orientation=int(page.tags.valueof(_ORIENTATION, 1)),
    )


def open_lazily(path: Path, key: str | None) -> Image | None:
    """None unless it is one image of tiled pages, whose numbers are the mask's own."""
    with tifffile.TiffFile(path, _multifile=False) as tiff:
        if not tiff.pages.first.is_tiled:
            return None
        series, *others = _parts(tiff)
        page = series.keyframe
        is_plain = page.photometric in (0, 1) and page.compression not in _JPEG
        is_plain &= page.tags.valueof(_ORIENTATION, 1) == 1
        if others or not (page.is_tiled and is_plain and page.ndim == 2):
            return None
        shape = (*(n for n in series.shape[:-2] if n > 1), *page.shape)
        if len(shape) > 3 or shape != series.shape[-len(shape) :]:
            return None
        _check_complete(series, tiff.filehandle.size)
        return _described(tiff, page, tiles.Tiles(path, shape, page))


def _check_colours(page: Any) -> None:
    """Samples of other colour models would pass for RGB, or for slices."""
    # The JPEG codec turns YCbCr into RGB.
    is_known = page.photometric in (0, 1, 2) or (
        page.photometric == 6 and page.compression in _JPEG
    )
    is_cmyk = page.photometric == 5 and page.samplesperpixel == 4 and page.dtype == np.uint8
    if page.samplesperpixel > 1 and not (is_known or is_cmyk):
        model = getattr(page.photometric, "name", page.photometric)
        raise FileError(f"has {page.samplesperpixel} channels of {model}; save it as grey or RGB")


def _from_cmyk(inks: Array) -> Array:
    light = 255 - inks.astype(np.uint16)
    return (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)


def read(path: Path, max_bytes: int) -> Image:
    with tifffile.TiffFile(path, _multifile=False) as tiff:
        parts = _parts(tiff)
        first, page = parts[0], parts[0].keyframe
        if any((part.shape, part.dtype) != (first.shape, first.dtype) for part in parts):
            raise FileError(f"holds {len(parts)} images of different shapes or types")
        check_size((len(parts),) * (len(parts) > 1) + first.shape, first.dtype, max_bytes)
        _check_colours(page)
        for part in parts:
            _check_complete(part, tiff.filehandle.size)
        array, axes = first.asarray(maxworkers=1), first.axes
        if len(parts) > 1:
            array, axes = np.stack([array, *(part.asarray() for part in parts[1:])]), f"Z{axes}"
        # Unless told otherwise, tifffile saves a stack of 3 or 4 slices as planes of colour.
        is_stack = tiff.is_shaped and not axes.endswith("S")
        is_alpha = page.samplesperpixel == 2 and any(page.extrasamples)
        colour = "S" in axes and not is_stack and (page.photometric in (2, 5, 6) or is_alpha)
        if colour:
            array = np.moveaxis(array, axes.index("S"), -1)
            array = _from_cmyk(array) if page.photometric == 5 else array
        while array.ndim - colour > 3 and 1 in array.shape:
            array = array.squeeze(array.shape.index(1))
        return _described(tiff, page, array, colour)


def write(
    file: IO[bytes], suffix: str, image: Image, levels: Sequence[Any] = (), threads: int = 1
) -> None:
    """With `levels`, which are read in pieces, `image.array` gives only the shape and dtype."""
    array, header = image.array if levels else np.ascontiguousarray(image.array), image.header or {}
    is_pyramid = bool(levels) or (image.tiled and not image.colour)
    metadata = dict(header.get("metadata", {}))
    # ImageJ's own format has no tiles.
    is_foreign = not header or (is_pyramid and header["imagej"])
    ome = (
        suffix.startswith(".ome") or header.get("ome", False) or bool(image.spacing and is_foreign)
    )
    imagej = not (ome or is_pyramid) and header.get("imagej", False) and array.dtype.char in "BHhf"
    if ome:
        if array.dtype.kind in "iu" and array.itemsize == 8:
            stored = levels[0] if levels else array
            ends = [end for tile in tiles.in_order(stored) for end in (tile.min(), tile.max())]
            dtype = np.result_type(*map(np.min_scalar_type, (min(ends), max(ends))))
            array = array.astype(dtype)
        if not header.get("ome"):
            # Slide viewers expect micrometres.
            metadata, (unit, per_mm) = {}, ("µm", 1e3) if is_pyramid else ("mm", 1)
            for axis, step in zip("XYZ", reversed(image.spacing or ()), strict=False):
                metadata |= {f"PhysicalSize{axis}": step * per_mm, f"PhysicalSize{axis}Unit": unit}
        # The default identifier holds the time, and equal content must give equal files.
        digest = hashlib.sha256()
        for part in tiles.in_order(levels[-1]) if levels else [array]:
            digest.update(np.ascontiguousarray(part).data)
        metadata["UUID"] = str(uuid.UUID(bytes=digest.digest()[:16]))
    if ome or imagej:
        metadata["axes"] = "CZYX"[-(array.ndim - image.colour) :] + "S" * image.colour
    options: dict[str, Any] = {"photometric": "minisblack"}
    if image.colour and array.shape[-1] == 2:
        options |= {"planarconfig": "contig", "extrasamples": ["unassalpha"]}
    elif image.colour:
        options["photometric"] = "rgb"
    elif image.palette is not None and array.dtype.char in "BH" and not ome:
        colormap = np.zeros((3, 256**array.itemsize), np.uint16)
        colormap[:, : len(image.palette)] = image.palette.T.astype(np.uint16) * 257
        options = {"photometric": "palette", "colormap": colormap}
    elif header.get("white_is_zero") and array.dtype.kind != "f" and not imagej:
        options["photometric"] = "miniswhite"
    if header and all(header["resolution"][0]):
        options["resolution"], options["resolutionunit"] = header["resolution"]
    if image.orientation != 1:
        options["extratags"] = [(_ORIENTATION, "H", 1, image.orientation, False)]
    if not is_pyramid:
        tifffile.imwrite(
            file, array, ome=ome, imagej=imagej, metadata=metadata, compression="zlib", **options
        )
        return
    if not levels:
        count = len(pyramids.level_shapes(array.shape, range(array.ndim)[-2:]))
        levels = [array[..., :: 2**level, :: 2**level] for level in range(count)]
    tiles.write_pyramid(file, levels, array.dtype, ome, threads, metadata=metadata, **options)
