import csv
import json
from functools import partial
from itertools import product
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
from PIL import Image, ImageOps

import topovote as tv
from topovote import metrics
from topovote.io._study import member_names

QUICK = "evaluate a b c --truth truth -m arithmetic"


def rows_of(path="s.json"):
    rows = json.loads(Path(path).read_text())["rows"]
    return {(row["name"], row["metric"], row["label"]): row for row in rows}


def test_the_table_is_what_the_library_gives(run, labelled):
    cases = labelled().values()
    said = run("evaluate a b c --truth truth -r 3 --metric all -o s.json -o s.csv")
    votes = {
        "arithmetic": tv.arithmetic_vote,
        "b": lambda maps, kind: maps[1] > 127,
        "majority": lambda maps, kind: tv.arithmetic_vote([each > 127 for each in maps]),
        "topological hard": partial(tv.topological_vote, hard=True),
        "hybrid H=3 r=3": partial(tv.hybrid_vote, radius=3, threshold=3),
        "staple": tv.staple,
        "simple": tv.simple,
    }
    rows = rows_of()
    of_shares = {"soft_jaccard", "brier_score", "calibration_error"}
    sources = {"arithmetic": tv.arithmetic_vote, "staple": tv.staple, "b": None}
    for (name, vote), metric in product(sources.items(), of_shares):
        soft = [
            getattr(metrics, metric)(
                vote(maps, kind="probabilities", output="probability") if vote else maps[1] / 255,
                truth,
            )
            for maps, truth in cases
        ]
        assert rows[name, metric, None]["mean"] == pytest.approx(np.mean(soft))
    for metric in {metric for _, metric, _ in rows} - of_shares:
        score = getattr(metrics, metric)
        scores = {
            name: [score(vote(maps, kind="probabilities"), truth) for maps, truth in cases]
            for name, vote in votes.items()
        }
        for name, own in scores.items():
            row = rows[name, metric, None]
            assert row["mean"] == pytest.approx(np.mean(own))
            gain = [row[key] for key in ("difference", "difference_low", "difference_high")]
            assert gain == pytest.approx(metrics.paired_bootstrap(own, scores["arithmetic"]))
    row = rows["staple", "jaccard", None]
    own = [metrics.jaccard(tv.staple(maps, kind="probabilities"), truth) for maps, truth in cases]
    expected = metrics.bootstrap_mean(own, bounds=(0, 1))
    assert (row["mean"], row["low"], row["high"]) == pytest.approx(expected)
    assert (row["wilson_low"], row["wilson_high"]) == metrics.wilson_interval(row["mean"], 6)
    assert f"{row['mean']:.4f}  ({row['low']:.4f}, {row['high']:.4f})" in said
    with open("s.csv", newline="") as file:
        means = [float(line["mean"]) for line in csv.DictReader(file)]
    assert means == [row["mean"] for row in rows.values()]


def test_a_lower_error_is_better(run, labelled):
    for case, (_, truth) in labelled().items():
        Image.fromarray(truth).save(f"c/{case}.png")
    said = run(f"{QUICK} --metric hd95 --metric dice -o s.json")
    assert "The member c alone beats them all" in said
    assert [rows_of()["c", each, None]["verdict"] for each in ("hd95", "dice")] == ["better"] * 2


def test_a_bad_case_fails_by_name_and_an_unlabelled_one_is_left_out(run, labelled):
    labelled()
    Path("truth/case0.png").unlink()
    Path("b/case1.png").unlink()
    Path("truth/case2.png").write_bytes(b"\x89PNG")
    said = run(f"{QUICK} -o s.json", code=1)
    assert "Left out 1 without a truth: case0" in said
    assert "3 scored, 2 failed" in said
    document = json.loads(Path("s.json").read_text())
    assert document["cases"] == ["case3", "case4", "case5"]
    assert list(document["failed"]) == ["case1", "case2"]


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_truth_with_shades_is_refused(run, labelled, dtype):
    soft = labelled()["case1"][0][0]
    Path("truth/case1.png").unlink()
    np.save("truth/case1", soft if dtype is np.uint8 else soft / dtype(255))
    assert "case1.npy: the truth holds shades" in run(QUICK, code=1)


def test_label_volumes_with_spacing_and_an_ignored_label(run):
    truth = np.zeros((20, 18, 9), np.uint8)
    truth[2:9, 3:9, 2:6], truth[11:18, 9:15, 3:8], truth[:, :4] = 1, 4, 9
    members = [np.roll(truth % 9, shift, axis=2) for shift in (1, 1, -1)]
    for name, values in zip(("a", "b", "c", "truth"), (*members, truth), strict=True):
        image = nibabel.Nifti1Image(values, np.diag([1, 1, 2.5, 1]))
        flipped = image.as_reoriented([[0, -1], [1, 1], [2, 1]])
        nibabel.save(flipped if name == "truth" else image, f"{name}.nii")
    options = "--ignore 9 --metric hausdorff --metric dice --per-label -r 3mm -o s.json"
    said = run(f"evaluate a.nii b.nii c.nii --truth truth.nii {options}")
    assert "Hausdorff (mm)" in said
    assert "Hausdorff of 4" in said
    rows = rows_of()
    assert {label for _, _, label in rows} == {None, "1", "4"}
    assert rows["arithmetic", "hausdorff", "4"]["mean"] == 2.5
    assert rows["c", "dice", None]["mean"] == metrics.dice(members[2], truth, ignore=9)


def test_a_binary_truth_keeps_its_ignored_label(run):
    mask = np.array([[1, 1, 0, 1, 0], [0] * 5], np.uint8)
    for name in "ab":
        np.save(name, mask)
    np.save("truth", np.array([[1, 255, 255, 0, 0], [0] * 5], np.uint8))
    run("evaluate a.npy b.npy --truth truth.npy --ignore 255 -o s.json")
    assert rows_of()["a", "jaccard", None]["mean"] == 0.5


def test_overlapping_segments_are_scored_by_name(run):
    layers = np.zeros((2, 12, 12, 6), np.uint8)
    layers[0, 2:10, 2:10], layers[1, 4:8, 4:8] = 1, 1
    for name, shift, order in (("a", 0, (0, 1)), ("b", 1, (1, 0)), ("truth", 0, (1, 0))):
        header = {"space": "left-posterior-superior", "kinds": ["list"] + ["domain"] * 3}
        header |= {"space directions": [[np.nan] * 3, *np.eye(3)], "space origin": [0, 0, 0]}
        for layer, segment in enumerate(order):
            fields = {"Name": ("liver", "tumour")[segment], "Layer": layer, "LabelValue": 1}
            header |= {f"Segment{layer}_{key}": str(value) for key, value in fields.items()}
        nrrd.write(f"{name}.seg.nrrd", np.roll(layers[list(order)], shift, 1), header)
    run("evaluate a.seg.nrrd b.seg.nrrd --truth truth.seg.nrrd -o s.json --report r.html")
    rows = rows_of()
    assert rows["a", "dice", None]["mean"] == 1
    assert [rows["b", "dice", name]["mean"] for name in ("liver", "tumour")] == [7 / 8, 3 / 4]


@pytest.mark.parametrize(
    ("folders", "option"), [("truth", "--invert-truth"), ("a b c truth", "--invert")]
)
def test_dark_on_white(run, labelled, folders, option):
    labelled()
    run(f"{QUICK} -o s.json")
    for path in (path for folder in folders.split() for path in Path(folder).iterdir()):
        ImageOps.invert(Image.open(path).convert("L")).save(path)
    run(f"{QUICK} -o inverted.json {option}")
    assert rows_of("inverted.json") == rows_of()


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("a b truth --truth truth", 1, "cannot also be a member"),
        ("a b --truth other", 1, "none of the members' cases"),
        ("a b --truth nowhere", 1, "nowhere"),
        ("a b --truth truth/case0.png", 1, "folder of truths"),
        ("a b --truth truth -o old.csv", 1, "already exists"),
        ("a b --truth truth -o s.xlsx", 2, ".csv or .json"),
        ("a b --truth truth -m staple -r 3", 2, "--radius applies"),
        ("a b --truth truth --worst 3", 2, "apply to --report"),
    ],
)
def test_mistakes_are_named(run, labelled, arguments, code, message):
    labelled()
    Path("other").mkdir()
    Path("other/x.png").touch()
    Path("old.csv").write_text("mine")
    assert message in run(f"evaluate {arguments}", code)
    assert Path("old.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        ("x/unet.nii.gz y/vit.png", ["unet", "vit"]),
        ("unet/val/1.png vit/val/1.png", ["unet", "vit"]),
        ("u/f0/1.png u/f1/1.png v/f0/1.png", ["u/f0", "u/f1", "v/f0"]),
        ("m.png m.tif", ["m.png", "m.tif"]),
        ("m.png m.png", ["m", "m (2)"]),
    ],
)
def test_members_are_named_by_what_tells_them_apart(paths, names):
    assert member_names(list(map(Path, paths.split()))) == names
