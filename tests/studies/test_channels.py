"""Files of logits, and of channels that each take a vote."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from studies.organs import load, save

import topovote as tv
from topovote import io
from topovote._pipeline import routes

RNG = np.random.default_rng(0)
LOGITS = np.float32(3 * RNG.normal(size=(12, 10, 6, 3)) + RNG.normal(size=(3, 12, 10, 6, 3)))


def saved(members, suffix="nii"):
    write = save if suffix == "nii" else lambda path, array: np.save(path, array) or path
    return " ".join(write(f"{k}.{suffix}", member) for k, member in enumerate(members))


def read(path):
    return load(path) if path.endswith("nii") else np.load(path)


@pytest.mark.parametrize("suffix", ["nii", "npy"])
@pytest.mark.parametrize(
    ("members", "options"),
    [
        (LOGITS[..., 0], {"logits": True}),
        (np.rint(LOGITS[..., 0]), {"logits": True}),
        (LOGITS, {"logits": True, "class_axis": 3}),
        (LOGITS, {"logits": True, "class_axis": 3, "kind": "multilabel"}),
        (1 / (1 + np.exp(-LOGITS)), {"class_axis": 3, "kind": "multilabel"}),
        (np.uint8(LOGITS > 0), {"class_axis": 3, "kind": "multilabel"}),
        (np.uint8(LOGITS > 0) * 255, {"class_axis": 3, "kind": "multilabel"}),
    ],
)
def test_files_give_what_arrays_give(run, suffix, members, options):
    flags = (f"--{n.replace('_', '-')} {'' if v is True else v}" for n, v in options.items())
    outputs = f"-o out.{suffix} --probability p.{suffix} --uncertainty u.{suffix} --summary qc.csv"
    run(f"fuse {saved(members, suffix)} {outputs} -m hybrid -r 2 {' '.join(flags)}")
    mask = tv.hybrid_vote(members, 2, **options)
    assert_array_equal(read(f"out.{suffix}"), mask != 0 if "kind" in options else mask)
    shares = tv.hybrid_vote(members, 2, output="probability", **options)
    assert_array_equal(read(f"p.{suffix}"), shares)


def test_one_channel_is_a_sigmoid(run):
    members = np.moveaxis(LOGITS[..., :1], -1, 1)
    run(f"fuse {saved(members, 'npy')} -o out.npy --logits --class-axis 0")
    assert_array_equal(np.load("out.npy"), [tv.consensus_vote(LOGITS[..., 0], logits=True)])


@pytest.mark.parametrize("class_axis", [None, 3])
def test_logits_may_abstain(run, class_axis):
    members = (LOGITS if class_axis else LOGITS[..., 0]).copy()
    members[0, :5] = np.nan
    command = f"fuse {saved(members)} -o out.nii --logits {'--class-axis 3' * bool(class_axis)}"
    assert "0.nii: holds NaN" in run(command, 1)
    run(f"{command} --abstain nan")
    expected = tv.consensus_vote(members, logits=True, class_axis=class_axis, abstain=np.nan)
    assert_array_equal(load("out.nii"), expected)


@pytest.mark.parametrize("class_axis", [None, 0])
def test_streamed_logits_give_the_same_mask(run, monkeypatch, class_axis):
    zarr = pytest.importorskip("zarr")
    members = LOGITS[..., 0] if class_axis is None else np.moveaxis(LOGITS, -1, 1)
    for k, member in enumerate(members):
        zarr.create_array(f"{k}.zarr", data=member)
    monkeypatch.setattr(routes, "STREAM_BYTES", 0)
    axis = "" if class_axis is None else "--class-axis 0"
    assert "in chunks" in run(f"fuse 0.zarr 1.zarr 2.zarr -o out.zarr --logits {axis}")
    expected = tv.consensus_vote(members, logits=True, class_axis=class_axis)
    assert_array_equal(io.read("out.zarr").array, expected)


def test_channels_are_scored_against_a_truth_of_channels(run):
    members = saved(np.uint8(LOGITS > 0)).replace("0.nii", "")
    run(
        f"evaluate {members} --truth 0.nii --class-axis 3 --kind multilabel -m arithmetic -o s.json"
    )
    scores = json.loads(Path("s.json").read_text())["case_scores"][0]
    expected = tv.metrics.dice(LOGITS[1] > 0, LOGITS[0] > 0, class_axis=3, kind="multilabel")
    assert scores["dice"] == pytest.approx([expected])
    assert "Channel_2" in Path("s.json").read_text()


def test_channels_may_leave_as_segments(run):
    run(f"fuse {saved(np.uint8(LOGITS > 0))} -o out.seg.nrrd --class-axis 3 --kind multilabel")
    image = io.read("out.seg.nrrd")
    assert [segment.name for segment in image.segments] == [f"Channel_{k}" for k in range(3)]
    expected = tv.consensus_vote(LOGITS > 0, class_axis=3, kind="multilabel")
    assert_array_equal(np.moveaxis(image.array, 0, -1), expected)


@pytest.mark.parametrize(
    ("members", "flags", "message"),
    [
        (LOGITS[..., 0], "", "--logits"),
        (np.uint8(LOGITS > 0), "--class-axis 3", "--kind multilabel"),
        (np.uint8(LOGITS > 0), "--class-axis 3 --logits", "needs floats"),
        (np.uint8(LOGITS.clip(0, 3)), "--class-axis 3 --kind multilabel", "several low numbers"),
        (np.uint8(LOGITS[..., 0] > 0), "--kind multilabel", "needs --class-axis"),
    ],
)
def test_refusals_name_the_flag(run, members, flags, message):
    assert message in run(f"fuse {saved(members)} -o out.nii {flags}", 1)
