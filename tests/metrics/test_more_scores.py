"""Surfaces, volumes, objects, probabilities and regions: worked values and definitions."""

import numpy as np
import pytest
from scipy import ndimage
from sklearn import metrics as sklearn

from topovote import InputError, metrics
from topovote.metrics._table import METRICS


def spots(seed, shape=(14, 30, 33), level=1.3):
    """A mask and a truth of two labels, each in several pieces."""
    noise = np.random.default_rng(seed).normal(size=(3, *shape))
    common, *own = (ndimage.gaussian_filter(each, 1.5) for each in noise)
    fields = [(common + 0.4 * each) / common.std() for each in own]
    return [((field > level) + 4 * (field < -level)).astype(np.uint8) for field in fields]


def row(text):
    return np.array([list(text)], np.uint8)


def test_surfaces_of_a_bar_and_a_longer_one():
    # In one row, each edge is two ends. The left ones agree, and the right are two steps apart.
    mask, truth, spacing = row("011100"), row("011111"), np.float32(0.8)
    assert metrics.assd(mask, truth, spacing=spacing) == pytest.approx(0.8 * (2 + 2) / 4)
    found = [metrics.surface_dice(mask, truth, t, spacing=spacing) for t in (0, 1.59, 1.6)]
    assert found == [2 / 4, 2 / 4, 1]


@pytest.mark.parametrize("order", "CF")
def test_surfaces_follow_their_definition(order):
    (mask, truth), spacing = spots(0), (2.5, 0.7, 1)
    edges = [(each == 4) & ~ndimage.binary_erosion(each == 4) for each in (mask, truth)]
    apart = np.concatenate(
        [ndimage.distance_transform_edt(~b, spacing)[a] for a, b in (edges, edges[::-1])]
    )
    options = {"spacing": spacing, "tolerance": 1.1, "labels": [4]}
    found = metrics.scores(
        np.asarray(mask, order=order), truth, ["assd", "surface_dice"], **options
    )
    assert found == pytest.approx({"assd": apart.mean(), "surface_dice": np.mean(apart <= 1.1)})


def test_precision_recall_and_volumes():
    mask, truth = spots(1)
    for name in ("precision", "recall"):
        peer = getattr(sklearn, f"{name}_score")(truth.ravel(), mask.ravel(), average=None)
        found = getattr(metrics, name)(mask, truth, labels=[0, 1, 4], per_label=True)
        assert list(found.values()) == pytest.approx(peer)
    assert metrics.volume_error(row("1000"), row("0111"), spacing=(2, 3)) == 12
    assert metrics.relative_volume_error(row("1000"), row("0111")) == pytest.approx(2 / 3)


@pytest.mark.parametrize("name", METRICS)
def test_empty_masks_have_their_stated_values(name):
    empty, pair = np.zeros((2, 3, 4), bool)
    pair[1, 1:3] = True
    one_empty = {"hausdorff": 5, "hd95": 5, "assd": 5, "volume_error": 2, "accuracy": 10 / 12}
    one_empty |= {"relative_volume_error": 1, "component_error": 1}
    one_empty |= {"brier_score": 2 / 12, "calibration_error": 2 / 12}
    tolerance = [9] * (name == "surface_dice")
    assert getattr(metrics, name)(empty, empty, *tolerance) == METRICS[name].is_share
    for masks in ((empty, pair), (pair, empty)):
        assert getattr(metrics, name)(*masks, *tolerance) == pytest.approx(one_empty.get(name, 0))


def test_regions_and_class_0_score_as_their_binary_masks():
    mask, truth = spots(2)
    names = [name for name, metric in METRICS.items() if not metric.needs_probabilities]
    regions = {"whole": [1, 4], "core": 4, "rest": [0]}
    found = metrics.scores(mask, truth, names, tolerance=1, labels=regions, per_label=True)
    for region, labels in regions.items():
        pair = np.isin(mask, labels), np.isin(truth, labels)
        for name in names:
            alone = getattr(metrics, name)(*pair, *[1] * (name == "surface_dice"))
            assert found[name][region] == pytest.approx(alone), name


def test_ignored_and_masked_pixels_are_not_of_class_0():
    mask, truth = row("00111"), row("01199")
    assert metrics.dice(mask, truth, labels=[0], ignore=9) == pytest.approx(2 / 3)
    assert metrics.dice(mask, np.ma.masked_equal(truth, 9), labels=[0]) == pytest.approx(2 / 3)
    with pytest.raises(InputError, match="mask has masked pixels"):
        metrics.dice(np.ma.masked_equal(truth, 9), mask)


def test_objects_of_a_binary_mask_are_its_components():
    # One exact match, one at a Jaccard index of 3/4, one miss and one false find.
    mask, truth = row("11011100001"), row("11011110100")
    for pair in ((mask, truth), (mask > 0, truth * 255), (mask, row("55022220700"))):
        assert metrics.object_f1(*pair) == pytest.approx(2 / 3)
        assert metrics.panoptic_quality(*pair) == pytest.approx((1 + 3 / 4) / 3)
    assert metrics.lesion_dice(mask, truth) == pytest.approx((1 + 6 / 7) / 4)
    assert metrics.lesion_dice(mask, truth, min_volume=1) == pytest.approx((1 + 6 / 7) / 3)
    assert metrics.object_f1(mask, truth, kind="instances") == 1
    assert metrics.object_f1(np.eye(3), np.diag([1, 0, 0]), kind="binary", connectivity=1) == 0.5


def test_an_instance_goes_to_one_lesion_and_a_component_to_all_it_overlaps():
    assert metrics.lesion_dice(row("77770"), row("11122"), kind="instances") == pytest.approx(3 / 7)
    assert metrics.lesion_dice(row("1111"), row("1101")) == pytest.approx((4 / 6 + 2 / 5) / 2)


@pytest.mark.parametrize(("dilation", "least"), [(0, 0), (1, 0), (2, 30)])
def test_lesion_dice_follows_its_definition(dilation, least):
    mask, truth = spots(3, level=1.9)
    corners, edges = np.ones((3, 3, 3)), ndimage.generate_binary_structure(3, 2)
    options = {"dilation": dilation, "min_volume": least, "spacing": (2, 1, 1)}
    for label, score in metrics.lesion_dice(mask, truth, per_label=True, **options).items():
        true = truth == label
        grown = ndimage.binary_dilation(true, edges, dilation) if dilation else true
        (found, count), (zones, lesions) = (
            ndimage.label(m, corners) for m in (mask == label, grown)
        )
        scores = []
        for zone in (zones == k + 1 for k in range(lesions)):
            own, lesion = np.isin(found, found[zone]) & (found > 0), true & zone
            if 2 * lesion.sum() > least:
                scores.append(2 * np.sum(own & lesion) / (own.sum() + lesion.sum()))
        strays = count - np.count_nonzero(np.unique(found[grown]))
        assert score == pytest.approx(sum(scores) / (len(scores) + strays))


def test_calibration_by_hand():
    # 0.25 is in the lowest of four bins, whose gap is 0.75 - 1; that of the highest is 1.8 - 1.
    shares, truth = [[0.25, 0.25, 0.25, 0.3, 0.8, 1.0]], [[1, 0, 0, 0, 0, 1]]
    assert metrics.calibration_error(shares, truth, bins=4) == pytest.approx(1.35 / 6)
    assert metrics.calibration_error(shares, truth, bins=1) == pytest.approx(0.85 / 6)


def test_brier_score_of_classes_regions_and_bytes():
    rng = np.random.default_rng(0)
    shares, truth = rng.dirichlet([1] * 3, (200, 190)), rng.integers(0, 3, (200, 190))
    truth[:9] = 7
    counted, regions = truth != 7, {"a": [0], "b": [2], "c": [1, 2]}
    options = {"class_axis": -1, "ignore": 7, "per_label": True}
    found = metrics.brier_score(np.asfortranarray(shares), truth, labels=regions, **options)
    for name, labels in regions.items():
        pair = np.isin(truth[counted], labels), shares[counted][:, labels].sum(1).clip(0, 1)
        assert found[name] == pytest.approx(sklearn.brier_score_loss(*pair))
    assert metrics.brier_score(shares, truth, **options)[2] == pytest.approx(found["b"], rel=1e-12)
    as_bytes = np.array([[51, 255]], np.uint8)
    assert metrics.brier_score(as_bytes, row("01"), kind="probabilities") == pytest.approx(0.02)


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        ("dice", {}, "names must be a list"),
        (["nsd"], {}, "names must be a list"),
        (["surface_dice"], {}, "needs tolerance"),
        (["surface_dice"], {"tolerance": -1}, "tolerance must"),
        (["brier_score"], {"kind": "labels"}, "takes probabilities"),
        (["dice"], {"labels": {"whole": "1,2"}}, "labels must"),
        (["lesion_dice"], {"connectivity": 3}, "connectivity must be from 1 to 2"),
        (["lesion_dice"], {"kind": "instances", "dilation": 1}, "dilation does not go"),
        (["object_f1"], {"kind": "instances", "labels": [1]}, "labels does not go"),
    ],
)
def test_bad_options_are_named(names, options, message):
    with pytest.raises(InputError, match=message):
        metrics.scores(row("0120"), row("0120"), names, **options)
