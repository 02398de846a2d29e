import weakref

import numpy as np
import pytest
from scipy import ndimage
from tuning.generated import READING, case, cases

import topovote as tv
from topovote._tuning import search
from topovote._tuning.evidence import Outcome, judge
from topovote.metrics import jaccard


@pytest.mark.parametrize("content", READING)
def test_it_gains_on_a_new_case_and_survives_saving(content, tmp_path):
    masks, truths = cases(content)
    recipe = tv.tune(masks, truths, names=["a", "b", "c"], **READING[content])
    plain = [tv.consensus_vote(each, **READING[content]) for each in masks]
    assert recipe.validation.plain == pytest.approx(np.mean([*map(jaccard, plain, truths)]), 1e-5)
    new, truth = case(content, 9)
    before = tv.consensus_vote(new, **READING[content])
    assert recipe(new).dtype == before.dtype
    assert jaccard(recipe(new), truth) > jaccard(before, truth) + 0.1
    assert recipe.gain > 0.1
    assert (
        0 <= recipe(new, output="probability").min() <= recipe(new, output="probability").max() <= 1
    )
    recipe.save(tmp_path / "recipe.json")
    assert tv.Recipe.load(tmp_path / "recipe.json") == recipe


@pytest.mark.parametrize("content", ["probabilities", "labels"])
def test_it_fits_and_reports_dice(content):
    masks, truths = cases(content)
    recipe = tv.tune(masks, truths, metric="dice")
    plain = [*map(tv.metrics.dice, map(tv.consensus_vote, masks), truths)]
    assert recipe.validation.plain == pytest.approx(np.mean(plain), 1e-5)
    assert "cross-validated Dice" in str(recipe)
    assert recipe.calibration.shared != tv.tune(masks, truths).calibration.shared


def test_a_few_lucky_empty_cases_bring_no_loss():
    """The members are well calibrated, and 40% of the cases are empty."""

    def draw(rng):
        y, x = np.ogrid[:40, :40]
        centre, radius = rng.integers(12, 28, 2), rng.integers(5, 11)
        disc = (y - centre[0]) ** 2 + (x - centre[1]) ** 2 <= radius**2
        is_there = rng.random() < 0.6
        sure, members = rng.normal(0.85 if is_there else 0.25, 0.2), []
        for _ in range(4):
            moved = ndimage.gaussian_filter(np.roll(disc, rng.integers(-1, 2, 2), (0, 1)) * 1.0, 1)
            members.append(moved * np.clip(sure + rng.normal(0, 0.12), 0, 1))
        return members, disc & is_there

    new = [draw(np.random.default_rng(10_000 + seed)) for seed in range(150)]
    plain = np.mean([jaccard(tv.consensus_vote(masks), truth) for masks, truth in new])
    for rng in map(np.random.default_rng, (7, 8, 37)):
        recipe = tv.tune(*zip(*[draw(rng) for _ in range(6)], strict=True))
        assert np.mean([jaccard(recipe(masks), truth) for masks, truth in new]) >= plain


def test_a_few_emptied_cases_are_no_evidence():
    unchanged, emptied = Outcome(0, 1, 0, 0, 0, 0), Outcome(200, 0, 1, 1, 1, 1)
    assert judge([emptied] * 2 + [unchanged] * 4) is None
    assert judge([emptied] * 20 + [unchanged] * 40) is not None


def test_large_changes_are_allowed_only_if_they_clearly_gain():
    def outcomes(*pairs):
        return [Outcome(5000, 0.45, gain, change, gain, change) for gain, change in pairs]

    assert judge(outcomes((0.6, 0.9), (0.65, 0.9), (-0.01, 0.03), (-0.17, 0.4))) is None
    assert judge(outcomes((0.6, 0.65), (0.5, 0.55), (0.4, 0.45), (0.4, 0.45))).limit > 0.65


def test_members_that_never_reach_a_half_are_raised():
    rng, truths = np.random.default_rng(0), [np.tri(64, k=k, dtype=bool) for k in range(4)]
    masks = [0.2 * truth + rng.uniform(0, 0.1, (3, 64, 64)) for truth in truths]
    assert jaccard(tv.tune(masks[:3], truths[:3])(masks[3]), truths[3]) > 0.98


def test_the_gain_is_not_the_training_score():
    """Each case has another perfect member, so what fits the others does not help it."""
    rng = np.random.default_rng(0)
    masks = rng.random((4, 4, 40, 40)) < 0.5
    recipe = tv.tune(masks, [masks[k, k] for k in range(4)])
    assert recipe.is_plain
    assert recipe.gain == 0


def test_a_held_out_case_has_no_say_in_the_model_that_scores_it(monkeypatch):
    masks, truths = cases("probabilities")
    seen, try_out = [], search.try_out
    monkeypatch.setattr(search, "try_out", lambda *given: seen.append(given[0]) or try_out(*given))
    tv.tune(masks, truths)
    tv.tune(masks, [np.roll(truths[0], 2), *truths[1:]])
    assert seen[4] == seen[0]
    assert seen[5] != seen[1]


@pytest.mark.parametrize("content", ["binary", "labels"])
def test_threads_and_memory_order_have_no_say(content, monkeypatch):
    monkeypatch.setattr(search, "_PIXELS_PER_CASE", 200)
    masks, truths = cases(content)
    turned = [np.asfortranarray(each) for each in masks]
    assert tv.tune(turned, truths, threads=3) == tv.tune(masks, truths, threads=1)


def test_of_very_many_cases_some_are_kept(monkeypatch):
    monkeypatch.setattr(search, "_MOST_CASES", 8)
    masks, truths = cases("binary", 2)
    assert 4 <= tv.tune(masks * 20, truths * 20).validation.cases < 8


def test_a_case_of_probabilities_may_be_binary():
    masks, truths = cases("probabilities")
    masks[0] = masks[0] > 0.5
    recipe = tv.tune(masks, truths)
    assert recipe.content == "probabilities"
    assert recipe.gain > 0.1


def test_two_cases_are_enough_to_sharpen_blurred_lines():
    rng = np.random.default_rng(0)
    truths = [np.abs(ndimage.gaussian_filter(rng.normal(size=(90, 90)), 4)) < 0.015 for _ in "abc"]
    masks = [[ndimage.gaussian_filter(0.9 * t, sigma) for sigma in (1, 1.5, 2)] for t in truths]
    recipe = tv.tune(masks[:2], truths[:2])
    best_cutoff = max(jaccard(masks[2][0] > c, truths[2]) for c in np.arange(0.1, 0.8, 0.02))
    assert jaccard(recipe(masks[2]), truths[2]) > best_cutoff + 0.02


@pytest.mark.parametrize("content", ["binary", "labels"])
@pytest.mark.parametrize("scale", [0, 1])
def test_perfect_members_keep_the_plain_vote(content, scale):
    truths = [truth * scale for truth in cases(content)[1]]
    recipe = tv.tune([[truth] * 3 for truth in truths], truths)
    assert recipe.is_plain
    assert recipe.validation.tuned == 1


def test_iterators_are_streamed_and_give_the_same_recipe():
    masks, truths = cases("probabilities", 5)
    given = []

    def load():
        for each in masks:
            assert sum(reference() is not None for reference in given) <= 2
            copy = each.copy()
            given.append(weakref.ref(copy))
            yield copy

    assert tv.tune(load(), iter(truths)) == tv.tune(masks, truths)


def test_ignored_pixels_do_not_count():
    masks, truths = cases("binary")
    marked = [np.where(np.arange(36) < 9, 7, truth) for truth in truths]
    recipe = tv.tune(masks, marked, ignore=7)
    scores = [
        jaccard(tv.consensus_vote(m), t, ignore=7) for m, t in zip(masks, marked, strict=True)
    ]
    assert recipe.validation.plain == pytest.approx(np.mean(scores), 1e-5)
    assert tv.tune(masks, (np.ma.masked_equal(truth, 7) for truth in marked)) == recipe


def test_a_label_case_may_look_binary():
    masks, truths = cases("labels")
    masks[0], truths[0] = masks[0].clip(0, 1), truths[0].clip(0, 1)
    assert tv.tune(masks, truths) == tv.tune(masks, truths, kind="labels")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda m, t: (m[:1], t[:1]), "at least 2 cases"),
        (lambda m, t: ([each[:1] for each in m], t), "one member, and tuning needs two"),
        (lambda m, t: (m, t[:3]), "more cases than truths"),
        (lambda m, t: (m, t[::-1]), "case 0: the truth has shape"),
        (lambda m, t: ([m[0], m[1][:2]], t[:2]), "case 1: it has 2 members"),
        (lambda m, t: ([m[0], m[1] * np.nan], t[:2]), "case 1: member 0 holds NaN"),
        (lambda m, t: (m, cases("labels")[1]), "several labels"),
        (lambda m, t: (m, [~each for each in t]), "is inverted"),
    ],
)
def test_bad_cases_are_named(spoil, message):
    with pytest.raises(ValueError, match=message):
        tv.tune(*spoil(*cases("probabilities")))


@pytest.mark.parametrize(
    ("option", "message"),
    [({"kind": "instances"}, "instance masks cannot be tuned"), ({"metric": "hd95"}, "metric")],
)
def test_bad_options_are_named(option, message):
    with pytest.raises(ValueError, match=message):
        tv.tune(*cases("labels"), **option)
