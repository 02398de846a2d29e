"""The figures of a summary, and the maps that `fuse` writes beside it."""

import csv
import json
from pathlib import Path

import nibabel
import numpy as np
import pytest
import zarr
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import topovote as tv
from topovote._cli import main
from topovote._pipeline import routes

FIRST_COLUMNS = (
    "case status flags case_agreement fused_size member agreement score size kept dropped error "
    "kind made_by options"
)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def organs(shift):
    """Label 1 in one piece of 240 voxels, and label 5 in two of 16."""
    mask = np.zeros((20, 16, 8), np.uint8)
    mask[2 + shift : 12 + shift, 2:8, 2:6] = 1
    mask[2:4, 10:14, 2:4] = mask[8:10, 10:14, 2:4] = 5
    return mask


MASKS = [organs(shift) for shift in range(3)]


def save(path, mask, affine=None):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(
        nibabel.Nifti1Image(mask, np.diag([1, 2, 5, 1]) if affine is None else affine), path
    )
    return path


def members(masks=MASKS, case="one", **options):
    return [
        save(f"{name}/{case}.nii", mask, **options)
        for name, mask in zip("abc", masks, strict=False)
    ]


def test_the_figures_are_those_of_the_library():
    (case,) = tv.fuse_files(members(), "out.nii", method="arithmetic")
    found, rates = tv.rater_agreement(MASKS), tv.staple_rates(MASKS)
    assert (case["size"], case["volume_ml"], case["components"]) == (272, 2.72, 3)
    assert case["kappa"] == pytest.approx(found.kappa, abs=1e-6)
    assert case["review_score"] == pytest.approx(1 - found.jaccard.mean(), abs=1e-6)
    large, small = case["labels"]
    assert [small[key] for key in ("label", "size", "volume_ml", "components")] == [
        "5",
        32,
        0.32,
        2,
    ]
    assert large["agreement"] == pytest.approx((9 / 11 + 9 / 11 + 8 / 12) / 3, abs=1e-6)
    assert large["dice"] == pytest.approx((0.9 + 0.9 + 0.8) / 3, abs=1e-6)
    assert_allclose([large["kappa"], small["kappa"]], found.label_kappa, atol=1e-6)
    for rate in ("sensitivity", "specificity"):
        expected = getattr(rates, rate)[:, 1:]
        assert_allclose(large["members"][rate], expected[:, 0], atol=1e-6)
        assert_allclose([row[rate] for row in case["members"]], expected.mean(axis=1), atol=1e-6)


def test_a_volume_follows_the_geometry():
    sheared = np.array([[1, 0, 0, 0], [0, 2, 3, 0], [0, 0, 4, 0], [0, 0, 0, 1]])
    (case,) = tv.fuse_files(members(affine=sheared), "sheared.nii", method="arithmetic")
    assert case["volume_ml"] == pytest.approx(272 * 8 / 1000)
    for name, mask in zip("abc", MASKS, strict=True):
        np.save(name, mask)
    (case,) = tv.fuse_files(["a.npy", "b.npy", "c.npy"], "out.npy")
    assert case["volume_ml"] is None


def test_a_csv_keeps_its_rows_and_its_first_columns():
    tv.fuse_files(members(), "out.nii", method="arithmetic", summary="qc.csv")
    with open("qc.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0])[:15] == FIRST_COLUMNS.split()
    assert [row["size:1"] for row in rows] == ["240"] * 3
    assert (rows[0]["fused_volume_ml"], rows[0]["fused_components:5"]) == ("2.72", "2")


@pytest.mark.parametrize("kind", ["binary", "labels"])
def test_empty_members_agree(kind):
    (case,) = tv.fuse_files(members([0 * MASKS[0]] * 3), "out.nii", kind=kind)
    assert [case[key] for key in ("kappa", "review_score", "components", "labels")] == [1, 0, 0, []]
    assert [row["sensitivity"] for row in case["members"]] == [1] * 3


def test_an_absent_member_lowers_nothing():
    members()
    members(MASKS[:2], "two")
    cases = tv.fuse_files(list("abc"), "out", missing="abstain", summary="qc.json", report="r.html")
    (pair,) = tv.fuse_files(["a/two.nii", "b/two.nii"], "pair.nii")
    for key in ("agreement", "kappa", "review_score"):
        assert cases[1][key] == pair[key]
    assert [row["absent"] for row in cases[1]["members"]] == [False, False, True]
    absent = cases[1]["members"][2]
    assert absent["agreement"] is absent["score"] is absent["sensitivity"] is None
    assert ">nan" not in Path("r.html").read_text()


def test_a_resampled_member_is_named():
    paths = [*members(MASKS[:2]), save("c.nii", MASKS[2][::2], np.diag([2, 2, 5, 1]))]
    (case,) = tv.fuse_files(paths, "out.nii", resample="first")
    assert [row["resampled"] for row in case["members"]] == [False, False, True]


def test_structures_go_by_name_and_one_that_is_skipped_is_not_judged():
    for name, mask in zip("abc", MASKS, strict=True):
        save(f"{name}/one/liver.nii", (mask == 1).astype("u1"))
        save(f"{name}/one/tumour.nii", (mask == 1) * (np.arange(8) == 3).astype("u1"))
        if name != "c":
            save(f"{name}/one/nodes.nii", (mask == 5).astype("u1"))
    (case,) = tv.fuse_files(list("abc"), "out", missing="abstain", shares="shares")
    labels = {row["label"]: row for row in case["labels"]}
    assert {name: row["size"] for name, row in labels.items()} == {
        "liver": 240,
        "nodes": 32,
        "tumour": 60,
    }
    assert labels["nodes"]["members"]["agreement"] == [1, 1, None]
    assert labels["nodes"]["kappa"] == 1
    assert_array_equal(tv.io.read("shares/one/nodes.nii").array, MASKS[0] == 5)


def test_a_streamed_case_has_the_same_figures_and_maps(monkeypatch):
    paths = [f"{name}.zarr" for name in "abc"]
    for path, mask in zip(paths, MASKS, strict=True):
        zarr.create_array(path, data=mask, chunks=(7, 5, 3))
    whole = tv.fuse_files(paths, "whole.zarr")
    monkeypatch.setattr(routes, "STREAM_BYTES", 0)
    assert tv.fuse_files(paths, "streamed.zarr", uncertainty="unsure.zarr") == whole
    assert_array_equal(tv.io.read("unsure.zarr").array, tv.uncertainty(MASKS))


def test_a_record_without_the_newer_figures_is_measured_again():
    members()
    expected, path = tv.fuse_files(list("abc"), "out"), Path("out/.topovote/one.json")
    record = json.loads(path.read_text())
    record["quality"] = {key: record["quality"][key] for key in ("agreement", "size", "pairwise")}
    path.write_text(json.dumps(record))
    assert tv.fuse_files(list("abc"), "out", measure=False)[0]["flags"] == []
    assert tv.fuse_files(list("abc"), "out") == expected


def test_the_command_writes_the_uncertainty_and_each_labels_share():
    options = "-o out.nii --uncertainty unsure.nii --uncertainty-measure variance --shares shares"
    result = CliRunner().invoke(main, ["fuse", *members(), *options.split()])
    assert result.exit_code == 0, result.output
    assert_array_equal(tv.io.read("unsure.nii").array, tv.uncertainty(MASKS, measure="variance"))
    assert sorted(path.name for path in Path("shares").iterdir()) == ["1.nii", "5.nii"]
    share = tv.io.read("shares/1.nii")
    assert_allclose(share.array, np.mean(np.equal(MASKS, 1), axis=0), atol=1e-7)
    assert share.spacing == (1, 2, 5)


def test_another_measure_is_not_taken_for_the_one_that_is_there():
    members()
    tv.fuse_files(list("abc"), "out", uncertainty="unsure")
    options = {"uncertainty": "unsure", "uncertainty_measure": "variance"}
    assert "other inputs or options" in tv.fuse_files(list("abc"), "out", **options)[0]["error"]
    tv.fuse_files(list("abc"), "out", resume=True, **options)
    assert tv.io.read("unsure/one.nii").array.max() == pytest.approx(2 / 9)


def test_an_entropy_above_1_is_not_squeezed_into_a_picture():
    for label, name in enumerate("abc", 1):
        tv.io.write(f"{name}/one.png", np.uint8([[0, 1, 2, 3, label]] * 2))
    tv.fuse_files(list("abc"), "out", kind="labels", uncertainty="unsure")
    assert tv.io.read("unsure/one.tif").array.max() == pytest.approx(np.log2(3))
    with pytest.raises(tv.InputError, match=r"write \.tif"):
        tv.fuse_files(list(Path().glob("?/one.png")), "x.png", kind="labels", uncertainty="u.png")
