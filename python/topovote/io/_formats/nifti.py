"""NIfTI 1 and 2, and FreeSurfer's MGH, through nibabel."""

import contextlib
import functools
import io
from pathlib import Path
from typing import IO, Any, NamedTuple

import nibabel
import numpy as np

from topovote.io._errors import FileError
from topovote.io._formats import caret
from topovote.io._image import Array, Image, Segment, spacing_of, with_normal
from topovote.io._streams import (
    check_size,
    gzip_reader,
    gzip_writer,
    read_array,
    read_to_end,
    write_array,
)

_MILLIMETRES = {1: 1e3, 3: 1e-3}
_HEADER_BYTES = 1 << 28
_SCANNER = 1
# The share of a voxel by which the two forms may differ through rounding.
_ROUNDING = 0.01


def _unit(header: Any) -> float:
    return _MILLIMETRES.get(int(header["xyzt_units"]) % 8, 1.0)


def _forms(header: Any) -> tuple[Array | None, Array | None]:
    """The affine, and the other one if qform and sform disagree. Then ITK's choice is first."""
    if not (header["sform_code"] or header["qform_code"]):
        return None, None

    def in_millimetres(form: Array) -> Array:
        affine: Array = np.diag([_unit(header)] * 3 + [1.0]) @ form
        return affine if affine[:3, 2].any() else with_normal(affine)

    best = in_millimetres(header.get_best_affine())
    if header["sform_code"] and header["qform_code"]:
        # A quaternion that is no rotation, or a negative spacing, leaves only the sform.
        with contextlib.suppress(ValueError, nibabel.spatialimages.HeaderDataError):
            qform = in_millimetres(header.get_qform())
            if np.abs(qform - best).max() > _ROUNDING * min(spacing_of(best, 3)):
                return (best, qform) if header["sform_code"] == _SCANNER else (qform, best)
    return best, None


def _label_table(header: Any) -> tuple[Segment, ...] | None:
    return next(filter(None, (caret.parse(each.content) for each in header.extensions)), None)


@functools.lru_cache(maxsize=16)
def _checked(version: Any, block: bytes) -> Any:
    """On a small file the checks take longest, and the members of a case often share a header."""
    return version(block)


class _Layout(NamedTuple):
    """`scaling` is the slope and the intercept, unless they change nothing."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    scaling: tuple[float, float] | None
    forms: tuple[Array | None, Array | None]
    spacing: tuple[float, ...]


@functools.lru_cache(maxsize=16)
def _layout(version: Any, block: bytes) -> _Layout:
    header = version(block, check=False)
    shape, scaling, forms = header.get_data_shape(), header.get_slope_inter(), _forms(header)
    if forms[0] is None:
        spacing = tuple(float(step) * _unit(header) for step in header.get_zooms()[:3])
    else:
        spacing = spacing_of(forms[0], len(shape))
    is_scaled = scaling[0] is not None and scaling != (1, 0)
    return _Layout(shape, header.get_data_dtype(), scaling if is_scaled else None, forms, spacing)


def _read_header(stream: IO[bytes]) -> Any:
    start = stream.read(nibabel.Nifti1Header.single_vox_offset)
    version: Any = nibabel.Nifti1Header
    if start[4:7] in (b"n+2", b"ni2"):
        version = nibabel.Nifti2Header
        start += stream.read(version.single_vox_offset - len(start))
    elif start[344:347] not in (b"n+1", b"ni1"):
        raise ValueError("no NIfTI header")
    header = _checked(version, start[: version.sizeof_hdr]).copy()
    if rest := stream.read(min(max(header.get_data_offset() - len(start), 0), _HEADER_BYTES)):
        if len(rest) == _HEADER_BYTES:
            raise FileError(f"its header takes more than {_HEADER_BYTES:,} bytes")
        return version.from_fileobj(io.BytesIO(start + rest))
    return header


def _read_mgh(stream: IO[bytes], max_bytes: int) -> Image:
    # The tags after the voxels are not needed, and nibabel's own reader would seek to them.
    start = stream.read(nibabel.freesurfer.mghformat.DATA_OFFSET)
    header = nibabel.freesurfer.mghformat.MGHHeader(start)
    shape, dtype = tuple(map(int, header.get_data_shape())), header.get_data_dtype()
    check_size(shape, dtype, max_bytes)
    array, affine = read_array(stream, shape, dtype, "F"), header.get_affine().astype(float)
    while stream.read(1 << 20):
        pass
    series = 3 if array.ndim > 3 else None
    return Image(
        array, axes="xyz", affine=affine, spacing=spacing_of(affine, 3), channel_axis=series
    )


def read(path: Path, max_bytes: int) -> Image:
    with open(path, "rb") as file:
        stream = gzip_reader(file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        if path.suffix.lower() in (".mgz", ".mgh"):
            return _read_mgh(stream, max_bytes)
        header = _read_header(stream)
        version: Any = type(header)
        shape, dtype, scaling, forms, spacing = _layout(version, header.binaryblock)
        check_size(shape, np.result_type(dtype, np.float32) if scaling else dtype, max_bytes)
        shape = shape[:3] + tuple(length for length in shape[3:] if length > 1)
        array = read_array(stream, shape, dtype, "F")
        if stream is not file:
            read_to_end(stream)
    if scaling:
        array = array * np.float32(scaling[0]) + np.float32(scaling[1])
    affine, other_affine = (None if form is None else form.copy() for form in forms)
    series = 3 if array.ndim > 3 else None
    return Image(
        array,
        axes="xyz",
        affine=affine,
        spacing=spacing,
        header=header,
        channel_axis=series,
        other_affine=other_affine,
        segments=_label_table(header),
    )


def _header_for(image: Image) -> Any:
    if image.header is None:
        wide = max(image.array.shape) > np.iinfo(np.int16).max
        header = nibabel.Nifti2Header() if wide else nibabel.Nifti1Header()
        header.set_data_shape(image.array.shape)
        affine = image.placement()
        header.set_qform(affine, "scanner")
        header.set_sform(affine, "scanner")
        header.set_xyzt_units("mm")
        return header
    header = image.header.copy()
    stored = _forms(header)[0]
    if stored is not None and image.affine is not None and not np.array_equal(stored, image.affine):
        # Padding has moved the first voxel.
        shift = np.rint(np.linalg.solve(stored, image.affine))
        if header["sform_code"]:
            header.set_sform(header.get_sform() @ shift, int(header["sform_code"]))
        if header["qform_code"]:
            header.set_qform(header.get_qform() @ shift, int(header["qform_code"]))
    return header


def _name_labels(header: Any, segments: tuple[Segment, ...] | None) -> None:
    if _label_table(header) != (segments or None):
        header.extensions[:] = [each for each in header.extensions if not caret.parse(each.content)]
        if segments:
            table = nibabel.nifti1.Nifti1Extension(caret.EXTENSION_CODE, caret.compose(segments))
            header.extensions.insert(0, table)


def write(file: IO[bytes], suffix: str, image: Image) -> None:
    header = _header_for(image)
    array = image.array
    stored = header.get_data_shape()
    if array.shape == stored[:3] + tuple(length for length in stored[3:] if length > 1):
        array = array.reshape(stored)
    is_same_shape = array.shape == stored
    if not is_same_shape:
        header.set_data_shape(array.shape)
    # The display range and the intent may have been those of other content.
    if array.dtype.kind != header.get_data_dtype().kind or not (
        image.keeps_legend and is_same_shape
    ):
        header["cal_min"] = header["cal_max"] = 0
        if not (is_same_shape and image.channel_axis):
            header["intent_code"] = 0
    _name_labels(header, image.segments)
    header.set_data_dtype(array.dtype)
    header.set_slope_inter(1, 0)
    header["magic"] = header.single_magic
    header.set_data_offset(0)
    start = io.BytesIO()
    header.write_to(start)
    with contextlib.nullcontext(file) if suffix == ".nii" else gzip_writer(file) as stream:
        stream.write(start.getvalue().ljust(header.get_data_offset(), b"\0"))
        write_array(stream, array.T, header.get_data_dtype())
