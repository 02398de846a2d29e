"""The pictures of a report, read back pixel by pixel."""

import itertools
import tracemalloc
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
from evaluation.report_page import Page
from PIL import Image, ImageOps

import topovote as tv

RAS = np.diag([1.0, 2.0, 4.0, 1.0])
# Three arms of 24, 32 and 40 mm, which leave one corner for the right, the front and the head.
ARMS = {2: np.s_[10:34, 4:8, 2:4], 3: np.s_[2:10, 8:24, 2:4], 4: np.s_[2:10, 4:8, 4:14]}
CORNER = np.s_[2:10, 4:8, 2:4]


def phantom():
    """Two members that have the corner, one that lacks it, and a CT in which one arm is bright."""
    arms = np.zeros((40, 30, 16), np.uint8)
    for label, box in ARMS.items():
        arms[box] = label
    whole = arms.copy()
    whole[CORNER] = 1
    scan = np.where(whole, 40, -1000).astype(np.int16)
    scan[ARMS[2]] = 500
    return {"a": whole, "b": whole, "c": arms, "ct": scan}


def save(affine=RAS, **volumes):
    for name, volume in volumes.items():
        nibabel.save(nibabel.Nifti1Image(volume, affine), f"{name}.nii")


def middle(where):
    points = np.argwhere(where)
    return (points.min(axis=0) + points.max(axis=0) + 1) / 2 / where.shape


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_planes_are_upright_whatever_the_order_of_the_axes(run, order):
    # Between them, the six orders also take each axis in both senses.
    signs = [1 if order[k] % 2 else -1 for k in (1, 2, 0)]
    for name, volume in phantom().items():
        stored = nibabel.Nifti1Image(volume, RAS).as_reoriented(np.array([order, signs]).T)
        nibabel.save(stored, f"{name}.nii")
    run("fuse a.nii b.nii c.nii -o out.nii -m arithmetic --image ct.nii --report r.html")
    page = Page()
    axial, coronal, sagittal = page.panels[:3]
    assert ["".join(each.texts[:4]) for each in page.panels[:3]] == ["APRL", "SIRL", "SIAP"]
    assert [each.texts[-1][:3] for each in page.panels[:3]] == ["Axi", "Cor", "Sag"]
    for panel, up, left in ((axial, "3", "2"), (coronal, "4", "2"), (sagittal, "4", "3")):
        corner, top, side = (middle(panel.where(page.colours[each])) for each in ("1", up, left))
        assert top[0] < corner[0] - 0.1
        assert side[1] < corner[1] - 0.1
        assert panel.size(page.colours["1"]) == pytest.approx([8, 8], abs=0.3)
    bright, arm = middle(axial.image == 255), middle(axial.where(page.colours["2"]))
    assert bright == pytest.approx(arm, abs=0.05)
    assert "CT soft tissue window" in page.words
    assert any(f"R {x}.0, A {y}.0" in page.words for x in range(3, 9) for y in (10, 12))


@pytest.mark.parametrize("form", ["npy", "tif", "nii", "two forms", "nrrd", "mha", "by index"])
def test_no_side_is_invented(run, form):
    suffix = form if len(form) < 5 else "nii"
    for name, volume in phantom().items():
        path = f"{name}.{suffix}"
        if suffix == "nii":
            image = nibabel.Nifti1Image(volume, None if form == "nii" else RAS)
            if form == "two forms":
                image.set_qform(RAS * [-1, 1, 1, 1], 1)
            nibabel.save(image, path)
        elif form == "nrrd":
            nrrd.write(path, volume, {"space dimension": 3, "space directions": RAS[:3, :3]})
        elif form == "mha":
            header = "NDims = 3\nDimSize = 40 30 16\nElementType = MET_UCHAR\n"
            header += "ElementDataFile = LOCAL\n"
            Path(path).write_bytes(header.encode() + volume.tobytes("F"))
        else:
            tv.io.write(path, volume)
    flag = "--ignore-geometry" * (form == "by index")
    run(f"fuse a.{suffix} b.{suffix} c.{suffix} -o out.{suffix} --report r.html {flag}")
    page = Page()
    assert [len(panel.texts) for panel in page.panels] == [2] * 9
    assert "No side is marked" in page.words
    assert "Axial" not in page.words
    assert page.panels[0].texts[0].endswith("px") or form not in ("npy", "tif")


def test_the_planes_go_through_the_error_of_the_worst_label(run):
    truth = np.zeros((40, 40, 40), np.uint8)
    truth[2:22, 2:22, 2:22], truth[30:34, 30:34, 30:34] = 1, 2
    found = truth.copy()
    found[2:6], found[30:32, :, 30:34], found[34, 30:34, 30:34] = 0, 0, 2
    other = found.copy()
    other[24:28, :10] = 1
    save(np.eye(4), a=found, b=found, c=other, truth=truth)
    run("evaluate a.nii b.nii c.nii --truth truth.nii -m arithmetic --report r.html")
    page = Page()
    assert "the largest error of label 2" in page.words
    axial, _, sagittal = page.panels[3:6]
    assert axial.size(page.colours["Missed"]) == pytest.approx([4, 2], abs=0.1)
    assert axial.size(page.colours["Extra"]) == pytest.approx([4, 1], abs=0.1)
    assert sagittal.size(page.colours["Missed"]) == pytest.approx([4, 4], abs=0.1)


def test_only_what_is_scored_counts_as_an_error(run):
    truth = np.zeros((30, 30), np.uint8)
    truth[5:15, 5:15], truth[20:, :] = 1, 9
    found = np.where(truth, 2, 0).astype(np.uint8)
    found[5:7, 5:8] = 0
    for name, mask in {"a": found, "b": found, "truth": truth}.items():
        np.save(name, mask)
    options = "--kind labels -m arithmetic --structure both=1,2 --ignore 9 --report r.html"
    run(f"evaluate a.npy b.npy --truth truth.npy {options}")
    page = Page()
    errors = page.panels[1]
    assert errors.texts[-1] == "Errors of both"
    assert "Wrong label" not in page.text
    assert not errors.where(page.colours["Extra"]).any()
    assert errors.size(page.colours["Missed"]) == pytest.approx([2, 3], abs=0.1)


def test_instances_that_match_are_no_error(run):
    truth = np.zeros((40, 40), np.uint8)
    truth[2:10, 2:10], truth[20:26, 10:30] = 1, 2
    found = np.where(truth == 1, 7, truth).astype(np.uint8)
    found[20:26, 10:20] = 1
    for name, mask in {"a": found, "b": found, "truth": truth}.items():
        np.save(name, mask)
    run("evaluate a.npy b.npy --truth truth.npy --kind instances --report r.html")
    page = Page()
    split = page.colours["Split, merged or a poor match"]
    assert page.panels[1].size(split) == pytest.approx([6, 20], abs=0.2)


def test_a_member_without_a_say_does_not_dissent(run):
    mask = np.zeros((30, 30), np.uint8)
    mask[5:25, 5:25] = 1
    silent, smaller = mask.copy(), mask.copy()
    silent[:15], smaller[22:] = 9, 0
    for folder, own in {"a": mask, "b": silent, "c": smaller, "d": mask}.items():
        Path(folder).mkdir()
        np.save(f"{folder}/{'other' if folder == 'd' else 'case'}", own)
    options = "--abstain 9 --missing abstain --min-members 1 --worst 1"
    run(f"fuse a b c d -o out -m arithmetic {options} --report r.html")
    page = Page()
    dissent = page.colours["1 of 3 against the result"]
    assert page.panels[1].size(dissent) == pytest.approx([3, 20], abs=0.2)
    assert {"d (absent)", "No say"} <= set(page.text)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photograph_keeps_its_colours_and_is_turned_as_a_viewer_would(run, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    photo = np.random.default_rng(0).integers(50, 200, (12, 16, 3), np.uint8)
    for name, pixels in {"a": photo[..., 0] > 60, "b": photo[..., 1] > 60, "photo": photo}.items():
        Image.fromarray(pixels).save(f"{name}.png", exif=exif)
    run("fuse a.png b.png -o out.png --image photo.png --report r.html")
    with Image.open("photo.png") as stored:
        assert np.array_equal(Page().panels[0].image, ImageOps.exif_transpose(stored))


@pytest.mark.parametrize(
    ("around", "inside", "said"),
    [(-1000, -800, "CT lung"), (-1024, 700, "CT bone"), (10, 900, "Image from 10 (black) to 900")],
)
def test_the_window_suits_the_image(run, around, inside, said):
    volumes = phantom()
    save(**volumes | {"ct": np.where(volumes["a"], inside, around).astype(np.int16)})
    run("fuse a.nii b.nii c.nii -o out.nii --image ct.nii --report r.html")
    assert said in Page().words


def test_frames_are_not_cut_across(run):
    frames = np.zeros((4, 20, 24), np.uint8)
    frames[:, 5:15, 5:15] = 255
    for name in "abc":
        frames[2, 5:8] *= name != "c"
        tifffile.imwrite(f"{name}.tif", frames, imagej=True, metadata={"axes": "TYX"})
    run("fuse a.tif b.tif c.tif -o out.tif --report r.html")
    page = Page()
    assert "Frame 3 of 4" in page.text
    assert [panel.texts[-1] for panel in page.panels] == ["Result", "Disagreement", *"abc"]


def test_many_structures_take_no_volume_each(run):
    shape, count = (96, 96, 96), 24
    for member, organ in itertools.product(range(2), range(count)):
        mask = np.zeros(shape, np.uint8)
        mask[4 * organ : 4 * organ + 5, 10 : 20 + member * (1 + 9 * (organ == 7)), 10:20] = 1
        Path(f"{member}/case").mkdir(parents=True, exist_ok=True)
        nibabel.save(nibabel.Nifti1Image(mask, np.eye(4)), f"{member}/case/organ{organ}.nii.gz")
    tv.fuse_files(["0", "1"], "first", report="first.html", threads=1)
    tracemalloc.start()
    tv.fuse_files(["0", "1"], "out", report="r.html", threads=1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    page = Page()
    assert "of label organ7" in page.words
    assert {"organ6", "organ7", "organ8"} <= set(page.colours)
    assert peak < count * np.prod(shape)


def test_a_place_that_the_result_lacks_is_in_every_picture_of_it(run):
    agreed = np.zeros((30, 30, 30), np.uint8)
    agreed[2:8, 2:8, 2:8] = 1
    more = agreed.copy()
    more[20:26, 20:26, 20:26] = 1
    save(np.eye(4), a=agreed, b=agreed, c=more)
    run("fuse a.nii b.nii c.nii -o out.nii -m arithmetic --report r.html")
    page = Page()
    for panel in page.panels[:3]:
        assert panel.size(page.colours["Any member"]) == pytest.approx([6, 6], abs=0.1)
