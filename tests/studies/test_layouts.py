"""Subfolders, constant endings, and one file for each structure."""

import json
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from studies.organs import AFFINE, CORNERS, draw, label_map, load, majority, save, save_apart, table

import topovote as tv
from topovote import io

NUMBERS = {"aorta": 1, "liver": 2, "spleen": 3}


@pytest.fixture
def raters():
    raters = [draw(k) for k in range(3)]
    for member, organs in zip("abc", raters, strict=True):
        save_apart(f"{member}/one", organs)
    return raters


def names_in(folder):
    return sorted(path.name for path in Path(folder).iterdir() if not path.name.startswith("."))


def cases_of(*members):
    for index, names in enumerate(members):
        for name in names.split():
            save(f"{index}/{name}.nii", np.ones((2, 2, 2), "u1"))
    found = io.find_cases([str(index) for index in range(len(members))])
    return [case.name for case in found if not case.problem]


@pytest.mark.parametrize(
    ("members", "matched"),
    [
        (["p1 p2", "p1_seg p2_seg", "p1_0000 p2_0000"], ["p1", "p2"]),
        (["p1_0000_seg p2_0000_seg", "p1.final p2.final"], ["p1", "p2"]),
        (["p1_ct_seg p2_ct_seg", "p1_ct p2_ct p3_mr"], ["p1_ct", "p2_ct"]),
        (["p1_seg p2_seg", "p1_seg p2_seg"], ["p1_seg", "p2_seg"]),
        (["p1_seg", "p1"], ["p1"]),
        (["p1/p1_seg p2/p2_seg", "p1 p2"], ["p1", "p2"]),
        (["p1_0000/p1_0000_trans p2_0000/p2_0000_trans", "p1 p2"], ["p1", "p2"]),
        (["case_01", "case_02"], []),
        (["case_left", "case_right"], []),
        (["p1_1 p2_1", "p1_2 p2_2"], []),
        (["p1_0000 p1_0001", "p1 p2"], []),
        (["p1 p2_seg", "p1 p2"], ["p1"]),
    ],
)
def test_names_match_but_for_constant_endings(members, matched):
    assert cases_of(*members) == matched


def test_subfolders_beside_files_are_no_cases():
    assert cases_of("p1 overlays/p1", "p1 overlays/p1") == ["p1"]


@pytest.mark.parametrize(
    "options",
    [
        {"method": "arithmetic"},
        {"method": "consensus"},
        {"method": "hybrid", "radius": 3},
        {"method": "topological", "distance": "accuracy", "radius": 2},
        {"method": "weighted", "weights": [1, 2, 4]},
        {"method": "staple"},
    ],
    ids=str,
)
def test_each_structure_has_the_vote_that_it_would_have_alone(raters, options):
    Path("a/one/preview_total.png").write_bytes(b"")
    Path("a/one/statistics.json").write_text("{}")
    tv.fuse_files(["a", "b", "c"], "out", probability="shares", **options)
    assert names_in("out/one") == [f"{name}.nii.gz" for name in sorted(CORNERS)]
    for name in CORNERS:
        files = [f"{member}/one/{name}.nii.gz" for member in "abc"]
        tv.fuse_files(files, f"{name}.nii", probability=f"{name}_p.nii", **options)
        assert_array_equal(load(f"out/one/{name}.nii.gz"), load(f"{name}.nii"), strict=True)
        assert_allclose(load(f"shares/one/{name}.nii.gz"), load(f"{name}_p.nii"), atol=1e-6)
        assert_allclose(nibabel.load(f"out/one/{name}.nii.gz").affine, AFFINE)


@pytest.mark.parametrize("flags", ["--one-file", "--format seg.nrrd"])
def test_structures_leave_as_one_file_on_request(raters, run, flags):
    run(f"fuse a b c -o out -m arithmetic {flags}")
    (path,) = Path("out").glob("one.*")
    image = io.read(path)
    assert {segment.name: segment.value for segment in image.segments} == NUMBERS
    fused = {name: majority(raters, name) for name in CORNERS}
    assert_array_equal(image.array, label_map(fused, NUMBERS))


def test_a_structure_has_one_number_in_all_cases(raters, run):
    for k, member in enumerate("abc"):
        save_apart(f"{member}/two", draw(k, ["spleen"]))
    run("fuse a b c -o maps --one-file")
    assert np.unique(load("maps/two.nii.gz")).tolist() == [0, 3]
    run("fuse a b c -o files")
    assert names_in("files/two") == ["spleen.nii.gz"]


def test_layouts_mix_by_name(raters, run):
    numbers = {"spleen": 1, "liver": 5, "aorta": 52}
    save("d/one_seg.nii.gz", label_map(raters[0], numbers), numbers)
    save_apart("e/one/segmentations", raters[1])
    save("e/one/ct.nii.gz", np.arange(8, dtype="i2").reshape(2, 2, 2))
    run("fuse d e c -o out -m arithmetic")
    fused = {name: majority(raters, name) for name in CORNERS}
    assert_array_equal(load("out/one.nii.gz"), label_map(fused, numbers))


def test_numbers_beside_names_need_a_label_table(raters, run):
    numbers = {"spleen": 1, "liver": 5, "aorta": 52}
    save("d/one.nii.gz", label_map(raters[0], numbers))
    assert "--labels" in run("fuse d b c -o out -m arithmetic", 1)
    table("labels.csv", "from,to", *(f"{name},{number}" for name, number in numbers.items()))
    run("fuse d b c -o out -m arithmetic --labels labels.csv")
    fused = {name: majority(raters, name) for name in CORNERS}
    assert_array_equal(load("out/one.nii.gz"), label_map(fused, numbers))


def test_a_scan_among_the_structures_is_named(raters, run):
    save("a/one/ct.nii.gz", np.arange(raters[0]["liver"].size, dtype="i2").reshape(30, 26, 12))
    assert "a/one/ct.nii.gz: stands for the structure 'ct'" in run("fuse a b c -o out", 1)


def test_files_of_one_member_may_be_turned(raters, run):
    flip = np.diag([-1.0, 1, 1, 1])
    flip[0, 3] = 29
    save("a/one/liver.nii.gz", raters[0]["liver"][::-1], affine=AFFINE @ flip)
    run("fuse a b c -o out -m arithmetic")
    assert_array_equal(load("out/one/liver.nii.gz"), majority(raters, "liver"))


def test_overlapping_pictures_keep_their_encoding(run):
    raters = [{n: m[:, :, 4] for n, m in draw(k).items()} for k in range(3)]
    for member, organs in zip("abc", raters, strict=True):
        organs["body"] = organs["liver"] | organs["aorta"]
        for name, mask in organs.items():
            io.write(f"{member}/one/one_{name}.tif", mask * np.uint8(255))
    run("fuse a b c -o out -m arithmetic --summary qc.csv")
    for name in raters[0]:
        assert_array_equal(io.read(f"out/one/{name}.tif").array, majority(raters, name) * 255)


def test_probabilities_of_structures_are_averaged(run):
    rng = np.random.default_rng(0)
    raters = [
        {n: np.float32(m * rng.random(m.shape)) for n, m in draw(k).items()} for k in range(3)
    ]
    for member, organs in zip("abc", raters, strict=True):
        save_apart(f"{member}/one", organs)
    run("fuse a b c -o out -m arithmetic --probability shares")
    for name in CORNERS:
        mean = np.mean([organs[name] for organs in raters], axis=0)
        assert_allclose(load(f"shares/one/{name}.nii.gz"), mean, atol=1e-6)
        assert_array_equal(load(f"out/one/{name}.nii.gz"), mean >= 0.5)


def test_a_run_on_structures_resumes_and_spares_other_files(raters, run):
    run("fuse a b c -o out")
    Path("out/one/notes.txt").write_text("mine")
    assert "1 kept" in run("fuse a b c -o out")
    Path("out/one/liver.nii.gz").unlink()
    assert "1 fused" in run("fuse a b c -o out")
    for member in "abc":
        Path(f"{member}/one/aorta.nii.gz").unlink()
    assert "--resume" in run("fuse a b c -o out", 1)
    run("fuse a b c -o out --resume")
    assert names_in("out/one") == ["liver.nii.gz", "notes.txt", "spleen.nii.gz"]
    assert not list(Path("out/one").glob(".*"))
    save("out/one/liver.nii.gz", raters[0]["liver"])
    assert "already exists" in run("fuse a b c -o out --resume", 1)
    assert_array_equal(load("out/one/liver.nii.gz"), raters[0]["liver"])


def test_a_new_structure_leaves_finished_cases_alone(raters, run):
    run("fuse a b c -o out")
    for k, member in enumerate("abc"):
        save_apart(f"{member}/two", {"adrenal": draw(k)["liver"], "liver": draw(k)["spleen"]})
    assert "1 fused, 1 kept" in run("fuse a b c -o out")


def test_python_reads_and_writes_folders_of_structures(raters):
    ensemble = io.read_members(["a/one", "b/one", "c/one"])
    mask = tv.arithmetic_vote(ensemble.masks)
    ensemble.write("out/*.nii.gz", mask)
    for segment in ensemble.segments:
        assert_array_equal(load(f"out/{segment.name}.nii.gz"), mask == segment.value)
    with pytest.raises(io.FileError, match="inputs are never overwritten"):
        ensemble.write("a/one/*.nii.gz", mask, overwrite=True)


def test_evaluate_matches_a_truth_of_another_layout(raters, run):
    numbers = {"spleen": 1, "liver": 5, "aorta": 52}
    save("truth/one_gt.nii.gz", label_map(raters[0], numbers), numbers)
    shutil.copytree("a", "apart")
    for truth in ("truth", "apart"):
        run(f"evaluate a b c --truth {truth} -m arithmetic -o {truth}.json")
    scores = [json.loads(Path(f"{truth}.json").read_text()) for truth in ("truth", "apart")]
    assert scores[0] == scores[1]
    assert "1.0000" in run("evaluate a --truth truth")


def test_tuning_structures_needs_their_numbers(run):
    for case in range(4):
        for k, member in enumerate(["a", "b", "c", "truth"]):
            save_apart(f"{member}/{case}", draw((k + case) % 3))
    assert "--labels" in run("tune a b c --truth truth -o recipe.json", 1)
    table("labels.csv", "from,to", "liver,1", "spleen,2", "aorta,3")
    run("tune a b c --truth truth -o recipe.json --labels labels.csv")
    assert "--labels" in run("fuse a b c --recipe recipe.json -o out", 1)
    run("fuse a b c --recipe recipe.json -o out --labels labels.csv")
    assert load("out/0/liver.nii.gz")[draw(0)["liver"] & draw(1)["liver"] & draw(2)["liver"]].all()


def test_lone_files_of_different_structures_are_not_fused(run):
    for path in ("a/one/liver", "b/one/liver", "a/two/liver", "b/two/spleen"):
        save(f"{path}.nii", draw(0)[Path(path).name])
    assert "two: failed: a/two/liver.nii and b/two/spleen.nii seem" in run("fuse a b -o out", 1)
    assert names_in("out") == ["one.nii"]


def test_a_truth_shows_that_a_lone_file_is_a_structure(raters, run):
    save_apart("lone/one", draw(0, ["liver"]))
    assert "1.0000" in run("evaluate lone --truth a --missing abstain")


def test_an_inverted_member_is_noticed_among_structures(raters, run):
    save_apart("b/one", {name: ~mask for name, mask in raters[1].items()})
    assert "--invert-member 2" in run("fuse a b c -o out -m arithmetic", 1)
    run("fuse a b c -o out -m arithmetic --invert-member 2")
    assert_array_equal(load("out/one/liver.nii.gz"), majority(raters, "liver"))


def test_numbers_of_ours_are_never_left_unexplained(raters, run):
    assert "cannot hold the names" in run("fuse a b c -o out --one-file --format npy", 1)
    assert "choose a higher one" in run("fuse a b -o out --one-file --ties 2", 1)
    table("labels.csv", "from,to", "liver,1", "spleen,2", "aorta,3", "splene,2")
    printed = run("fuse a b c -o out --one-file --format npy --labels labels.csv")
    assert (
        printed.count("no case has") == printed.count("line 5: no case has the label 'splene'") == 1
    )


def test_structures_match_but_for_a_constant_ending(raters, run):
    save_apart("d/one", {f"{name}_seg": mask for name, mask in raters[0].items()})
    run("fuse d b c -o out -m arithmetic")
    assert_array_equal(load("out/one/liver.nii.gz"), majority(raters, "liver"))
