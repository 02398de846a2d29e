"""MetaImage, through SimpleITK."""

import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from isal import isal_zlib

from topovote.io._errors import FileError
from topovote.io._image import LPS_TO_RAS, Image, spacing_of
from topovote.io._streams import check_size, file_beside

_HEADER_END = re.compile(rb"(?m)^ElementDataFile *= *(.+?) *(?:\r?\n|\Z)")
_FIELD = re.compile(r"\s*([^=:]+?)\s*[=:]\s*(.*?)\s*")
_ELEMENT_TYPE = re.compile(r"MET_(U?(CHAR|SHORT|INT|LONG|LONG_LONG)|FLOAT|DOUBLE)(_ARRAY)?")
# How many numbers a field holds, as a power of the number of axes.
_NUMBERS = dict.fromkeys(("DimSize", "ElementSpacing", "Offset", "CenterOfRotation"), 1)
_NUMBERS |= {"TransformMatrix": 2}
_CHUNK = 1 << 20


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


def voxel_file(path: Path) -> Path:
    return _find_voxels(path)[0]


def _find_voxels(path: Path) -> tuple[Path, int, int | None]:
    """The file of the voxels, where they start, and how many bytes they take if compressed.

    Given a damaged header, ITK prints its own lines or reads on with zeros.
    """
    with open(path, "rb") as file:
        start = file.read(_CHUNK)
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
    if not fields.get("CompressedData", "").startswith(("T", "t", "1")):
        return path, offset, None
    if offset and "CompressedDataSize" not in fields:
        raise FileError("is compressed but states no CompressedDataSize, which ITK needs")
    return path, offset, int(fields.get("CompressedDataSize", path.stat().st_size))


def _check_voxels(path: Path, offset: int, packed: int | None, size: int) -> None:
    """ITK returns wrong voxels from a damaged stream, and only prints a complaint."""
    found = path.stat().st_size - offset
    if packed is not None:
        if packed > found:
            raise EOFError("the compressed data end early")
        inflater, found = isal_zlib.decompressobj(32 + 15), 0
        with open(path, "rb") as file:
            file.seek(offset)
            while not inflater.eof and found <= size:
                data = inflater.unconsumed_tail or file.read(
                    min(_CHUNK, offset + packed - file.tell())
                )
                count = len(inflater.decompress(data, _CHUNK))
                if not (data or count or inflater.eof):
                    raise EOFError("the compressed data end early")
                found += count
    if found < size or (packed is not None and found > size):
        raise EOFError(f"it holds {found:,} bytes of voxels, not {size:,}")


def read(path: Path, max_bytes: int) -> Image:
    sitk = _simpleitk()
    voxels = _find_voxels(path)
    reader = sitk.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    dtype = sitk.GetArrayFromImage(sitk.Image([1, 1], reader.GetPixelID())).dtype
    shape = (reader.GetNumberOfComponents(), *reader.GetSize())
    check_size(shape[shape[0] == 1 :], dtype, max_bytes)
    _check_voxels(*voxels, int(np.prod(shape)) * dtype.itemsize)
    try:
        volume = reader.Execute()
    except RuntimeError as error:
        # ITK starts with the place in its own source.
        raise ValueError(str(error).rpartition("): ")[2]) from error
    ndim = volume.GetDimension()
    spatial = min(ndim, 3)
    steps = np.reshape(volume.GetDirection(), (ndim, ndim)) * volume.GetSpacing()
    lps = np.eye(4)
    lps[:spatial, :spatial] = steps[:spatial, :spatial]
    lps[:spatial, 3] = volume.GetOrigin()[:spatial]
    names = [name for name in volume.GetMetaDataKeys() if not name.startswith("ITK_")]
    return Image(
        sitk.GetArrayFromImage(volume).T,
        axes="xyz",
        affine=LPS_TO_RAS @ lps,
        spacing=spacing_of(lps, ndim),
        header={name: value for name in names if (value := volume.GetMetaData(name))},
        channel_axis=0 if shape[0] > 1 else 3 if ndim > 3 and shape[4] > 1 else None,
    )


def write(file: IO[bytes], suffix: str, image: Image) -> None:
    sitk = _simpleitk()
    array = image.array
    if array.ndim > 3:
        raise FileError(".mha is written in 2D and 3D only; write .nii.gz instead")
    volume = sitk.GetImageFromArray(array.T, isVector=False)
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
        try:
            sitk.WriteImage(volume, str(path), True, 1)
            _check_voxels(*_find_voxels(path), array.nbytes)
        except (RuntimeError, EOFError, ValueError) as error:
            raise FileError(f"no complete copy could be made in {path.parents[1]}") from error
        with open(path, "rb") as written:
            shutil.copyfileobj(written, file)
