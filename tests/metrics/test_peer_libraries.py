"""The metrics against MONAI and panoptica, where those are installed."""

import numpy as np
import pytest
from metrics.test_more_scores import spots
from skimage.measure import label

from topovote import metrics

pytestmark = pytest.mark.filterwarnings("ignore")


def test_surfaces_volumes_and_calibration_are_monais():
    monai, torch = pytest.importorskip("monai.metrics"), pytest.importorskip("torch")
    pair, spacing = spots(0), (2.5, 0.8, 0.8)
    tensors = [torch.from_numpy(np.stack([each == 1, each == 4])[None]) for each in pair]
    options = {"include_background": True, "spacing": spacing}
    theirs = {
        "surface_dice": monai.compute_surface_dice(*tensors, [1.6] * 2, **options),
        "assd": monai.compute_average_surface_distance(*tensors, symmetric=True, **options),
        "hd95": monai.compute_hausdorff_distance(*tensors, percentile=95, **options),
        "volume_error": monai.compute_absolute_volume_difference(*tensors) * np.prod(spacing),
    }
    ours = metrics.scores(*pair, list(theirs), spacing=spacing, tolerance=1.6, per_label=True)
    for name, expected in theirs.items():
        assert list(ours[name].values()) == pytest.approx(expected[0].tolist(), 1e-5), name

    shares = np.random.default_rng(0).integers(0, 256, pair[1].shape) / np.float32(255)
    truth = np.random.default_rng(1).random(shares.shape) < shares
    tensors = [torch.from_numpy(each)[None, None].float() for each in (shares, truth)]
    expected = float(monai.CalibrationErrorMetric(include_background=True)(*tensors))
    assert metrics.calibration_error(shares, truth) == pytest.approx(expected, abs=1e-6)


def test_scores_of_objects_are_panopticas():
    panoptica = pytest.importorskip("panoptica")
    pair = [label(each).astype(np.uint32) for each in spots(0, (120, 130))]

    def theirs(**options):
        matcher = panoptica.NaiveThresholdMatching(**options)
        kind = panoptica.InputType.UNMATCHED_INSTANCE
        evaluator = panoptica.Panoptica_Evaluator(kind, instance_matcher=matcher)
        return evaluator.evaluate(*pair, verbose=False)["ungrouped"]

    matched = theirs(matching_threshold=0.5 + 1e-9)
    assert metrics.object_f1(*pair) == pytest.approx(matched.rq)
    assert metrics.panoptic_quality(*pair) == pytest.approx(matched.pq)
    merged = theirs(matching_threshold=1e-9, allow_many_to_one=True)
    expected = merged.sq_dsc * merged.tp / (merged.tp + merged.fp + merged.fn)
    assert metrics.lesion_dice(*pair, kind="instances") == pytest.approx(expected)
