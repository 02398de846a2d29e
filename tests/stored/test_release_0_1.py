"""What release 0.1.0 stored opens, and what this one stores has every field of that."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal
from stored.members import NAMES, case, write_folders

import topovote as tv
from topovote._cli import main

HERE = Path(__file__).parent
EVERY_CONTENT = pytest.mark.parametrize("content", ["labels", "probabilities"])
# 0.1.0 worked these out as Wilson intervals, which now have fields of their own.
INTERVALS = ("low", "high", "difference_low", "difference_high")


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@EVERY_CONTENT
def test_a_recipe_gives_the_same_mask(content):
    recipe, expected = HERE / content / "recipe.json", np.load(HERE / content / "out/case0.npy")
    assert_array_equal(tv.Recipe.load(recipe)(case(0, content)[0]), expected)
    write_folders(content)
    tv.fuse_files(NAMES[::-1], "out", recipe=recipe)
    assert_array_equal(np.load("out/case0.npy"), expected, strict=True)


@EVERY_CONTENT
def test_a_resume_record_still_vouches_for_its_result(content):
    write_folders(content)
    shutil.copytree(HERE / content / "out", "out")
    recipe = HERE / content / "recipe.json"
    assert "by another release" in tv.fuse_files(NAMES, "out", recipe=recipe)[0]["error"]
    # Without its record, the result would count as edited, and would need overwrite=True.
    assert tv.fuse_files(NAMES, "out", recipe=recipe, resume=True)[0]["status"] == "fused"


def assert_holds(ours, stored):
    if isinstance(stored, dict):
        for name in stored.keys() - {"topovote", "recipe", "kept", "dropped", *INTERVALS}:
            assert_holds(ours[name], stored[name])
    elif isinstance(stored, list):
        for own, each in zip(ours, stored, strict=True):
            assert_holds(own, each)
    else:
        assert ours == pytest.approx(stored, abs=1e-9)


def test_summaries_and_scores_keep_their_fields():
    write_folders("probabilities")
    stored = HERE / "probabilities"
    tv.fuse_files(NAMES, "out", recipe=stored / "recipe.json", summary="summary.json")
    options = "--truth truth -m hybrid -r 2 --threshold 2 --metric dice -o scores.json"
    assert CliRunner().invoke(main, ["evaluate", *NAMES, *options.split()]).exit_code == 0
    for name in ("summary.json", "scores.json"):
        assert_holds(*(json.loads(path.read_text()) for path in (Path(name), stored / name)))
