"""NIfTI 1 and 2, through nibabel."""

from pathlib import Path
from typing import IO, Any

import nibabel
import numpy as np

from topovote.io.image import Array, Image, spacing_of, with_normal
from topovote.io.streams import check_size, gzip_reader, gzip_writer, read_array, read_to_end

_MILLIMETRES = {1: 1e3, 3: 1e-3}


def _unit(header: Any) -> float:
    return _MILLIMETRES.get(int(header["xyzt_units"]) % 8, 1.0)


def _affine(header: Any) -> Array | None:
    if not (header["sform_code"] or header["qform_code"]):
        return None
    affine: Array = np.diag([_unit(header)] * 3 + [1.0]) @ header.get_best_affine()
    return affine if affine[:3, 2].any() else with_normal(affine)


def _read_header(stream: IO[bytes]) -> Any:
    start = stream.read(nibabel.Nifti2Header.sizeof_hdr)
    stream.seek(0)
    for version in (nibabel.Nifti2Header, nibabel.Nifti1Header):
        if version.may_contain_header(start):
            return version.from_fileobj(stream)
    raise ValueError("no NIfTI header")


def read(path: Path, max_bytes: int) -> Image:
    with open(path, "rb") as file:
        stream = gzip_reader(file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        header = _read_header(stream)
        shape, dtype = header.get_data_shape(), header.get_data_dtype()
        slope, intercept = header.get_slope_inter()
        scaled = slope is not None and (slope, intercept) != (1, 0)
        check_size(shape, np.result_type(dtype, np.float32) if scaled else dtype, max_bytes)
        stream.seek(max(header.get_data_offset(), header.single_vox_offset))
        shape = shape[:3] + tuple(length for length in shape[3:] if length > 1)
        array = read_array(stream, shape, dtype, "F")
        if stream is not file:
            read_to_end(stream)
    if scaled:
        array = array * np.float32(slope) + np.float32(intercept)
    affine = _affine(header)
    spacing = tuple(float(step) * _unit(header) for step in header.get_zooms()[:3])
    if affine is not None:
        spacing = spacing_of(affine, array.ndim)
    return Image(array, axes="xyz", affine=affine, spacing=spacing, header=header)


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
    stored = _affine(header)
    if stored is not None and image.affine is not None and not np.array_equal(stored, image.affine):
        # Padding has moved the first voxel.
        shift = np.rint(np.linalg.solve(stored, image.affine))
        if header["sform_code"]:
            header.set_sform(header.get_sform() @ shift, int(header["sform_code"]))
        if header["qform_code"]:
            header.set_qform(header.get_qform() @ shift, int(header["qform_code"]))
    return header


def write(file: IO[bytes], suffix: str, image: Image) -> None:
    header = _header_for(image)
    array = image.array
    array = array.astype({"?": "B", "e": "f"}.get(array.dtype.char, array.dtype), copy=False)
    stored = header.get_data_shape()
    if array.ndim == 3 and set(stored[3:]) == {1}:
        array = array.reshape(array.shape + stored[3:])
    if array.dtype.kind != header.get_data_dtype().kind:
        # The display range and the intent were those of other content.
        header["cal_min"] = header["cal_max"] = header["intent_code"] = 0
    header.set_data_dtype(array.dtype)
    header.set_slope_inter(1, 0)
    version = nibabel.Nifti2Image if header.sizeof_hdr > 348 else nibabel.Nifti1Image
    volume: Any = version(array, None, header)
    if suffix == ".nii":
        volume.to_stream(file)
    else:
        with gzip_writer(file) as stream:
            volume.to_stream(stream)
