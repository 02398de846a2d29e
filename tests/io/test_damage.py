import errno
import os
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from topovote import io

PICTURES = [".png", ".gif", ".bmp", ".pgm"]
VOLUMES = [".tif", ".ome.tif", ".npy", ".npz", ".nii", ".nii.gz", ".nrrd", ".mha"]


@pytest.fixture(params=PICTURES + VOLUMES)
def written(request, labels, volume):
    path = Path(f"a{request.param}")
    array = labels if request.param in PICTURES else volume
    io.write(path, array)
    return path, array


def test_a_truncated_file_is_never_misread(written, capfd):
    path, array = written
    content, refused = path.read_bytes(), 0
    for length in np.linspace(0, len(content) - 1, 25).astype(int):
        path.write_bytes(content[:length])
        try:
            assert_array_equal(io.read(path).array, array)
        except io.FileError as error:
            refused += str(error).startswith(f"{path}: ") and "\n" not in str(error)
    # The last bytes of some formats hold no pixels.
    assert refused >= 22
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("suffix", [".png", ".nii.gz", ".nrrd", ".npz", ".mha"])
def test_a_flipped_bit_is_caught_by_the_checksum(suffix, labels):
    path = Path(f"a{suffix}")
    array = labels + np.random.default_rng(0).integers(0, 9, labels.shape, np.uint8)
    io.write(path, array)
    content = path.read_bytes()
    for position in range(len(content) // 2, len(content) - 120, 17):
        damaged = bytearray(content)
        damaged[position] ^= 4
        path.write_bytes(damaged)
        with pytest.raises(io.FileError, match="corrupt"):
            io.read(path)


def test_the_size_limit_is_adjustable(written):
    path, array = written
    with pytest.raises(io.FileError, match=r"too large.*max_bytes"):
        io.read(path, max_bytes=array.nbytes - 1)
    assert_array_equal(io.read(path, max_bytes=array.nbytes).array, array)


def test_a_header_that_claims_terabytes_is_refused():
    header = nib.Nifti1Header()
    header.set_data_shape((30000,) * 3)
    Path("a.nii").write_bytes(header.binaryblock + bytes(4))
    with pytest.raises(io.FileError, match="30000 x 30000 x 30000"):
        io.read("a.nii")


def test_objects_are_not_unpickled():
    np.save("a.npy", np.array([{}], object))
    with pytest.raises(io.FileError, match="not plain numbers"):
        io.read("a.npy")


def test_equal_content_gives_equal_bytes(written):
    path, array = written
    io.write(f"other{path}", array)
    assert Path(f"other{path}").read_bytes() == path.read_bytes()


def test_a_full_disk_loses_nothing(written, monkeypatch):
    path, array = written
    before = path.read_bytes()

    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(io.FileError, match="disk is full"):
        io.write(path, array * 0, overwrite=True)
    assert os.listdir() == [path.name]
    assert path.read_bytes() == before


def test_files_are_replaced_only_on_request_and_members_never(labels):
    io.write("a.png", labels)
    with pytest.raises(io.FileError, match="already exists"):
        io.write("a.png", labels)
    os.link("a.png", "alias.png")
    with pytest.raises(io.FileError, match="is an input"):
        io.read_members(["a.png"]).write("alias.png", labels, overwrite=True)


@pytest.mark.parametrize("metadata", [{}, None])
def test_a_stack_cut_at_any_byte_does_not_lose_slices(metadata):
    stack, path = np.arange(5 * 2 * 7, dtype=np.uint8).reshape(5, 2, 7), Path("stack.tif")
    tifffile.imwrite(path, stack, photometric="minisblack", compression="zlib", metadata=metadata)
    content = path.read_bytes()
    for length in range(len(content)):
        path.write_bytes(content[:length])
        with pytest.raises(io.FileError, match="stack"):
            io.read(path)
