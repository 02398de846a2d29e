"""`rater_agreement`, against statsmodels, the reference and itself in chunks."""

import numpy as np
import pytest
from chunked.cutting import chunked, speckled
from fusion import ensembles
from hypothesis import given, settings
from numpy.testing import assert_allclose

import topovote as tv


def assert_same(ours, expected):
    assert ours.labels.tolist() == expected.labels.tolist()
    for name in vars(expected).keys() - {"labels"}:
        assert_allclose(getattr(ours, name), getattr(expected, name), atol=1e-9, err_msg=name)


@settings(max_examples=80)
@given(pick=ensembles.pickers())
def test_the_figures_are_those_of_the_reference(pick):
    case = ensembles.ensemble(pick, [form for form in ensembles.FORMS if form != "many labels"])
    options = ensembles.reading_options(pick, case)
    options.pop("weights", None)
    options |= {"kind": "labels"} if case.form in ensembles.LABEL_FORMS else {}
    assert_same(*(each.rater_agreement(case.masks, **options) for each in (tv, tv.reference)))


@pytest.mark.parametrize("share", [0.1, 0.7])
def test_members_are_compared_where_they_speak(share):
    rng = np.random.default_rng(0)
    masks = ensembles.levels(rng, "blobs", 5, (30, 40), 4)
    masks[rng.random(masks.shape) < share] = masks[2] = 9
    ours, expected = (
        each.rater_agreement(masks, kind="labels", abstain=9) for each in (tv, tv.reference)
    )
    assert_same(ours, expected)
    assert np.isnan(ours.pairwise[:, 2]).all()
    assert_same(tv.rater_agreement(chunked(rng, list(masks)), kind="labels", abstain=9), ours)
    without = tv.rater_agreement(np.delete(masks, 2, 0), kind="labels", abstain=9)
    assert_allclose([ours.kappa, *ours.dice], [without.kappa, *without.dice])


def test_kappa_against_statsmodels():
    inter_rater = pytest.importorskip("statsmodels.stats.inter_rater")

    def kappa(masks):
        return inter_rater.fleiss_kappa(inter_rater.aggregate_raters(masks.reshape(5, -1).T)[0])

    masks = ensembles.levels(np.random.default_rng(0), "blobs", 5, (30, 40), 4)
    found = tv.rater_agreement(masks, kind="labels")
    assert found.kappa == pytest.approx(kappa(masks))
    assert_allclose(found.label_kappa, [kappa(masks == label) for label in (1, 2, 3)])


@pytest.mark.parametrize("value", [False, True])
def test_members_that_are_all_empty_or_all_full_score_1(value):
    found = tv.rater_agreement(np.full((3, 4, 4), value))
    assert [found.kappa, *found.label_kappa, *found.jaccard, *found.dice] == [1] * 4


def test_empty_label_maps_have_no_labels():
    found = tv.rater_agreement(np.zeros((3, 4, 4), int), kind="labels")
    assert (found.kappa, found.labels.size, found.pairwise.shape) == (1, 0, (0, 3, 3))


def test_chunks_give_the_same():
    rng = np.random.default_rng(0)
    for masks in (ensembles.levels(rng, "rare flips", 4, (20, 30), 4), speckled((20, 30)) * 255):
        assert_same(tv.rater_agreement(chunked(rng, list(masks))), tv.rater_agreement(masks))
