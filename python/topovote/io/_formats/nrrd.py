"""NRRD and 3D Slicer's .seg.nrrd, through pynrrd."""

import bz2
import contextlib
import io
import re
import string
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote, unquote_to_bytes

import nrrd
import numpy as np

from topovote.io._errors import FileError
from topovote.io._image import LPS_TO_RAS, Array, Image, Segment, spacing_of, with_normal
from topovote.io._streams import (
    check_size,
    file_beside,
    gzip_reader,
    gzip_writer,
    read_array,
    read_to_end,
)
from topovote.io._units import millimetres

_SEGMENT_FIELD = re.compile(r"Segment(\d+)_(.+)")
_SPACES = {"ras": (1, 1, 1), "right-anterior-superior": (1, 1, 1)}
_SPACES |= {"las": (-1, 1, 1), "left-anterior-superior": (-1, 1, 1)}
_DECODERS: dict[str, Any] = {"gzip": gzip_reader, "gz": gzip_reader}
_DECODERS |= {"bzip2": bz2.BZ2File, "bz2": bz2.BZ2File}
_SKIPS = ("line skip", "lineskip", "byte skip", "byteskip")
_PER_AXIS = {"kinds", "spacings", "thicknesses", "centerings", "labels", "units"}
_PER_AXIS |= {"axis mins", "axis maxs"}
_OFFSET = "Segmentation_ReferenceImageExtentOffset"


def _to_ras(header: dict[str, Any]) -> Array:
    signs = _SPACES.get(header.get("space", "").lower(), (-1, -1, 1))
    units = [millimetres(unit) or 1.0 for unit in header.get("space units") or ["mm"]]
    return np.diag([*np.multiply(signs, (units + units[-1:] * 2)[:3]), 1.0])


def _per_axis(header: dict[str, Any], name: str) -> list[float]:
    """A field of the older kind, in millimetres, for the axes that have a spacing."""
    spacings = header.get("spacings", ())
    units = header.get("units") or ["mm"] * len(spacings)
    fields = zip(header.get(name, ()), spacings, units, strict=False)
    return [float(v) * (millimetres(unit) or 1) for v, step, unit in fields if np.isfinite(step)]


def _directions(header: dict[str, Any]) -> dict[int, Array]:
    """The step along each spatial axis."""
    rows = enumerate(header.get("space directions", ()))
    return {axis: row for axis, row in rows if row is not None and not np.isnan(row).all()}


def _affine(header: dict[str, Any]) -> Array | None:
    steps = np.array(list(_directions(header).values()))[:3]
    origin = header.get("space origin", np.zeros(3))
    if not steps.size:
        spacings, lows = _per_axis(header, "spacings")[:3], _per_axis(header, "axis mins")
        if not (np.isfinite(lows).any() or min(spacings, default=0) < 0):
            return None
        steps, origin = np.diag(spacings), np.nan_to_num(lows or origin)
    affine = np.eye(4)
    width = min(steps.shape[1], 3)
    affine[:width, : len(steps)] = steps.T[:width]
    affine[:width, 3] = origin[:width]
    return _to_ras(header) @ (with_normal(affine) if len(steps) == 2 else affine)


def _take_segments(header: dict[str, Any], layered: bool) -> tuple[Segment, ...]:
    found: dict[int, dict[str, str]] = defaultdict(dict)
    for name in list(header):
        if match := _SEGMENT_FIELD.fullmatch(name):
            found[int(match[1])][match[2]] = header.pop(name)
    # Before Slicer 4.11, each segment had a layer of its own and no stated value.
    return tuple(
        Segment(
            fields.get("Name", fields.get("ID", str(index))),
            int(fields.get("Layer", index if layered else 0)),
            int(fields.get("LabelValue", 1)),
            fields,
        )
        for index, fields in sorted(found.items())
    )


def _read_header(file: IO[bytes]) -> dict[str, Any]:
    # Given bytes, pynrrd drops what is not ASCII.
    lines = (line.decode("utf-8", "surrogateescape") for line in iter(file.readline, b""))
    header = dict(nrrd.read_header(lines))
    return header | {"encoding": header["encoding"].lower()}


def _take_voxel_file(path: Path, header: dict[str, Any]) -> Path:
    name = header.pop("data file", None) or header.pop("datafile", None)
    return file_beside(path, name) if name else path


def voxel_file(path: Path) -> Path:
    with open(path, "rb") as file:
        return _take_voxel_file(path, _read_header(file))


def _read_voxels(file: IO[bytes], header: dict[str, Any], max_bytes: int) -> Array:
    # pynrrd names the dtype only by reading a voxel.
    probe = {"type": header["type"], "endian": header.get("endian", "little"), "encoding": "raw"}
    probe |= {"dimension": 1, "sizes": np.array([1])}
    dtype = nrrd.read_data(probe, io.BytesIO(bytes(8))).dtype
    shape = header["sizes"].tolist()
    check_size(shape, dtype, max_bytes)
    if header["encoding"] not in (*_DECODERS, "raw") or any(header.get(name) for name in _SKIPS):
        array: Array = nrrd.read_data(header, file)
        return array.astype(dtype.newbyteorder("="), copy=False)
    # pynrrd inflates without a bound, and accepts a stream that stops before its checksum.
    stream = file if header["encoding"] == "raw" else _DECODERS[header["encoding"]](file)
    array = read_array(stream, shape, dtype, "F")
    if stream is not file:
        read_to_end(stream)
    elif file.read(3).strip(b"\r\n"):
        raise ValueError("it holds more data than its header says")
    return array


def _channel_axis(header: dict[str, Any]) -> int | None:
    spatial = list(_directions(header))[:3] or [
        axis
        for axis, kind in enumerate(header.get("kinds", ["domain"] * header["dimension"]))
        if kind.lower() in ("domain", "space", "none", "???")
    ]
    others = (axis for axis, size in enumerate(header["sizes"]) if size > 1 and axis not in spatial)
    return next(others, None)


def read(path: Path, max_bytes: int) -> Image:
    with open(path, "rb") as file:
        header = _read_header(file)
        voxels = _take_voxel_file(path, header)
        with contextlib.nullcontext(file) if voxels == path else open(voxels, "rb") as stream:
            array = _read_voxels(stream, header, max_bytes)
    affine, spacing = _affine(header), tuple(map(abs, _per_axis(header, "spacings")))
    if affine is not None and _directions(header):
        spacing = spacing_of(affine, len(_directions(header)))
    segments = _take_segments(header, array.ndim == 4)
    is_slicer = segments or any(name.startswith("Segmentation_") for name in header)
    return Image(
        array,
        axes="xyz",
        affine=affine,
        spacing=spacing or None,
        segments=segments if is_slicer else None,
        cropped=bool(is_slicer),
        header=header,
        channel_axis=None if is_slicer else _channel_axis(header),
    )


def _segment_fields(image: Image, moved: bool) -> dict[str, str]:
    fields: dict[str, str] = {}
    layers = image.array if image.array.ndim == 4 else image.array[None]
    whole = " ".join(f"0 {length - 1}" for length in layers.shape[1:])
    for index, segment in enumerate(image.segments or ()):
        # Slicer crops a segment to its extent, so the old one stays only if it holds the layer.
        extent, layer = segment.fields.get("Extent", whole), layers[segment.layer]
        bounds = np.array(extent.split(), int).reshape(-1, 2).clip(-1)
        inside = layer[tuple(slice(max(low, 0), high + 1) for low, high in bounds)]
        if moved or (extent != whole and np.count_nonzero(inside) != np.count_nonzero(layer)):
            extent = whole
        own = {"ID": f"Segment_{index + 1}"} | segment.fields
        own |= {"Name": segment.name, "Extent": extent}
        own |= {"Layer": str(segment.layer), "LabelValue": str(segment.value)}
        fields |= {f"Segment{index}_{name}": value for name, value in own.items()}
    return fields


def _axis_fields(image: Image, steps: Array) -> dict[str, Any]:
    """Layers of segments are the first axis, and other lists are last unless the image says."""
    extra = image.array.ndim - len(steps)
    at = image.channel_axis
    if at is None:
        at = len(steps) if image.header is None and image.segments is None else 0
    return {
        "space directions": np.insert(steps.astype(float), [at] * extra, np.nan, axis=0),
        "kinds": ["domain"] * at + ["list"] * extra + ["domain"] * (len(steps) - at),
    }


def _header_for(image: Image) -> dict[str, Any]:
    ndim = image.array.ndim
    if image.header and len(_directions(image.header)) > ndim:
        # ITK counts the axis of a series as space, and that axis is gone.
        image = replace(image, header=None)
    elif image.header and not _directions(image.header):
        # Only the newer fields can say where padding has moved the first voxel.
        stored = _affine(image.header)
        if image.affine is not None and (stored is None or (stored != image.affine).any()):
            image = replace(image, header=None)
    header = {name: value for name, value in (image.header or {}).items() if name not in _SKIPS}
    moved = False
    if image.header is None and (image.affine is not None or image.spacing):
        lps = LPS_TO_RAS @ image.placement()
        spatial = min(ndim, 3)
        if spatial == 2 and lps[2, :2].any():
            raise FileError("a 2D NRRD cannot hold a tilted slice; write .nii.gz instead")
        # ITK reads a 2D file only if its space is 2D too.
        header |= {"space": "left-posterior-superior"} if spatial == 3 else {"space dimension": 2}
        header |= _axis_fields(image, lps[:spatial, :spatial].T)
        header["space origin"] = lps[:spatial, 3]
    elif (stored := _affine(header)) is not None and image.affine is not None:
        shift = np.rint(np.linalg.solve(stored, image.affine)[:3, 3]).astype(int)
        steps = np.array(list(_directions(header).values()))
        if moved := bool(shift.any()):
            header["space origin"] = header.get("space origin", 0) + shift[: len(steps)] @ steps
            if _OFFSET in header:
                offset = np.array(header[_OFFSET].split(), int) + shift
                header[_OFFSET] = " ".join(map(str, offset))
    if header.get("dimension", ndim) != ndim:
        # An axis of layers or classes has come or gone.
        steps = np.array(list(_directions(header).values()))
        header = {name: value for name, value in header.items() if name not in _PER_AXIS}
        if steps.size:
            header |= _axis_fields(image, steps)
    if image.segments is None:
        return {name: v for name, v in header.items() if not name.startswith("Segmentation_")}
    if image.header is None and image.cropped:
        header["Segmentation_MasterRepresentation"] = "Binary labelmap"
    return header | _segment_fields(image, moved)


def write(file: IO[bytes], suffix: str, image: Image) -> None:
    array = image.array

    def escaped(value: Any) -> Any:
        if isinstance(value, list):
            return [escaped(item) for item in value]
        safe = string.punctuation.replace("%", " ")
        return quote(value, safe, errors="surrogateescape") if isinstance(value, str) else value

    # pynrrd writes ASCII only, stamps the time and compresses slowly, so it lays out a raw file
    # whose text is then restored and whose voxels are compressed here.
    header = {escaped(name): escaped(value) for name, value in _header_for(image).items()}
    with io.BytesIO() as raw:
        nrrd.write(raw, array, header | {"encoding": "raw"})
        content = raw.getvalue()
    end = content.index(b"\n\n") + 2
    text = re.sub(rb"(?m)^#.*\n", b"", content[:end])
    file.write(unquote_to_bytes(text.replace(b"\nencoding: raw\n", b"\nencoding: gzip\n")))
    with gzip_writer(file) as stream:
        stream.write(memoryview(content)[end:])
