"""Bounded reading and repeatable writing of raw and gzipped voxels."""

import contextlib
import io
import math
import struct
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any, Literal, cast

import numpy as np
from isal import igzip
from numpy.typing import DTypeLike

from topovote._errors import Option
from topovote.io._errors import FileError
from topovote.io._image import Array

MAX_BYTES = 4 << 30
# Decompressors copy each chunk once more, which costs little while it fits in the cache.
_CHUNK = 1 << 18
_ZIP_LENGTHS_AT = 26


def check_size(shape: Sequence[int], dtype: DTypeLike, max_bytes: int) -> None:
    """Refuse what a header claims before any memory is spent on it."""
    extent = " x ".join(map(str, shape))
    if np.dtype(dtype).kind not in "biuf":
        raise FileError(f"holds {np.dtype(dtype)} values, not plain numbers")
    if not len(shape) or min(shape) < 1:
        raise FileError(f"holds no pixels: its shape is ({extent})")
    size = math.prod(int(length) for length in shape) * np.dtype(dtype).itemsize
    if size > max_bytes:
        raise FileError(
            f"too large: {extent} values take {size:,} bytes, over the size limit of "
            f"{max_bytes:,} (raise it with ",
            Option("max_bytes"),
            ")",
        )


def file_beside(header: Path, name: str) -> Path:
    """The file of voxels that a detached header names."""
    path = header.parent / name
    if Path(name).is_absolute() or ".." in Path(name).parts or not path.is_file():
        raise FileError(f"its voxels are in {name!r}, which is not one file in its folder")
    return path


def read_array(
    stream: Any,
    shape: Sequence[int],
    dtype: DTypeLike,
    order: Literal["C", "F"] = "C",
    scratch: bytearray | None = None,
) -> Array:
    """The next array of a stream, in native byte order. It lies in `scratch`, if it fits."""
    count = math.prod(shape)
    fits = count * np.dtype(dtype).itemsize <= len(scratch or ())
    array = np.frombuffer(scratch, dtype, count) if scratch and fits else np.empty(count, dtype)
    buffer = array.view(np.uint8).data
    done = 0
    while done < len(buffer):
        count = stream.readinto(buffer[done : done + _CHUNK])
        if not count:
            raise EOFError(f"the data end after {done:,} of {len(buffer):,} bytes")
        done += count
    return array.astype(array.dtype.newbyteorder("="), copy=False).reshape(shape, order=order)


def write_array(stream: IO[bytes], array: Array, dtype: DTypeLike) -> None:
    """In C order, a few planes at a time, so that no whole copy is made."""
    planes = max(_CHUNK // array[:1].nbytes, 1)
    for start in range(0, len(array), planes):
        stream.write(np.asarray(array[start : start + planes], dtype).tobytes())


def read_to_end(stream: Any) -> None:
    """A checksum is tested only at the end of its stream."""
    if len(stream.read(1 << 16)) == 1 << 16:
        raise ValueError("it holds more data than its header says")


def gzip_reader(file: IO[bytes]) -> IO[bytes]:
    return cast(IO[bytes], igzip.IGzipFile(fileobj=file, mode="rb"))


class _Joined(io.RawIOBase):
    """So many bytes of each of several streams, one after another."""

    def __init__(self, *parts: tuple[IO[bytes], int]) -> None:
        self.parts = list(parts)

    def readinto(self, buffer: Any) -> int:
        while self.parts:
            stream, left = self.parts[0]
            if data := stream.read(min(len(buffer), left)):
                self.parts[0] = stream, left - len(data)
                buffer[: len(data)] = data
                return len(data)
            del self.parts[0]
        return 0


@contextlib.contextmanager
def zip_reader(archive: zipfile.ZipFile, name: str) -> Iterator[IO[bytes]]:
    """A member of a zip file. It is framed as gzip, which ISA-L inflates faster than zlib can."""
    member = archive.getinfo(name)
    is_encrypted = member.flag_bits & 1
    if member.compress_type != zipfile.ZIP_DEFLATED or is_encrypted:
        with archive.open(member) as stream:
            yield stream
        return
    head, tail = (
        b"\x1f\x8b\x08" + bytes(7),
        struct.pack("<II", member.CRC, member.file_size % 2**32),
    )
    with open(archive.filename or "", "rb") as file:
        # The data follow the member's local header, which ends in two fields of stated length.
        file.seek(member.header_offset + _ZIP_LENGTHS_AT)
        file.seek(sum(struct.unpack("<HH", file.read(4))), io.SEEK_CUR)
        parts = (
            (io.BytesIO(head), len(head)),
            (file, member.compress_size),
            (io.BytesIO(tail), len(tail)),
        )
        yield gzip_reader(cast(IO[bytes], _Joined(*parts)))


def gzip_writer(file: IO[bytes]) -> IO[bytes]:
    """Stores no name and no time, so equal content gives equal files."""
    return cast(IO[bytes], igzip.IGzipFile("", "wb", compresslevel=2, fileobj=file, mtime=0))
