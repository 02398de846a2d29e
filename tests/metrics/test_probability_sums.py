"""The scores of probabilities on images that are summed in parts."""

import numpy as np
import pytest

import topovote as tv
from topovote.metrics import _inputs

NAMES = ["soft_jaccard", "brier_score", "calibration_error"]


def maps(dtype):
    rng = np.random.default_rng(0)
    shares = rng.integers(0, 256, (701, 999)) * (rng.random((701, 1)) < 0.5)
    truth = (255 * rng.random(shares.shape) < shares * 0.8).astype("u1")
    truth[:50] = 9
    return (shares if dtype == "u1" else shares / 255).astype(dtype), truth


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "f8"])
def test_each_score_is_its_formula(dtype, order):
    mask, truth = maps(dtype)
    found = tv.metrics.scores(
        mask.copy(order), truth, NAMES, ignore=9, kind="probabilities", bins=7
    )
    shares, true = mask[50:].ravel().astype(float) / mask.max(), truth[50:].ravel()
    bins = (np.ceil(shares * 7 - 1e-9).clip(1) - 1).astype(int)
    assert found == pytest.approx(
        {
            "soft_jaccard": np.minimum(shares, true).sum() / np.maximum(shares, true).sum(),
            "brier_score": np.square(shares - true).mean(),
            "calibration_error": np.abs(np.bincount(bins, shares - true)).sum() / len(true),
        },
        rel=1e-10,
    )


def test_threads_and_instruction_sets_change_no_bit(monkeypatch):
    mask, truth = maps("f4")
    found = []
    for threads, name in enumerate(2 * tv.build_info()["instruction_sets"], 1):
        monkeypatch.setattr(_inputs, "thread_count", lambda threads=threads: threads)
        with tv.use_instruction_set(name):
            found.append(tv.metrics.scores(mask, truth, NAMES, ignore=9))
    assert all(each == found[0] for each in found)
