"""What a TIFF declares about its pixels, and whether that can be believed."""

import contextlib
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import tifffile

from topovote.io._formats.geotiff import Geo
from topovote.io._units import millimetres

NO_DATA = 42113
JPEG = (6, 7, 33007, 34892)
_JPEG_2000 = (33003, 33004, 33005, 34712)
_WEBP = (34927, 50001)
_RESOLUTION_MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0, 5: 1e-3}
# A coarser resolution is a program's default, or meant for a printer.
_SLIDE_PIXEL = 0.02
_IMAGEJ_FIELDS = ("spacing", "unit", "yunit", "zunit", "xorigin", "yorigin", "zorigin", "finterval")


@dataclass(frozen=True)
class Header:
    """`metadata` is OME's or ImageJ's. `channel` is the letter of an axis that is not space."""

    ome: bool = False
    imagej: bool = False
    metadata: dict[str, Any] = field(default_factory=dict)
    white_is_zero: bool = False
    resolution: tuple[tuple[float, float], int] | None = None
    channel: str = "C"
    geo: Geo | None = None


def _shape_is_stale(tiff: Any) -> bool:
    """Programs that crop or split a TIFF copy its description as it was."""
    page = tiff.pages.first
    description = page.shaped_description or ""
    shape = json.loads(description)["shape"] if description.startswith("{") else page.shape
    declared, real = ([n for n in each if n > 1] for each in (shape, page.shape))
    if declared[len(declared) - len(real) :] != real:
        return True
    return page.software != "tifffile.py" and _lost_pages(
        tiff, math.prod(declared) // math.prod(real)
    )


def _lost_pages(tiff: Any, declared: int) -> bool:
    """Whether pages were taken out of it, as opposed to its being cut short."""
    if declared == 1 or len(tiff.pages) == declared:
        return False
    page, file = tiff.pages.first, tiff.filehandle
    # A large stack may list only its first page, and have the pixels of the rest follow.
    if (
        len(tiff.pages) == 1
        and page.is_contiguous
        and file.size >= page.dataoffsets[0] + 2 * page.nbytes
    ):
        return False
    file.seek(tiff.pages.next_page_offset)
    return bool(file.read(4) == bytes(4))


def _ome_is_of_others(tiff: Any) -> bool:
    """Whether its OME-XML is that of a larger image, or would lead tifffile into other files."""
    root, page = ElementTree.fromstring(tiff.ome_metadata), tiff.pages.first
    sizes = [(each.get("SizeX"), each.get("SizeY")) for each in root.findall(".//{*}Pixels")]
    own = root.get("UUID")
    return (str(page.imagewidth), str(page.imagelength)) not in sizes or any(
        each.text != own if own else each.get("FileName", "").lower() != tiff.filename.lower()
        for each in root.findall(".//{*}TiffData/{*}UUID")
    )


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Any]:
    """The file, without any description that is not true of it alone."""
    with tifffile.TiffFile(path) as tiff:
        flags: dict[str, Any] = {"is_shaped": False} if _shape_is_stale(tiff) else {}
        flags |= {"is_ome": False} if tiff.is_ome and _ome_is_of_others(tiff) else {}
        if tiff.is_imagej and _lost_pages(tiff, (tiff.imagej_metadata or {}).get("images", 1)):
            flags["is_imagej"] = False
        if not flags:
            yield tiff
            return
    with tifffile.TiffFile(path, **flags) as tiff:
        yield tiff


def calibration(tiff: Any) -> tuple[dict[str, Any], dict[str, float]]:
    """The metadata to write back, and the millimetres along each axis, or 0 if unknown."""
    metadata: dict[str, Any] = {}
    sizes, page = {}, tiff.pages.first
    if page.is_ome:
        pixels = ElementTree.fromstring(page.description).find(".//{*}Pixels")
        attributes = {} if pixels is None else pixels.attrib
        metadata = {name: value for name, value in attributes.items() if "PhysicalSize" in name}
        for axis in "ZYX":
            name = f"PhysicalSize{axis}"
            sizes[axis] = (float(metadata.get(name, 0)), metadata.get(f"{name}Unit", "µm"))
    elif tiff.is_imagej:
        stored = tiff.imagej_metadata
        metadata = {name: stored[name] for name in _IMAGEJ_FIELDS if name in stored}
        x, y = (1 / per_unit if per_unit else 0 for per_unit in page.resolution)
        for axis, step in {"Z": abs(stored.get("spacing", 1)), "Y": y, "X": x}.items():
            sizes[axis] = (step, stored.get(f"{axis.lower()}unit", stored.get("unit")))
    elif page.is_tiled and min(page.resolution) > 0:
        x, y = (_RESOLUTION_MILLIMETRES.get(page.resolutionunit, 0) / n for n in page.resolution)
        sizes = {"Y": (y, "mm"), "X": (x, "mm")} if max(x, y) < _SLIDE_PIXEL else {}
    return metadata, {axis: step * millimetres(unit) for axis, (step, unit) in sizes.items()}


def no_data(page: Any) -> float | None:
    tag = page.tags.get(NO_DATA)
    try:
        return None if tag is None else float(tag.value.replace(",", "."))
    except ValueError:
        return None


def is_lossy(tiff: Any, page: Any) -> bool:
    """JPEG 2000 and WebP may be either, and say which at the start of each tile."""
    if page.compression not in _JPEG_2000 + _WEBP:
        return page.compression in JPEG
    tiff.filehandle.seek(max(page.dataoffsets))
    start: bytes = tiff.filehandle.read(1024)
    if page.compression in _WEBP:
        return b"VP8L" not in start
    # The wavelet is named 12 bytes into the coding style, and 0 is the one that rounds.
    return start.partition(b"\xff\x4f\xff\x51")[2].partition(b"\xff\x52")[2][11:12] == b"\0"
