"""Instance masks from files: fuse, evaluate and their reports."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

import topovote as tv
from topovote._pipeline.report.masks import _numbered_like

ROWS = {"a": "0888999003", "b": "0999888000", "c": "0222222001", "truth": "0777444000"}
FUSE = "fuse a b c -o fused --kind instances"
EVALUATE = "evaluate a b c --truth truth --kind instances"


def image(row):
    return np.tile(np.array(list(row), np.uint8), (6, 1))


@pytest.fixture(autouse=True)
def _folders(run):
    for name, row in ROWS.items():
        tv.io.write(f"{name}/cells.png", image(row))
        tv.io.write(f"{name}/empty.png", image("0" * 10))


def test_fuse_with_every_output(run):
    maps = "--probability shares --disagreement spread"
    said = run(f"{FUSE} {maps} --summary qc.json --report page.html")
    assert "as instance masks" in said
    assert "flagged" not in said
    np.testing.assert_array_equal(tv.io.read("fused/cells.png").array, image("0111222003"))
    np.testing.assert_array_equal(tv.io.read("shares/cells.png").array, image("0111111001") * 170)
    np.testing.assert_array_equal(tv.io.read("spread/cells.png").array, image("0000000001") * 85)
    summary = json.loads(Path("qc.json").read_text())
    assert (summary["kind"], summary["options"]["method"]) == ("instances", "consensus")
    cells, empty = summary["cases"]
    assert cells["support"] == pytest.approx([2 / 3] * 3)
    assert cells["agreement"] == pytest.approx((1 + 2 * 6 / 7) / 3)
    assert empty["support"] == []
    assert Path("page.html").read_text().count("The cross marks") == 1


def test_a_resumed_run_lists_each_object_in_a_table(run):
    run(f"{FUSE} --summary qc.json")
    assert "2 kept" in run(f"{FUSE} --summary qc.csv")
    rows = csv.DictReader(Path("qc.csv").read_text().splitlines())
    objects = [(row["case"], row["object"], row["support"]) for row in rows if row["support"]]
    assert objects == [("cells", number, "0.666667") for number in "123"]


@pytest.mark.parametrize("suffix", ["png", "tif", "nii.gz", "nrrd", "npy"])
def test_more_objects_than_the_members_dtype_holds(run, suffix):
    masks = np.zeros((2, 2, 200), np.uint8)
    masks[0, 0] = masks[1, 1] = np.arange(1, 201)
    for name, mask in zip("xy", masks, strict=True):
        tv.io.write(f"{name}.{suffix}", mask)
    run(f"fuse x.{suffix} y.{suffix} -o fused.{suffix} --kind instances")
    assert tv.io.read(f"fused.{suffix}").array.ravel().tolist() == list(range(1, 401))


def test_stores_are_read_whole_or_refused(run, monkeypatch):
    pytest.importorskip("zarr")
    monkeypatch.setattr("topovote._pipeline.routes.STREAM_BYTES", 0)
    for name in "ab":
        tv.io.write(f"{name}.zarr", image(ROWS[name]))
    command = "fuse a.zarr b.zarr --kind instances"
    run(f"{command} -o fused.zarr")
    np.testing.assert_array_equal(tv.io.read("fused.zarr").array, image("0111222003"))
    said = run(f"{command} -o other.zarr --max-size 10", 1)
    assert "--kind instances cannot work in chunks" in said


@pytest.mark.parametrize("flags", ["", "--metric all"])
def test_evaluate_scores_objects(run, flags):
    assert "vs consensus" in run(f"{EVALUATE} {flags} -o scores.json --report page.html")
    rows = json.loads(Path("scores.json").read_text())["case_scores"]
    precision = {row["name"]: row["mean_precision"][0] for row in rows}
    assert precision == pytest.approx({"a": 2 / 3, "b": 1, "c": 0, "consensus": 2 / 3})
    assert rows[0]["object_f1"] == pytest.approx([4 / 5, 1])
    page = Path("page.html").read_text()
    assert "arithmetic" not in page
    assert "No pictures" not in page


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        (f"{FUSE} --radius 2", 1, "hybrid vote does not take instance masks"),
        (f"{EVALUATE} -m staple", 1, "staple vote does not take instance masks"),
        (f"{EVALUATE} --metric dice", 2, "does not go with --kind instances"),
        (
            "evaluate a b --truth truth --kind instances --structure 1",
            2,
            "--structure does not go with --kind instances",
        ),
    ],
)
def test_what_does_not_suit_instances_is_refused(run, command, code, message):
    assert message in run(command, code)


def test_pictures_give_matching_objects_one_colour():
    shown = _numbered_like(image("0333111220"), image("0111222000"))
    np.testing.assert_array_equal(shown, image("0111222550"))
