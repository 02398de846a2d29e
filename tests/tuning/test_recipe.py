from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage, special

import topovote as tv

FILE = Path(__file__).with_name("version1.json")
LABELS = FILE.with_name("version1_labels.json")
ODDS = FILE.with_name("version1_odds.json")
NAMES = ["faint", "réseau", "noise"]
MASKS = np.array([[[0.2, 0.2, 0.7]], [[0.4, 0.6, 0.0]], [[1.0, 0.0, 0.0]]], np.float32)


def test_version_1_still_fuses_the_same():
    recipe, out = tv.Recipe.load(FILE), np.empty((1, 3), np.float32)
    assert recipe(MASKS, output="probability", out=out) is out
    np.testing.assert_allclose(out, [[0.4, 0.45, 0.675]], rtol=1e-6)
    assert recipe(MASKS).tolist() == [[False, True, True]]
    assert recipe(np.uint8(MASKS * 255), kind="probabilities").tolist() == [[False, True, True]]
    assert recipe.gain == pytest.approx(0.025)
    votes = np.array([[[4, 0, 9, 9]], [[0, 4, 0, 9]], [[0, 0, 7, 0]]], np.uint8)
    assert tv.Recipe.load(LABELS)(votes).tolist() == [[4, 0, 0, 9]]


@pytest.mark.parametrize("path", [FILE, LABELS, ODDS])
def test_saving_gives_the_file_back_and_replaces_none(path, tmp_path):
    recipe, copy = tv.Recipe.load(path), tmp_path / "recipe.json"
    recipe.save(copy)
    assert copy.read_text("utf-8") == path.read_text("utf-8")
    with pytest.raises(ValueError, match="already exists"):
        recipe.save(copy)


@pytest.mark.parametrize("shape", [(1, 5), (70, 33), (60, 4, 9), (9, 60, 1)])
@pytest.mark.parametrize("order", "CF")
def test_odds_follow_their_formula_across_slabs(shape, order, monkeypatch):
    monkeypatch.setattr("topovote._tuning.version1.slabs._SLAB_PIXELS", 1)
    rng = np.random.default_rng(0)
    a, b = np.asarray(rng.integers(0, 256, shape, np.uint8), order=order), rng.random(shape)
    log_odds = -3 + np.interp(a / 255, [0, 0.25, 1], [0, 2, 3]) + 1.5 * b
    for factor, member in ((2.5, a / 255), (-0.5, b)):
        log_odds += factor * (member - ndimage.uniform_filter(member, 5, mode="nearest"))
    recipe = tv.Recipe.load(ODDS)
    for instruction_set in tv.build_info()["instruction_sets"]:
        with tv.use_instruction_set(instruction_set):
            found = recipe([a, b], output="probability", threads=2)
        np.testing.assert_allclose(found, special.expit(log_odds), atol=1e-6)
    np.testing.assert_array_equal(recipe([a, b]), found >= 0.4)


def test_hard_scoring_is_stored(tmp_path):
    (tmp_path / "r.json").write_text(
        FILE.read_text("utf-8").replace('"ramp": [0.5, 0.9]', '"hard": true'), "utf-8"
    )
    assert tv.Recipe.load(tmp_path / "r.json").options["hard"] is True


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"radius": 2', '"radius": 1000', "radius"),
        ("2.5, ", "", "contrasts must have 2"),
        ("0.4}", "0}", "cutoff"),
        ('"arithmetic"', '"hybrid"', "odds go with"),
    ],
)
def test_a_fault_in_the_odds_is_named(old, new, message, tmp_path):
    (tmp_path / "r.json").write_text(ODDS.read_text().replace(old, new))
    with pytest.raises(tv.io.FileError, match=message):
        tv.Recipe.load(tmp_path / "r.json")


def test_it_knows_its_members():
    recipe = tv.Recipe.load(FILE)
    np.testing.assert_array_equal(recipe(MASKS[::-1], names=NAMES[::-1]), recipe(MASKS))
    with pytest.raises(ValueError, match="faint, réseau, noise, but these are a, b, noise"):
        recipe(MASKS, names=["a", "b", "noise"])
    with pytest.raises(ValueError, match="for 3 members, but there are 2"):
        recipe(MASKS[:2])
    with pytest.raises(ValueError, match="for probabilities, but the members are label maps"):
        recipe(np.uint8(MASKS * 10))
    with pytest.raises(ValueError, match=r"member 0 .* logits"):
        recipe(MASKS - 0.5)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_editor_may_save_it_again(encoding, tmp_path):
    (tmp_path / "r.json").write_text(FILE.read_text("utf-8"), encoding, newline="\r\n")
    assert tv.Recipe.load(tmp_path / "r.json") == tv.Recipe.load(FILE)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 3', "version is 3"),
        ("topovote recipe", "other", "format"),
        ('"hybrid"', '"best"', "method must be"),
        ('"hybrid"', '"consensus"', "version 1 recipe has no method"),
        ('"hybrid"', '"staple"', "radius"),
        ("0.42", "1.5", "cutoff"),
        ("0.42", "NaN", "cutoff"),
        ('"cutoff"', '"out"', "unknown field 'out'"),
        ('"cutoff"', '"radius"', "given twice"),
        ("2.25, ", "", "weights must have 3"),
        ("0.4, 1.0]", "0.4, 0.3]", "must rise"),
        ('"noise"', '"faint"', "different"),
        ("}\n}", "}", "line 13"),
    ],
)
def test_a_fault_in_the_file_is_named(old, new, message, tmp_path):
    (tmp_path / "r.json").write_text(FILE.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(tv.io.FileError, match=rf"r\.json: .*{message}"):
        tv.Recipe.load(tmp_path / "r.json")
