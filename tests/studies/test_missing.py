"""Members that lack a case, skip a structure, or leave some pixels open."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from studies.organs import CORNERS, SHAPE, draw, label_map, load, majority, save, save_apart

import topovote as tv
from topovote import io

NUMBERS = {"aorta": 1, "liver": 2, "spleen": 3}
MASKS = [label_map(draw(k), NUMBERS) for k in range(4)]


@pytest.fixture
def gap():
    """Member a lacks case two."""
    for member, mask in zip("abcd", MASKS, strict=True):
        for case in ["one"] if member == "a" else ["one", "two"]:
            save(f"{member}/{case}.nii", mask)


def test_a_missing_case_fails_unless_its_meaning_is_given(gap, run):
    assert "two: failed: missing from a" in run("fuse a b c d -o out", 1)


@pytest.mark.parametrize(
    "flags", ["", "-m arithmetic", "-m staple", "-m hybrid -r 2", "--n-select 4", "-m simple"]
)
def test_an_absent_member_that_abstains_leaves_the_vote_to_the_others(gap, run, flags):
    run(f"fuse a b c d -o out --missing abstain {flags}")
    run(f"fuse b/two.nii c/two.nii d/two.nii -o three.nii {flags.replace('4', '3')}")
    assert_array_equal(load("out/two.nii"), load("three.nii"))


def test_options_keep_their_members_beside_an_absent_one(gap, run):
    run("fuse a b c d -o out --missing abstain -m arithmetic --weights 9,1,1,5")
    assert_array_equal(load("out/two.nii"), MASKS[3])


def test_an_absent_member_that_is_empty_votes_for_the_background(gap, run):
    run("fuse a b c d -o out --missing empty -m arithmetic")
    assert_array_equal(load("out/two.nii"), tv.arithmetic_vote([0 * MASKS[0], *MASKS[1:]]))


@pytest.mark.parametrize("missing", ["abstain", "empty"])
def test_an_absent_member_among_class_probabilities(run, missing):
    shares = np.random.default_rng(0).dirichlet([1, 1, 1], (3, 9, 8)).astype("f4")
    for member, own in zip("abc", shares, strict=True):
        io.write(f"{member}/{'one' if member == 'a' else 'two'}.npy", own)
    run(f"fuse a b c -o out --class-axis -1 -m arithmetic --missing {missing}", 1)
    total = shares[1] + shares[2] + np.array([missing == "empty", 0, 0])
    assert_array_equal(np.load("out/two.npy"), total.argmax(-1))


def test_a_fusion_needs_enough_members(gap, run):
    assert "--min-members 1" in run("fuse a b -o out --missing abstain", 1)
    run("fuse a b -o out --missing abstain --min-members 1 --resume")
    assert_array_equal(load("out/two.nii"), MASKS[1])
    assert "needs 4" in run("fuse a b c d -o new --missing empty --min-members 4", 1)
    assert "at most the 2 members" in run("fuse a b -o new --min-members 3", 2)


def test_a_member_that_arrives_outdates_the_result(gap, run):
    run("fuse a b c d -o out --missing abstain")
    save("a/two.nii", MASKS[0])
    assert "1 fused, 1 kept" in run("fuse a b c d -o out --missing abstain --resume")


def save_raters(layout, lists):
    raters = [draw(k, names) for k, names in enumerate(lists)]
    for k, organs in enumerate(raters):
        if layout == "files":
            save_apart(f"{k}/one", organs)
        else:
            numbers = {name: NUMBERS[name] for name in organs}
            save(f"{k}/one.nii.gz", label_map(organs, numbers), numbers)
    return raters, " ".join(map(str, range(len(lists))))


@pytest.mark.parametrize("layout", ["files", "maps"])
def test_a_structure_that_half_do_not_list_needs_a_meaning(run, layout):
    some = ["liver", "spleen"]
    raters, members = save_raters(layout, [some, CORNERS, some, CORNERS, some])
    command = f"fuse {members} -m arithmetic --one-file"
    assert "3 of 5 members, such as 0/one" in run(f"{command} -o out", 1)
    run(f"{command} -o out --missing abstain")
    assert_array_equal(load("out/one.nii.gz") == 1, majority(raters, "aorta"))
    run(f"{command} -o none --missing empty")
    assert_array_equal(
        load("none/one.nii.gz"), np.where(majority(raters, "aorta"), 0, load("out/one.nii.gz"))
    )
    assert "the structure 'aorta'" in run(f"{command} -o new --missing abstain --min-members 3", 1)


def test_one_of_two_members_may_not_vote_a_structure_away(run):
    raters, members = save_raters("maps", [CORNERS, ["liver", "spleen"]])
    run(f"fuse {members} -o out -m arithmetic")
    assert_array_equal(load("out/one.nii.gz") == 1, raters[0]["aorta"])
    assert "do not list 'aorta'" in run(f"fuse {members} -o new -m arithmetic --weights 1,2", 1)


def test_a_structure_that_nobody_has_marked_needs_no_meaning(run):
    _, members = save_raters("files", [CORNERS] * 3)
    save("0/one/brain.nii.gz", np.zeros(SHAPE, bool))
    run(f"fuse {members} -o out")
    assert not load("out/one/brain.nii.gz").any()


@pytest.mark.parametrize(
    ("members", "value"),
    [
        (MASKS[:3], 255),
        ([np.uint8(mask > 0) for mask in MASKS[:3]], 255),
        ([np.int16(mask) for mask in MASKS[:3]], -1),
        ([np.float32(mask / 3.5) for mask in MASKS[:3]], np.nan),
    ],
)
def test_a_value_in_files_abstains_as_in_arrays(run, members, value):
    members = [member.copy() for member in members]
    members[0][:9], members[1][:, :6] = value, value
    paths = " ".join(save(f"{k}.nii", member) for k, member in enumerate(members))
    run(f"fuse {paths} -o out.nii -m hybrid -r 2 --abstain {value} --summary qc.json")
    assert_array_equal(load("out.nii"), tv.hybrid_vote(members, 2, abstain=value))
    assert json.loads(Path("qc.json").read_text())["cases"][0]["flags"] in ([], ["low_agreement"])


@pytest.mark.parametrize(("suffix", "on"), [("png", 255), ("nii", 1), ("tif", 7)])
@pytest.mark.parametrize(("ties", "label"), [("object", None), ("background", 0), ("128", 128)])
def test_ties_in_files(run, suffix, on, ties, label):
    ours, theirs = (mask[:, :, 4] > 0 for mask in MASKS[:2])
    io.write(f"a.{suffix}", ours * np.uint8(on))
    io.write(f"b.{suffix}", theirs * np.uint8(on))
    run(f"fuse a.{suffix} b.{suffix} -o out.{suffix} --ties {ties} -m arithmetic --kind binary")
    expected = np.where(ours == theirs, ours * on, on if label is None else label)
    assert_array_equal(io.read(f"out.{suffix}").array, expected)
    assert "the object itself" in run(
        f"fuse a.{suffix} b.{suffix} -o x.nii --ties 1 --kind binary", 1
    )


def test_ties_in_the_files_of_structures(run):
    raters, members = save_raters("files", [CORNERS] * 2)
    run(f"fuse {members} -o out --ties 9")
    ours, theirs = (organs["liver"] for organs in raters)
    assert_array_equal(load("out/one/liver.nii.gz"), np.where(ours == theirs, ours, 9))


def test_raters_may_have_drawn_different_structures(run):
    raters, members = save_raters("files", [["liver", "aorta"]] * 2 + [["spleen"]])
    save("2/one/brain.nii.gz", np.zeros(SHAPE, bool))
    run(f"fuse {members} -o out --missing abstain --min-members 1")
    assert_array_equal(load("out/one/spleen.nii.gz"), raters[2]["spleen"])


def test_the_label_of_ties_is_not_inverted(run):
    ours, theirs = (mask[:, :, 4] > 0 for mask in MASKS[:2])
    io.write("a.png", ~ours * np.uint8(255))
    io.write("b.png", ~theirs * np.uint8(255))
    run("fuse a.png b.png -o out.png --ties 128 --invert -m arithmetic")
    assert_array_equal(io.read("out.png").array, np.where(ours == theirs, ~ours * 255, 128))


@pytest.mark.parametrize("layout", ["files", "maps"])
def test_structures_that_no_rater_has_both_of_may_overlap(run, layout):
    liver = draw(0)["liver"]
    tumour = liver & np.roll(liver, 3, axis=0)
    for member, (name, mask) in zip(
        "abcd", [("liver", liver)] * 2 + [("tumour", tumour)] * 2, strict=True
    ):
        if layout == "files":
            save_apart(f"{member}/one", {name: mask, "brain": mask & False})
        else:
            save(f"{member}/one.nii", mask, {name: 1})
    run("fuse a b c d -o out --missing abstain --format seg.nrrd --summary qc.json")
    image = io.read("out/one.seg.nrrd")
    fused = {each.name: image.array[each.layer] == each.value for each in image.segments}
    assert_array_equal([fused["liver"], fused["tumour"]], [liver, tumour])
    assert json.loads(Path("qc.json").read_text())["cases"][0]["flags"] == []
    assert "--labels" in run("fuse a b c d -o flat --missing abstain --one-file", 1)


def dice_of_first(run, arguments):
    run(f"evaluate {arguments} -m arithmetic -o scores.json --overwrite")
    return json.loads(Path("scores.json").read_text())["case_scores"][0]["dice"]


def test_a_case_that_a_member_has_missed_counts_against_it(gap, run):
    for case in ("one", "two"):
        save(f"truth/{case}.nii", MASKS[0])
    assert dice_of_first(run, "a --truth truth") == [1]
    assert dice_of_first(run, "a --truth truth --missing empty") == [1, 0]
    assert dice_of_first(run, "a b --truth truth --missing empty --kind labels") == [1, 0]


def test_what_a_truth_does_not_list_is_not_scored(run):
    save_raters("files", [CORNERS])
    save_apart("truth/one", draw(0, ["liver", "aorta"]))
    assert dice_of_first(run, "0 --truth truth --missing abstain") == [1]
    assert dice_of_first(run, "0 --truth truth --missing empty") == pytest.approx([2 / 3])


def test_results_keep_the_layout_of_an_absent_first_member(run):
    save_apart("a/one", draw(0))
    for member in "bc":
        for case in ("one", "two"):
            save(f"{member}/{case}.nii", MASKS[1], NUMBERS)
    run("fuse a b c -o out --missing abstain")
    assert_array_equal(load("out/two/liver.nii.gz"), MASKS[1] == 2)


def test_an_absent_atlas_needs_no_image(gap, run):
    flags = " ".join(f"--member-image {member}" for member in "abcd")
    run(f"fuse a b c d -o out --missing abstain --image b {flags} --search-radius 0")
    three = " ".join(f"{member}/two.nii --member-image {member}/two.nii" for member in "bcd")
    run(f"fuse {three} -o three.nii --image b/two.nii --search-radius 0 --kind labels")
    assert_array_equal(load("out/two.nii"), load("three.nii"))
