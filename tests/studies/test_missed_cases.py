"""A case that a lone member has no file for counts against each label, under that label's name."""

import csv
import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from studies.organs import AFFINE, draw, label_map, save, save_apart

from topovote import io

NUMBERS = {"aorta": 1, "liver": 2, "spleen": 3}
MASK = label_map(draw(0), NUMBERS)


def plain(case):
    save(f"{case}.nii.gz", MASK)


def describe(case, labels, **more):
    dataset = {"labels": {"background": 0} | labels, "file_ending": ".nii.gz", **more}
    Path(case).with_name("dataset.json").write_text(json.dumps(dataset))


def with_dataset(case):
    plain(case)
    describe(case, NUMBERS)


def with_table(case):
    save(f"{case}.nii.gz", MASK, NUMBERS)


def with_other_table(case):
    numbers = {"aorta": 3, "liver": 1, "spleen": 2}
    save(f"{case}.nii.gz", label_map(draw(0), numbers), numbers)


def slicer(case, numbers=NUMBERS):
    mask = label_map(draw(0), numbers)
    segments = tuple(io.Segment(name, 0, number) for name, number in numbers.items())
    like = io.Image(mask, axes="xyz", affine=AFFINE, segments=segments)
    io.write(f"{case}.seg.nrrd", mask, like=like)


def apart(case):
    save_apart(case, draw(0))


def classes(case):
    with_dataset(case)
    np.savez(f"{case}.npz", probabilities=np.float32([k == MASK.T for k in range(4)]))


def regions(case):
    plain(case)
    nested = {"all": [1, 2, 3], "gut": [2, 3], "spleen": 3}
    describe(case, nested, regions_class_order=[1, 2, 3])
    np.savez(f"{case}.npz", probabilities=np.float32([k < MASK.T for k in range(3)]))


# The other pairs are refused, as their labels cannot be matched.
PAIRS = [
    *itertools.product([plain, regions], [plain, with_dataset, with_table, slicer]),
    *itertools.product([with_dataset, with_table, slicer, classes], [plain]),
    *itertools.product(
        [with_dataset, with_table, slicer, classes, apart],
        [with_dataset, with_table, with_other_table, slicer, apart],
    ),
]


def dice_by_label(run, more=""):
    run(f"evaluate a --truth truth --missing empty --metric dice -o s.csv --overwrite {more}")
    with Path("s.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["name"] == "a" and row["label"]]
    return {row["label_name"]: (int(row["cases"]), float(row["mean"])) for row in rows}


@pytest.mark.parametrize(("member", "truth"), PAIRS)
def test_each_label_has_one_row_with_both_cases(run, member, truth):
    member("a/one")
    truth("truth/one")
    truth("truth/two")
    assert list(dice_by_label(run).values()) == [(2, 0.5)] * 3
    assert list(dice_by_label(run, "--structure 3").values()) == [(2, 0.5)]
    if (member, truth) != (plain, plain):
        assert dice_by_label(run, "--structure spleen") == {"spleen": (2, 0.5)}


def test_a_structure_that_a_file_does_not_list_is_missed_under_its_name(run):
    slicer("a/1", {"aorta": 1, "liver": 2})
    slicer("a/2")
    for case in "12":
        plain(f"truth/{case}")
    assert dice_by_label(run) == {"aorta": (2, 1), "liver": (2, 1), "spleen": (2, 0.5)}
    found = dice_by_label(run, "--structure spleen --structure both=aorta,spleen")
    aorta, spleen = (np.count_nonzero(number == MASK) for number in (1, 3))
    partly = 2 * aorta / (2 * aorta + spleen)
    assert found == {"spleen": (2, 0.5), "both": (2, pytest.approx((1 + partly) / 2))}


def test_a_name_that_no_case_gives_a_number_fails_the_case_without_names(run):
    slicer("a/one")
    slicer("truth/one")
    plain("truth/two")
    said = run("evaluate a --truth truth --missing empty --structure liver", 1)
    assert "two: failed" in said
    assert "any may be 'liver'; give --structure its number" in said
