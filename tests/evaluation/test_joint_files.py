"""The joint vote from files: fuse, evaluate and their reports."""

import json
from pathlib import Path

import nibabel
import numpy as np
import pytest
from fusion.atlases import atlases
from PIL import Image

import topovote as tv

IMAGES = "--image target " + " ".join(f"--member-image {name}_t1" for name in "abc")
FUSE = f"fuse a b c -o fused {IMAGES}"


def save(path, array, affine=None):
    Path(path).parent.mkdir(exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(array, np.eye(4) if affine is None else affine), path)


@pytest.fixture
def cases(run):
    """Folders of two cases, whose images differ in dtype and scale. Returns their joint votes."""
    expected = {}
    for seed, case in enumerate(["one", "two"]):
        masks, images, target, truth = atlases((12, 14, 16), n=3, seed=seed)
        images = [images[0].astype("u1"), (images[1] * 90).astype("i2"), images[2] / 1e4]
        images[2][:3] = np.nan
        files = {"target": target, "truth": truth}
        for name, mask, image in zip("abc", masks, images, strict=True):
            files |= {name: mask, f"{name}_t1": image}
        for folder, array in files.items():
            save(f"{folder}/{case}.nii", array)
        expected[case] = tv.joint_vote(masks, images, target)
        assert (expected[case] != tv.arithmetic_vote(masks)).any()
    return expected


def test_folders_with_every_output(run, cases):
    run(f"{FUSE} --probability shares --summary qc.json --report page.html")
    for case, expected in cases.items():
        np.testing.assert_array_equal(tv.io.read(f"fused/{case}.nii").array, expected)
        assert np.isfinite(tv.io.read(f"shares/{case}.nii").array).all()
    assert json.loads(Path("qc.json").read_text())["options"]["method"] == "joint"
    assert Path("page.html").read_text().count("The cross marks") == 2


def test_an_image_is_turned_onto_the_grid(cases):
    flipped = np.diag([-1.0, 1, 1, 1])
    flipped[0, 3] = 11
    save("b_t1/one.nii", np.array(tv.io.read("b_t1/one.nii").array[::-1]), flipped)
    members, images = ([f"{name}{end}/one.nii" for name in "abc"] for end in ("", "_t1"))
    tv.fuse_files(members, "one.nii", image="target/one.nii", member_images=images)
    np.testing.assert_array_equal(tv.io.read("one.nii").array, cases["one"])


def test_colour_pictures_and_radii(run):
    masks, images, target, _ = atlases((30, 40), n=2)
    masks, images = np.uint8(masks), np.uint8([*images, target])
    for name, array in zip("abxyt", [*masks, *np.stack([images] * 3, -1)], strict=True):
        Image.fromarray(array).save(f"{name}.png")
    flags = "--member-image x.png --member-image y.png --patch-radius 1,3 --search-radius 2"
    run(f"fuse a.png b.png -o fused.png --image t.png {flags}")
    expected = tv.joint_vote(masks, images[:2], images[2], (1, 3), 2)
    np.testing.assert_array_equal(tv.io.read("fused.png").array, expected)


@pytest.mark.parametrize(
    ("array", "affine", "message"),
    [
        (np.ones((12, 14, 16)), np.diag([2.0, 1, 1, 1]), "not on the grid"),
        (np.ones((12, 14, 15)), None, "its extent"),
        (np.ones((12, 14, 16, 2)), None, "b_t1/two.nii"),
        (np.ones((12, 14, 16), "c8"), None, "b_t1/two.nii"),
        (None, None, "missing from b_t1"),
    ],
)
def test_a_bad_image_fails_its_case_alone(run, cases, array, affine, message):
    Path("b_t1/two.nii").unlink()
    if array is not None:
        save("b_t1/two.nii", array, affine)
    assert message in run(FUSE, 1)
    assert [path.name for path in Path("fused").glob("*.nii")] == ["one.nii"]


def test_the_axes_of_an_image_are_not_guessed(run):
    masks, images, *_ = atlases((9, 9, 9), n=2)
    save("a.nii", masks[0])
    save("b.nii", masks[1])
    np.save("t.npy", images[0])
    flags = "--image t.npy --member-image a.nii --member-image b.nii"
    assert "cannot tell whether its axes" in run(f"fuse a.nii b.nii -o f.nii {flags}", 1)


@pytest.mark.parametrize("folder", ["target", "c_t1"])
def test_a_changed_image_is_noticed(run, cases, folder):
    run(FUSE)
    assert "2 kept" in run(FUSE)
    save(f"{folder}/two.nii", np.zeros((12, 14, 16), "u1"))
    assert "made from other inputs" in run(FUSE, 1)
    assert "1 fused, 1 kept" in run(f"{FUSE} --resume")


@pytest.mark.parametrize("folder", ["target", "c_t1"])
def test_an_image_is_never_overwritten(run, cases, folder):
    before = Path(folder, "one.nii").read_bytes()
    for command in (
        f"fuse a b c -o {folder}",
        f"fuse a b c -o fused --probability {folder}",
        f"fuse a/one.nii b/one.nii c/one.nii -o {folder}/one.nii",
    ):
        assert "never overwritten" in run(f"{command} {IMAGES} --overwrite", 1)
    assert Path(folder, "one.nii").read_bytes() == before


@pytest.mark.parametrize("command", ["fuse a b c -o fused", "evaluate a b c --truth truth"])
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-m joint", "needs --member-image for each member, and --image"),
        ("--image target --member-image a_t1", "each of the 3 members"),
        (IMAGES.removeprefix("--image target"), "--image must name"),
        (f"{IMAGES} -m staple", "--member-image applies to --method joint"),
        ("--image target", "apply to --report"),
    ],
)
def test_images_and_method_go_together(run, cases, command, flags, message):
    assert message in run(f"{command} {flags}", 2)


def test_evaluate_scores_it_only_with_images(run, cases):
    assert "joint" not in run("evaluate a b c --truth truth -r 1")
    run(f"evaluate a b c --truth truth -r 1 {IMAGES} -o scores.json --report page.html")
    rows = json.loads(Path("scores.json").read_text())["case_scores"]
    (row,) = (row for row in rows if row["name"] == "joint")
    truths = [tv.io.read(f"truth/{case}.nii").array for case in cases]
    assert row["dice"] == pytest.approx(list(map(tv.metrics.dice, cases.values(), truths)))
    page = Path("page.html").read_text()
    assert "<dd>joint</dd>" in page
    assert "No pictures" not in page
