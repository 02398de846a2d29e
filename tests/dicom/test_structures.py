"""What becomes of the names, numbers and codes of DICOM structures."""

from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
from dicom.making import Scan, box, masks_in, outline
from numpy.testing import assert_allclose, assert_equal

import topovote as tv

TUMOUR, CORD, BODY = ((2, 6), (2, 6), (1, 3)), ((9, 12), (2, 6), (1, 3)), ((1, 22), (1, 17), (0, 6))


@pytest.mark.parametrize(("second", "cord"), [(["Tumour", "Cord"], 2), (["Cord", "Tumour"], 1)])
def test_a_structure_has_one_number_in_the_label_maps_of_a_run(second, cord):
    drawn = {"Tumour": outline(*TUMOUR), "Cord": outline(*CORD)}
    for case, names in (("one", list(drawn)), ("two", second)):
        scan = Scan(f"ct/{case}")
        for member in "ab":
            scan.rtstruct(f"{member}/{case}.dcm", {name: drawn[name] for name in names})
    tv.fuse_files(["a", "b"], "out", image="ct", format="nii")
    for case in ("one", "two"):
        assert_equal(tv.io.read(f"out/{case}.nii").array == cord, box(*CORD))


def test_segments_of_one_name_are_one_structure():
    scan, lesions = Scan(), [box(*TUMOUR), box(*CORD)]
    for path, masks in (("a.dcm", lesions), ("b.dcm", lesions[::-1])):
        made = pydicom.dcmread(scan.seg(path, dict(zip("xy", masks, strict=True))))
        for segment in made.SegmentSequence:
            segment.SegmentLabel = "Lesion"
        made.save_as(path)
    tv.fuse_files(["a.dcm", "b.dcm"], "out.dcm", ties="background", image="ct")
    assert_equal(masks_in("out.dcm", "ct"), {"Lesion": lesions[0] | lesions[1]})


def test_each_structure_has_its_probability():
    scan = Scan()
    for path, tumour in (("a.dcm", TUMOUR), ("b.dcm", CORD)):
        scan.rtstruct(path, {"Body": outline(*BODY), "Tumour": outline(*tumour)})
    tv.fuse_files(["a.dcm", "b.dcm"], "o.dcm", image="ct", method="arithmetic", probability="p.dcm")
    image = tv.io.read("p.dcm", series="ct")
    shares = {segment.name: image.array[segment.layer] for segment in image.segments}
    assert_equal(shares["Body"], box(*BODY))
    assert_allclose(shares["Tumour"], (box(*TUMOUR) | box(*CORD)) / 2, atol=1 / 255)
    with pytest.raises(tv.InputError, match="cannot be inverted"):
        tv.fuse_files(["a.dcm", "b.dcm"], "x.dcm", image="ct", invert=[0])


def as_nifti(scan, path, mask):
    Path(path).parent.mkdir(exist_ok=True)
    nibabel.Nifti1Image(mask, tv.io.read(scan.folder).affine).to_filename(path)
    return path


@pytest.mark.parametrize("output", ["out.seg.dcm", "out.rt.dcm"])
def test_masks_that_are_stored_as_floats_leave_as_masks(output):
    path = as_nifti(Scan(), "a.nii", box(*CORD).astype(np.float32))
    tv.fuse_files([path, path], output, image="ct")
    assert pydicom.dcmread(output).get("SegmentationType", "BINARY") == "BINARY"
    assert_equal(list(masks_in(output, "ct").values()), [box(*CORD)])


def test_other_images_outdate_a_result_that_cites_them():
    wrong, right = Scan("wrong"), Scan("right")
    for member in "ab":
        as_nifti(wrong, f"{member}/one.nii", box(*CORD).astype(np.uint8))
    for image in ("wrong", "right"):
        tv.fuse_files(["a", "b"], "out", image=image, format="seg.dcm", resume=True)
    assert pydicom.dcmread("out/one.seg.dcm").StudyInstanceUID == right.common["StudyInstanceUID"]


def test_a_merger_of_different_organs_keeps_neither_code():
    made = pydicom.dcmread(Scan().seg("a.dcm", {"Liver": box(*TUMOUR), "Spleen": box(*CORD)}))
    code = made.SegmentSequence[1].SegmentedPropertyTypeCodeSequence[0]
    code.CodeValue, code.CodeMeaning = "78961009", "Spleen"
    made.save_as("a.dcm")
    Path("labels.csv").write_text("from,to\nLiver,Organs\nSpleen,Organs\n")
    tv.fuse_files(["a.dcm"] * 2, "out.dcm", labels="labels.csv")
    (segment,) = pydicom.dcmread("out.dcm").SegmentSequence
    assert segment.SegmentedPropertyTypeCodeSequence[0].CodeMeaning == "Tissue"


def test_no_output_replaces_a_slice_of_a_series():
    scan = Scan("study/ct")
    scan.rtstruct("a.dcm", {"Cord": outline(*CORD)})
    before = scan.paths[0].rename("study/ct/0.dcm").read_bytes()
    with pytest.raises(tv.InputError, match="never overwritten"):
        tv.fuse_files(["a.dcm"] * 2, "study/ct/0.dcm", image="study", overwrite=True)
    assert Path("study/ct/0.dcm").read_bytes() == before
