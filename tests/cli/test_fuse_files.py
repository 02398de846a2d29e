"""`tv.fuse_files`, and that Python and the shell give one result."""

import json
import logging
from pathlib import Path

import numpy as np
import pytest
from cli.test_nnunet import LAS, decode, nib, predict, result
from contracts.inputs import disc, soft
from contracts.routes import plain_recipe, saved
from numpy.testing import assert_array_equal

import topovote as tv
from topovote._core import fusion as core


@pytest.fixture(autouse=True)
def scratch_folder(fuse):
    """The fixture `fuse` moves to one."""


def test_it_returns_the_summary_and_writes_what_the_command_does(fuse, folders, caplog):
    folders()
    Path("c/two.png").unlink()
    with caplog.at_level(logging.INFO, "topovote"):
        cases = tv.fuse_files(["a", "b", "c"], "python", radius=(3, 1), n_select=2)
    assert [record.levelname for record in caplog.records].count("ERROR") == 1
    assert caplog.messages[-1] == "2 fused, 1 failed."
    fuse("a b c -o shell -r 3,1 --n-select 2 --summary s.json", 1)
    assert cases == json.loads(Path("s.json").read_text())["cases"]
    assert Path("python/one.png").read_bytes() == Path("shell/one.png").read_bytes()


@pytest.mark.parametrize(
    ("options", "flags", "in_python", "in_the_shell"),
    [
        ({"method": "staple", "radius": 2}, "-m staple -r 2", "method='staple'", "--method staple"),
        ({"n_select": 1, "threshold": 2}, "--n-select 1 --threshold 2", "n_select", "--n-select"),
        ({"worst": 1}, "--worst 1", "apply to report", "apply to --report"),
    ],
)
def test_errors_speak_the_callers_language(options, flags, in_python, in_the_shell, fuse, folders):
    folders()
    with pytest.raises(tv.InputError, match=in_python):
        tv.fuse_files(["a", "b", "c"], "out", **options)
    assert in_the_shell in fuse(f"a b c -o out {flags}", 2)
    assert not Path("out").exists()


def test_an_error_knows_its_member_and_option():
    paths = saved([disc(0), disc(1), ~disc(2)], "{}.npy")
    with pytest.raises(tv.io.FileError, match=r"^2\.npy is nearly the inverse") as caught:
        tv.fuse_files(paths, "out.npy")
    assert (caught.value.member, caught.value.option) == (2, "invert")
    tv.fuse_files(paths, "out.npy", method="arithmetic", invert=[2])
    assert_array_equal(np.load("out.npy"), tv.arithmetic_vote([disc(k) for k in range(3)]))


def test_an_unknown_option_is_not_dropped(folders):
    folders()
    with pytest.raises(TypeError, match="raduis"):
        tv.fuse_files(["a", "b", "c"], "out", raduis=3)


def test_a_local_vote_is_scored_once_for_all_products(fuse, folders, monkeypatch):
    folders()
    calls, local_vote = [], core.local_vote
    monkeypatch.setattr(core, "local_vote", lambda *given: calls.append(local_vote(*given)))
    outputs = "-o o.png --probability p.npy --winner w.png --summary s.json"
    fuse(f"a/one.png b/one.png c/one.png -m topological -r 2 {outputs}")
    assert len(calls) == 1


@pytest.mark.parametrize("options", [{"threshold": 2}, {"radius": 40}, {"weights": [1, 1, 0]}])
def test_the_summary_of_a_recipe_says_who_was_dropped(options):
    recipe = plain_recipe(3, "binary") | {"method": "hybrid", "options": options}
    Path("r.json").write_text(json.dumps(recipe | {"names": ["0", "1", "2"]}))
    paths = saved([disc(0), disc(1), disc(45, 9)], "{}.npy")
    (case,) = tv.fuse_files(paths[::-1], "out.npy", recipe="r.json")
    assert [member["dropped"] for member in case["members"]] == [True, False, False]


def test_masks_remember_that_they_are_8_bit_probabilities():
    members = [np.rint(soft(shift, 255)).astype("u1") for shift in range(3)]
    for k, member in enumerate(members):
        tv.io.write(f"{k}.png", member)
    masks = tv.io.read_members(sorted(Path().glob("*.png"))).masks
    expected = tv.hybrid_vote(members, 10, kind="probabilities")
    assert_array_equal(tv.hybrid_vote(masks, radius=10), expected)
    assert_array_equal(tv.reference.hybrid_vote(masks, radius=10), expected)
    assert_array_equal(tv.agreement(masks[:2]), tv.agreement(members[:2], kind="probabilities"))


@pytest.mark.parametrize("regions", [False, True])
@pytest.mark.parametrize("method", ["arithmetic", "hybrid"])
def test_nnunet_ties_go_one_way_from_python_and_from_the_shell(method, regions, fuse):
    members = predict(regions=regions, members="ab")
    # Saturated members tie wherever they differ.
    hard = members > 0.5 if regions else members == members.max(axis=1, keepdims=True)
    for name, member in zip("ab", hard.astype("f4"), strict=True):
        np.savez(f"{name}/case.npz", probabilities=member.transpose(0, 3, 2, 1))
        nib.Nifti1Image(decode(member, regions), LAS).to_filename(f"{name}/case.nii.gz")
    fuse(f"a b -o out -m {method}")
    ensemble = tv.io.read_members(tv.io.find_cases(["a", "b"])[0].paths)
    for library in (tv, tv.reference):
        vote = getattr(library, f"{method}_vote")
        assert_array_equal(ensemble.combine([vote(masks) for masks in ensemble.layers()]), result())
    if method == "arithmetic":
        assert_array_equal(result(), decode(hard.mean(axis=0), regions))
