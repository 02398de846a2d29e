"""Runs that share a folder or a machine, and outputs that must not be written."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from fusion.processes import run_python

import topovote as tv
from topovote import _runtime
from topovote.io import _locks
from topovote.io._atomic import Staging, claimed

FILES = "a/one.png b/one.png c/one.png"


def test_a_run_leaves_alone_what_a_live_run_is_writing(fuse, folders):
    folders()
    slide = "a-long-name-" * 5
    with Staging() as other:
        store = other.folder(Path(f"out/{slide}tumour.zarr"))
        (store / "chunk").write_bytes(b"work")
        with other.open(Path(f"out/{slide}stroma.png")) as file:
            file.write(b"work")
        fuse(f"{FILES} -o out/{slide}stroma.png")
        other.commit()
    assert Path(f"out/{slide}tumour.zarr/chunk").read_bytes() == b"work"
    assert sorted(os.listdir("out")) == [f"{slide}stroma.png", f"{slide}tumour.zarr"]


def test_a_run_clears_away_what_a_killed_run_left(fuse, folders):
    folders()
    run_python("""
        import os, pathlib
        from topovote.io._atomic import Staging, claimed

        with claimed([pathlib.Path("out")]), Staging() as staging:
            staging.folder(pathlib.Path("out/one.png"))
            os._exit(0)
    """)
    assert len(os.listdir("out")) == 3
    fuse("a b c -o out")
    assert sorted(os.listdir("out")) == [".topovote", "one.png", "three.png", "two.png"]


@pytest.mark.parametrize("busy", ["out", "maps"])
def test_a_run_on_folders_is_refused_while_another_writes_there(fuse, folders, busy):
    folders()
    with claimed([Path(busy)]):
        assert f"{busy}: cannot be written: another run" in fuse(
            "a b c -o out --probability maps", 1
        )
        assert not list(Path().glob("[om]*/*.png"))
        fuse(f"{FILES} -o {busy}/single.png")
    fuse("a b c -o out --probability maps")


def test_a_file_system_without_locks_is_written_and_nothing_is_cleared(fuse, folders, monkeypatch):
    def unsupported(_):
        raise OSError("Function not implemented")

    folders()
    monkeypatch.setattr(_locks, "_lock", unsupported)
    with Staging() as other:
        part = other.folder(Path("out/one.png"))
        assert "3 fused" in fuse("a b c -o out")
        assert part.exists()


@pytest.mark.parametrize(
    "command",
    [
        f"{FILES} -o s3://bucket/fused.png",
        f"{FILES} -o fused.png --summary s3://bucket/summary.json",
        "a b c -o s3://bucket/fused",
        "a b c -o out --probability s3://bucket/maps",
    ],
)
def test_a_url_as_an_output_is_refused(fuse, folders, command):
    folders()
    assert "is a URL" in fuse(command, 1)
    with pytest.raises(tv.io.FileError, match="is a URL"):
        tv.io.write("s3://bucket/mask.png", np.eye(2, dtype=bool))
    assert sorted(os.listdir()) == ["a", "b", "c"]


def test_the_image_of_a_report_is_never_replaced(fuse, folders):
    folders()
    Path("c").rename("scans")
    before = Path("scans/one.png").read_bytes()
    assert "is an input" in fuse("a b -o scans --image scans --report r.html --overwrite", 1)
    assert Path("scans/one.png").read_bytes() == before


@pytest.mark.parametrize("member", ["a -o out", "a/one.png -o out.png"])
def test_one_member_is_no_ensemble(fuse, folders, member):
    folders()
    assert "the only member" in fuse(member, 2)
    assert not list(Path().glob("out*"))


@pytest.mark.skipif(not hasattr(os, "sysconf"), reason="no control groups")
@pytest.mark.parametrize("name", ["pod/memory.max", "memory/pod/job/memory.limit_in_bytes"])
def test_the_memory_limit_of_a_nested_control_group_is_found(tmp_path, name):
    for each, text in {name: "1000000", "pod/job/memory.max": "max", "own": "0::/pod/job"}.items():
        (tmp_path / each).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / each).write_text(text + "\n")
    assert _runtime.memory_limit(tmp_path, tmp_path / "own") == 1_000_000


@pytest.mark.skipif(sys.platform != "linux", reason="needs affinity masks")
@pytest.mark.parametrize("setting", [{"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "cores"}])
def test_openmp_settings_do_not_pin_the_process(setting):
    code = """
        import os, topovote as tv
        print(tv.build_info()["threads"], sorted(os.sched_getaffinity(0)))
    """
    assert run_python(code, **setting) == run_python(code)
