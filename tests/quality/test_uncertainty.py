"""`uncertainty` and `label_shares`, against SciPy, the reference and themselves in chunks."""

import dask.array as da
import numpy as np
import pytest
from chunked.cutting import Counting, chunked, speckled
from fusion import ensembles
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import topovote as tv

MEASURES = ["entropy", "mutual_information", "variance"]
HARD = ensembles.HARD_FORMS + ensembles.LABEL_FORMS
COUNTS = (3, 1, 2, 5, 9, 17)


def drawn(pick, forms):
    """Label maps are declared, as random ones may look like something else."""
    case = ensembles.ensemble(pick, forms, COUNTS)
    options = ensembles.reading_options(pick, case)
    options.pop("cutoff", None)
    return case.masks, options | ({"kind": "labels"} if case.form in ensembles.LABEL_FORMS else {})


@settings(max_examples=60)
@given(pick=ensembles.pickers())
def test_uncertainty_is_that_of_the_reference(instruction_set, pick):
    masks, options = drawn(pick, ensembles.FORMS)
    options["measure"] = pick(MEASURES)
    expected = tv.reference.uncertainty(masks, **options)
    assert_allclose(tv.uncertainty(masks, **options), expected, atol=2e-6, strict=True)


@settings(max_examples=60)
@given(pick=ensembles.pickers())
def test_shares_are_those_of_the_reference(pick):
    masks, options = drawn(pick, HARD)
    labels = pick([None, None, [2, 0], [255, -1, 70000, 1]])
    ours, expected = (each.label_shares(masks, labels, **options) for each in (tv, tv.reference))
    assert ours[0].tolist() == expected[0].tolist()
    assert_allclose(ours[1], expected[1], atol=1e-7, strict=True)


@settings(max_examples=40)
@given(pick=ensembles.pickers())
def test_a_member_does_not_count_where_it_abstains(pick):
    masks, options = drawn(pick, ensembles.FORMS)
    rng = np.random.default_rng(pick(range(100)))
    share = pick([0.02, 0.6])
    masks = [np.ma.MaskedArray(mask, rng.random(mask.shape) < share) for mask in masks]
    for measure in MEASURES:
        expected = tv.reference.uncertainty(masks, measure=measure, **options)
        assert_allclose(tv.uncertainty(masks, measure=measure, **options), expected, atol=2e-6)


def test_shares_are_those_of_the_members_that_speak():
    masks = [[[1, 1, 9, 9]], [[2, 9, 2, 9]], [[2, 2, 9, 9]]]
    labels, shares = tv.label_shares(masks, kind="labels", abstain=9)
    assert labels.tolist() == [0, 1, 2]
    assert_allclose(shares[:, 0], [[0, 0, 0, 1], [1 / 3, 0.5, 0, 0], [2 / 3, 0.5, 1, 0]])


def test_entropy_of_thousands_of_labels_and_weights_that_are_nearly_equal():
    rng = np.random.default_rng(0)
    labels = 2**40 * (3 * np.arange(60 * 150).reshape(60, 150) + rng.integers(1, 4, (7, 60, 150)))
    weights = 1 + rng.random(7) / 1000
    # For each member, the share of the weight that is behind its label.
    behind = np.einsum("jkyx,k->jyx", labels[:, None] == labels, weights / weights.sum())
    expected = np.average(-np.log2(behind), axis=0, weights=weights)
    found = tv.uncertainty(labels, kind="labels", weights=weights, threads=1)
    assert_allclose(found, expected, atol=1e-6)


def test_classes_against_scipy():
    maps = np.random.default_rng(0).dirichlet([0.1, 0.3, 1, 0.02], (5, 40, 50))
    total = stats.entropy(maps.mean(axis=0), base=2, axis=-1)
    own = stats.entropy(maps, base=2, axis=-1).mean(axis=0)
    expected = total, total - own, maps.var(axis=0).sum(axis=-1) / 2
    for measure, values in zip(MEASURES, expected, strict=True):
        assert_allclose(tv.uncertainty(maps, measure=measure, class_axis=-1), values, atol=1e-6)


def test_members_that_are_alike_but_unsure_have_entropy_and_nothing_else():
    maps = np.broadcast_to(np.float32([[0, 0.5, 1]]), (3, 1, 3))
    found = [tv.uncertainty(maps, measure=measure).tolist() for measure in MEASURES]
    assert found == [[[0, 1, 0]], [[0, 0, 0]], [[0, 0, 0]]]


@pytest.mark.parametrize("measure", MEASURES)
def test_one_mask_gives_one_map_however_it_is_held(measure):
    masks = speckled((30, 70))
    expected = masks.var(axis=0) if measure == "variance" else tv.uncertainty(masks)
    for form, options in [
        (masks * np.uint8(255), {}),
        (masks * 7, {"kind": "labels"}),
        (masks.astype("f4"), {}),
        (np.stack([~masks, masks], axis=1).astype("f4"), {"class_axis": 0}),
    ]:
        assert_allclose(tv.uncertainty(form, measure=measure, **options), expected, atol=1e-6)
    assert not tv.uncertainty(np.zeros_like(masks), measure=measure).any()


def test_every_instruction_set_gives_the_same_bits():
    maps, found = np.random.default_rng(0).random((4, 9, 100), np.float32), set()
    for name in tv.build_info()["instruction_sets"]:
        with tv.use_instruction_set(name):
            found.add(b"".join(tv.uncertainty(maps, measure=each).tobytes() for each in MEASURES))
    assert len(found) == 1


@pytest.mark.parametrize("seed", range(3))
def test_chunks_give_the_same(seed):
    rng = np.random.default_rng(seed)
    labels = list(ensembles.levels(rng, "blobs", 4, (9, 20, 30), 4))
    for masks in (labels, list(rng.random((3, 20, 30), np.float32))):
        lazy = tv.uncertainty(chunked(rng, masks), measure=MEASURES[seed])
        assert isinstance(lazy, da.Array)
        assert_array_equal(lazy.compute(), tv.uncertainty(masks, measure=MEASURES[seed]))
    lazy, whole = (tv.label_shares(each, kind="labels") for each in (chunked(rng, labels), labels))
    assert_array_equal(lazy[0], whole[0])
    assert_array_equal(lazy[1].compute(), whole[1], strict=True)


def test_chunks_are_read_once():
    members = [Counting(mask * np.uint8(255)) for mask in speckled((30, 40))]
    tv.uncertainty([member.lazy(16) for member in members]).compute()
    assert {*np.unique([member.reads for member in members])} == {1}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda masks: tv.uncertainty(masks, measure="std"), "one of entropy, mutual_information"),
        (lambda masks: tv.uncertainty(masks, kind="instances"), "kind='binary'"),
        (lambda masks: tv.label_shares(masks / 2), "output='probability'"),
        (lambda masks: tv.label_shares(masks, [1, 1]), "distinct whole numbers"),
        (lambda masks: tv.label_shares(masks, 1), "distinct whole numbers"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(tv.InputError, match=message):
        call(speckled((8, 8)))
