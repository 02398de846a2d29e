"""SEG files of each kind, as highdicom writes and reads them."""

import highdicom
import imagecodecs
import numpy as np
import pydicom
import pytest
from dicom.making import LIVER, OBLIQUE, SHAPE, Scan, box, dataset, masks_in, rewrite, run, save
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from pydicom import uid
from pydicom.encaps import encapsulate

import topovote as tv

LEFT, RIGHT = box((2, 9), (3, 12), (1, 5)), box((12, 20), (1, 7), (2, 4))
ACROSS = box((6, 15), (5, 9), (0, 3))
SHARES = np.random.default_rng(0).random((2, *SHAPE), "f4")


def by_highdicom(path, scan):
    uids = [image.SOPInstanceUID for image in scan.images]
    seg = highdicom.seg.segread(path)
    return seg.get_pixels_by_source_instance(uids, assert_missing_frames_are_empty=True).T


@pytest.mark.parametrize("turn", [None, OBLIQUE], ids=["axial", "oblique"])
@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_masks_are_read_and_written_like_their_file(kind, turn):
    scan, masks = Scan(turn=turn), {"left": LEFT, "right": RIGHT}
    scan.seg("in.dcm", masks, kind)
    assert_equal(masks_in("in.dcm", "ct"), masks)
    alone, whole = tv.io.read("in.dcm"), tv.io.read("ct")
    assert_array_equal(alone.array, (LEFT + 2 * RIGHT)[..., 1:5])
    assert_allclose(alone.affine @ (7, 5, 2, 1), whole.affine @ (7, 5, 3, 1), atol=1e-4)
    tv.io.write("out.dcm", alone.array, like=alone)
    assert_array_equal(by_highdicom("out.dcm", scan), [LEFT, RIGHT])
    assert pydicom.dcmread("out.dcm").SegmentationType == kind.replace("FRACTIONAL", "BINARY")


def test_overlapping_segments_get_layers_also_in_nrrd():
    masks = {"left": LEFT, "across": ACROSS, "right": RIGHT}
    image = tv.io.read(Scan().seg("in.dcm", masks), series="ct")
    assert [each.layer for each in image.segments] == [0, 1, 0]
    for path in ("out.seg.dcm", "out.rt.dcm", "out.seg.nrrd"):
        tv.io.write(path, image.array, like=image)
        assert_equal(masks_in(path, "ct"), masks)
        assert_allclose(tv.io.read(path, series="ct").affine, image.affine)


def test_fractions_are_read_and_written():
    scan = Scan()
    image = tv.io.read(scan.seg("in.dcm", dict(zip("ab", SHARES, strict=True)), "FRACTIONAL"))
    assert_allclose(image.array, SHARES, atol=0.51 / 255)
    tv.io.write("out.seg.dcm", image.array, like=image)
    assert_allclose(by_highdicom("out.seg.dcm", scan), image.array, atol=1e-6)
    assert list(masks_in("out.seg.dcm")) == ["a", "b"]
    with pytest.raises(tv.io.FileError, match="cannot hold fractions"):
        tv.io.write("out.rt.dcm", image.array, like=image)


def test_a_padding_value_is_background():
    def pad(made):
        made.add_new("PixelPaddingValue", "US", 5)
        made.PixelData = made.PixelData.replace(b"\0", b"\5", 100)

    rewrite(Scan().seg("in.dcm", {"left": LEFT}, "LABELMAP"), pad)
    assert_equal(masks_in("in.dcm", "ct"), {"left": LEFT})


@pytest.mark.parametrize(
    "syntax", [uid.RLELossless, uid.JPEGLSLossless, uid.DeflatedExplicitVRLittleEndian]
)
def test_a_compressed_seg_is_read(syntax):
    made = pydicom.dcmread(Scan().seg("in.dcm", {"left": LEFT, "right": RIGHT}, "LABELMAP"))
    if syntax.is_compressed:
        made.compress(syntax)
    save(made, "in.dcm", syntax)
    assert_equal(masks_in("in.dcm", "ct"), {"left": LEFT, "right": RIGHT})


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.JPEGLosslessSV1, lambda frame: imagecodecs.ljpeg_encode(frame)),
        (uid.JPEGLSLossless, lambda frame: imagecodecs.jpegls_encode(frame)),
        (uid.JPEG2000Lossless, lambda frame: imagecodecs.jpeg2k_encode(frame, codecformat="j2k")),
        (uid.RLELossless, None),
        (uid.ExplicitVRBigEndian, None),
    ],
)
def test_a_scan_is_read_in_any_syntax(syntax, encode):
    scan = Scan()
    for image, path, values in zip(scan.images, scan.paths, scan.values.T, strict=True):
        # Twelve bits with a sign, which the stream does not extend.
        image.update(dataset(BitsStored=12, HighBit=11, PixelRepresentation=1, RescaleIntercept=0))
        frame = np.ascontiguousarray(values & 0xFFF, "u2")
        if syntax == uid.RLELossless:
            image.compress(syntax, values.astype("i2"), generate_instance_uid=False)
        else:
            whole = encapsulate([encode(frame)]) if encode else frame.astype(">u2").tobytes()
            image.add_new("PixelData", "OB" if encode else "OW", whole)
        save(image, path, syntax)
    assert_array_equal(tv.io.read("ct").array, scan.values)


def test_members_whose_frames_cover_other_slices():
    def unstate(made):
        measures = made.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
        measures.pop("SpacingBetweenSlices", None)
        measures.SliceThickness = 0.7

    scan, square = Scan(), box((2, 9), (3, 12), (0, 6))
    members = [square * np.isin(range(6), own) for own in ([2], [0, 2, 4], [2, 3, 4, 5])]
    for k, mask in enumerate(members):
        rewrite(scan.seg(f"{k}.dcm", {"organ": mask}), unstate)
    for image in (None, "ct"):
        paths = ["0.dcm", "1.dcm", "2.dcm"]
        tv.fuse_files(paths, "out.dcm", method="arithmetic", image=image, overwrite=True)
        assert_array_equal(masks_in("out.dcm", "ct")["organ"], np.sum(members, axis=0) > 1)


def test_a_cropped_seg_is_put_on_its_series_and_a_coarse_one_is_not():
    scan = Scan()
    volume = highdicom.get_volume_from_series(scan.images).with_array(LEFT.T[::-1].astype("u1"))
    described = [highdicom.seg.SegmentDescription(1, "left", LIVER, LIVER, "MANUAL")]
    for path, part in (("crop.dcm", volume[:, 14:1:-1, 1:11]), ("coarse.dcm", volume[::2, ::2])):
        uids = uid.generate_uid(), 2, uid.generate_uid(), 1
        made = highdicom.seg.Segmentation(scan.images, part, "BINARY", described, *uids, *"abcd")
        made.save_as(path)
    crop, whole = tv.io.read("crop.dcm", series="ct"), tv.io.read("ct")
    assert_array_equal(crop.array, LEFT)
    assert_allclose(crop.affine, whole.affine)
    assert_allclose(tv.io.read("coarse.dcm", series="ct").spacing, (0.8, 2.2, 5))
    with pytest.raises(tv.io.FileError, match="resample"):
        tv.io.read_members(["crop.dcm", "coarse.dcm"], series="ct")
    tv.fuse_files(["coarse.dcm", "crop.dcm", "crop.dcm"], "out.rt.dcm", image="ct", resample="ct")
    assert_array_equal(masks_in("out.rt.dcm", "ct")["left"], LEFT)


def test_uneven_frames_need_their_series():
    scan = Scan(heights=[0, 3, 6, 10.3, 13.3, 16.3])
    scan.seg("in.dcm", {"left": LEFT})
    with pytest.raises(tv.io.FileError, match=r"not evenly spaced.*series"):
        tv.io.read("in.dcm")
    assert tv.io.read("in.dcm", series="ct").array[5, 5].tolist() == [0, 1, 1, 1, 1, 0]


def test_thick_slices_among_thin_ones_do_not_become_stripes():
    Scan(heights=[0, 7.5, 15, 22.5, 25, 27.5]).seg("in.dcm", {"left": LEFT})
    with pytest.raises(tv.io.FileError, match="not evenly spaced"):
        tv.io.read("in.dcm")
    assert tv.io.read("in.dcm", series="ct").array[5, 5].tolist() == [0, 0, *[1] * 9, 0]


def test_an_image_of_many_frames_is_a_series():
    scan = Scan()
    for image in scan.images:
        image.update(dataset(ImageType=["ORIGINAL", "PRIMARY", "AXIAL"], Manufacturer=""))
    uids = uid.generate_uid(), 2, uid.generate_uid(), 1
    highdicom.legacy.LegacyConvertedEnhancedCTImage(scan.images, *uids).save_as("all.dcm")
    image = tv.io.read("all.dcm")
    assert_array_equal(image.array, scan.values)
    for path in ("out.seg.dcm", "out.rt.dcm"):
        tv.io.write(path, LEFT, like=image)
        assert_array_equal(tv.io.read(path, series="all.dcm").array, LEFT)
    seg = highdicom.seg.segread("out.seg.dcm")
    assert seg.get_source_image_uids()[0][2] == uids[2]


def test_a_seg_of_a_radiograph_has_no_place():
    scan, mask = Scan(shape=(23, 18, 1)), LEFT[..., 2:3]
    for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "FrameOfReferenceUID"):
        delattr(scan.images[0], keyword)
    scan.images[0].update(dataset(SOPClassUID=uid.ComputedRadiographyImageStorage))
    scan.images[0].PatientOrientation = ["L", "F"]
    tv.fuse_files([scan.seg(f"{k}.dcm", {"lung": mask}) for k in range(2)], "out.dcm")
    assert_array_equal(by_highdicom("out.dcm", scan), [mask])


def test_codes_and_colours_pass_through_nrrd_and_contours():
    def describe(made):
        item = made.SegmentSequence[0]
        side = highdicom.sr.CodedConcept("7771000", "SCT", "Left")
        item.SegmentedPropertyTypeCodeSequence[0].SegmentedPropertyTypeModifierCodeSequence = [side]
        item.AnatomicRegionSequence = [highdicom.sr.CodedConcept("1" * 18, "99X", "Far")]
        item.RecommendedDisplayCIELabValue = [41661, 41167, 40792]

    rewrite(path := Scan().seg("in.dcm", {"left": LEFT}), describe)
    for following in ("a.seg.nrrd", "b.rt.dcm", "c.seg.dcm"):
        tv.fuse_files([path, path], following, image="ct")
        path = following
    before, after = (pydicom.dcmread(each).SegmentSequence[0] for each in ("in.dcm", path))
    for keyword in ("SegmentLabel", *before.dir("Sequence")):
        assert after[keyword] == before[keyword]
    assert pydicom.dcmread("b.rt.dcm").ROIContourSequence[0].ROIDisplayColor == [221, 130, 101]
    assert_allclose(after.RecommendedDisplayCIELabValue, [41661, 41167, 40792], atol=100)


@pytest.mark.parametrize("turn", [None, OBLIQUE], ids=["axial", "oblique"])
@pytest.mark.parametrize("series", [None, "ct"])
def test_dciodvfy_finds_no_error(series, turn):
    Scan(turn=turn).seg("in.dcm", {"left": LEFT, "across": ACROSS, "none": LEFT & RIGHT})
    image = tv.io.read("in.dcm", series=series)
    results = {"a.seg.dcm": image.array, "b.seg.dcm": np.float32(image.array > 0) / 3}
    results |= {"c.seg.dcm": 0 * image.array} | ({"d.rt.dcm": image.array} if series else {})
    for path, values in results.items():
        tv.io.write(path, values, like=image)
        lines = run("dciodvfy", path).splitlines()
        assert {"Segmentation", "RTStructureSet"} & set(lines)
        assert [line for line in lines if "Error" in line] == []
