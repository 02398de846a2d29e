"""Manifests and label tables."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from studies.organs import CORNERS, draw, label_map, load, majority, save, table

import topovote as tv
from topovote import io

RATERS = [draw(k) for k in range(3)]
NUMBERS = {"liver": 1, "spleen": 2, "aorta": 4}


@pytest.fixture
def rows():
    """Those of a manifest in the folder `study`, with paths from there."""
    rows = ["case,member,path,structure"]
    for member, organs in zip(("Zoë", "b", "c"), RATERS, strict=True):
        for name, mask in organs.items():
            save(f"study/data/{member} {name}.nii.gz", mask)
            rows.append(f"007,{member},data/{member} {name}.nii.gz,{name}")
    return rows


@pytest.fixture
def maps():
    return [save(f"{m}.nii", label_map(o, NUMBERS)) for m, o in zip("abc", RATERS, strict=True)]


SAVED = {
    "plain": lambda text: text,
    "byte order mark": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old Mac": lambda text: text.replace("\n", "\r"),
    "semicolons": lambda text: "sep=;\n" + text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "quotes": lambda text: '"' + text.replace(",", '","').replace("\n", '"\n"') + '"',
    "spaces": lambda text: text.replace(",", " , "),
    "title": lambda text: "Our study,,\n,,\n" + text.replace("case,", "Case,") + "\n,,,\n",
    "more columns": lambda text: "note," + text.replace("\n", ",\n,") + ",",
    "Windows paths": lambda text: text.replace("/", "\\"),
    "text marks": lambda text: text.replace("007", "'007"),
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_manifest_reads_the_same_however_it_is_saved(rows, run, saved):
    Path("study/m.csv").write_bytes(SAVED[saved]("\n".join(rows)).encode())
    run("fuse --manifest study/m.csv -o out -m arithmetic")
    for name in CORNERS:
        assert_array_equal(load(f"out/007/{name}.nii.gz"), majority(RATERS, name))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (",b,x.nii,liver", "line 11: has no case"),
        ("../x,b,x.nii,liver", "cannot be the name of a file"),
        ("007,b,data/b liver.nii.gz,liver", "repeats an earlier line"),
        ("007,b,x.nii,", "second file of b for case 007"),
        ("007,b,#REF!,liver", "its path is '#REF!'"),
        ("007,b,x,y.nii,liver", "more cells than the header"),
        ("007,b", "fewer cells than the header"),
        ("007,b,x.nii,heart", "x.nii: No such file"),
    ],
)
def test_a_faulty_manifest_is_refused_with_the_cause(rows, run, row, message):
    table("study/m.csv", *rows, row)
    assert message in run("fuse --manifest study/m.csv -o out", 1)
    assert not list(Path().glob("out/**/*.nii.gz"))


def test_a_manifest_in_another_encoding_or_without_a_header_is_refused(rows, run):
    Path("study/m.csv").write_bytes("\n".join(rows).encode("cp1252"))
    assert "save it as CSV UTF-8" in run("fuse --manifest study/m.csv -o out", 1)
    table("study/m.csv", *rows[1:])
    assert "names the columns case, member, path" in run("fuse --manifest study/m.csv -o out", 1)
    assert "--manifest" in run("fuse study study --manifest study/m.csv -o out", 2)


def test_no_output_replaces_what_a_manifest_names(run):
    rows = [f"one,{m},{save(f'out/one/{m}.nii', RATERS[0]['liver'])},a" for m in "ab"]
    table("m.csv", "case,member,path,structure", *rows)
    assert "is an input" in run("fuse --manifest m.csv -o out --overwrite", 1)
    assert "is an input" in run("fuse --manifest m.csv -o x --summary m.csv --overwrite", 1)


def test_overlapping_structures_lie_in_the_order_of_the_label_table(run):
    rows, raters = ["case,member,path,structure"], []
    for k, organs in enumerate(RATERS):
        tumour = np.roll(organs["liver"], 2, axis=1) & organs["liver"]
        raters.append({"kidney": organs["liver"] | organs["aorta"], "tumour": tumour})
        files = [("kidney", organs["liver"]), ("kidney", organs["aorta"]), ("tumour", tumour)]
        rows += [f"one,r{k},{save(f'{k}{n}.nii', f[1] * 1.0)},{f[0]}" for n, f in enumerate(files)]
    table("m.csv", *rows)
    command = "fuse --manifest m.csv -m arithmetic -o out.nii"
    assert "'tumour' overlaps 'kidney'" in run(command, 1)
    fused = {name: majority(raters, name) for name in raters[0]}
    for numbers in ({"kidney": 3, "tumour": 2}, {"tumour": 2, "kidney": 1}):
        table("labels.csv", "from,to", *(f"{name},{n}" for name, n in numbers.items()))
        run(f"{command} --labels labels.csv --overwrite")
        assert_array_equal(load("out.nii"), label_map(fused, numbers))
        save("truth.nii", label_map(raters[0], numbers))
        printed = run("evaluate --manifest m.csv --labels labels.csv --truth truth.nii")
        assert re.search(r"r0 +1\.0000", printed)


@pytest.mark.parametrize("organs", [["GTV"], ["GTV", "CTV"]])
def test_raters_are_picked_out_of_one_file(run, organs):
    drawn = {
        f"{organ}_{rater}": own[source]
        for rater, own in zip(("ann", "bo", "cy"), RATERS, strict=True)
        for organ, source in zip(organs, CORNERS, strict=False)
    }
    segments = tuple(io.Segment(name, layer, 1) for layer, name in enumerate(drawn))
    layers = np.array(list(drawn.values()), "u1")
    io.write("all.seg.nrrd", layers, like=io.Image(layers, axes="xyz", segments=segments))
    rows = [f"one,{name[4:]},all.seg.nrrd,{name}" for name in drawn]
    table("m.csv", "case,member,path,structure", *rows)
    run("fuse --manifest m.csv -o out -m arithmetic")
    image = io.read("out/one.seg.nrrd")
    assert [segment.name for segment in image.segments] == organs
    for segment, source in zip(image.segments, CORNERS, strict=False):
        assert_array_equal(image.array == segment.value, majority(RATERS, source))
    table("m.csv", "case,member,path,structure", *rows, "one,di,all.seg.nrrd,GTV_di")
    assert "has no structure 'GTV_di'; it has 'GTV_ann'" in run("fuse --manifest m.csv -o new", 1)


def test_a_manifest_may_list_the_truth(maps, run):
    rows = [f"one,{m},{path}" for m, path in zip("abc", maps, strict=True)]
    table("m.csv", "case,member,path", *rows, "one,expert,a.nii", "two,a,a.nii")
    printed = run("evaluate --manifest m.csv --truth expert -m arithmetic")
    assert "Left out 1 without a truth: two" in printed
    assert "1.0000" in printed
    assert "expert" not in printed


@pytest.mark.parametrize(
    "rows",
    [
        ["member,from,to", "b,3,4", "c,1,2", "c,2,1"],
        ["To;From;Member", "4,0;3,00;2", "2;1;c.nii", "1;2;C"],
        ["member,from,to", ",3,4", "c,1,2.0", "c,2,1", ",0,0"],
    ],
)
def test_a_label_table_renumbers_each_member(maps, run, rows):
    expected = tv.consensus_vote(list(map(load, maps)))
    save("b.nii", label_map(RATERS[1], NUMBERS | {"aorta": 3}))
    save("c.nii", label_map(RATERS[2], NUMBERS | {"liver": 2, "spleen": 1}))
    table("labels.csv", *rows)
    run("fuse a.nii b.nii c.nii -o out.nii --labels labels.csv")
    assert_array_equal(load("out.nii"), expected)
    assert_array_equal(
        tv.consensus_vote(io.read_members(maps, labels="labels.csv").masks), expected
    )


def test_a_label_table_merges_names_and_removes(run):
    for member, organs in zip("ab", RATERS, strict=False):
        save(f"{member}.nii", label_map(organs, NUMBERS), NUMBERS)
    save("c.nii", label_map(RATERS[2], {"liver": 7, "spleen": 8, "aorta": 44}))
    rows = [",Liver,organs", ",spleen,organs", ",aorta,0", "c,7,organs", "c,8,organs", "c,44,0"]
    table("labels.csv", "member,from,to", *rows)
    run("fuse a.nii b.nii c.nii -o out.nii --labels labels.csv -m arithmetic")
    image = io.read("out.nii")
    assert [segment.name for segment in image.segments] == ["organs"]
    merged = [{"organs": organs["liver"] | organs["spleen"]} for organs in RATERS]
    assert_array_equal(image.array != 0, majority(merged, "organs"))


def test_a_number_that_is_given_to_a_name_moves_its_holder_aside():
    paths = [save(f"{k}.nii", label_map(RATERS[k], NUMBERS), NUMBERS) for k in range(2)]
    ensemble = io.read_members(paths, labels=table("labels.csv", "from,to", "aorta,1"))
    numbers = {segment.name: segment.value for segment in ensemble.segments}
    assert numbers["aorta"] == 1
    assert_array_equal(ensemble.masks[1], label_map(RATERS[1], numbers))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("d,1,2", "line 3: no member is called 'd'; they are a, b, c"),
        ("a,1,3", "line 3: contradicts line 2"),
        ("a,2,1.5", "'1.5' is neither a name nor a plain whole number"),
        ("a,2,1.000", "'1.000' is neither"),
        ("a,2,NaN", "'NaN' is no label"),
        ("a,2,", "needs a label in both"),
        ("a,0,3", "0 is the background"),
    ],
)
def test_a_faulty_label_table_is_refused(maps, run, row, message):
    table("labels.csv", "member,from,to", "a,1,2", row)
    assert message in run("fuse a.nii b.nii c.nii -o out.nii --labels labels.csv", 1)


def test_a_column_of_members_is_never_passed_over(maps, run):
    table("labels.csv", "rater,from,to", "a,1,2")
    assert "name it member" in run("fuse a.nii b.nii c.nii -o out.nii --labels labels.csv", 1)


def test_a_result_is_outdated_by_what_a_label_table_says(run):
    for member, organs in zip("abc", RATERS, strict=True):
        save(f"{member}/one.nii", label_map(organs, NUMBERS))
    command = "fuse a b c -o out --labels labels.csv"
    table("labels.csv", "from,to", "4,3")
    run(command)
    table("labels.csv", "", "to;from", "3;4")
    assert "1 kept" in run(command)
    table("labels.csv", "from,to", "4,5")
    assert "--resume" in run(command, 1)
