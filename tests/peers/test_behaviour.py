import numpy as np
import pytest

import topovote as tv

ERRORS = np.array([0.02, 0.05, 0.1, 0.15, 0.3])
both = pytest.mark.parametrize("vote", [tv.staple, tv.simple])


def raters(labels=1, side=200, errors=ERRORS):
    """Each says another label with its own chance."""
    rng = np.random.default_rng(0)
    truth = np.sort(rng.integers(0, labels + 1, (side, side), np.uint8))
    wrong = rng.random((len(errors), side, side)) < errors[:, None, None]
    return (truth + wrong * rng.integers(1, labels + 1, wrong.shape, np.uint8)) % (labels + 1)


def test_staple_recovers_the_rates_that_made_the_masks():
    rates = tv.staple_rates(raters())
    np.testing.assert_allclose([rates.sensitivity, rates.specificity], [1 - ERRORS] * 2, atol=0.01)
    rates = tv.staple_rates(raters(2))
    expected = [np.where(np.eye(3), 1 - error, error / 2) for error in ERRORS]
    np.testing.assert_allclose(rates.confusion, expected, atol=0.015)


def test_staple_matches_simpleitk():
    sitk = pytest.importorskip("SimpleITK")
    masks, peer = raters(side=64), sitk.STAPLEImageFilter()
    posterior = sitk.GetArrayFromImage(peer.Execute([*map(sitk.GetImageFromArray, masks)]))
    np.testing.assert_allclose(tv.staple(masks, output="probability"), posterior, atol=1e-5)
    np.testing.assert_allclose(tv.staple_rates(masks).sensitivity, peer.GetSensitivity(), atol=1e-6)
    masks = raters(3, side=64)
    masks[:4, :9, :9] = np.array([4, 4, 5, 5])[:, None, None]  # labels that occur only in a tie
    masks[3:, 20:29, :9] = 4
    labels = sitk.GetArrayFromImage(sitk.MultiLabelSTAPLE([*map(sitk.GetImageFromArray, masks)], 9))
    assert np.count_nonzero(labels == 9) == 81
    np.testing.assert_array_equal(tv.staple(masks), np.where(labels == 9, 5, labels))


def test_simple_drops_the_outlier_and_weights_the_rest_by_dice():
    masks = np.array([[[1, 1, 1, 1, 0, 0]]] * 3 + [[[1, 1, 1, 0, 0, 0]], [[0, 0, 0, 0, 1, 1]]])
    np.testing.assert_allclose(tv.simple_weights(masks), np.array([7, 7, 7, 6, 0]) / 27)
    np.testing.assert_array_equal(tv.simple(masks), masks[0])


@both
def test_empty_masks_and_on_values(vote):
    np.testing.assert_array_equal(vote(np.zeros((3, 4, 4), bool), output="probability"), 0)
    np.testing.assert_array_equal(vote(raters() * 255), vote(raters()) * 255)
    np.testing.assert_array_equal(vote((raters() * 255).view(bool)), vote(raters() > 0))
    assert vote(np.zeros((3, 0, 4), np.uint8), kind="labels").shape == (0, 4)


@both
def test_a_tie_invents_no_label(vote):
    assert vote(np.array([[[1, 254]], [[1, 255]]], np.uint8)).tolist() == [[1, 255]]


@both
@pytest.mark.parametrize("labels", [1, 3])
def test_threads_order_and_out_change_nothing(vote, labels):
    masks = raters(labels, side=370, errors=np.linspace(0.05, 0.3, 16))
    expected, out = vote(masks, output="probability", threads=1), np.empty((370, 370), "f4")
    assert vote(masks, output="probability", threads=2, out=out) is out
    np.testing.assert_array_equal(out, expected)
    np.testing.assert_array_equal(vote(masks[::-1].transpose(0, 2, 1)).T, vote(masks))


@pytest.mark.parametrize(
    ("vote", "name", "value"),
    [
        (tv.staple, "tolerance", -1),
        (tv.staple, "max_iterations", 0),
        (tv.staple, "cutoff", 0.3),
        (tv.simple, "alpha", np.nan),
        (tv.simple, "reconsider", 1.5),
    ],
)
def test_bad_options_are_named(vote, name, value):
    with pytest.raises(ValueError, match=name):
        vote(raters(2, side=8), **{name: value})
