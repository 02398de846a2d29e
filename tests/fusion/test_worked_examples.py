"""Answers worked out from the definitions, which both implementations must give."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def rows(*members, dtype=bool):
    """One-row images from strings of digits."""
    return np.array([[[int(digit) for digit in member]] for member in members]).astype(dtype)


def digits(image):
    return "".join(str(int(value)) for value in image.ravel())


# J(0, 1) = 2/3, J(0, 2) = 1/4, J(1, 2) = 2/4, and member 3 meets nobody.
FOUR = rows("110000", "111000", "011100", "000001")


def test_pairwise_jaccard(votes):
    expected = [[1, 2 / 3, 1 / 4, 0], [2 / 3, 1, 1 / 2, 0], [1 / 4, 1 / 2, 1, 0], [0, 0, 0, 1]]
    assert_allclose(votes.pairwise_jaccard(FOUR), expected)


@pytest.mark.parametrize(
    ("distance", "scores"),
    [
        ("jaccard", [23 / 12, 13 / 6, 7 / 4, 1]),
        ("dice", [1 + 4 / 5 + 2 / 5, 1 + 4 / 5 + 2 / 3, 1 + 2 / 5 + 2 / 3, 1]),
        ("accuracy", [17 / 6, 17 / 6, 15 / 6, 13 / 6]),
        ("euclidean", [17 / 6, 17 / 6, 15 / 6, 13 / 6]),
    ],
)
def test_scores(votes, distance, scores):
    assert_allclose(votes.agreement(FOUR, distance=distance), scores)


def test_whole_image_votes(votes):
    assert digits(votes.arithmetic_vote(FOUR)) == "111000"
    assert digits(votes.arithmetic_vote(FOUR, cutoff=0.75)) == "010000"
    assert votes.winner(FOUR) == 1
    assert digits(votes.topological_vote(FOUR)) == "111000"
    assert digits(votes.kept(FOUR)) == "0100"
    assert digits(votes.kept(FOUR, threshold=3)) == "1110"
    assert digits(votes.kept(FOUR, n_select=2)) == "1100"
    share = votes.hybrid_vote(FOUR, threshold=3, output="probability")
    assert_allclose(share, [[2 / 3, 1, 2 / 3, 1 / 3, 0, 0]], 1e-6)
    assert_allclose(votes.disagreement(FOUR), [[0.5, 0.25, 0.5, 0.25, 0, 0.25]])


def test_weighted_vote_uses_powers_of_the_scores(votes):
    say = np.array([23 / 12, 13 / 6, 7 / 4, 1]) ** 3
    share = votes.weighted_vote(FOUR, power=3, output="probability")
    assert_allclose(share[0], say @ FOUR[:, 0] / say.sum(), 1e-6)


def test_where_none_passes_all_vote(votes):
    assert digits(votes.kept(FOUR, threshold=1)) == "1111"


def test_a_score_equal_to_the_bar_passes(votes):
    assert digits(votes.kept(FOUR, threshold=4 / (7 / 4 + 5e-10))) == "1110"
    assert digits(votes.kept(FOUR, threshold=4 / (7 / 4 + 5e-9))) == "1100"


def test_weights_have_mean_one_among_those_left(votes):
    weights = [1, 0, 4, 1]  # become 1/2, 2 and 1/2
    assert_allclose(votes.agreement(FOUR, weights=weights), [1, 0, 17 / 8, 1 / 2])
    assert votes.winner(FOUR, weights=weights) == 2
    assert digits(votes.kept(FOUR, weights=weights, threshold=1)) == "1011"
    assert digits(votes.arithmetic_vote(FOUR, weights=weights)) == "011100"


def test_local_scores_clip_the_window_and_count_empty_pairs_as_one(votes):
    scores = votes.agreement(rows("110000", "011000"), 1)
    assert_allclose(scores[0, 0], 1 + np.array([1 / 2, 1 / 3, 1 / 2, 0, 1, 1]), 1e-6)


@pytest.mark.parametrize("radius", [(0, 1, 2), (2, 0, 1), (9, 1, 0)])
def test_local_scores_are_whole_image_scores_of_each_window(votes, radius):
    masks = np.random.default_rng(0).random((3, 4, 3, 5))
    scores = votes.agreement(masks, radius)
    for pixel in itertools.product(*map(range, masks.shape[1:])):
        box = [slice(max(at - r, 0), at + r + 1) for at, r in zip(pixel, radius, strict=True)]
        assert_allclose(scores[:, *pixel], votes.agreement(masks[:, *box]), 1e-6)


def test_ties_go_to_area_then_value_then_order(votes):
    assert votes.winner(rows("1000", "0011")) == 1
    assert votes.winner(rows("1100", "0011")) == 0
    assert digits(votes.winner(rows("11000", "00110"), 9)) == "00110"
    assert digits(votes.winner(rows("11000", "00111"), 9)) == "11111"


def test_label_maps_overlap_only_on_equal_labels(votes):
    masks = rows("11220", "12200", dtype=np.uint8)
    assert votes.pairwise_jaccard(masks)[0, 1] == pytest.approx(2 / 5)
    assert_allclose(votes.agreement(masks, distance="euclidean"), 1 + 3 / 5)
    assert digits(votes.arithmetic_vote(masks)) == "12220"
    assert_allclose(votes.arithmetic_vote(masks, output="probability"), [[1, 0.5, 1, 0.5, 1]])


def test_the_ramp_changes_scores_but_not_values(votes):
    masks = np.array([[[0.1, 0.6, 0.9]], [[0.2, 0.4, 0.8]]])
    assert votes.pairwise_jaccard(masks)[0, 1] == pytest.approx((1 / 3 + 1) / (2 / 3 + 1))
    assert votes.pairwise_jaccard(masks, ramp=None)[0, 1] == pytest.approx(1.3 / 1.7, 1e-4)
    assert votes.pairwise_jaccard(masks, hard=True)[0, 1] == 1 / 2
    assert_allclose(votes.agreement(masks, distance="euclidean"), 2 - 1 / 27)
    assert_array_equal(votes.topological_vote(masks, output="probability"), masks[0])


def test_class_probabilities_are_scored_on_the_foreground_classes(votes):
    masks = np.array([[[[0.0, 1, 0], [0, 0.4, 0.6]]], [[[0.0, 1, 0], [0.6, 0.4, 0]]]])
    assert votes.pairwise_jaccard(masks, class_axis=-1)[0, 1] == pytest.approx((4 / 3) / 2)
    assert_allclose(votes.agreement(masks, class_axis=-1, distance="accuracy"), 2 - (2 / 3) / 4)
    assert digits(votes.arithmetic_vote(masks, class_axis=-1)) == "11"
    assert digits(votes.topological_vote(masks, class_axis=-1)) == "12"


def test_regions_vote_apart(votes):
    masks = rows("1100001", "1110111", "0110011")
    assert digits(votes.winner(masks, regions=[[0, 0, 0, 0, 5, 5, 5]])) == "1111222"
    assert digits(votes.winner(masks, regions="objects")) == "1110222"


def test_objects_touch_at_corners(votes):
    masks = np.array([[[1, 0], [0, 0]], [[0, 0], [0, 1]]], bool)
    assert_array_equal(votes.topological_vote(masks, regions="objects"), masks[0])


def test_hausdorff_follows_the_spacing(votes):
    masks = np.zeros((3, 5, 5), bool)
    masks[0, 0, 2] = masks[1, 2, 0] = masks[2, 4, 4] = True
    assert votes.winner(masks, distance="hausdorff", spacing=(10, 1)) == 1
    assert votes.winner(masks, distance="hausdorff", spacing=(1, 10)) == 0


def test_hausdorff_ties_go_to_the_larger_thresholded_area(votes):
    masks = np.array([[[0.5, 0.5, 0.0]], [[0.0, 0.4, 1.0]]])
    assert votes.winner(masks, distance="hausdorff") == 0
    assert votes.winner(masks[::-1], distance="hausdorff") == 1


def test_medoid(votes):
    assert votes.medoid([0, 10, 3, 4, 5], lambda a, b: abs(a - b)) == 3
    assert votes.medoid([7, 1], lambda a, b: abs(a - b)) == 0
    assert votes.winner(FOUR, distance=lambda a, b: abs(int(a.sum()) - int(b.sum()))) == 1


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        (
            [np.uint8([[0, 255]]), np.uint16([[0, 65535]]), np.uint8([[1, 1]])],
            np.uint16([[0, 255]]),
        ),
        ([np.uint8([[0, 0]]), np.uint8([[0, 1]]), np.uint8([[0, 255]])], np.uint8([[0, 1]])),
        ([np.uint8([[0, 1]]), np.uint8([[0, 2]])], np.uint8([[0, 2]])),
        ([np.float64([[1, 300]]), np.float32([[1, 0]])], np.uint16([[1, 300]])),
        ([np.int8([[-3, 2]]), np.uint8([[200, 2]])], np.int16([[200, 2]])),
        ([np.float32([[0.4, 0.1]]), np.uint8([[255, 0]])], np.array([[True, False]])),
    ],
)
def test_result_values_and_dtypes(votes, members, expected):
    assert_array_equal(votes.arithmetic_vote(members), expected, strict=True)
