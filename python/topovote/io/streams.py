"""Bounded reading and repeatable writing of raw and gzipped voxels."""

import contextlib
import copy
import io
import math
import struct
import zipfile
from collections.abc import Iterator, Sequence
from typing import IO, Any, Literal, cast

import numpy as np
from isal import igzip
from numpy.typing import DTypeLike

from topovote.io.errors import FileError
from topovote.io.image import Array

MAX_BYTES = 4 << 30
# Decompressors copy each chunk once more, which costs little while it fits in the cache.
_CHUNK = 1 << 18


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
            f"{max_bytes:,} (raise it with --max-size, or max_bytes=)"
        )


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
    def __init__(self, *parts: IO[bytes]) -> None:
        self.parts = parts

    def readinto(self, buffer: Any) -> int:
        data = next(filter(None, (part.read(len(buffer)) for part in self.parts)), b"")
        buffer[: len(data)] = data
        return len(data)


@contextlib.contextmanager
def zip_reader(archive: zipfile.ZipFile, name: str) -> Iterator[IO[bytes]]:
    """A member of a zip file. It is framed as gzip, which ISA-L inflates faster than zlib can."""
    member = archive.getinfo(name)
    if member.compress_type != zipfile.ZIP_DEFLATED:
        with archive.open(member) as stream:
            yield stream
        return
    raw = copy.copy(member)
    raw.compress_type, raw.file_size = zipfile.ZIP_STORED, member.compress_size
    del raw.CRC
    head, tail = (
        b"\x1f\x8b\x08" + bytes(7),
        struct.pack("<II", member.CRC, member.file_size % 2**32),
    )
    with archive.open(raw) as stream:
        yield gzip_reader(cast(IO[bytes], _Joined(io.BytesIO(head), stream, io.BytesIO(tail))))


def gzip_writer(file: IO[bytes]) -> IO[bytes]:
    """Stores no name and no time, so equal content gives equal files."""
    return cast(IO[bytes], igzip.IGzipFile("", "wb", compresslevel=2, fileobj=file, mtime=0))
