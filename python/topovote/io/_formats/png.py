"""The pixels and checksums of a PNG, by quicker code than Pillow's, which handles all else."""

import contextlib
import math
import struct
from typing import IO, Any

import numpy as np
import PIL.Image
from isal import isal_zlib
from PIL import PngImagePlugin

from topovote._core import pictures
from topovote.io._image import Array

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_CHUNK_BYTES = 1 << 30


class Chunks:
    """The chunks of a file, of which every checksum is tested. Decoding alone would skip those."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.names: set[bytes] = set()
        self.pixels: list[memoryview] = []
        at, view = len(_SIGNATURE), memoryview(content)
        while (name := content[at + 4 : at + 8]) != b"IEND":
            end = at + 8 + int.from_bytes(content[at : at + 4])
            if end + 4 > len(content):
                raise EOFError("the file ends before its last chunk")
            if isal_zlib.crc32(view[at + 4 : end]) != int.from_bytes(content[end : end + 4]):
                raise ValueError(f"the checksum of the chunk at byte {at:,} is wrong")
            self.names.add(name)
            if name == b"IDAT":
                self.pixels.append(view[at + 8 : end])
            at = end + 4


def decode(chunks: Chunks, shape: tuple[int, ...], deep: bool, is_plain: bool) -> Array:
    """`is_plain` rows hold just the pixels, in order. libpng reads any others, and odd streams."""
    import imagecodecs

    dtype = np.dtype(">u2" if deep else "u1")
    pixel_bytes = math.prod(shape[2:]) * dtype.itemsize
    if is_plain:
        rows = np.empty((shape[0], 1 + shape[1] * pixel_bytes), np.uint8)
        with contextlib.suppress(imagecodecs.DeflateError):
            stream = b"".join(chunks.pixels)
            if len(imagecodecs.deflate_decode(stream, out=rows.ravel().data)) == rows.size:
                pictures.unfilter(rows, pixel_bytes)
                pixels = np.frombuffer(rows, dtype, math.prod(shape)).reshape(shape)
                return pixels.astype(dtype.newbyteorder("="), copy=False)
    return imagecodecs.png_decode(chunks.content)


def write(file: IO[bytes], array: Array, options: dict[str, Any]) -> None:
    """Pillow lays out the file for one pixel. ISA-L compresses the rows, many times faster."""
    height, width = array.shape[:2]
    rows = (
        np.ascontiguousarray(array, array.dtype.newbyteorder(">"))
        .view(np.uint8)
        .reshape(height, -1)
    )
    # Each row is stored as its difference from the one above, which is PNG's filter 2.
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[0, 1:] = 2, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    packed = isal_zlib.compress(filtered.data, 2)
    file.write(_SIGNATURE)
    pixel = PIL.Image.fromarray(array[:1, :1].astype(np.uint8))
    for name, data, _ in PngImagePlugin.getchunks(pixel, **options):
        if name == b"IHDR":
            data = struct.pack(">IIB", width, height, 8 * array.itemsize) + data[9:]
        content = packed if name == b"IDAT" else data
        for start in range(0, len(content) or 1, _CHUNK_BYTES):
            PngImagePlugin.putchunk(file, name, content[start : start + _CHUNK_BYTES])
