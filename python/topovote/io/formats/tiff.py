"""TIFF, with ImageJ and OME voxel sizes, through tifffile."""

import hashlib
import uuid
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from topovote.io.errors import FileError
from topovote.io.image import Image
from topovote.io.streams import check_size

_MICRONS = ("µm", "μm", "um", "micron", "microns", "\\u00B5m")
_MILLIMETRES = {"m": 1e3, "cm": 10.0, "mm": 1.0, "nm": 1e-6} | dict.fromkeys(_MICRONS, 1e-3)
_JPEG = (6, 7, 33007, 34892)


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
    known = {axis: step * _MILLIMETRES.get(unit, 0) for axis, (step, unit) in sizes.items()}
    return metadata, known


def _check_complete(series: Any, file_size: int) -> None:
    # tifffile fills in what is missing with zeros.
    for page in series:
        if page is None:
            raise ValueError("a page is missing")
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > file_size:
            raise EOFError("the file ends before its pixels do")


def read(path: Path, max_bytes: int) -> Image:
    with tifffile.TiffFile(path, _multifile=False) as tiff:
        # A stack that was appended page by page is one series per page.
        parts = [part for part in tiff.series if not part.keyframe.is_reduced] or tiff.series
        first, page = parts[0], parts[0].keyframe
        if any((part.shape, part.dtype) != (first.shape, first.dtype) for part in parts):
            raise FileError(f"holds {len(parts)} images of different shapes or types")
        check_size((len(parts),) * (len(parts) > 1) + first.shape, first.dtype, max_bytes)
        for part in parts:
            _check_complete(part, tiff.filehandle.size)
        array, axes = first.asarray(maxworkers=1), first.axes
        if len(parts) > 1:
            array, axes = np.stack([array, *(part.asarray() for part in parts[1:])]), f"Z{axes}"
        # Unless told otherwise, tifffile saves a stack of 3 or 4 slices as planes of colour.
        is_stack = tiff.is_shaped and not axes.endswith("S")
        is_alpha = page.samplesperpixel == 2 and any(page.extrasamples)
        colour = "S" in axes and not is_stack and (page.photometric in (2, 6) or is_alpha)
        if colour:
            array = np.moveaxis(array, axes.index("S"), -1)
        while array.ndim - colour > 3 and 1 in array.shape:
            array = array.squeeze(array.shape.index(1))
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
            header=header,
        )


def write(file: IO[bytes], suffix: str, image: Image) -> None:
    array, header = np.ascontiguousarray(image.array), image.header or {}
    metadata = dict(header.get("metadata", {}))
    ome = (
        suffix.startswith(".ome") or header.get("ome", False) or bool(image.spacing and not header)
    )
    imagej = not ome and header.get("imagej", False) and array.dtype.char in "BHhf"
    if ome:
        if array.dtype.kind in "iu" and array.itemsize == 8:
            array = array.astype(
                np.result_type(*map(np.min_scalar_type, (array.min(), array.max())))
            )
        if not header.get("ome"):
            metadata = {}
            for axis, step in zip("XYZ", reversed(image.spacing or ()), strict=False):
                metadata |= {f"PhysicalSize{axis}": step, f"PhysicalSize{axis}Unit": "mm"}
        # The default identifier holds the time, and equal content must give equal files.
        metadata["UUID"] = str(uuid.UUID(bytes=hashlib.sha256(array.data).digest()[:16]))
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
    tifffile.imwrite(
        file, array, ome=ome, imagej=imagej, metadata=metadata, compression="zlib", **options
    )
