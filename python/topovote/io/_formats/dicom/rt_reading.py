"""An RTSTRUCT as masks on the grid of the images that it was drawn on."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydicom import Dataset

from topovote._errors import Option
from topovote.io._errors import FileError
from topovote.io._formats.dicom import contours, finding
from topovote.io._formats.dicom.datasets import damaged, items, numbers, text
from topovote.io._formats.dicom.layers import Layers, Patch, as_image
from topovote.io._formats.dicom.series import Series
from topovote.io._formats.dicom.study import Study, folder_of
from topovote.io._formats.dicom.terms import Terms
from topovote.io._image import Image, Segment

_CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR", "INTERPOLATED_PLANAR")
_WITHOUT_AREA = ("POINT", "OPEN_PLANAR", "OPEN_NONPLANAR")
_CITED_SERIES = "RTReferencedStudySequence", "RTReferencedSeriesSequence"
# By what share of the distance between slices a contour may miss its slice.
_SLACK = 0.25


def _cited(dataset: Dataset, frames: frozenset[str]) -> set[str]:
    """The images of the frame of reference that is drawn in, or else those of the contours."""
    listed = items(dataset, "ReferencedFrameOfReferenceSequence")
    drawn_in = [each for each in listed if text(each, "FrameOfReferenceUID") in frames] or listed
    images = [
        image for each in drawn_in for image in items(each, *_CITED_SERIES, "ContourImageSequence")
    ]
    if not images or len([own for each in drawn_in for own in items(each, *_CITED_SERIES)]) > 1:
        of_contours = "ROIContourSequence", "ContourSequence", "ContourImageSequence"
        images = items(dataset, *of_contours) or images
    return {text(image, "ReferencedSOPInstanceUID") for image in images} - {""}


def _series(dataset: Dataset, frames: frozenset[str], root: Path | None) -> Series:
    if root is None:
        advice = "; name the folder of those with ", Option("series")
        raise FileError("is an RTSTRUCT, which needs the images that it was drawn on", *advice)
    if not (cited := _cited(dataset, frames)):
        found = list(finding.all_series(root, frames))
        if len(found) != 1:
            raise FileError(
                f"cites no images, and {root} holds {len(found)} series in its frame of "
                "reference; name the folder of the one that it was drawn on with ",
                Option("series"),
            )
        return found[0]
    series, absent = finding.cited_series(root, cited)
    if series is None:
        raise FileError(f"none of the {len(cited)} images that it cites is in {root}")
    if absent and not series.is_even:
        raise FileError(f"{root} lacks {absent} of the {len(cited)} images that it cites")
    return series


def _patches(name: str, drawn: list[Dataset], series: Series) -> list[Patch]:
    # A contour that is listed twice would cancel itself.
    listed = {each.tobytes(): each for each in (numbers(item, "ContourData") for item in drawn)}
    if any(len(each) % 3 for each in listed.values()):
        raise damaged(f"a contour of {name!r} lacks a coordinate")
    outlines = [each.reshape(-1, 3) for each in listed.values() if len(each) >= 9]
    if not outlines:
        return []
    points, counts = np.concatenate(outlines), np.array([len(each) for each in outlines])
    slices = series.slices_at(points, _SLACK)
    own = slices[np.cumsum(counts) - 1]
    if (own < 0).any() or (slices != np.repeat(own, counts)).any():
        raise FileError(
            f"a contour of {name!r} lies on no slice of {folder_of(series)}; either images are "
            "missing there, or it was drawn in other planes"
        )
    corners = np.array([each.position for each in series.slices])
    to_pixels = np.linalg.pinv(series.affine[:3, :2])
    pixels = (points - corners[slices]) @ to_pixels.T
    return contours.fill(pixels, counts, series.levels[own], series.shape)


def read(dataset: Dataset, root: Path | None, max_bytes: int) -> Image:
    rois = {int(roi.ROINumber): roi for roi in items(dataset, "StructureSetROISequence")}
    if "ROIContourSequence" not in dataset and (rois or "StructureSetROISequence" not in dataset):
        raise damaged("it holds no contours")
    drawn: dict[int, list[Dataset]] = defaultdict(list)
    colours = {}
    for item in items(dataset, "ROIContourSequence"):
        number, listed = int(item.ReferencedROINumber), items(item, "ContourSequence")
        shapes = [text(contour, "ContourGeometricType") for contour in listed]
        if number not in rois or not set(shapes) <= {*_CLOSED, *_WITHOUT_AREA}:
            raise damaged("a contour is of no known structure or type")
        drawn[number] += [c for c, shape in zip(listed, shapes, strict=True) if shape in _CLOSED]
        colours[number] = numbers(item, "ROIDisplayColor")
        if listed and not drawn[number]:
            # Markers and lines are no masks, not even empty ones.
            del rois[number]
    frames_of = {n: text(roi, "ReferencedFrameOfReferenceUID") for n, roi in rois.items()}
    frames = frozenset([frames_of[n] for n in rois if drawn[n]] or frames_of.values()) - {""}
    if len(frames) > 1 and any(drawn.values()):
        raise FileError("its structures lie in several frames of reference; export each apart")
    series = _series(dataset, frames, root)
    study = replace(Study.of(dataset), frames=frames).on(series)

    observed = {
        int(item.get("ReferencedROINumber") or 0): item
        for item in items(dataset, "RTROIObservationsSequence")
    }
    fits = all(0 < number < 2**16 for number in rois)
    values = list(rois) if fits else list(range(1, len(rois) + 1))
    layers, segments = Layers(series.shape, values, max_bytes), []
    for value, (number, roi) in zip(values, rois.items(), strict=True):
        name, colour = text(roi, "ROIName") or f"Label_{value}", colours.get(number, np.empty(0))
        terms = Terms.read(observed.get(number, Dataset()), "RTROIIdentificationCodeSequence")
        layer = layers.add(value, _patches(name, drawn[number], series))
        fields = terms.fields(colour.clip(0, 255).tolist() if len(colour) == 3 else None)
        segments.append(Segment(name, layer, value, fields))
    return as_image(layers.stacked(), series.affine, study, segments)
