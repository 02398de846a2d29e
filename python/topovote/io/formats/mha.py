"""MetaImage, through SimpleITK."""

import re
import shutil
import tempfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from isal import isal_zlib

from topovote.io.errors import FileError
from topovote.io.image import LPS_TO_RAS, Image, spacing_of
from topovote.io.streams import check_size

_HEADER_END = re.compile(rb"ElementDataFile\s*=\s*LOCAL\r?\n", re.IGNORECASE)
_COMPRESSED = re.compile(rb"CompressedData\s*=\s*[Tt1]")
_STATED_SIZE = re.compile(rb"CompressedDataSize\s*=\s*(\d+)")
_REQUIRED = (b"NDims", b"DimSize", b"ElementType")
_CHUNK = 1 << 20


def _simpleitk() -> Any:
    try:
        import SimpleITK
    except ImportError:
        raise FileError("MHA needs the mha extra: pip install 'topovote[mha]'") from None
    return SimpleITK


def _find_voxels(path: Path) -> tuple[int, int | None]:
    """Where the voxels start, and how many bytes they take if they are compressed."""
    with open(path, "rb") as file:
        start = file.read(_CHUNK)
    end = _HEADER_END.search(start)
    if end is None or not all(name in start[: end.start()] for name in _REQUIRED):
        raise ValueError("no MetaImage header with voxels after it")
    if not _COMPRESSED.search(start, 0, end.start()):
        return end.end(), None
    stated = _STATED_SIZE.search(start, 0, end.start())
    if stated is None:
        raise FileError("is compressed but states no CompressedDataSize, which ITK needs")
    return end.end(), int(stated[1])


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
    offset, packed = _find_voxels(path)
    reader = sitk.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    dtype = sitk.GetArrayFromImage(sitk.Image([1, 1], reader.GetPixelID())).dtype
    shape = (reader.GetNumberOfComponents(), *reader.GetSize())
    check_size(shape[shape[0] == 1 :], dtype, max_bytes)
    _check_voxels(path, offset, packed, int(np.prod(shape)) * dtype.itemsize)
    volume = reader.Execute()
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
        header={name: volume.GetMetaData(name) for name in names},
    )


def write(file: IO[bytes], suffix: str, image: Image) -> None:
    sitk = _simpleitk()
    array = image.array
    if array.ndim > 3:
        raise FileError(".mha is written in 2D and 3D only; write .nii.gz instead")
    array = array.astype({"?": "B", "e": "f"}.get(array.dtype.char, array.dtype), copy=False)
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
            _check_voxels(path, *_find_voxels(path), array.nbytes)
        except (RuntimeError, EOFError, ValueError) as error:
            raise FileError(f"no complete copy could be made in {path.parents[1]}") from error
        with open(path, "rb") as written:
            shutil.copyfileobj(written, file)
