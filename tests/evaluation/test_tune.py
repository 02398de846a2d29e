import json
from pathlib import Path

import nibabel
import numpy as np
import pytest
import zarr
from PIL import Image

import topovote as tv

TUNE = "tune a b c --truth truth -o r.json"


def test_a_recipe_goes_from_tune_to_fuse_and_evaluate(run, labelled):
    cases = labelled()
    said = run(TUNE)
    recipe = tv.Recipe.load("r.json")
    masks, truths = zip(*cases.values(), strict=True)
    assert recipe.validation == tv.tune(masks, truths, kind="probabilities").validation
    assert recipe.names == ("a", "b", "c")
    assert recipe.gain > 0.05
    assert str(recipe) in said

    run("fuse c a b --recipe r.json -o out --probability p --summary s.csv --report r.html")
    for case, (maps, _) in cases.items():
        assert np.array_equal(np.asarray(Image.open(f"out/{case}.png")) > 0, recipe(maps))
    run("fuse b/case3.png c/case3.png a/case3.png --recipe r.json -o one.png")
    assert Path("one.png").read_bytes() == Path("out/case3.png").read_bytes()
    assert "best method is recipe" in run("evaluate b a c --truth truth -m staple --recipe r.json")


def test_a_recipe_refuses_other_members_and_options(run, labelled):
    labelled("abcd")
    run(TUNE)
    assert "for the members a, b, c" in run("fuse a b d --recipe r.json -o out", code=1)
    assert "does not go with" in run("fuse a b c --recipe r.json -o out -m hybrid", code=2)
    assert "already exists" in run(TUNE, code=1)
    assert "is an input" in run("fuse a b c --recipe r.json -o o --summary r.json --overwrite", 1)
    assert not Path("out").exists()


def test_a_resumed_run_notices_an_edited_recipe_but_not_a_moved_one(run, labelled):
    labelled()
    run(TUNE)
    run("fuse a b c --recipe r.json -o out")
    document = json.loads(Path("r.json").read_text())
    Path("moved.json").write_text(json.dumps(document))
    assert "6 kept" in run("fuse a b c --recipe moved.json -o out")
    document["calibration"]["correction"]["shared"][0] += 0.5
    Path("r.json").write_text(json.dumps(document))
    assert "other inputs or options" in run("fuse a b c --recipe r.json -o out", code=1)
    assert "6 fused" in run("fuse a b c --recipe r.json -o out --resume")


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"\x89PNG")])
def test_a_bad_case_leaves_no_recipe(run, labelled, damage):
    labelled()
    damage(Path("b/case4.png"))
    assert "case4" in run(TUNE, code=1).splitlines()[-1]
    assert not Path("r.json").exists()


@pytest.mark.parametrize("kind", ["", "--kind labels"])
def test_nnunet_folders(run, labelled, kind):
    cases, classes = labelled(), {"background": 0, "left": 1, "right": 2}
    dataset, side = {"labels": classes, "file_ending": ".nii.gz"}, np.arange(56) // 28 + 1
    for folder in ("x", "y", "z", "gt"):
        Path(folder).mkdir()
        Path(folder, "dataset.json").write_text(json.dumps(dataset))
    for case, (maps, truth) in cases.items():
        for folder, values in zip(("x", "y", "z", "gt"), [*maps, truth * 255], strict=True):
            p = np.stack([values, values]).astype(np.float32) / 255
            soft = np.stack([1 - p, p * (side == 1), p * (side == 2)])
            labels = soft.argmax(axis=0).astype(np.uint8).T
            nibabel.save(nibabel.Nifti1Image(labels, np.eye(4)), f"{folder}/{case}.nii.gz")
            if folder != "gt":
                np.savez(f"{folder}/{case}.npz", probabilities=soft)
    run(f"tune x y z --truth gt -o r.json {kind}")
    run(f"fuse x y z --recipe r.json -o out {kind}")
    run(f"evaluate x y z --truth gt --recipe r.json -r 2 -o s.json {kind}")
    rows = json.loads(Path("s.json").read_text())["rows"]
    row = next(row for row in rows if row["name"] == "recipe")
    fused = [
        tv.metrics.jaccard(*(tv.io.read(f"{each}/{case}.nii.gz").array for each in ("out", "gt")))
        for case in cases
    ]
    assert row["mean"] == pytest.approx(np.mean(fused))
    assert row["difference"] > 0.02


def test_an_inverted_truth_gives_no_recipe(run, labelled):
    labelled()
    said = run("tune a b c --truth truth --invert-truth -o r.json", code=1)
    assert "is inverted; see --invert-truth" in said
    assert not Path("r.json").exists()


def test_the_metric_goes_into_the_recipe(run, labelled):
    labelled()
    assert "cross-validated Dice" in run(f"{TUNE} --metric dice")
    assert tv.Recipe.load("r.json").metric == "dice"


def test_one_member_and_instances_are_refused(run, labelled):
    labelled()
    assert "two or more members" in run("tune a --truth truth -o r.json", code=2)
    said = run(f"{TUNE} --kind instances", code=1)
    assert "instance masks cannot be tuned; --kind binary" in said


def test_a_recipe_streams_a_case_past_the_memory_limit(run, labelled):
    cases = labelled()
    run(TUNE)
    maps = np.tile(cases["case0"][0], (1, 6, 3))
    for name, member in zip("cab", maps[[2, 0, 1]], strict=True):
        zarr.create_array(f"{name}.zarr", data=member, chunks=(140, 20))
    paths = ["c.zarr", "a.zarr", "b.zarr"]
    tv.fuse_files(paths, "out.zarr", recipe="r.json", kind="probabilities", max_bytes=1000)
    expected = tv.Recipe.load("r.json")(maps)
    assert not np.array_equal(expected, tv.consensus_vote(maps, kind="probabilities"))
    assert np.array_equal(tv.io.read("out.zarr").array != 0, expected)
