from pathlib import Path

import nibabel
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from texture.mosaics import mosaic

import topovote as tv
from topovote._cli import main
from topovote._cli.seed_table import read_seed_table

IMAGE, TRUTH = mosaic("halves", (64, 96))
MARKERS = np.zeros_like(IMAGE)
MARKERS[30, 15], MARKERS[20, 70] = 1, 7


@pytest.fixture
def segment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(IMAGE).save("in.png")
    Path("seeds.csv").write_text("30,15,1\n20,70,7\n")

    def run(command, code=0):
        result = CliRunner().invoke(main, f"segment {command}".split(), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    return run


def load(path):
    return tv.io.read(path).array


def test_every_output(segment):
    segment("in.png -k 2 -o a.png --overlay b.png --membership c.tif --save-seeds d.csv")
    expected = tv.texture.fuzzy_segment(IMAGE, n_classes=2)
    np.testing.assert_array_equal(load("a.png"), expected.labels)
    assert load("b.png").shape == (64, 96, 3)
    np.testing.assert_allclose(load("c.tif"), expected.strength, rtol=1e-6)
    np.testing.assert_array_equal(read_seed_table(Path("d.csv"), (64, 96)), expected.markers)
    segment("in.png -k 2 -o e.npy --membership f.png --save-seeds g.png")
    np.testing.assert_allclose(load("f.png"), 255 * expected.strength, atol=0.501)
    np.testing.assert_array_equal(load("g.png"), expected.markers)


@pytest.mark.parametrize("markers", ["seeds.csv", "marks.png", "marks.npy"])
def test_markers(segment, markers):
    Image.fromarray(MARKERS).save("marks.png")
    np.save("marks.npy", MARKERS.astype(float))
    segment(f"in.png --markers {markers} -o out.png --window 7 --footprint disk")
    expected = tv.texture.segment(IMAGE, MARKERS, window=7, footprint="disk")
    np.testing.assert_array_equal(load("out.png"), expected)


@pytest.mark.parametrize("paper", [0, 255])
def test_colour_image_and_painted_markers(segment, paper):
    colour = np.dstack([IMAGE, IMAGE // 2, 255 - IMAGE])
    painted = np.full((64, 96, 3), paper, np.uint8)
    painted[MARKERS == 1], painted[MARKERS == 7] = (0, 0, 255), (255, 0, 0)
    Image.fromarray(colour).save("colour.png")
    Image.fromarray(painted).save("painted.png")
    segment("colour.png --markers painted.png -o out.png")
    np.testing.assert_array_equal(load("out.png"), tv.texture.segment(colour, MARKERS.clip(0, 2)))


def test_a_slice_keeps_its_place(segment):
    affine = np.diag([0.5, 0.7, 3, 1])
    nibabel.save(nibabel.Nifti1Image(IMAGE[..., None] * np.float32(0.3), affine), "in.nii.gz")
    segment("in.nii.gz --markers seeds.csv -o out.nii.gz --overlay look.png")
    saved = nibabel.load("out.nii.gz")
    np.testing.assert_allclose(saved.affine, affine)
    np.testing.assert_array_equal(saved.get_fdata()[..., 0], tv.texture.segment(IMAGE, MARKERS))


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("in.png -o out.png", 2, "either --classes or --markers"),
        ("in.png -k 2 --markers seeds.csv -o out.png", 2, "either --classes or --markers"),
        ("none.png -k 2 -o out.png", 1, "none.png"),
        ("in.png --markers none.csv -o out.png", 1, "none.csv"),
        ("in.png --markers in.png -o out.png", 1, "nothing to segment"),
        ("in.png -k 2 -o in.png --overwrite", 1, "is an input"),
        ("in.png -k 2 -o out.png --save-seeds seeds.csv", 1, "already exists"),
        ("in.png -k 2 -o out.png --overlay ./out.png", 1, "same name"),
        ("in.png -k 2 -o out.png --overlay look.nii", 1, "is a picture"),
        ("in.png -k 2 -o out.png --overlay in.png/look.png", 1, "cannot be written"),
        ("in.png -k 2 -o out.jpg", 1, "JPEG"),
        ("in.png -k 9 -o out.png --patch-size 32", 1, "6 patches"),
    ],
)
def test_a_refusal_leaves_no_file(segment, command, code, message):
    assert message in segment(command, code)
    assert sorted(path.name for path in Path().iterdir()) == ["in.png", "seeds.csv"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffRow;Column;Label\r\n30;15;1\r\n;;\r\n20;70;7\r\n",
        "row;column;label\n29,7;15,25;1\n2,0E+01;70;7,0\n",
        "29,7\t15,25\t1\n20,1\t69,9\t7\n",
        'row,column,label\n"29,7",15,1\n20,"69,9",7\n',
        'My seeds\n\nlabel,note,x,y\n1,"a, b",15,30\n7,,70,20',
        "# x,y,label\n15,30,1\n70,20,7\n#5,5,2\n",
        "# clicks\n29.7\t15.2\t1.0\n2.0e+01\t70\t7\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "seeds.csv").write_bytes(text.encode())
    np.testing.assert_array_equal(read_seed_table(tmp_path / "seeds.csv", (64, 96)), MARKERS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("row,column,label\n", "no seeds"),
        ("1,2,3\n64,5,1", "line 2: row 64 is outside"),
        ("#N/A,5,1", "not a number"),
        ("-1,5,1", "outside"),
        ("1,2,0", "label is '0'"),
        ("1,2,3\n1,2,4", "already has label 3"),
        ("0,1,2,3", "expected row, column and label"),
        ("a,b,c\n1,2,3", "not a number"),
        ("1,1.200,3", "thousands"),
        ("1;1,200;3", "thousands"),
        ("1;2;1,000", "label is '1,000'"),
    ],
)
def test_bad_tables(tmp_path, text, message):
    (tmp_path / "seeds.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_seed_table(tmp_path / "seeds.csv", (64, 2000))
