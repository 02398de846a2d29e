import numpy as np
import pytest
from scipy import stats

from topovote.metrics import paired_bootstrap, wilson_interval


def test_wilson_gives_the_papers_intervals():
    assert wilson_interval(0.7253, 1000) == pytest.approx((0.7014, 0.7480), abs=2e-4)
    assert wilson_interval(0.6418, 2000) == pytest.approx((0.6239, 0.6593), abs=2e-4)


@pytest.mark.parametrize("hits", [0, 7, 20])
def test_wilson_agrees_with_scipy(hits):
    expected = stats.binomtest(hits, 20).proportion_ci(0.95, "wilson")
    assert wilson_interval(hits / 20, 20, confidence=0.95) == pytest.approx(tuple(expected))


def test_bootstrap_agrees_with_scipy_and_keeps_the_pairs():
    rng = np.random.default_rng(0)
    baseline = rng.random(300)
    scores = baseline + rng.normal(0.01, 0.02, 300)
    found = paired_bootstrap(scores, baseline)
    peer = stats.bootstrap([scores - baseline], np.mean, confidence_level=0.9, method="percentile")
    assert found[1:] == pytest.approx(tuple(peer.confidence_interval), abs=2e-4)
    assert 0 < found.low < found.mean < found.high
    assert found == paired_bootstrap(scores, baseline)


@pytest.mark.parametrize("pair", [([1], [1]), ([1, 2], [1, 2, 3]), ([1, np.nan], [1, 2])])
def test_bootstrap_refuses_what_is_not_paired_scores(pair):
    with pytest.raises(ValueError, match="scores and baseline must"):
        paired_bootstrap(*pair)
