"""MetaImage. SimpleITK reads and writes the header, and quicker libraries the compressed voxels."""

import contextlib
import math
import os
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

import imagecodecs
import numpy as np
from isal import isal_zlib

from topovote.io._errors import FileError
from topovote.io._image import LPS_TO_RAS, Array, Image, spacing_of
from topovote.io._streams import check_size, file_beside

_HEADER_END = re.compile(rb"(?m)^ElementDataFile *= *(.+?) *(?:\r?\n|\Z)")
_FIELD = re.compile(r"\s*([^=:]+?)\s*[=:]\s*(.*?)\s*")
_ELEMENT_TYPE = re.compile(r"MET_(U?(CHAR|SHORT|INT|LONG|LONG_LONG)|FLOAT|DOUBLE)(_ARRAY)?")
# How many numbers a field holds, as a power of the number of axes.
_NUMBERS = dict.fromkeys(("DimSize", "ElementSpacing", "Offset", "CenterOfRotation"), 1)
_NUMBERS |= {"TransformMatrix": 2}
_HEADER_BYTES = 1 << 20


def _simpleitk() -> Any:
    try:
        import SimpleITK
    except ImportError:
        raise FileError("MHA needs the mha extra: pip install 'topovote[mha]'") from None
    return SimpleITK


def _is_sound(fields: dict[str, str]) -> bool:
    ndim = int(fields.get("NDims", 0))
    numbers = {name: np.array(fields[name].split(), float) for name in fields.keys() & _NUMBERS}
    return (
        "DimSize" in fields
        and all(length.isdecimal() for length in fields["DimSize"].split())
        and all(len(each) == ndim ** _NUMBERS[name] for name, each in numbers.items())
        and all(np.isfinite(each).all() for each in numbers.values())
        and bool(_ELEMENT_TYPE.fullmatch(fields.get("ElementType", "")))
    )


def _is_true(value: str) -> bool:
    return value.startswith(("T", "t", "1"))


class _Voxels(NamedTuple):
    """Their file, where they start in it, and how many bytes they take if they are compressed."""

    path: Path
    offset: int
    packed: int | None
    is_big_endian: bool


def voxel_file(path: Path) -> Path:
    return _find_voxels(path).path


def _find_voxels(path: Path) -> _Voxels:
    """Given a damaged header, ITK prints its own lines or reads on with zeros."""
    with open(path, "rb") as file:
        start = file.read(_HEADER_BYTES)
    end = _HEADER_END.search(start)
    if end is None:
        raise ValueError("no MetaImage header with voxels after it")
    lines = start[: end.start()].decode("latin-1").split("\n")
    matches = [_FIELD.fullmatch(line) for line in lines if line.strip()]
    fields = {match[1]: match[2] for match in matches if match}
    if not (all(matches) and _is_sound(fields)):
        raise ValueError("its MetaImage header is damaged")
    offset = end.end()
    if end[1].upper() != b"LOCAL":
        path, offset = (
            file_beside(path, os.fsdecode(end[1])),
            max(int(fields.get("HeaderSize", 0)), 0),
        )
    packed = None
    if _is_true(fields.get("CompressedData", "")):
        if offset and "CompressedDataSize" not in fields:
            raise FileError("is compressed but states no CompressedDataSize, which ITK needs")
        packed = int(fields.get("CompressedDataSize", path.stat().st_size))
    order = fields.get("BinaryDataByteOrderMSB", fields.get("ElementByteOrderMSB", ""))
    return _Voxels(path, offset, packed, _is_true(order))


def _inflated(voxels: _Voxels, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """ITK returns wrong voxels from a damaged stream, and only prints a complaint."""
    path, offset, packed, is_big_endian = voxels
    if packed is None or packed > path.stat().st_size - offset:
        raise EOFError("the compressed data end early")
    array = np.empty(math.prod(shape), dtype.newbyteorder(">" if is_big_endian else "<"))
    with open(path, "rb") as file:
        file.seek(offset)
        # No compressor doubles its data, so the rest of a longer file is not part of them.
        stream = file.read(min(packed, 2 * array.nbytes + _HEADER_BYTES))
    inflate = imagecodecs.gzip_decode if stream[:2] == b"\x1f\x8b" else imagecodecs.deflate_decode
    _check_count(len(inflate(stream, out=array.view(np.uint8).data)), array.nbytes)
    return array.astype(dtype, copy=False).reshape(shape, order="F")


def _check_count(found: int, size: int) -> None:
    if found < size:
        raise EOFError(f"it holds {found:,} bytes of voxels, not {size:,}")


def _uncompressed(reader: Any, voxels: _Voxels, size: int) -> Array:
    _check_count(voxels.path.stat().st_size - voxels.offset, size)
    try:
        array: Array = _simpleitk().GetArrayFromImage(reader.Execute()).T
    except RuntimeError as error:
        # ITK starts with the place in its own source.
        raise ValueError(str(error).rpartition("): ")[2]) from error
    return array


def read(path: Path, max_bytes: int) -> Image:
    sitk = _simpleitk()
    voxels = _find_voxels(path)
    reader = sitk.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    dtype = sitk.GetArrayFromImage(sitk.Image([1, 1], reader.GetPixelID())).dtype
    shape = (reader.GetNumberOfComponents(), *reader.GetSize())
    stored = shape[shape[0] == 1 :]
    check_size(stored, dtype, max_bytes)
    if voxels.packed is None:
        array = _uncompressed(reader, voxels, math.prod(shape) * dtype.itemsize)
    else:
        array = _inflated(voxels, stored, dtype)
    ndim = reader.GetDimension()
    spatial = min(ndim, 3)
    steps = np.reshape(reader.GetDirection(), (ndim, ndim)) * reader.GetSpacing()
    lps = np.eye(4)
    lps[:spatial, :spatial] = steps[:spatial, :spatial]
    lps[:spatial, 3] = reader.GetOrigin()[:spatial]
    names = [name for name in reader.GetMetaDataKeys() if not name.startswith("ITK_")]
    return Image(
        array,
        axes="xyz",
        affine=LPS_TO_RAS @ lps,
        spacing=spacing_of(lps, ndim),
        header={name: value for name in names if (value := reader.GetMetaData(name))},
        channel_axis=0 if shape[0] > 1 else 3 if ndim > 3 and shape[4] > 1 else None,
    )


def _header_of_one_voxel(image: Image) -> bytes:
    """What ITK writes before the compressed data of the image's first voxel."""
    sitk, array = _simpleitk(), image.array
    volume = sitk.GetImageFromArray(array[(slice(1),) * array.ndim], isVector=False)
    if image.spacing:
        volume.SetSpacing(image.spacing)
    if image.affine is not None:
        lps = (LPS_TO_RAS @ image.affine)[: array.ndim]
        volume.SetOrigin(lps[:, 3].tolist())
        volume.SetDirection((lps[:, : array.ndim] / volume.GetSpacing()).ravel().tolist())
    for name, value in (image.header or {}).items():
        volume.SetMetaData(name, value)
    # ITK writes to a named file only, and does not always notice a full disk.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "volume.mha")
        with contextlib.suppress(RuntimeError):
            sitk.WriteImage(volume, str(path), True)
            if end := _HEADER_END.search(content := path.read_bytes()):
                return content[: end.end()]
        raise FileError(f"its header could not be made in {path.parents[1]}")


def write(file: IO[bytes], suffix: str, image: Image) -> None:
    array = image.array
    if array.ndim > 3:
        raise FileError(".mha is written in 2D and 3D only; write .nii.gz instead")
    array = np.asfortranarray(array, array.dtype.newbyteorder("="))
    header = _header_of_one_voxel(replace(image, array=array))
    packed = isal_zlib.compress(array.T.data, 2)
    sizes = {"DimSize": " ".join(map(str, array.shape)), "CompressedDataSize": len(packed)}
    for name, value in sizes.items():
        header = re.sub(f"(?m)^{name} = .*".encode(), f"{name} = {value}".encode(), header)
    file.write(header)
    file.write(packed)
