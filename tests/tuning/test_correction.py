"""The model of a version 2 recipe: against its reference, in chunks, and in its file."""

import dataclasses
import json
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from tuning.generated import READING, case

import topovote as tv
from topovote._inputs.kinds import Kind
from topovote._tuning import scene
from topovote._tuning.cases import Cases
from topovote._tuning.evidence import try_out
from topovote._tuning.model import Correction, feature_counts
from topovote._tuning.recipe_file import Validation
from topovote._tuning.sampling import sample
from topovote.reference._correction import rivals_and_leads
from topovote.reference._ensemble import read

STORED = Path(__file__).with_name("version2.json")
EVERY_CONTENT = pytest.mark.parametrize("content", READING)


def random_recipe(content, **changes):
    """Every weight counts. Among label maps, label 2 has none of its own."""
    rng, (shared, own) = np.random.default_rng(1), feature_counts(Kind(content))
    labels = {"labels": (0, 1), "classes": (0, 1, 2)}.get(content, ())

    def weights(*shape):
        return tuple(map(tuple, rng.normal(0, 0.5, shape).round(2).tolist()))

    model = Correction(weights(1, shared)[0], weights(own, 3), labels, weights(len(labels), 4))
    kind, axis = "labels" if content == "labels" else None, READING[content].get("class_axis")
    model, scores = dataclasses.replace(model, **changes), Validation(2, 2, 0, 1, (0, 1))
    return tv.Recipe(3, ("a", "b", "c"), content, kind, axis, "consensus", {}, model, scores)


def assert_follows_the_reference(recipe, masks, **reading):
    plain = tv.consensus_vote(masks, **reading)
    ensemble = read(masks, reading.get("kind"), reading.get("class_axis"), None, 0.5, None)
    agreement = tv.agreement(masks, hard=True, **reading) / len(masks)
    rivals, leads = rivals_and_leads(ensemble, plain, agreement, recipe.calibration)
    mask, chances = (recipe(masks, output=each, **reading) for each in ("mask", "probability"))
    is_clear, is_open = np.abs(leads) > 1e-4, np.isfinite(leads)
    assert_array_equal(mask[is_clear], np.where(leads > 0, rivals, plain)[is_clear])
    if recipe.content == "classes":
        own, other = (
            np.take_along_axis(chances, k[..., None], -1)[..., 0] for k in (rivals, plain)
        )
        chances = own / (own + other)
    elif recipe.content == "labels":
        leads = np.abs(leads)
    else:
        leads = np.where(rivals, leads, -leads)
    assert_allclose(chances[is_open], special.expit(leads[is_open]), atol=1e-4)
    return mask


@EVERY_CONTENT
@pytest.mark.parametrize("shape", [(1, 40), (40, 1), (200, 19), (5, 400), (35, 50, 7), (3, 2, 135)])
def test_it_follows_its_reference_with_the_same_bits_everywhere(content, shape):
    masks, recipe = case(content, 3, shape)[0], random_recipe(content)
    reading = READING[content] | ({"kind": "labels"} if content == "labels" else {})
    assert_follows_the_reference(recipe, masks, **reading)
    expected = recipe(masks, output="probability", threads=1)
    for name in tv.build_info()["instruction_sets"]:
        with tv.use_instruction_set(name):
            assert_array_equal(recipe(masks, output="probability", threads=3), expected)
    turned = [np.asfortranarray(each) for each in masks[::-1]]
    found = recipe(turned, names=["c", "b", "a"], output="probability")
    assert_allclose(found, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("dtype", ["u1", "u2", "f2", ">f4"])
def test_probabilities_of_any_dtype(dtype):
    masks = case("probabilities", 0)[0] * {"u1": 255, "u2": 65535}.get(dtype, 1)
    recipe = random_recipe("probabilities")
    assert_follows_the_reference(recipe, masks.astype(dtype), kind="probabilities")


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8"])
@pytest.mark.parametrize("adds_labels", [False, True])
def test_labels_of_any_dtype_and_one_that_the_consensus_lacks(dtype, adds_labels):
    masks = np.array([0, -7, np.iinfo(dtype).max], dtype)[case("labels", 0)[0]]
    masks[0, 5:20, 5:20] = 9
    recipe = random_recipe("labels", adds_labels=adds_labels)
    assert (9 in assert_follows_the_reference(recipe, masks, kind="labels")) == adds_labels


def test_more_members_than_a_byte_counts():
    masks = np.tile(case("binary", 0, (9, 20))[0], (100, 1, 1))
    recipe = random_recipe("binary", members=((0.01, -0.01, 0.02) * 100,) * 3)
    assert_follows_the_reference(dataclasses.replace(recipe, members=300, names=None), masks)


@EVERY_CONTENT
def test_an_image_without_pixels(content):
    masks = case(content, 0)[0][:, :0]
    kind = Kind(content).option
    assert random_recipe(content)(masks, kind=kind).shape == (0, 36)


def test_binary_masks_keep_their_foreground_value_and_may_stand_for_probabilities():
    masks, recipe = case("binary", 0)[0], random_recipe("binary")
    assert_array_equal(recipe(masks * np.uint8(255)), recipe(masks) * np.uint8(255), strict=True)
    assert_follows_the_reference(random_recipe("probabilities"), masks)


@EVERY_CONTENT
@pytest.mark.parametrize(("size", "error"), [(10_000, 1e-9), (1500, 0.01)])
def test_a_sample_scores_as_the_image_does(content, size, error, monkeypatch):
    monkeypatch.setattr(scene, "_SLAB_PIXELS", 2000)
    (masks, truth), recipe = case(content, 2, (70, 90)), random_recipe(content)
    truth = np.where(np.arange(90) < 9, 7, truth)
    (labelled,) = Cases([masks], [truth], None, recipe.class_axis, 7, 1, None).read()
    drawn = sample(labelled, size)
    own = drawn.features.members[: len(recipe.calibration.members)]
    drawn = drawn._replace(features=drawn.features._replace(members=own))
    outcome = try_out(recipe.calibration, drawn, "dice")
    exact = tv.metrics.dice(recipe(masks), truth, ignore=7)
    assert outcome.consensus + outcome.gain_with_new == pytest.approx(exact, abs=error)


@EVERY_CONTENT
@pytest.mark.parametrize(("shape", "chunks"), [((270, 140), (135, 70)), ((6, 270, 9), (6, 135, 9))])
def test_the_limit_is_for_the_whole_case_in_memory_and_in_chunks(content, shape, chunks):
    masks = case(content, 4, shape)[0]
    lazy = da.from_array(masks, (1, *chunks, -1)[: masks.ndim])
    plain, free = tv.consensus_vote(masks, **READING[content]), random_recipe(content)(masks)
    distance = 1 - tv.metrics.jaccard(free, plain, kind="labels")
    for limit, expected in ((distance + 1e-6, free), (distance - 1e-6, plain)):
        recipe = random_recipe(content, limit=limit)
        assert_array_equal(recipe(masks), expected)
        assert_array_equal(recipe(lazy).compute(), expected, strict=True)
    recipe = random_recipe(content)
    thin = lazy.rechunk({2: 5})
    chances = recipe(list(thin)[::-1], names=["c", "b", "a"], output="probability")
    assert_allclose(chances.compute(), recipe(masks, output="probability"), rtol=0, atol=1e-12)


@pytest.mark.parametrize("load", [np.asarray, da.from_array])
def test_a_plain_recipe_is_the_consensus_of_its_own_content(load):
    recipe = dataclasses.replace(random_recipe("binary"), calibration=None)
    masks = case("binary", 0)[0].astype(np.uint8)
    assert_array_equal(recipe(load(masks)), tv.consensus_vote(masks))
    with pytest.raises(ValueError, match="for binary masks, but the members are label maps"):
        np.asarray(recipe(load(case("labels", 0)[0])))


def test_a_stored_recipe_keeps_its_mask(tmp_path):
    """The model builds on the consensus vote, so a change to either shows here."""
    y, x = np.ogrid[:12, :16]
    masks = [((y + k) // 4 + (x - k) // 5) % 3 for k in range(3)]
    recipe = tv.Recipe.load(STORED)
    rows = ["".join(map(str, row)) for row in recipe(masks)]
    assert rows == STORED.with_suffix(".txt").read_text().split()
    recipe.save(tmp_path / "r.json")
    assert (tmp_path / "r.json").read_text() == STORED.read_text()


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("shared", [1]),
        ("members", "a"),
        ("sides", [[1e9] * 4] * 2),
        ("limit", 2),
        ("labels", [1, 0]),
        ("adds_labels", 1),
        ("metric", "hd95"),
        ("options", {"cutoff": 0.4}),
    ],
)
def test_a_fault_in_the_file_is_named(field, value, tmp_path):
    document = json.loads(STORED.read_text())
    model = document["calibration"]["correction"]
    (model if field in model else document)[field] = value
    (tmp_path / "r.json").write_text(json.dumps(document))
    with pytest.raises(tv.io.FileError, match=field):
        tv.Recipe.load(tmp_path / "r.json")
