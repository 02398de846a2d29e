import weakref

import numpy as np
import pytest
from scipy import ndimage

import topovote as tv
from topovote._inputs.kinds import Kind
from topovote._tuning import candidates, reading, search, trials
from topovote._tuning.cases import Cases
from topovote._tuning.sampling import sample
from topovote._tuning.scoring import MIDDLE
from topovote.metrics import jaccard

READING = {"binary": {}, "labels": {}, "probabilities": {}, "classes": {"class_axis": -1}}


def case(content, seed, shape=None):
    """One fair member, and two that find too little."""
    rng, shape = np.random.default_rng(seed), shape or (30 + 2 * seed, 36)
    fields = ndimage.gaussian_filter(rng.normal(size=(5, *shape)), [0] + [2] * len(shape))
    fields /= fields.std()
    seen = np.array([fields[0] + 0.2 * fields[k + 1] - b for k, b in enumerate((0, 0.7, 0.9))])
    soft, labels = 1 / (1 + np.exp(-3 * seen)), 1 + (fields[4] > 0)
    masks = {
        "binary": seen > 0,
        "labels": (seen > 0) * labels,
        "probabilities": soft,
        "classes": np.stack([1 - soft, soft * (labels == 1), soft * (labels == 2)], axis=-1),
    }[content]
    return masks, (fields[0] > 0) * (labels if content in ("labels", "classes") else True)


def cases(content, count=4):
    return tuple(map(list, zip(*(case(content, seed) for seed in range(count)), strict=True)))


@pytest.mark.parametrize("content", READING)
def test_it_gains_on_a_new_case_and_survives_saving(content, tmp_path):
    masks, truths = cases(content)
    recipe = tv.tune(masks, truths, names=["a", "b", "c"], **READING[content])
    plain = [tv.arithmetic_vote(each, **READING[content]) for each in masks]
    assert recipe.validation.plain == pytest.approx(np.mean([*map(jaccard, plain, truths)]), 1e-5)
    new, truth = case(content, 9)
    before = tv.arithmetic_vote(new, **READING[content])
    assert recipe(new).dtype == before.dtype
    assert jaccard(recipe(new), truth) > jaccard(before, truth) + 0.1
    assert recipe.gain > 0.1
    assert (
        0 <= recipe(new, output="probability").min() <= recipe(new, output="probability").max() <= 1
    )
    recipe.save(tmp_path / "recipe.json")
    assert tv.Recipe.load(tmp_path / "recipe.json") == recipe


@pytest.mark.parametrize("content", READING)
def test_each_candidate_scores_what_its_recipe_does(content, monkeypatch):
    monkeypatch.setattr(trials, "_SLAB_SCORES", 1)
    monkeypatch.setattr(reading, "_SLAB_PIXELS", 1)
    masks, truth = case(content, 1, (27, 9, 8))
    axis = READING[content].get("class_axis")
    (labelled,) = Cases([masks], [truth], None, axis, None, 1, None).read()
    fits = candidates.fit([sample(labelled, 5000)[0]], Kind(content))
    tried = candidates.list_candidates(Kind(content), 3)
    table = np.vstack(
        [each.reshape(-1, 49) for each in trials.score_case(labelled, tried, [fits], 5000)]
    )
    for candidate, curve in zip(tried, table, strict=True):
        for place in (MIDDLE, 15) if curve[15] else (MIDDLE,):
            options, calibration = candidates.settings(candidate, place, fits)
            recipe = tv.Recipe(
                3, None, content, None, axis, candidate.vote.method.name, options, calibration, None
            )
            assert jaccard(recipe(masks), truth) == pytest.approx(curve[place], abs=3e-3)


def test_the_gain_is_not_the_training_score():
    """Each case has another perfect member, so what fits the others does not help it."""
    rng = np.random.default_rng(0)
    masks = rng.random((4, 4, 40, 40)) < 0.5
    recipe = tv.tune(masks, [masks[k, k] for k in range(4)])
    assert recipe.is_plain
    assert recipe.gain == 0


def test_a_held_out_case_has_no_say_in_what_is_chosen_for_it(monkeypatch):
    masks, truths = cases("probabilities")
    seen, choose = [], search.choose
    monkeypatch.setattr(search, "choose", lambda *given: seen.append(given[0]) or choose(*given))
    tv.tune(masks, truths)
    first, second, *_ = seen
    seen.clear()
    tv.tune(masks, [~truths[0], *truths[1:]])
    np.testing.assert_array_equal(seen[0], first)
    assert not np.array_equal(seen[1], second)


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
        jaccard(tv.arithmetic_vote(m), t, ignore=7) for m, t in zip(masks, marked, strict=True)
    ]
    assert recipe.validation.plain == pytest.approx(np.mean(scores), 1e-5)
    assert tv.tune(masks, (np.ma.masked_equal(truth, 7) for truth in marked)) == recipe


def test_a_label_case_may_look_binary():
    masks, truths = cases("labels")
    masks[0], truths[0] = masks[0].clip(0, 1), truths[0].clip(0, 1)
    assert tv.tune(masks, truths) == tv.tune(masks, truths, kind="labels")


def test_a_sample_stands_for_the_whole_case():
    masks, truth = case("probabilities", 0, (300, 300))
    (labelled,) = Cases([np.asfortranarray(masks)], [truth], None, None, None, 1, None).read()
    score = trials.score_case(labelled, [candidates.Candidate()], [], 5000)[0]
    assert score[0, MIDDLE] == pytest.approx(jaccard(tv.arithmetic_vote(masks), truth), abs=5e-3)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda m, t: (m[:1], t[:1]), "at least 2 cases"),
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
