"""Contours to masks and back."""

from pathlib import Path

import numpy as np
import pydicom
import pytest
from dicom.making import OBLIQUE, SHAPE, Scan, box, circle, masks_in, outline, rewrite, run
from matplotlib.path import Path as Polygon
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import topovote as tv

PLACE = (3, 12), (2, 9), (1, 4)
GEOMETRIES = {"axial": {}, "oblique": {"turn": OBLIQUE}, "tilted gantry": {"tilt": 0.3}}
EVERY_GEOMETRY = pytest.mark.parametrize("geometry", GEOMETRIES.values(), ids=GEOMETRIES)


def inside(polygon, shape=SHAPE):
    centres = np.indices(shape[:2]).reshape(2, -1).T
    return Polygon(polygon).contains_points(centres).reshape(shape[:2])


@EVERY_GEOMETRY
def test_nested_contours_are_holes_and_islands(geometry):
    scan = Scan(**geometry)
    # The last reaches beyond the image.
    rings = [circle(9.2, 8.1, radius) for radius in (7.3, 4.6, 1.7)] + [circle(22.1, 1.2, 3.4)]
    scan.rtstruct("rs.dcm", {"ring": [(2, ring) for ring in rings]})
    image = tv.io.read("rs.dcm", series="ct")
    assert_array_equal(image.array[..., 2], np.logical_xor.reduce(list(map(inside, rings))))
    assert np.flatnonzero(image.array.any(axis=(0, 1))).tolist() == [2]
    lps = scan.corners[3] + scan.steps @ (5, 7)
    assert_allclose(image.affine[:3] @ (5, 7, 3, 1), lps * (-1, -1, 1), atol=1e-4)


def test_a_keyhole_is_a_hole_and_a_repeated_contour_is_one():
    outer, inner = circle(10, 8, 7.3), circle(10, 8, 3.6)
    keyhole = [*outer, outer[0], inner[0], *inner[::-1]]
    Scan().rtstruct("rs.dcm", {"keyhole": [(0, keyhole)], "twice": [(1, outer)] * 2})
    masks = masks_in("rs.dcm", "ct")
    assert_array_equal(masks["keyhole"][..., 0], inside(outer) & ~inside(inner))
    assert_array_equal(masks["twice"][..., 1], inside(outer))


@EVERY_GEOMETRY
def test_contours_through_centres_keep_their_area_and_leave_no_seam(geometry):
    halves = {"a": [(2, 3), (12, 3), (2, 13)], "b": [(12, 3), (12, 13), (2, 13)]}
    Scan(**geometry).rtstruct("rs.dcm", {name: [(1, own)] for name, own in halves.items()})
    assert_array_equal(tv.io.read("rs.dcm", series="ct").array > 0, box((3, 13), (3, 13), (1, 2)))


def test_empty_structures_stay_and_markers_are_left_out():
    rois = {
        "body": outline((1, 20), (1, 15), (0, 6)),
        "isocentre": [(2, [(4, 4)], "POINT")],
        "wire": [(2, circle(9, 9, 4), "OPEN_PLANAR")],
        "empty": [],
        "organ": outline(*PLACE),
    }
    Scan().rtstruct("rs.dcm", rois)
    expected = {"body": box((1, 20), (1, 15), (0, 6)), "empty": np.zeros(SHAPE, bool)}
    assert_equal(masks_in("rs.dcm", "ct"), expected | {"organ": box(*PLACE)})


@EVERY_GEOMETRY
@pytest.mark.parametrize("suffix", [".rt.dcm", ".seg.dcm"])
def test_any_mask_comes_back_unchanged(geometry, suffix):
    Scan(**geometry)
    labels = np.random.default_rng(1).choice(np.array([0, 1, 2, 7], "u1"), SHAPE)
    tv.io.write(f"out{suffix}", labels, like=tv.io.read("ct"))
    assert_equal(masks_in(f"out{suffix}", "ct"), {f"Label_{n}": labels == n for n in (1, 2, 7)})


def test_contours_enclose_the_area_of_their_pixels():
    Scan()
    tv.io.write("out.rt.dcm", box(*PLACE), like=tv.io.read("ct"))
    contours = pydicom.dcmread("out.rt.dcm").ROIContourSequence[0].ContourSequence
    assert [each.NumberOfContourPoints for each in contours] == [4] * 3
    assert_allclose(np.ptp(np.reshape(contours[0].ContourData, (4, 3)), axis=0), (7.2, 7.7, 0))


@pytest.mark.parametrize("turn", [None, OBLIQUE], ids=["axial", "oblique"])
def test_plastimatch_agrees(turn):
    scan = Scan(shape=(64, 48, 4), turn=turn)
    rings = [circle(30.2, 22.1, 19.3), circle(28.4, 20.6, 8.2), circle(57.3, 8.4, 4.1)]
    scan.rtstruct("in/rs.dcm", {"ring": [(k, ring) for ring in rings for k in (1, 2)]})
    ours = tv.io.read("in/rs.dcm", series="ct")
    tv.io.write("out/rs.rt.dcm", ours.array, like=ours)
    tv.io.write("grid.nrrd", ours.array, like=ours.geometry())
    for path in ("in/rs.dcm", "out/rs.rt.dcm"):
        options = "--fixed", "grid.nrrd", "--output-prefix", Path(path).parent, "--xor-contours"
        run("plastimatch", "convert", "--input", path, *options, "--prefix-format", "nrrd")
        assert_array_equal(tv.io.read(Path(path).parent / "ring.nrrd").array, ours.array)


def test_uneven_slices_keep_their_thickness():
    scan = Scan(heights=[0, 6, 12, 14, 16, 18])
    scan.rtstruct("rs.dcm", {"organ": outline(*PLACE)})
    image = tv.io.read("rs.dcm", series="ct")
    assert image.spacing[2] == pytest.approx(2)
    assert image.array[5, 5].tolist() == [0, 0, 1, 1, 1, 1, 1, 1, 0, 0]
    for path in ("out.rt.dcm", "out.seg.dcm"):
        tv.io.write(path, image.array, like=image)
        assert_array_equal(tv.io.read(path, series="ct").array, image.array)
    with pytest.raises(tv.io.FileError, match="not evenly spaced"):
        tv.io.read("out.seg.dcm")
    assert len(pydicom.dcmread("out.rt.dcm").ROIContourSequence[0].ContourSequence) == 3


@pytest.mark.parametrize(
    ("lost", "message"),
    [([2], "lacks 1 of the 6 images"), ([0, 1], "lies on no slice"), (range(6), "none of the 6")],
)
def test_missing_images_are_refused(lost, message):
    scan = Scan()
    scan.rtstruct("rs.dcm", {"organ": outline(*PLACE)})
    for k in lost:
        scan.paths[k].unlink()
    with pytest.raises(tv.io.FileError, match=rf"^rs\.dcm: .*{message}"):
        tv.io.read("rs.dcm", series="ct")


def test_contours_in_other_planes_are_refused():
    def lift(made):
        made.ROIContourSequence[0].ContourSequence[0].ContourData[2] = 45.1

    rewrite(Scan().rtstruct("rs.dcm", {"organ": outline(*PLACE)}), lift)
    with pytest.raises(tv.io.FileError, match="'organ' lies on no slice of ct"):
        tv.io.read("rs.dcm", series="ct")


def test_the_series_is_found_by_the_cited_images():
    planning = Scan("all/a/1")
    same_frame = {"FrameOfReferenceUID": planning.common["FrameOfReferenceUID"]}
    Scan("all/a/2", shape=(30, 30, 8), **same_frame), Scan("all/b")
    Path("all/a/1/notes.txt").write_text("no DICOM")
    Path("all/a/circle").symlink_to("..")
    planning.rtstruct("rs", {"organ": outline(*PLACE)})
    assert_array_equal(tv.io.read("rs", series="all").array, box(*PLACE))

    def forget(made):
        del made.ReferencedFrameOfReferenceSequence
        for contour in made.ROIContourSequence[0].ContourSequence:
            del contour.ContourImageSequence

    rewrite("rs", forget)
    assert_array_equal(tv.io.read("rs", series="all/a/1").array, box(*PLACE))
    with pytest.raises(tv.io.FileError, match="cites no images, and all holds 2 series"):
        tv.io.read("rs", series="all")


def test_a_file_without_preamble_is_read():
    made = pydicom.dcmread(Scan().rtstruct("rs.dcm", {"organ": outline(*PLACE)}))
    made.preamble, made.file_meta = None, pydicom.FileMetaDataset()
    made.save_as("RS1", implicit_vr=True)
    assert_array_equal(tv.io.read("RS1", series="ct").array, box(*PLACE))


@pytest.mark.parametrize(("name", "characters"), [("Côte", "ISO_IR 100"), ("Печень", "ISO_IR 144")])
@pytest.mark.parametrize("suffix", [".rt.dcm", ".seg.dcm", ".seg.nrrd"])
def test_names_keep_their_letters(name, characters, suffix):
    header = {"SpecificCharacterSet": characters, "PatientName": name}
    Scan(**header).rtstruct("rs.dcm", {name: outline(*PLACE)})
    image = tv.io.read("rs.dcm", series="ct")
    tv.io.write(f"out{suffix}", image.array, like=image)
    assert list(masks_in(f"out{suffix}", "ct")) == [name]
    assert suffix == ".seg.nrrd" or pydicom.dcmread(f"out{suffix}").PatientName == name
