import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import topovote as tv

ONE = "a/one.png b/one.png c/one.png"


def picture(path):
    with Image.open(path) as opened:
        return np.asarray(opened)


@pytest.mark.parametrize(
    ("arguments", "vote", "options"),
    [
        ("", tv.consensus_vote, {}),
        ("-m hybrid", tv.hybrid_vote, {}),
        ("--cutoff 0.4", tv.hybrid_vote, {"cutoff": 0.4}),
        ("--radius 3 --threshold 1.2", tv.hybrid_vote, {"radius": 3, "threshold": 1.2}),
        ("--radius 4,0 --n-select 2", tv.hybrid_vote, {"radius": (4, 0), "n_select": 2}),
        ("-m arithmetic --cutoff 0.9", tv.arithmetic_vote, {"cutoff": 0.9}),
        ("-m arithmetic --weights 3,1,1", tv.arithmetic_vote, {"weights": [3, 1, 1]}),
        ("-m topological --regions objects", tv.topological_vote, {"regions": "objects"}),
        ("-m topological --distance hausdorff", tv.topological_vote, {"distance": "hausdorff"}),
        ("-m topological -r 2 --hard", tv.topological_vote, {"radius": 2, "hard": True}),
        (
            "-m weighted -r 2 --power 9 --ramp 0,0.5",
            tv.weighted_vote,
            {"radius": 2, "power": 9, "ramp": (0, 0.5)},
        ),
        ("-m topological -r 2 --ramp none", tv.topological_vote, {"radius": 2, "ramp": None}),
    ],
)
def test_options_reach_the_library(arguments, vote, options, fuse):
    members = np.random.default_rng(1).random((3, 30, 40), np.float32)
    for name, member in zip("abc", members, strict=True):
        np.save(name, member)
    said = fuse(f"a.npy b.npy c.npy -o out.npy --probability p.npy --summary s.json {arguments}")
    assert said == "Read 3 members as probabilities.\n"
    assert_array_equal(np.load("out.npy"), vote(members, **options))
    assert_array_equal(np.load("p.npy"), vote(members, **options, output="probability"))


def test_maps_and_regions(fuse, folders):
    masks = folders()["one"]
    regions = np.indices(masks[0].shape)[1].astype(np.uint8) // 9
    Image.fromarray(regions).save("r.png")
    fuse(f"{ONE} -o o.png -m topological --regions r.png --winner w.png --disagreement d.png")
    assert_array_equal(picture("o.png"), tv.topological_vote(masks, regions=regions) * 255)
    assert_array_equal(picture("w.png"), tv.winner(masks, regions=regions) + 1)
    assert_array_equal(picture("d.png"), np.rint(tv.disagreement(masks) * 255))


def test_millimetres_and_class_axis_in_volumes(fuse):
    members = np.random.default_rng(2).dirichlet([0.4] * 3, (3, 12, 14, 9)).astype(np.float32)
    for name, member in zip("abc", members, strict=True):
        nib.Nifti1Image(member, np.diag([0.5, 1, 3, 1])).to_filename(f"{name}.nii")
    fuse("a.nii b.nii c.nii -o o.nii -m topological -r 3mm --class-axis 3 --probability p.nii")
    for name, output in (("o.nii", "mask"), ("p.nii", "probability")):
        expected = tv.topological_vote(members, (6, 3, 1), class_axis=3, output=output)
        assert_array_equal(nib.load(name).dataobj, expected)
    assert nib.load("o.nii").get_data_dtype() == np.uint8


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (f"{ONE} -o o.png -m arithmetic -r 3", 2, "--radius does not apply"),
        (f"{ONE} -o o.png --threshold 2 --n-select 1", 2, "not both"),
        (f"{ONE} -o o.png -r 2.5", 2, "2.5mm"),
        (f"{ONE} -o o.png -r 2mm", 1, "--spacing"),
        (f"{ONE} -o o.jpg", 1, "JPEG"),
        (f"{ONE} nowhere.png -o o.png", 1, "nowhere.png: No such file"),
        (f"{ONE} -o b/one.png --overwrite", 1, "is an input"),
        (f"{ONE} -o b/two.png", 1, "--overwrite"),
        (f"{ONE} -o o.png --probability b/two.png", 1, "--overwrite"),
        (f"{ONE} -o o.png --probability o.png", 1, "two outputs"),
        ("a b/one.png -o out", 1, "is a file"),
        ("a b c -o b --overwrite", 1, "is an input"),
        ("a b -o o.png", 1, "output folder"),
        ("a b c -o out --weights 1,2", 1, "weights"),
    ],
)
def test_a_refusal_writes_nothing(arguments, code, said, fuse, folders):
    folders()
    before = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
    output = fuse(arguments, code)
    assert said in output
    assert code == 2 or output.count("\n") == 1
    assert {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")} == before


def test_folders_match_by_name_and_a_bad_case_fails_alone(fuse, folders):
    cases = folders(["good", "v1.2", "missing", "broken", "twice"])
    Image.open("b/good.png").save("b/good.TIF")
    Image.open("b/twice.png").save("b/twice.gif")
    for path in ("b/good.png", "c/missing.png"):
        os.remove(path)
    for path in ("a/broken.png", "a/._good.png", "a/dataset.json", "b/Thumbs.db"):
        Path(path).write_text("{}")
    said = fuse("a b c -o out -r 2", code=1)
    assert said.startswith("Reading 5 cases of 3 members as binary masks.\n")
    assert "missing: failed: missing from c\n" in said
    assert "broken: failed: a/broken.png: " in said
    assert "twice: failed: b/twice.gif and b/twice.png" in said
    assert sorted(os.listdir("out")) == [".topovote", "good.png", "v1.2.png"]
    assert_array_equal(picture("out/good.png"), tv.hybrid_vote(cases["good"], 2) * 255)


def test_the_summary_flags_an_empty_bloc_and_keeps_names_text(fuse, folders):
    masks = folders(["=1+1", "007", "bloc"])["007"]
    for member in "ab":
        Image.fromarray(masks[0] & False).save(f"{member}/bloc.png")
    fuse("a b c -o out -m hybrid --summary s.json")
    fuse("a b c -o out -m hybrid --summary s.csv")
    summary = json.loads(Path("s.json").read_text())
    assert (summary["topovote"], summary["options"]["method"]) == (tv.__version__, "hybrid")
    fine, _, bloc = summary["cases"]
    assert bloc["flags"] == ["low_agreement", "empty_result"]
    assert [member["dropped"] for member in bloc["members"]] == [False, False, True]
    assert_allclose([member["score"] for member in fine["members"]], tv.agreement(masks), atol=1e-6)
    with open("s.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["case"] for row in rows[::3]] == ["'007", "'=1+1", "bloc"]
    assert float(rows[1]["agreement"]) == pytest.approx((tv.agreement(masks)[1] - 1) / 2, abs=1e-6)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_a_pipe_among_the_cases_fails_by_name(fuse, folders):
    folders()
    os.remove("b/two.png")
    os.mkfifo("b/two.png")
    assert "b/two.png: is not a regular file" in fuse("a b c -o out", code=1)


def test_help_loads_no_imaging_library():
    code = "import sys, topovote._cli.commands.fuse; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"PIL", "nibabel", "tifffile", "tqdm", "topovote.io"} & set(loaded)
