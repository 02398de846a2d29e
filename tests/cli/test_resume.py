import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest


def tree(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def command(out):
    return f"a b c -o {out} -r 2 --disagreement {out}/maps --summary {out}/qc.csv"


def test_the_same_command_keeps_what_is_done(fuse, folders):
    folders()
    fuse(command("out"))
    whole = tree("out")
    os.remove("out/maps/two.png")
    assert fuse(command("out")).splitlines()[-1].startswith("1 fused, 2 kept")
    assert tree("out") == whole


@pytest.mark.parametrize("change", ["option", "input"])
def test_an_outdated_result_is_neither_kept_nor_replaced_unasked(change, fuse, folders):
    folders()
    fuse("a b c -o out")
    before, option = tree("out"), "-m topological -r 1" * (change == "option")
    if change == "input":
        shutil.copy("a/two.png", "a/one.png")
    assert "one: failed: out/one.png: already exists" in fuse(f"a b c -o out {option}", code=1)
    assert tree("out") == before
    fuse(f"a b c -o out {option} --resume")
    fuse(f"a b c -o fresh {option}")
    assert tree("out") == tree("fresh") != before


def test_a_file_that_was_edited_needs_overwrite(fuse, folders):
    folders()
    fuse("a b c -o out")
    before = tree("out")
    Path("out/one.png").write_text("corrected since")
    assert "--overwrite" in fuse("a b c -o out --resume", code=1)
    assert Path("out/one.png").read_text() == "corrected since"
    fuse("a b c -o out --overwrite")
    assert tree("out") == before


def test_the_old_result_of_a_case_that_now_fails_is_set_aside(fuse, folders):
    folders()
    fuse("a b c -o out")
    old = Path("out/one.png").read_bytes()
    Path("b/one.png").write_bytes(b"")
    assert "b/one.png: the file is empty" in fuse("a b c -o out --resume", code=1)
    assert not Path("out/one.png").exists()
    assert Path("out/.one.png.outdated").read_bytes() == old


def test_a_record_of_a_later_release_is_not_guessed_at(fuse, folders):
    folders()
    fuse("a b c -o out")
    Path("out/.topovote/one.json").write_text('{"version": 2}')
    assert "record version 2" in fuse("a b c -o out", code=1)


@pytest.mark.parametrize("cases", [30, 60], ids=["threads", "processes"])
def test_killed_runs_end_like_an_unbroken_one(cases, fuse, folders):
    folders([f"case{index}" for index in range(cases)], size=200)
    fuse(command("whole"))
    whole, rng = tree("whole"), np.random.default_rng(0)
    for _ in range(4):
        arguments = [sys.executable, "-m", "topovote", "fuse", *command("out").split()]
        with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
            next((line for line in process.stderr if line.endswith("fused\n")), None)
            time.sleep(rng.uniform(0, 0.02))
            process.kill()
            # This would wait for ever for a worker that lived on.
            process.communicate(timeout=20)
        for name, content in tree("out").items():
            assert Path(name).name.startswith(".") or content == whole[name]
    fuse(command("out"))
    assert tree("out") == whole
