"""The flags of cases that stand out in their run, and the order of review."""

import logging

import numpy as np
import pytest

import topovote as tv

Y, X = np.ogrid[:64, :96]
EMPTY = np.zeros((64, 96), np.uint8)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def disc(x=30, radius=14, y=32):
    return (np.hypot(Y - y, X - x) < radius).astype(np.uint8)


def ordinary(count):
    rng = np.random.default_rng(count)
    radii = rng.uniform(12, 16, count)
    return [[disc(30 + rng.normal(0, 0.5), radius) for _ in range(4)] for radius in radii]


def fused(cases, **options):
    for number, masks in enumerate(cases):
        for name, mask in zip("abcd", masks, strict=True):
            tv.io.write(f"{name}/{number:02}.npy", mask, overwrite=True)
    return tv.fuse_files(list("abcd"), "out", threads=1, low_agreement=0, **options)


def flagged(cases, **options):
    return {k: case["flags"] for k, case in enumerate(fused(cases, **options)) if case["flags"]}


SPECKS = ((Y % 8 == 0) & (X % 8 == 0) & (X > 60)).astype(np.uint8)
ODD = {
    "unusual_agreement": [disc(x) for x in (24, 28, 32, 36)],
    "unusual_size": [disc(radius=3)] * 4,
    "unusual_components": [disc() | SPECKS] * 4,
}


@pytest.mark.parametrize("flag", ODD)
def test_an_outlier_is_flagged_among_few_cases(flag):
    assert flagged([*ordinary(7), ODD[flag]]) == {7: [flag]}


def test_too_few_cases_show_nothing_to_be_usual():
    assert flagged([*ordinary(2), ODD["unusual_size"]]) == {}


def test_a_clean_cohort_is_quiet_also_if_its_cases_are_nearly_the_same():
    assert flagged(ordinary(15)) == {}
    assert flagged([[disc()] * 4] * 14 + [[disc(radius=15)] * 3 + [disc()]], resume=True) == {}


def test_empty_cases_neither_hide_an_outlier_nor_make_the_others_odd():
    cases = [*ordinary(7), ODD["unusual_agreement"], *[[EMPTY] * 4] * 20]
    assert flagged(cases) == {7: ["unusual_agreement"]}


def test_the_only_empty_case_is_flagged_though_all_members_agree():
    *others, empty = fused([*ordinary(10), [EMPTY] * 4])
    assert (empty["flags"], empty["review_rank"]) == (["unusual_size"], 1)
    assert not any(case["flags"] for case in others)


def test_a_small_label_is_judged_by_itself():
    cases = [[mask + 2 * disc(70, 4) for mask in masks] for masks in ordinary(10)]
    cases[3] = [disc() + 2 * disc(x, 4) for x in (67, 69, 71, 73)]
    cases[6] = [disc()] * 4
    found = fused(cases)
    assert [k for k, case in enumerate(found) if case["flags"]] == [3, 6]
    assert found[3]["reasons"]["unusual_agreement"].startswith("the members' agreement on label 2")
    assert found[6]["reasons"]["unusual_size"].startswith("label 2 is empty")
    assert found[3]["review_rank"] == 1


def test_many_labels_in_few_cases_are_not_flagged_by_chance():
    rng = np.random.default_rng(0)
    ends = np.exp(rng.normal(2.5, 0.45, (6, 100, 1)))
    masks = ((ends > X) * np.arange(1, 101)[:, None]).astype(np.uint8)
    assert flagged([[mask] * 4 for mask in masks], kind="labels") == {}


def test_camps_need_no_cohort_and_one_odd_member_is_none():
    (case,) = fused([[disc(), disc(40), disc(), disc(40)]])
    assert case["reasons"]["camps"].startswith("the members split into (a, c) and (b, d)")
    assert flagged([[disc(), disc(), disc(), disc(40)]], resume=True) == {}


def test_camps_that_every_case_has_are_no_news():
    cases = [[disc(), disc(), disc(36), disc(36)]] * 6 + [[disc(), disc(36), disc(), disc(36)]]
    assert flagged(cases) == {6: ["camps"]}


def test_the_last_lines_name_the_case_and_a_resumed_run_finds_the_same(caplog):
    first = fused([*ordinary(7), ODD["unusual_size"]])
    with caplog.at_level(logging.INFO, "topovote"):
        assert tv.fuse_files(list("abcd"), "out", low_agreement=0) == first
    assert caplog.messages[-2].startswith("07: the result has 25 pixels, and usually ")
    assert caplog.messages[-1] == "8 kept, 1 flagged."
