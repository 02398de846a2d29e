"""NumPy's npy and npz. Nothing is ever unpickled."""

import contextlib
import zipfile
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, Literal, cast

import numpy as np

from topovote._errors import Option
from topovote.io._errors import FileError
from topovote.io._image import Image
from topovote.io._streams import check_size, read_array, read_to_end, zip_reader


@contextlib.contextmanager
def open_array(path: Path, key: str | None) -> Iterator[tuple[IO[bytes], str | None]]:
    """The npy stream of a file, and its name within an npz."""
    if path.suffix.lower() == ".npy":
        with open(path, "rb") as file:
            yield file, None
        return
    with zipfile.ZipFile(path) as archive:
        keys = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        if key is None and len(keys) == 1:
            key = keys[0]
        if key not in keys:
            absent = "" if key is None else f", and none is {key!r}"
            raise FileError(f"holds the arrays {keys}{absent}; choose one with ", Option("key"))
        with zip_reader(archive, f"{key}.npy") as stream:
            yield stream, key


def read_header(stream: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any], Literal["C", "F"]]:
    if np.lib.format.read_magic(stream) == (1, 0):
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    else:
        shape, fortran, dtype = np.lib.format.read_array_header_2_0(stream)
    return shape, dtype, "F" if fortran else "C"


def read(path: Path, max_bytes: int, key: str | None) -> Image:
    with open_array(path, key) as (stream, key):
        shape, dtype, order = read_header(stream)
        check_size(shape, dtype, max_bytes)
        array = read_array(stream, shape, dtype, order)
        read_to_end(stream)
    return Image(array, header=key, keyed=key is not None)


def write(file: IO[bytes], suffix: str, image: Image) -> None:
    if suffix == ".npy":
        # Given a real file, NumPy writes past Python and does not say why a write failed.
        np.save(cast(IO[bytes], SimpleNamespace(write=file.write)), image.array, allow_pickle=False)
        return
    with (
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(f"{image.header or 'mask'}.npy", "w", force_zip64=True) as stream,
    ):
        np.save(stream, image.array, allow_pickle=False)
