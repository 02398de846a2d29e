"""What a paper needs of `evaluate`: regions, spread, empty cases and each case's scores."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from evaluation.test_evaluate import rows_of
from studies.organs import CORNERS, draw, label_map, save, save_apart

from topovote import metrics

QUICK = "evaluate a --truth truth -m arithmetic -o s.json"
NUMBERS = {"aorta": 1, "liver": 2, "spleen": 3}


def save_rows(folder, rows):
    Path(folder).mkdir()
    for case, row in rows.items():
        np.save(f"{folder}/{case}", np.array([list(row)], np.uint8))


def per_case():
    with open("cases.csv", newline="", encoding="utf-8-sig") as file:
        return {row["case"]: row for row in csv.DictReader(file)}


def test_empty_cases_are_counted_and_left_out(run):
    cases = ("007", "=1+1", "hit", "missed", "stray")
    save_rows("a", dict(zip(cases, ("0000", "0000", "0110", "0000", "1000"), strict=True)))
    save_rows("truth", dict(zip(cases, ("0000", "0000", "0011", "0100", "0000"), strict=True)))
    said = run(f"{QUICK} --metric dice --metric assd --per-case cases.csv")
    dice, assd = (rows_of()["a", metric, None] for metric in ("dice", "assd"))
    assert (dice["mean"], dice["median"], dice["deviation"]) == (0.5, 0.5, 0.5)
    assert (dice["first_quartile"], dice["third_quartile"], dice["empty_cases"]) == (0, 1, 2)
    rest = [dice[f"{each}_without_empty"] for each in ("mean", "low", "high")]
    assert rest == pytest.approx(metrics.bootstrap_mean([0.5, 0, 0], bounds=(0, 1)))
    assert (assd["one_sided_cases"], assd["mean_where_both"]) == (2, 0.5)
    assert assd["mean"] == pytest.approx((0.5 + 2 * 17**0.5) / 5)
    for text in ("Dice without empty", "0.1667", "ASSD (pixels) where both", "empty in 3 of them"):
        assert text in said
    found = {name: (row["a: dice"], row["empty_truth"]) for name, row in per_case().items()}
    assert list(found) == ["'007", "'=1+1", "hit", "missed", "stray"]
    assert (found["hit"], found["stray"]) == (("0.5", "0"), ("0.0", "1"))


def test_regions_count_in_every_case(run):
    save_rows("a", {"one": "112400", "two": "112400", "three": "112000"})
    save_rows("truth", {"one": "112440", "two": "112000", "three": "112000"})
    said = run(
        f"{QUICK} --metric dice --structure whole=1,2,3,4 --structure ET=4 --background --full"
    )
    assert "No member or truth holds 3, which is part of whole" in said
    assert "Dice of ET without empty" in said
    rows = {label: row for (name, _, label), row in rows_of().items() if name == "a"}
    assert list(rows) == [None, "0", "whole", "ET"]
    assert rows["whole"]["mean"] == pytest.approx((8 / 9 + 6 / 7 + 1) / 3)
    assert rows["0"]["mean"] == pytest.approx((2 / 3 + 4 / 5 + 1) / 3)
    assert (rows["ET"]["mean"], rows["ET"]["mean_without_empty"]) == pytest.approx((5 / 9, 1 / 3))
    by_label = json.loads(Path("s.json").read_text())["label_scores"]
    assert by_label[2] == {"name": "a", "role": "member", "label": "ET", "dice": [2 / 3, 1, 0]}


@pytest.mark.parametrize("layout", ["files", "maps"])
def test_labels_by_name(run, layout):
    drawn = {"a": draw(1), "truth": draw(0)}
    for name, organs in drawn.items():
        if layout == "files":
            save_apart(f"{name}/one", organs)
        else:
            save(f"{name}/one.nii.gz", label_map(organs, NUMBERS), NUMBERS)
    run(f"{QUICK} --structure aorta --structure belly=Liver,spleen --structure 0")
    masks = [label_map(organs, NUMBERS) for organs in drawn.values()]
    regions = {"aorta": 1, "belly": [2, 3], "0": 0}
    expected = metrics.dice(*masks, labels=regions, per_label=True)
    assert {name: rows_of()["a", "dice", name]["mean"] for name in regions} == expected
    assert "holds splen" in run(f"{QUICK} --overwrite --structure belly=liver,splen", 1)
    assert "Jaccard of spleen" in run(f"{QUICK} --overwrite --per-label")
    assert {row["label_name"] for row in rows_of().values()} == {None, *NUMBERS}


def test_a_tolerance_in_millimetres_allows_for_rounded_spacing(run):
    save_rows("a", {"one": "0110"})
    save_rows("truth", {"one": "0011"})
    command = f"{QUICK} --metric surface_dice --metric volume_error --tolerance 3mm"
    assert "use --spacing" in run(command, 1)
    said = run(f"{command} --spacing 3.0000002")
    assert "Surface Dice (3 mm)" in said
    assert "Volume error (mm²)" in said
    assert rows_of()["a", "surface_dice", None]["mean"] == 1


def test_class_probabilities_are_scored_class_by_class(run):
    rng = np.random.default_rng(0)
    members, truth = rng.dirichlet([1] * 3, (3, 9, 8)), rng.integers(0, 3, (9, 8))
    for name, array in zip(("a", "b", "c", "truth"), (*members, truth), strict=True):
        np.save(name, array)
    options = "--class-axis -1 -r 2 --metric brier_score --metric calibration_error --bins 5"
    run(f"evaluate a.npy b.npy c.npy --truth truth.npy {options} -o s.json")
    chosen = np.eye(3)[members.argmax(-1)].mean(0)
    for name, shares in (("b", members[1]), ("arithmetic", members.mean(0)), ("majority", chosen)):
        for metric in ("brier_score", "calibration_error"):
            expected = metrics.scores(shares, truth, [metric], class_axis=-1, bins=5)[metric]
            assert rows_of()[name, metric, None]["mean"] == pytest.approx(expected, abs=1e-6)


def test_a_member_is_not_scored_on_a_case_that_it_abstains_from(run, labelled):
    cases = labelled()
    Path("a/case2.png").unlink()
    Path("truth/case5.png").write_bytes(b"\x89PNG")
    options = "--missing abstain --metric dice --metric brier_score --per-case cases.csv"
    said = run(f"evaluate a b c --truth truth -m arithmetic {options} -o s.json --report r.html", 1)
    own = [metrics.dice(maps[0] > 127, truth) for maps, truth in cases.values()]
    row, scores = rows_of()["a", "dice", None], per_case()
    assert (row["cases"], row["mean"]) == (4, pytest.approx(np.mean(np.delete(own, [2, 5]))))
    votes = [float(scores[f"case{k}"]["arithmetic: dice"]) for k in (0, 1, 3, 4)]
    assert row["difference"] == pytest.approx(row["mean"] - np.mean(votes))
    assert (scores["case2"]["a: dice"], scores["case2"]["error"]) == ("", "")
    assert "case5.png" in scores["case5"]["error"]
    assert "Cases  Median" in said


def test_a_member_is_not_scored_on_a_structure_that_it_does_not_list(run):
    for k, name in enumerate(("truth", "a", "b", "c")):
        save_apart(f"{name}/one", draw(k, ["liver"] if name == "a" else CORNERS))
    run("evaluate a b c --truth truth -m arithmetic --missing abstain --per-label -o s.json")
    rows = rows_of()
    assert (rows["a", "dice", "aorta"]["cases"], rows["a", "dice", "aorta"]["mean"]) == (0, None)
    assert rows["a", "dice", None]["mean"] == rows["a", "dice", "liver"]["mean"] > 0


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("--metric surface_dice", 2, "needs --tolerance"),
        ("--tolerance 2", 2, "--tolerance applies to --metric surface_dice"),
        ("--metric all --tolerance 2cm", 2, "not a distance"),
        ("--metric all --tolerance nan", 2, "--tolerance must be"),
        ("--metric brier_score", 2, "takes binary masks or probabilities"),
        ("--structure 3", 1, "no member or truth holds 3"),
        ("--structure whole=", 2, "is not a label"),
        ("--structure x=1 --structure x=2", 2, "a name of its own"),
        ("--per-case cases.json", 2, "must end in .csv"),
        ("--per-case s.csv -o s.csv", 1, "s.csv"),
    ],
)
def test_mistakes_are_named(run, options, code, message):
    for folder in ("a", "truth"):
        save_rows(folder, {"one": "0112"})
    assert message in run(f"{QUICK} {options}", code)
