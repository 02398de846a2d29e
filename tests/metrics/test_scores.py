import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import label as components
from skimage.morphology import skeletonize
from sklearn.metrics import accuracy_score, f1_score, jaccard_score

from topovote import metrics

SHARES = (metrics.jaccard, metrics.dice, metrics.cl_dice)
ERRORS = (metrics.hausdorff, metrics.hd95, metrics.component_error)
GRIDS = [((150, 170), (0.7, 1.9)), ((30, 44, 37), (2.5, 0.6, 1.0))]


def label_maps(shape, ids=(0, 1, 2, 3)):
    rng = np.random.default_rng(1)
    common, *own = (ndimage.gaussian_filter(rng.normal(size=shape), 4) for _ in range(3))
    fields = [(common + 0.6 * each) / common.std() for each in own]
    return [np.array(ids)[np.digitize(field, [0, 0.7, 1.4])] for field in fields]


@pytest.mark.parametrize("ids", [(0, 1, 2, 3), (0, -4, 60000, 2**40)])
def test_overlaps_agree_with_scikit_learn(ids):
    mask, truth = label_maps((600, 500), ids)
    flat, labels = (truth.ravel(), mask.ravel()), sorted(ids[1:])
    mask = np.asfortranarray(mask)
    for ours, theirs in ((metrics.jaccard, jaccard_score), (metrics.dice, f1_score)):
        expected = theirs(*flat, labels=labels, average=None)
        assert ours(mask, truth, per_label=True) == pytest.approx(
            dict(zip(labels, expected, strict=True))
        )
        assert ours(mask, truth) == pytest.approx(expected.mean())
        assert ours(mask == ids[1], truth == ids[1]) == pytest.approx(
            expected[labels.index(ids[1])]
        )
    assert metrics.accuracy(mask, truth) == pytest.approx(accuracy_score(*flat))
    assert metrics.accuracy(mask != 0, truth != 0) == np.mean((mask != 0) == (truth != 0))
    assert metrics.accuracy(mask, truth, labels=[ids[1]]) == pytest.approx(
        np.mean((mask == ids[1]) == (truth == ids[1]))
    )


@pytest.mark.parametrize(("shape", "spacing"), GRIDS)
@pytest.mark.parametrize("orders", ["CC", "FF", "CF"])
def test_hausdorff_agrees_with_simpleitk(shape, spacing, orders):
    sitk = pytest.importorskip("SimpleITK")
    mask, truth = map(np.asarray, label_maps(shape), (None, None), orders)
    found = metrics.hausdorff(mask, truth, spacing=spacing, per_label=True)
    assert list(found) == [1, 2, 3]
    for label, distance in found.items():
        images = [sitk.GetImageFromArray((each == label).astype("u1")) for each in (mask, truth)]
        for image in images:
            image.SetSpacing(spacing[::-1])
        peer = sitk.HausdorffDistanceImageFilter()
        peer.Execute(*images)
        assert distance == pytest.approx(peer.GetHausdorffDistance(), rel=1e-5)


@pytest.mark.parametrize(("shape", "spacing"), GRIDS)
def test_hd95_agrees_with_distance_transforms(shape, spacing):
    mask, truth = label_maps(shape)
    a, b = ((each == 2) & ~ndimage.binary_erosion(each == 2) for each in (mask, truth))
    there = ndimage.distance_transform_edt(~b, spacing)[a]
    back = ndimage.distance_transform_edt(~a, spacing)[b]
    options = {"spacing": spacing, "labels": [2]}
    assert metrics.hd95(np.asfortranarray(mask), truth, **options) == pytest.approx(
        max(np.percentile(there, 95), np.percentile(back, 95))
    )
    assert metrics.hd95(mask, truth, pooled=True, percentile=80, **options) == pytest.approx(
        np.percentile(np.append(there, back), 80)
    )


@pytest.mark.parametrize("shape", [shape for shape, _ in GRIDS])
def test_structure_scores_agree_with_scikit_image(shape):
    mask, truth = label_maps(shape)
    a, b = mask == 2, truth == 2
    precision, recall = b[skeletonize(a)].mean(), a[skeletonize(b)].mean()
    assert metrics.cl_dice(mask, truth, labels=[2]) == pytest.approx(
        2 / (1 / precision + 1 / recall)
    )
    for connectivity in (1, None):
        counts = [components(each, connectivity=connectivity).max() for each in (a, b)]
        found = metrics.component_error(mask, truth, labels=[2], connectivity=connectivity)
        assert found == abs(counts[0] - counts[1])


def test_empty_masks():
    empty, dot = np.zeros((2, 3, 4), bool)
    dot[1, 1] = True
    assert [score(empty, empty) for score in (*SHARES, metrics.soft_jaccard)] == [1] * 4
    assert [score(empty, empty) for score in ERRORS] == [0] * 3
    for pair in ((empty, dot), (dot, empty)):
        assert [score(*pair) for score in SHARES] == [0] * 3
        assert [score(*pair) for score in ERRORS] == [5, 5, 1]
    assert metrics.jaccard(dot, empty, labels=[1, 7], per_label=True) == {1: 0, 7: 1}


def test_a_body_that_thins_to_nothing_matches_itself():
    cube = np.pad(np.ones((2, 2, 2), bool), 2)
    assert metrics.cl_dice(cube, cube) == 1


@pytest.mark.parametrize("score", SHARES + ERRORS)
def test_a_volume_of_one_slice_is_a_picture(score):
    mask, truth = label_maps((40, 50))
    assert score(mask[..., None], truth[..., None]) == pytest.approx(score(mask, truth))


def test_ignored_pixels_do_not_count():
    mask, truth = np.array([[1, 1, 0, 1, 0]], "u1"), np.array([[1, 255, 255, 0, 0]], "u1")
    assert metrics.jaccard(mask, truth, ignore=255) == 0.5
    assert metrics.accuracy(mask > 0, truth, ignore=[255]) == pytest.approx(2 / 3)
    assert metrics.soft_jaccard(mask * 0.5, truth, ignore=255) == pytest.approx(1 / 3)
    assert truth[0, 1] == 255


def test_encodings_of_one_mask_score_alike():
    mask, truth = (each > 1 for each in label_maps((40, 50)))
    byte = np.uint8(255)
    for score in SHARES + ERRORS:
        expected = score(mask, truth)
        assert score(mask * byte, truth.astype("i4")) == expected
        assert score((mask * byte).view(bool), truth) == expected
        assert score(mask * 0.4 + 0.2, truth * byte) == expected
        assert score(mask * np.uint8(128), truth.astype("u1"), kind="probabilities") == expected


def test_soft_jaccard_is_min_over_max():
    a, b = np.random.default_rng(0).integers(0, 256, (2, 300, 200), np.uint8)
    expected = pytest.approx(np.minimum(a, b).sum() / np.maximum(a, b).sum())
    assert metrics.soft_jaccard(a / 255, np.asfortranarray(b / 255)) == expected
    assert metrics.soft_jaccard(a, b, kind="probabilities") == expected


@pytest.mark.parametrize(
    ("mask", "truth", "options", "message"),
    [
        ([[1, 0]], [[1, 0, 0]], {}, "truth has shape"),
        ([[np.nan, 0]], [[1, 0]], {}, "mask holds NaN"),
        ([[-2.5, 3]], [[1, 0]], {}, "logits"),
        ([[True, False]], [[2, 0]], {}, "kind='binary'"),
        ([[1, 0]], [[1, 0]], {"labels": []}, "labels must"),
        ([[1, 0]], [[1, 0]], {"ignore": "x"}, "ignore must"),
        ([[1, 0]], [[1, 0]], {"spacing": (1, 0)}, "spacing must"),
        ([[1, 0]], [[1, 0]], {"percentile": 101}, "percentile must"),
    ],
)
def test_bad_input_is_named(mask, truth, options, message):
    with pytest.raises(ValueError, match=message):
        metrics.hd95(mask, truth, **options)


@pytest.mark.parametrize("density", [0.2, 0.5, 0.8, 0.97])
@pytest.mark.parametrize("shape", [(14, 17, 19), (2, 30, 30)])
def test_skeletons_of_noise_are_scikit_images(density, shape):
    a, b = np.random.default_rng(0).random((2, *shape)) < density
    a[0] = False
    precision, recall = b[skeletonize(a)].mean(), a[skeletonize(b)].mean()
    found = metrics.cl_dice(np.asfortranarray(a), b)
    assert found == pytest.approx(2 / (1 / precision + 1 / recall), rel=1e-12)


@pytest.mark.parametrize("score", SHARES + ERRORS)
def test_threads_and_label_values_change_nothing(score, monkeypatch):
    expected = score(*label_maps((20, 30, 25)), per_label=True)
    monkeypatch.setattr("topovote.metrics._comparison._PIXELS_WORTH_A_THREAD", 1)
    mask, truth = label_maps((20, 30, 25), (0, -4, 300, 2**40))
    found = score(np.asfortranarray(mask), truth, per_label=True)
    assert found == dict(zip((-4, 300, 2**40), expected.values(), strict=True))


@pytest.mark.parametrize(("shape", "spacing"), GRIDS)
def test_distances_agree_with_medpy(shape, spacing):
    medpy = pytest.importorskip("medpy.metric.binary")
    mask, truth = (each == 2 for each in label_maps(shape))
    for percentile, theirs in ((95, medpy.hd95), (100, medpy.hd)):
        found = metrics.hd95(mask, truth, spacing=spacing, pooled=True, percentile=percentile)
        assert found == pytest.approx(theirs(mask, truth, spacing))
