import numpy as np
import pytest
from scipy import stats

from topovote.metrics import bootstrap_mean, paired_bootstrap, wilson_interval
from topovote.metrics._intervals import bootstrap_rows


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


def test_even_scores_get_students_interval():
    dice = np.linspace(0.79, 0.85, 10)
    expected = stats.ttest_1samp(dice, 0).confidence_interval(0.9)
    assert bootstrap_mean(dice, bounds=(0, 1))[1:] == pytest.approx(tuple(expected), abs=5e-4)


def test_skewed_scores_get_the_bootstrap_t_on_their_long_side():
    rng = np.random.default_rng(0)
    scores = rng.lognormal(size=30)
    drawn = rng.choice(scores, (20_000, 30))
    pivot = np.quantile((drawn.mean(1) - scores.mean()) / drawn.std(1), 0.05)
    assert bootstrap_mean(scores).high - scores.mean() == pytest.approx(-pivot * scores.std(), 0.05)


POPULATIONS = {
    "tight": lambda rng, n: rng.normal(0.82, 0.02, n),
    "skewed": lambda rng, n: rng.beta(8, 1, n),
    "two humps": lambda rng, n: np.where(
        rng.random(n) < 0.3, rng.beta(4, 4, n), rng.beta(16, 3, n)
    ),
}


@pytest.mark.parametrize("cases", [10, 40])
@pytest.mark.parametrize("name", POPULATIONS)
def test_the_interval_covers_the_true_mean(name, cases):
    studies = POPULATIONS[name](np.random.default_rng(0), (1000, cases))
    _, low, high = np.transpose(bootstrap_rows(studies, resamples=1000, bounds=(0, 1)))
    assert 0.85 <= np.mean((low <= studies.mean()) & (studies.mean() <= high)) <= 0.95


def test_ties_and_bounds():
    assert bootstrap_mean([0.3] * 7) == pytest.approx((0.3,) * 3)
    mean, low, high = bootstrap_mean([1] * 9 + [0], bounds=(0, 1))
    assert (low, high) == wilson_interval(mean, 10)
    assert bootstrap_mean([1] * 10, bounds=(0, 1))[1:] == wilson_interval(1, 10)
    assert bootstrap_mean([0, 0, 9], bounds=(0, np.inf)).low == 0
    with pytest.raises(ValueError, match="bounds must"):
        bootstrap_mean([80, 90], bounds=(0, 1))


@pytest.mark.parametrize("pair", [([1], [1]), ([1, 2], [1, 2, 3]), ([1, np.nan], [1, 2])])
def test_bootstrap_refuses_what_is_not_paired_scores(pair):
    with pytest.raises(ValueError, match="scores and baseline must"):
        paired_bootstrap(*pair)
