"""Times, channels and separate images each take a vote of their own."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from contracts.inputs import disc
from numpy.testing import assert_array_equal

import topovote as tv
from topovote._cli import main

FILES = ["0.tif", "1.tif", "2.tif"]
# In each frame another member is far off, which a vote on the whole stack would not see.
MEMBERS = np.array(
    [[disc(30 if frame == k else k + frame) for frame in range(5)] for k in range(3)], np.uint8
)


@pytest.fixture(autouse=True)
def scratch_folder(fuse):
    """The fixture `fuse` moves to one."""


def save(axes="TYX", flavour="imagej"):
    for name, member in zip(FILES, MEMBERS, strict=True):
        details = {"axes": axes, "unit": "mm", "PhysicalSizeX": 500, "PhysicalSizeY": 500}
        tifffile.imwrite(name, member, resolution=(2, 2), metadata=details, **{flavour: True})


def by_frame(vote, **options):
    return np.stack([vote(MEMBERS[:, frame], **options) for frame in range(5)])


@pytest.mark.parametrize(("axes", "flavour"), [("TYX", "imagej"), ("CYX", "ome")])
def test_each_frame_is_voted_on_alone(fuse, axes, flavour):
    save(axes, flavour)
    maps = "--probability p.tif --disagreement d.tif --summary s.json --report r.html"
    fuse(f"{' '.join(FILES)} -o out.tif --radius 2mm {maps}")
    expected = {
        "out.tif": by_frame(tv.hybrid_vote, radius=4),
        "p.tif": by_frame(tv.hybrid_vote, radius=4, output="probability"),
        "d.tif": by_frame(tv.disagreement),
    }
    for name, pixels in expected.items():
        with tifffile.TiffFile(name) as file:
            assert file.series[0].axes == axes
            assert_array_equal(file.asarray(), pixels)


def test_frames_are_slices_on_request(fuse):
    save()
    fuse(f"{' '.join(FILES)} -o frames.tif")
    fuse(f"{' '.join(FILES)} -o slices.tif --ignore-geometry")
    assert_array_equal(tifffile.imread("frames.tif"), by_frame(tv.consensus_vote))
    assert_array_equal(tifffile.imread("slices.tif"), tv.consensus_vote(MEMBERS))
    assert (tifffile.imread("frames.tif") != tifffile.imread("slices.tif")).any()


def test_separate_images_are_frames(fuse):
    for k, member in enumerate(MEMBERS):
        with tifffile.TiffWriter(f"{k}.ome.tif") as file:
            for frame in member:
                file.write(frame)
    fuse("0.ome.tif 1.ome.tif 2.ome.tif -o out.ome.tif")
    assert_array_equal(tifffile.imread("out.ome.tif"), by_frame(tv.consensus_vote))


def test_python_gives_a_series_as_layers():
    save()
    series = tv.io.read_members(FILES)
    with pytest.raises(tv.io.FileError, match="vote on each of layers"):
        tv.consensus_vote(series.masks)
    fused = series.combine([tv.consensus_vote(layer) for layer in series.layers()])
    assert_array_equal(fused, by_frame(tv.consensus_vote))


@pytest.mark.parametrize(
    ("extra", "said"),
    [
        ("slices.tif", "axis 0 is not space"),
        ("--kind instances", "is a series"),
        ("--regions slices.tif", "--regions has shape"),
    ],
)
def test_what_a_series_cannot_do_is_refused(fuse, extra, said):
    save()
    tifffile.imwrite("slices.tif", MEMBERS[0], imagej=True, metadata={"axes": "ZYX"})
    assert said in fuse(f"{' '.join(FILES)} {extra} -o out.tif", 1)
    assert not Path("out.tif").exists()


def test_a_series_is_scored_by_its_pixels():
    save()
    command = ["evaluate", "0.tif", "1.tif", "--truth", "2.tif", "-r", "2"]
    expected = tv.metrics.jaccard(MEMBERS[0], MEMBERS[2])
    assert f"{expected:.4f}" in CliRunner().invoke(main, command).output
    assert "is scored by jaccard" in CliRunner().invoke(main, [*command, "--metric", "hd95"]).output
