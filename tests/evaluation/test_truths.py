"""Truths and units that would make a score mislead."""

import re

import numpy as np
import pytest
import tifffile
from contracts.inputs import disc

import topovote as tv


def save(cases):
    for name, masks in cases.items():
        for index, mask in enumerate(masks):
            tv.io.write(f"{name}/case{index}.png", mask.astype(np.uint8))


@pytest.mark.parametrize("command", ["evaluate", "tune -o recipe.json"])
def test_ignoring_all_that_the_truths_mark_is_refused(run, command):
    save({name: [disc() * 255] * 3 for name in ("a", "b", "truth")})
    assert "leaves every truth empty" in run(f"{command} a b --truth truth --ignore 255", 1)


def test_one_truth_may_hold_only_void(run):
    void = np.where(disc(), 0, 255)
    save({"a": [void * 0, disc()], "b": [void * 0, disc()], "truth": [void, void + disc()]})
    said = run("evaluate a b --truth truth --ignore 255 -m arithmetic")
    assert re.search(r"(?m)^a +1\.0000", said)


def test_one_member_is_scored(run):
    save({"a": [disc()] * 2, "truth": [disc()] * 2})
    assert re.search(r"(?m)^a +1\.0000", run("evaluate a --truth truth"))


def test_distances_of_microns_show_in_the_table(run):
    square = np.zeros((40, 60), np.uint8)
    square[10:20, 10:20] = 255
    for name, shift in (("truth", 0), ("near", 1), ("far", 20)):
        details = {"imagej": True, "resolution": (10, 10), "metadata": {"unit": "um"}}
        tifffile.imwrite(f"{name}.tif", np.roll(square, shift, 1), **details)
    said = run("evaluate near.tif far.tif --truth truth.tif -m arithmetic --metric hausdorff")
    found = [float(re.search(rf"(?m)^{name} +(\S+)", said)[1]) for name in ("near", "far")]
    assert found == [0.0001, 0.002]
