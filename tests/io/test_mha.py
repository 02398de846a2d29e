"""Compressed MetaImage files, whose voxels do not pass through ITK, against ITK."""

import gzip
import zlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from topovote import io

sitk = pytest.importorskip("SimpleITK")

VOXELS = np.arange(60).reshape(5, 4, 3) * 3 % 127


def save(stream, fields=""):
    header = (
        f"NDims = 3\nDimSize = 5 4 3\nElementType = MET_SHORT\nBinaryData = True\n{fields}"
        f"CompressedData = True\nCompressedDataSize = {len(stream)}\nElementDataFile = LOCAL\n"
    )
    Path("a.mha").write_bytes(header.encode() + stream)
    return "a.mha"


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", ">f8"])
@pytest.mark.parametrize("shape", [(5, 4, 3), (5, 12), (5, 1, 12)])
def test_each_reads_what_the_other_writes(dtype, shape):
    voxels = VOXELS.reshape(shape).astype(dtype)
    io.write("ours.mha", voxels)
    theirs = sitk.ReadImage("ours.mha")
    assert_array_equal(sitk.GetArrayFromImage(theirs).T, voxels)
    sitk.WriteImage(theirs, "theirs.mha", True)
    assert_array_equal(io.read("theirs.mha").array, sitk.GetArrayFromImage(theirs).T, strict=True)


@pytest.mark.parametrize("compress", [zlib.compress, gzip.compress])
@pytest.mark.parametrize(
    ("fields", "dtype"),
    [
        ("", "<i2"),
        ("ElementByteOrderMSB = True\n", ">i2"),
        ("BinaryDataByteOrderMSB = 1\n", ">i2"),
        ("BinaryDataByteOrderMSB = False\nElementByteOrderMSB = True\n", "<i2"),
    ],
)
def test_either_byte_order_and_either_stream(fields, dtype, compress):
    path = save(compress(VOXELS.astype(dtype).tobytes("F")), fields)
    assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage(path)).T, VOXELS)
    assert_array_equal(io.read(path).array, VOXELS.astype("i2"), strict=True)


def test_the_geometry_is_that_of_itks_image():
    fields = "ElementSpacing = -2 3 4\nOffset = 1 2 3\nTransformMatrix = 0 1 0 -1 0 0 0 0 1\n"
    path = save(zlib.compress(VOXELS.astype("i2").tobytes("F")), fields)
    point = sitk.ReadImage(path).TransformIndexToPhysicalPoint((4, 3, 2))
    assert_allclose((io.read(path).affine @ (4, 3, 2, 1))[:3] * (-1, -1, 1), point)


@pytest.mark.parametrize("compress", [zlib.compress, gzip.compress])
@pytest.mark.parametrize("count", [59, 61])
def test_a_stream_of_another_length_is_refused(count, compress):
    with pytest.raises(io.FileError, match="truncated or corrupt"):
        io.read(save(compress(bytes(2 * count))))


@pytest.mark.parametrize("compress", [zlib.compress, gzip.compress])
def test_a_wrong_checksum_is_refused(compress):
    stream = bytearray(compress(VOXELS.astype("i2").tobytes("F"), 0))
    stream[50] ^= 1
    with pytest.raises(io.FileError, match="truncated or corrupt"):
        io.read(save(bytes(stream)))
