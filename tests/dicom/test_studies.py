"""DICOM through the commands: what belongs together, what a result says, and what stays unsaid."""

import json
import logging
import subprocess
import sys
import warnings
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
from click.testing import CliRunner
from dicom.making import ID, NAME, OBLIQUE, SHAPE, Scan, box, masks_in, outline, rewrite, save
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import topovote as tv
from topovote._cli import main
from topovote.io._formats.dicom import finding

BODY = (1, 22), (1, 17), (0, 6)
PLACES = [((3 + k, 12 + k), (2, 9 + k), (1, 4 + k % 2)) for k in range(3)]
MEAN = np.mean([box(*place) for place in PLACES], axis=0)
VOTED = {"body": box(*BODY), "organ": MEAN > 0.5}


def shell(command, code=0):
    done = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done.output


def raters(scan, pattern="{}.dcm", body=True):
    rois = [{"body": outline(*BODY)} if body else {} for _ in PLACES]
    return [
        scan.rtstruct(pattern.format(rater), own | {"organ": outline(*place)})
        for rater, own, place in zip("abc", rois, PLACES, strict=True)
    ]


def test_three_raters_in_one_command():
    scan = Scan(turn=OBLIQUE)
    raters(scan)
    said = shell(
        "fuse a.dcm b.dcm c.dcm --image ct -o out.dcm -m arithmetic --summary s.json "
        "--report r.html"
    )
    assert_equal(masks_in("out.dcm", "ct"), VOTED)
    first, result = pydicom.dcmread("a.dcm"), pydicom.dcmread("out.dcm")
    for keyword in ("SOPClassUID", "PatientName", "StudyInstanceUID", "FrameOfReferenceUID"):
        assert result[keyword].value == first[keyword].value
    assert result.SOPInstanceUID != first.SOPInstanceUID
    assert result.SeriesInstanceUID not in (first.SeriesInstanceUID, scan.uid)
    assert result.StructureSetROISequence[1].ROIGenerationAlgorithm == "AUTOMATIC"
    assert result.RTROIObservationsSequence[1].RTROIInterpretedType == "ORGAN"
    assert result.ROIContourSequence[1].ROIDisplayColor == [200, 20, 30]
    cited = result.ROIContourSequence[1].ContourSequence[0].ContourImageSequence[0]
    assert cited.ReferencedSOPInstanceUID == scan.images[1].SOPInstanceUID
    report = Path("r.html").read_text(encoding="utf-8")
    assert "No image" not in report
    told = said + report + Path("s.json").read_text() + repr(tv.io.read("out.dcm", series="ct"))
    assert ID not in told
    assert NAME[:6] not in told


def test_the_same_from_python():
    ensemble = tv.io.read_members(raters(Scan()), series="ct")
    ensemble.write("out.dcm", ensemble.combine(list(map(tv.arithmetic_vote, ensemble.layers()))))
    assert_equal(masks_in("out.dcm", "ct"), VOTED)


def test_probabilities_are_a_fractional_seg_and_nifti_has_no_patient():
    paths = raters(Scan(), body=False)
    tv.fuse_files(paths, "out.nii", image="ct", method="arithmetic", probability="p.dcm")
    assert_array_equal(nibabel.load("out.nii").get_fdata(), MEAN > 0.5)
    assert ID.encode() not in Path("out.nii").read_bytes()
    assert_allclose(masks_in("p.dcm")["organ"], MEAN, atol=1e-6)


def test_fractional_and_binary_members_vote_on_each_segment():
    scan, shares = Scan(), np.random.default_rng(0).integers(0, 256, (2, 2, *SHAPE)) / 255
    scan.seg("a.dcm", {"x": shares[0, 0], "y": shares[0, 1]}, "FRACTIONAL")
    scan.seg("b.dcm", {"y": shares[1, 1], "x": shares[1, 0]}, "FRACTIONAL")
    scan.seg("c.dcm", {"x": box(*PLACES[0]), "y": box(*PLACES[1])})
    shell("fuse a.dcm b.dcm c.dcm -o out.dcm -m arithmetic --probability p.dcm")
    for k, name in enumerate("xy"):
        mean = (shares[0, k] + shares[1, k] + box(*PLACES[k])) / 3
        assert_array_equal(masks_in("out.dcm")[name], mean >= 0.5)
        assert_allclose(masks_in("p.dcm")[name], mean, atol=0.51 / 255)


def test_folders_of_exports_as_they_come(monkeypatch):
    for case in ("one", "two"):
        scan = Scan(f"a/{case}", PatientID=case)
        raters(scan, f"{{}}/{case}/RS.1.2.{len(case)}")
    headers, read = [], finding._geometry
    monkeypatch.setattr(finding, "_geometry", lambda path: headers.append(path) or read(path))
    shell("fuse a b c --image a -o out -m arithmetic --threads 1")
    assert len(headers) == 12
    shell("fuse a b c --image a -o segs -m arithmetic --format seg.dcm")
    for case in ("one", "two"):
        assert_equal(masks_in(f"out/{case}.dcm", "a"), VOTED)
        assert_equal(masks_in(f"segs/{case}.seg.dcm"), VOTED)
        assert pydicom.dcmread(f"out/{case}.dcm").PatientID == case
    assert "2 kept" in shell("fuse a b c --image a -o out -m arithmetic")


def test_a_case_folder_may_hold_a_seg_per_structure_but_no_two_versions():
    scan = Scan()
    for rater, place in zip("abc", PLACES, strict=True):
        scan.seg(f"{rater}/one/1.dcm", {"body": box(*BODY)})
        scan.seg(f"{rater}/one/2.dcm", {"organ": box(*place)})
    shell("fuse a b c -o out -m arithmetic")
    assert_equal(masks_in("out/one.dcm"), VOTED)
    scan.seg("b/one/3.dcm", {"organ": box(*BODY)})
    assert "both hold 'organ'" in shell("fuse a b c -o again", 1)
    Scan("other", PatientID="X").seg("b/one/3.dcm", {"more": box(*BODY)})
    assert "another patient" in shell("fuse a b c -o again", 1)


def test_a_manifest_picks_raters_from_one_file():
    Scan().rtstruct("rs.dcm", {f"GTV-{k}": outline(*place) for k, place in enumerate(PLACES)})
    rows = [f"one,rater{k},rs.dcm,GTV-{k}" for k in range(3)]
    Path("m.csv").write_text("\n".join(["case,member,path,structure", *rows]))
    shell("fuse --manifest m.csv --image ct -o out -m arithmetic")
    (mask,) = masks_in("out/one.dcm", "ct").values()
    assert_array_equal(mask, MEAN > 0.5)


def test_evaluate_and_tune():
    for case in "1234":
        scan = Scan(f"ct/{case}")
        raters(scan, f"{{}}/{case}.dcm", body=False)
        scan.seg(f"truth/{case}.dcm", {"organ": MEAN > 0.5})
    shell("evaluate a b c --truth truth --image ct -m arithmetic --metric dice -o scores.csv")
    rows = [row for row in Path("scores.csv").read_text().splitlines() if "arithmetic" in row]
    assert rows
    assert all(",1.0" in row for row in rows)
    shell("tune a b c --truth truth --image ct -o recipe.json")
    assert json.loads(Path("recipe.json").read_text())


def test_a_series_is_an_image_of_the_joint_vote():
    scan = Scan()
    paths = raters(scan, body=False)
    tv.fuse_files(paths, "out.dcm", image="ct", member_images=["ct"] * 3)
    masks = [box(*place) for place in PLACES]
    expected = tv.joint_vote(masks, [scan.values] * 3, scan.values)
    assert_array_equal(masks_in("out.dcm", "ct")["organ"], expected)


@pytest.mark.parametrize("suffix", ["seg.dcm", "rt.dcm"])
def test_nifti_members_get_the_images_of_their_own_case(suffix):
    for case in ("one", "two"):
        Scan(f"ct/{case}", turn=OBLIQUE, PatientID=case)
        for rater, place in zip("abc", PLACES, strict=True):
            mask = nibabel.Nifti1Image(box(*place).astype("u1"), tv.io.read(f"ct/{case}").affine)
            Path(rater).mkdir(exist_ok=True)
            nibabel.save(mask.as_reoriented([[2, -1], [0, 1], [1, -1]]), f"{rater}/{case}.nii")
    shell(f"fuse a b c --image ct -o out -m arithmetic --format {suffix}")
    for case in ("one", "two"):
        assert_equal(masks_in(f"out/{case}.{suffix}", "ct"), {"Label_1": MEAN > 0.5})
        assert pydicom.dcmread(f"out/{case}.{suffix}").PatientID == case
    assert "must hold this case's" in shell(f"fuse a b c --image ct/one -o x --format {suffix}", 1)
    one = f"fuse a/one.nii b/one.nii -o x.{suffix}"
    assert "fits 2 series" in shell(f"{one} --image ct", 1)
    assert "use --image" in shell(one, 1)
    Scan("axial")
    assert "--resample axial" in shell(f"{one} --image axial", 1)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"PatientID": "PAT-0815"}, "is of another patient than a.dcm"),
        ({"PatientID": "", "PatientName": "Other^One"}, "is of another patient than a.dcm"),
        ({}, "shares neither a frame of reference nor any cited image with a.dcm"),
    ],
)
def test_members_that_do_not_belong_together_are_refused(header, message):
    Scan().seg("a.dcm", {"organ": MEAN > 0})
    Scan("other", **header).seg("b.dcm", {"organ": MEAN > 0})
    for members, truth in ((["a.dcm", "b.dcm"], None), (["a.dcm"] * 2, "b.dcm")):
        with pytest.raises(tv.io.FileError, match=f"^b.dcm: {message}") as caught:
            tv.io.read_members(members, truth=truth)
        assert "PAT-" not in str(caught.value)


def test_cited_images_tie_members_in_other_frames():
    scan = Scan()
    for path in ("a.dcm", "b.dcm"):
        scan.seg(path, {"organ": MEAN > 0})
    rewrite("b.dcm", lambda made: setattr(made, "FrameOfReferenceUID", "1.2.3"))
    assert len(tv.io.read_members(["a.dcm", "b.dcm"]).masks) == 2


def test_what_is_asked_in_vain():
    scan = Scan()
    raters(scan), scan.seg("s.dcm", {"organ": MEAN > 0})
    assert "with --image" in shell("fuse a.dcm b.dcm -o out.dcm", 1)
    assert "with --image" in shell("fuse s.dcm s.dcm -o out.rt.dcm", 1)
    assert "is a DICOM image" in shell(f"fuse s.dcm {scan.paths[0]} -o out.dcm", 1)
    scan.rtstruct("x.dcm", {"organ": outline(*BODY)}, PatientID="X")
    assert "another patient than its images" in shell("fuse x.dcm a.dcm --image ct -o out.dcm", 1)


@pytest.mark.parametrize("kind", ["rtstruct", "seg", "deflated"])
def test_a_damaged_file_gives_one_line(kind, caplog):
    scan = Scan()
    path = Path(raters(scan)[0] if kind == "rtstruct" else scan.seg("a.dcm", VOTED))
    if kind == "deflated":
        save(pydicom.dcmread(path), path, pydicom.uid.DeflatedExplicitVRLittleEndian)
    whole, intact, rng = path.read_bytes(), masks_in(path, "ct"), np.random.default_rng(0)
    caplog.set_level(logging.DEBUG, "pydicom")
    caplog.clear()
    for end in np.linspace(0, len(whole) - 2, 30).astype(int):
        # A lost piece shifts the patient's name to where numbers are expected.
        for content in (whole[:end], whole[:end] + whole[end + rng.integers(1, 40) :]):
            path.write_bytes(content)
            with warnings.catch_warnings(record=True) as warned:
                warnings.simplefilter("always")
                try:
                    masks, message = masks_in(path, "ct"), "a.dcm: "
                except tv.io.FileError as error:
                    masks, message = intact, str(error)
            assert message.startswith("a.dcm: ")
            assert not any(each in message for each in ("\n", ID, NAME[-3:]))
            assert not warned
            assert_equal(list(masks.values()), list(intact.values()))
    assert not caplog.records


def test_what_else_an_export_holds_does_no_harm():
    scan = Scan(PatientWeight="70.5")
    screenshot = Scan("other", shape=(9, 9, 1)).images[0]
    del screenshot.PixelSpacing
    localiser = Scan("other", shape=(23, 18, 1), turn=OBLIQUE).images[0]
    localiser.SeriesInstanceUID = scan.uid
    save(screenshot, "ct/screenshot"), save(localiser, "ct/localiser")
    save(scan.images[0], "ct/copy.dcm")
    for path in (*scan.paths, "ct/copy.dcm", *raters(scan, "ct/{}.dcm")):
        Path(path).write_bytes(Path(path).read_bytes().replace(b"70.5", b"70,5"))
    assert_array_equal(tv.io.read("ct").array, scan.values)
    shell("fuse ct/a.dcm ct/b.dcm ct/c.dcm --image ct -o out.dcm -m arithmetic")
    assert_equal(masks_in("out.dcm", "ct"), VOTED)


def test_without_the_extra_the_error_names_it():
    Scan().seg("a.dcm", VOTED)
    script = "import sys, topovote; sys.modules['pydicom'] = None; topovote.io.read('a.dcm')"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stderr.endswith("a.dcm: DICOM needs an extra: pip install 'topovote[dicom]'\n")


def test_a_damaged_slice_is_named():
    scan = Scan()
    raters(scan)
    whole = scan.paths[2].read_bytes()
    for size, path in ((500, "a.dcm"), (500, "ct"), (len(whole) - 9, "ct")):
        scan.paths[2].write_bytes(whole[:size])
        with pytest.raises(tv.io.FileError, match=f"{scan.paths[2]}: truncated"):
            tv.io.read(path, series="ct")


def test_sizes_past_the_limit_are_refused():
    def move_far(made):
        place = made.PerFrameFunctionalGroupsSequence[0].PlanePositionSequence[0]
        place.ImagePositionPatient[2] = 40.1 + 2.5e9

    scan = Scan()
    raters(scan), scan.seg("f.dcm", {"organ": MEAN}, "FRACTIONAL")
    for path in ("a.dcm", "f.dcm", "ct"):
        with pytest.raises(tv.io.FileError, match="too large"):
            tv.io.read(path, series="ct", max_bytes=np.prod(SHAPE) + 1)
    rewrite(scan.seg("far.dcm", {"organ": MEAN > 0}), move_far)
    with pytest.raises(tv.io.FileError, match="too large"):
        tv.io.read("far.dcm")
