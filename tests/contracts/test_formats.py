"""Every format holds what its row of the table says, and refuses the rest."""

from pathlib import Path

import numpy as np
import pytest
from contracts.inputs import disc, each, organ, soft
from numpy.testing import assert_allclose, assert_array_equal

import topovote as tv
from topovote.io._formats.table import DICOM, FORMATS, READ_ONLY

# DICOM cannot be written without the images of a patient, and has its own tests.
ALONE = [row for row in FORMATS if row is not DICOM]
WRITTEN = [suffix for row in ALONE for suffix in row.suffixes if suffix not in READ_ONLY]
EVERY_SUFFIX = pytest.mark.parametrize("suffix", WRITTEN)
EVERY_FORMAT = pytest.mark.parametrize("row", ALONE, ids=lambda row: row.name)


def written(members, suffix):
    paths = [f"{k}{suffix}" for k in range(len(members))]
    for path, member in zip(paths, members, strict=True):
        tv.io.write(path, member)
    return paths


def values_of(path):
    return tv.io.read_members([path]).masks[0]


@EVERY_SUFFIX
@pytest.mark.parametrize("members", [each(disc), each(organ)], ids=["masks", "labels"])
def test_a_result_is_the_vote(suffix, members):
    if suffix == ".pbm" and len(np.unique(members)) > 2:
        with pytest.raises(tv.io.FileError, match="black and white only"):
            written(members, suffix)
        return
    tv.fuse_files(written(members, suffix), f"out{suffix}", method="arithmetic")
    assert_array_equal(values_of(f"out{suffix}"), tv.reference.arithmetic_vote(members))


@EVERY_SUFFIX
def test_equal_content_gives_equal_files(suffix):
    def content(path):
        parts = sorted(path.rglob("*")) if path.is_dir() else [path]
        return [part.read_bytes() for part in parts if part.is_file()]

    first, second = map(Path, written([disc()] * 2, suffix))
    assert content(first) == content(second) != []


@EVERY_FORMAT
@pytest.mark.parametrize("target", ALONE, ids=lambda row: row.name)
def test_formats_cross_without_loss(row, target):
    tv.fuse_files(written([organ()] * 2, row.suffixes[0]), f"out{target.suffixes[0]}")
    is_reversed = row.axes and target.axes and row.axes != target.axes
    assert_array_equal(values_of(f"out{target.suffixes[0]}"), organ().T if is_reversed else organ())


@EVERY_FORMAT
def test_fractions_are_kept_or_refused(row):
    path, shares = f"map{row.suffixes[0]}", soft().astype("f4")
    if row.fractions:
        tv.io.write(path, shares)
        assert_allclose(values_of(path), shares)
    else:
        with pytest.raises(tv.io.FileError, match="whole numbers"):
            tv.io.write(path, shares)
        assert not list(Path().iterdir())


@EVERY_FORMAT
def test_an_existing_file_is_kept(row):
    (path,) = written([organ()], row.suffixes[0])
    with pytest.raises(tv.io.FileError, match="overwrite=True"):
        tv.io.write(path, disc())
    assert_array_equal(values_of(path), organ())


@EVERY_FORMAT
def test_a_file_past_the_limit_is_refused(row):
    (path,) = written([organ()], row.suffixes[0])
    with pytest.raises(tv.io.FileError, match=rf"{path}: too large.*max_bytes"):
        tv.io.read(path, max_bytes=1000)


@EVERY_FORMAT
def test_a_truncated_file_is_named(row):
    noise = np.random.default_rng(0).integers(0, 4, (96, 128), "u1")
    (path,) = map(Path, written([noise], row.suffixes[0]))
    part = (
        max(path.rglob("*"), key=lambda p: p.is_file() * p.stat().st_size)
        if row.is_folder
        else path
    )
    part.write_bytes(part.read_bytes()[: part.stat().st_size // 2])
    with pytest.raises(tv.io.FileError, match=rf"{path}: "):
        tv.io.read(path)


@EVERY_FORMAT
def test_a_row_and_its_module_agree(row):
    assert hasattr(row.module, "open_lazily") == row.chunks
