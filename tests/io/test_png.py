"""Our own undoing of PNG's filters, against libpng's."""

import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from topovote import io
from topovote._core import pictures

# Channels, bits, and PNG's number for that type of colour.
TYPES = [(1, 8, 0), (1, 16, 0), (3, 8, 2), (4, 8, 6)]


def save(rows, width, bits=8, colour=0, height=None):
    def chunk(name, data):
        return struct.pack(">I4s", len(data), name) + data + zlib.crc32(name + data).to_bytes(4)

    header = struct.pack(">IIBBBBB", width, height or len(rows), bits, colour, 0, 0, 0)
    stream = zlib.compress(rows.tobytes())
    chunks = [(b"IHDR", header), (b"IDAT", stream[:9]), (b"IDAT", stream[9:]), (b"IEND", b"")]
    Path("a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*each) for each in chunks))
    return "a.png"


@pytest.mark.parametrize(("channels", "bits", "colour"), TYPES)
@pytest.mark.parametrize("width", [1, 2, 49, 333])
@pytest.mark.parametrize("changes", [0.002, 0.03, 1])
def test_every_filter_is_undone(channels, bits, colour, width, changes):
    rng = np.random.default_rng(width)
    rows = rng.integers(0, 256, (60, 1 + width * channels * bits // 8), np.uint8)
    rows *= rng.random(rows.shape) < changes
    rows[:, 0] = rng.integers(0, 5, len(rows))
    path = save(rows, width, bits, colour)
    expected = imagecodecs.png_decode(Path(path).read_bytes())
    assert_array_equal(io.read(path).array, expected, strict=True)


def test_rows_that_are_missing_or_have_no_filter_are_refused():
    with pytest.raises(io.FileError, match="truncated or corrupt"):
        io.read(save(np.zeros((4, 6), np.uint8), 5, height=5))
    with pytest.raises(io.FileError, match="unknown filter"):
        io.read(save(np.full((4, 6), 5, np.uint8), 5))


def test_spare_rows_are_passed_over():
    rows = np.arange(24, dtype=np.uint8).reshape(4, 6) * [0, 1, 1, 1, 1, 1]
    assert_array_equal(io.read(save(np.uint8(rows), 5, height=3)).array, rows[:3, 1:])


@pytest.mark.parametrize("pixels", [1, 16, 100])
def test_one_coloured_pixel_is_found_anywhere(pixels):
    grey, found = np.uint8(np.arange(pixels) > 40), np.empty(pixels, np.uint8)
    colours = np.stack([grey] * 3, axis=-1)
    assert pictures.take_grey(colours, found)
    assert_array_equal(found, grey)
    for at in range(colours.size):
        tinted = colours.copy()
        tinted.flat[at] += 1
        assert not pictures.take_grey(tinted, found)
