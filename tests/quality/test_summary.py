"""The figures of a summary, and the maps that `fuse` writes beside it."""

import csv
import json
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from cli.test_nnunet import predict
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import topovote as tv
from topovote._cli import main
from topovote._fusion.chunked import layout
from topovote._pipeline import routes
from topovote.io._sources import slides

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


@pytest.mark.parametrize("reading", [{}, {"abstain": 99}, {"class_axis": 0}])
def test_a_streamed_case_has_the_same_figures_and_maps(reading, monkeypatch):
    paths, masks = [f"{name}.zarr" for name in "abc"], np.array(MASKS)
    if "abstain" in reading:
        masks[0, :6] = 99
    if "class_axis" in reading:
        masks = np.moveaxis(np.eye(6, dtype="f4")[masks] * 0.7 + 0.05, -1, 1)
    for path, mask in zip(paths, masks, strict=True):
        zarr.create_array(path, data=mask, chunks=(6, 7, 5, 3)[-mask.ndim :])
    whole = tv.fuse_files(paths, "whole.zarr", **reading)
    assert [row["label"] for row in whole[0]["labels"]] == ["1", "5"]
    monkeypatch.setattr(routes, "STREAM_BYTES", 0)
    # Small blocks, so that there are seams.
    monkeypatch.setattr(slides, "CHUNK_PIXELS", 1)
    monkeypatch.setattr(layout, "BLOCK_BYTES", 60000 if "class_axis" in reading else 3000)
    assert tv.fuse_files(paths, "streamed.zarr", uncertainty="unsure.zarr", **reading) == whole
    assert_array_equal(tv.io.read("unsure.zarr").array, tv.uncertainty(masks, **reading))


@pytest.mark.parametrize("measure", ["entropy", "mutual_information", "variance"])
@pytest.mark.parametrize("regions", [False, True])
def test_the_uncertainty_of_nnunet_members_is_that_of_their_probabilities(measure, regions):
    soft = predict(regions=regions)
    options = {"uncertainty": "unsure", "uncertainty_measure": measure, "shares": "shares"}
    (case,) = tv.fuse_files(list("abc"), "out", method="staple", **options)
    if regions:
        expected = np.max([tv.uncertainty(soft[:, k], measure=measure) for k in range(3)], axis=0)
    else:
        expected = tv.uncertainty(soft, measure=measure, class_axis=0)
        assert [row["label"] for row in case["labels"]] == ["c1", "c2", "c3", "c4", "c5"]
        share = np.mean(soft.argmax(axis=1) == 2, axis=0)
        assert_allclose(tv.io.read("shares/case/c2.nii.gz").array, share, atol=1e-7)
    assert_allclose(tv.io.read("unsure/case.nii.gz").array, expected, atol=1e-6)


def test_each_frame_has_its_own_components_and_no_volume():
    frames = np.moveaxis(MASKS, -1, 1)
    for name, member in zip("abc", frames, strict=True):
        details = {"axes": "TYX", "unit": "mm"}
        tifffile.imwrite(f"{name}.tif", member, resolution=(2, 2), metadata=details, imagej=True)
    (case,) = tv.fuse_files(sorted(Path().glob("?.tif")), "out.tif", uncertainty="unsure.tif")
    assert (case["components"], case["volume_ml"]) == (4 + 2 * 2, None)
    assert_array_equal(tifffile.imread("unsure.tif"), tv.uncertainty(frames))


def test_instances_that_touch_are_two_components_of_one_foreground():
    mask = np.zeros((8, 8, 4), np.uint8)
    mask[:3], mask[3:6] = 1, 2
    paths = members([mask, 3 * mask, 5 * mask])
    (case,) = tv.fuse_files(paths, "out.nii", kind="instances", uncertainty="unsure.nii")
    assert (case["components"], case["kappa"], len(case["labels"])) == (2, 1, 1)
    assert not tv.io.read("unsure.nii").array.any()


def test_probabilities_of_each_structure_are_rated_and_missed_by_name():
    for name, mask in zip("abc", MASKS, strict=True):
        save(f"{name}/one/liver.nii", np.float32(0.9) * (mask == 1))
        faint = np.zeros(mask.shape, np.float32)
        faint["abc".index(name), 0, 0] = 0.6
        save(f"{name}/one/node.nii", faint)
    (case,) = tv.fuse_files(list("abc"), "out", method="arithmetic", uncertainty="unsure")
    assert {row["label"]: row["size"] for row in case["labels"]} == {"liver": 240, "node": 0}
    assert case["reasons"]["lost_label"].endswith("label node")


def test_a_member_of_weight_0_is_measured_but_not_counted():
    (case,) = tv.fuse_files(members(), "out.nii", weights=[1, 1, 0])
    assert case["kappa"] == pytest.approx(tv.rater_agreement(MASKS[:2]).kappa, abs=1e-6)
    assert (case["members"][2]["size"], case["members"][2]["sensitivity"]) == (272, None)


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
