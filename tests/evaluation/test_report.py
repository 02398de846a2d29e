"""What a report says."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from evaluation.report_page import Page, opened

import topovote as tv


def cases_in(page):
    return [text for text in page.text if re.fullmatch(r"case\d", text)]


def test_fuse_ranks_as_its_summary_does_and_a_resumed_run_gives_the_same_page(run, labelled):
    labelled()
    Path("b/case0.png").unlink()
    command = "fuse a b c -o out --report r.html --worst 2 --summary s.json --low-agreement 0.6"
    run(command, code=1)
    page, cases = Page(), json.loads(Path("s.json").read_text())["cases"][1:]
    ranked = [case["case"] for case in sorted(cases, key=lambda case: case["review_rank"])]
    assert cases_in(page) == ["case0", *ranked, *ranked[:2]]
    assert "missing from b" in page.text
    reasons = [reason for case in cases for reason in case["reasons"].values()]
    assert reasons
    assert all(reason in page.words for reason in reasons)
    assert f"{np.mean([case['labels'][0]['dice'] for case in cases]):.3f}" in page.text
    assert "5 kept" in run(command, code=1)
    assert Page().source == page.source


@pytest.mark.parametrize(("metric", "sign"), [("dice", 1), ("hd95", -1)])
def test_evaluate_ranks_by_error(run, labelled, metric, sign):
    cases = labelled()
    run(f"evaluate a b c --truth truth -m arithmetic --metric {metric} --report r.html --worst 1")
    scores = {
        name: getattr(tv.metrics, metric)(tv.arithmetic_vote(maps, kind="probabilities"), truth)
        for name, (maps, truth) in cases.items()
    }
    ranked, page = sorted(scores, key=lambda name: sign * scores[name]), Page()
    assert cases_in(page) == [*ranked, ranked[0]]
    assert f"{np.median(list(scores.values())):.{3 + sign}f}" in page.text


def test_a_case_without_any_mark_is_not_drawn(run, labelled):
    labelled(cases=["case0", "case1"])
    for folder in ("a", "b", "c", "truth"):
        tv.io.write(f"{folder}/case0.png", np.zeros((48, 56), np.uint8), overwrite=True)
    for command in ("fuse a b c -o out", "evaluate a b c --truth truth -m arithmetic"):
        run(f"{command} --report r.html --overwrite")
        assert cases_in(Page()) == ["case1", "case0", "case1"]


def test_a_report_replaces_no_other_file(run, labelled):
    labelled()
    Path("r.html").write_text("mine")
    assert "already exists" in run("fuse a b c -o out --report r.html", code=1)
    assert Path("r.html").read_text() == "mine"


@pytest.mark.parametrize("is_absolute", [False, True])
@pytest.mark.parametrize("command", ["fuse", "evaluate", "manifest", "python"])
def test_no_folder_of_the_user_is_named(run, labelled, tmp_path, command, is_absolute):
    inner = Path("my secret", "ward 7")
    (tmp_path / inner).mkdir(parents=True)
    labelled(cases=["case0", "case1", "case2"])
    home = tmp_path / inner if is_absolute else inner
    for folder in ("a", "b", "c", "truth"):
        Path(folder).rename(home / folder)
    (home / "b/case0.png").write_bytes(b"broken")
    (home / "scans").mkdir()
    (home / "scans/case1.png").write_bytes(b"broken")
    lines = [f"case{k},{m},{tmp_path / inner / m}/case{k}.png" for k in range(3) for m in "abc"]
    (home / "all.csv").write_text("\n".join(["case,member,path", *lines]))
    members, grid = [home / member for member in "abc"], home / "a/case1.png"
    if command == "python":
        given = {"report": "r.html", "image": home / "scans", "resample": grid, "radius": 2}
        tv.fuse_files(members, home / "out", method="hybrid", **given)
        shown = "topovote.fuse_files(['a', 'b', 'c'], 'out', radius='2', method='hybrid', resample="
    else:
        words, shown = {
            "fuse": (["fuse", *members, "-o", home / "out"], "fuse a b c --output out"),
            "evaluate": (
                ["evaluate", *members, f"--truth={home / 'truth'}", "-mstaple"],
                "evaluate a b c --truth truth --method staple",
            ),
            "manifest": (
                ["fuse", "--manifest", home / "all.csv", "-o", home / "out"],
                "fuse --manifest all.csv --output out",
            ),
        }[command]
        words += ["--resample", grid, "--image", home / "scans", "--report", "r.html"]
        run(shlex.join(map(str, words)), code=1)
        shown = f"topovote {shown} --resample case1.png --image scans --report r.html"
    page = Page()
    assert shown in page.words
    assert ("case0.png: " if command == "manifest" else " b/case0.png: ") in page.words
    assert "No image: scans/case1.png: " in page.words
    assert not [word for word in ("secret", "ward", tmp_path.name) if word in page.words]
    sources = re.findall(r"data:image/png[^\")]*", page.source)
    assert sources
    assert {key for source in sources for key in opened(source).info} <= {"transparency"}
