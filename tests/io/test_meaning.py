from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from topovote import io


def blob(shift=0, peak=255):
    y, x = np.mgrid[:64, :80]
    return np.rint(peak / (1 + np.exp((np.hypot(y - 30, x - 40 - shift) - 18) / 2)))


def files(arrays, folder=".", name="m{}.npy"):
    paths = [Path(folder, name.format(k)) for k in range(len(arrays))]
    for path, array in zip(paths, arrays, strict=True):
        io.write(path, array)
    return paths


def run_of(cases):
    for index, members in enumerate(cases):
        files(members, name=f"{{}}/{index:02}.png")
    found = io.find_cases([str(k) for k in range(len(cases[0]))])
    return found, io.survey(found, io.Reading())


def cells(seed):
    ids = np.random.default_rng(seed).permutation(64).reshape(8, 8) + 1
    return np.kron(ids, np.pad(np.ones((5, 5), int), 1)).astype(np.uint8)


SHADES = [blob(shift).astype(np.uint8) for shift in range(3)]


@pytest.mark.parametrize(
    ("members", "kind"),
    [
        (SHADES, "probabilities"),
        (SHADES[:1] * 3, "probabilities"),
        ([blob(k, 65535).astype(np.uint16) for k in range(3)], "probabilities"),
        ([each / 255 for each in SHADES], "probabilities"),
        ([cells(0), np.roll(cells(0), 1, 0), cells(0)], "labels"),
        ([cells(0) * 3.0], "labels"),
        ([np.digitize(each, [80, 200]).astype(np.uint8) * 127 for each in SHADES], "labels"),
        ([(SHADES[0] > 99) * 1.0, (SHADES[1] > 99) * 255], "binary"),
    ],
)
def test_the_kind_is_told_from_the_content(members, kind):
    assert io.read_members(files(members)).kind == kind


@pytest.mark.parametrize(
    "members",
    [
        [cells(seed) for seed in range(3)],
        [
            np.where(cells(0) <= 10, (cells(0) + k * 3) % 10 + 1, 0) * (cells(0) > 0)
            for k in range(3)
        ],
        [SHADES[0], SHADES[1], np.digitize(SHADES[2], [9, 99]).astype(np.uint8) * 2],
        [SHADES[0] / 255, np.digitize(SHADES[2], [9, 99]).astype(np.uint8)],
    ],
    ids=["instances", "few instances", "labels among shades", "labels among floats"],
)
def test_what_cannot_be_told_names_the_option(members):
    with pytest.raises(io.FileError, match=r"m\d\.npy.*kind="):
        io.read_members(files(members))


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (-3.5, "logits")])
def test_bad_floats_name_their_file(value, cause):
    bad = SHADES[1] / 255
    bad[3, 3] = value
    with pytest.raises(io.FileError, match=rf"m1\.npy.*{cause}"):
        io.read_members(files([SHADES[0] / 255, bad]))


def test_a_mask_of_ones_among_probabilities_is_a_full_vote():
    ones = (SHADES[2] > 127).astype(np.uint8)
    members = io.read_members(files([*SHADES[:2], ones])).masks
    assert members[2].dtype == bool
    assert_array_equal(members[2], ones)


def test_softmax_is_not_taken_for_a_volume():
    share = SHADES[0] / 255
    paths = files([np.stack([1 - share, share], axis=-1)])
    with pytest.raises(io.FileError, match="class_axis=-1"):
        io.read_members(paths)
    assert io.read_members(paths, class_axis=-1).grid.shape == share.shape


def test_nearly_empty_probability_maps_follow_the_run():
    faint = [blob(shift, peak).astype(np.uint8) for shift, peak in enumerate((3, 1, 2))]
    cases, meaning = run_of([faint] * 6 + [SHADES] + [faint] * 6)
    ensemble = io.read_case(cases[0].paths, io.Reading(), meaning)
    assert ensemble.kind == "probabilities"
    assert_array_equal(ensemble.masks, faint)


def test_one_odd_case_does_not_turn_label_maps_into_probabilities(labels):
    cases, meaning = run_of([[labels] * 3] * 5 + [SHADES])
    assert meaning.kind == "labels"
    kinds = [io.read_case(case.paths, io.Reading(), meaning).kind for case in cases]
    assert kinds == ["labels"] * 5 + ["probabilities"]


def test_a_rare_class_survives_a_run_of_binary_masks(labels):
    ensemble = io.read_case(files([labels]), io.Reading(), io.Meaning("binary", "binary masks"))
    assert_array_equal(ensemble.masks[0], labels)


def test_the_truth_is_coded_like_the_members():
    *members, truth = files([*SHADES, (SHADES[0] > 127) * np.uint8(255)])
    assert_array_equal(io.read_members(members, truth=truth).truth, SHADES[0] > 127)


def test_on_values_still_match_in_a_run_of_label_maps(labels):
    paths = files([(labels > 0) * np.uint8(on) for on in (1, 255)])
    ensemble = io.read_case(paths, io.Reading(), io.Meaning("labels", "labels"))
    assert_array_equal(ensemble.masks, [labels > 0] * 2)


def test_faint_maps_stay_faint_when_they_are_said_to_be_probabilities():
    faint = [blob(0, peak).astype(np.uint8) for peak in (1, 3)]
    assert [m.dtype for m in io.read_members(files(faint), kind="probabilities").masks] == [
        "u1"
    ] * 2


def test_merged_labels_do_not_take_one_labels_value(labels, majority):
    majority(files([labels]), "out.npy", kind="binary")
    assert_array_equal(np.load("out.npy"), labels > 0)


def test_broad_faint_maps_are_refused_alone_and_follow_a_run():
    slope = np.add.outer(np.arange(64), np.arange(80)) / 143
    faint = [np.rint(slope * peak).astype(np.uint8) for peak in (2, 4, 7)]
    with pytest.raises(io.FileError, match="nearly empty probability map"):
        io.read_members(files(faint))
    cases, meaning = run_of([faint] * 4 + [SHADES])
    assert io.read_case(cases[0].paths, io.Reading(), meaning).kind == "probabilities"


def test_nested_labels_are_not_taken_for_faint_maps():
    nested = [np.digitize(each, [20, 235]).astype(np.uint8) for each in SHADES]
    assert run_of([nested] * 4 + [SHADES])[1].kind == "labels"


@pytest.mark.parametrize("blur", [1, 1.5, 3])
def test_smoothed_boxes_are_probabilities(blur):
    from scipy.ndimage import gaussian_filter

    for k in range(3):
        mask = np.zeros((128, 128), np.uint8)
        mask[25 + k : 96, 16:96] = 255
        io.write(f"{k}.png", gaussian_filter(mask, blur))
    assert io.read_members(["0.png", "1.png", "2.png"]).kind == "probabilities"
