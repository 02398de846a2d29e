"""Masks as an RTSTRUCT."""

from collections import defaultdict
from typing import IO

import numpy as np

from topovote._errors import Option
from topovote.io._errors import FileError
from topovote.io._formats.dicom import contours, results, terms
from topovote.io._formats.dicom.datasets import Encoder, new
from topovote.io._formats.dicom.results import MAKER, Result, citation
from topovote.io._formats.dicom.series import Series
from topovote.io._formats.dicom.study import folder_of
from topovote.io._formats.dicom_classes import STRUCTURE_SET
from topovote.io._image import Image

# With explicit types, one contour could hold no more than 64 KiB.
_ENCODER = Encoder(implicit=True)
_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"


def _text_element(keyword: str, text: str) -> bytes:
    value = text.encode() + b" " * (len(text) % 2)
    return _ENCODER.start(keyword, b"", len(value)) + value


def _contours(result: Result, series: Series) -> dict[int, list[bytes]]:
    """The encoded items of each segment."""
    assert result.affine is not None
    drawn, starts = defaultdict(list), {}
    for index, level, (rows, columns), inside in result.parts():
        if level.source is None:
            raise FileError(f"the mask marks a slice that {folder_of(series)} lacks")
        if level.number not in starts:
            cited = [citation(level.source)]
            start = new(ContourImageSequence=cited, ContourGeometricType="CLOSED_PLANAR")
            starts[level.number] = _ENCODER.encoded(start)
        for corners in contours.trace(inside):
            pixels = corners + np.array([columns.start, rows.start])
            points = (level.position + pixels @ result.affine[:3, :2].T).ravel().round(6)
            numbers = ("%.9g\\" * len(points) % tuple(points.tolist()))[:-1]
            count = _text_element("NumberOfContourPoints", str(len(corners)))
            drawn[index].append(
                starts[level.number] + count + _text_element("ContourData", numbers)
            )
    return drawn


def write(file: IO[bytes], image: Image) -> None:
    if image.array.dtype.kind == "f":
        raise FileError("an RTSTRUCT cannot hold fractions; write .seg.dcm instead")
    result = results.result_of(image)
    if result.series is None and image.series:
        raise FileError(
            "an RTSTRUCT must lie on the slices of its images; move the mask there with ",
            Option("resample", str(image.series)),
            ", or write .seg.dcm instead",
        )
    if (series := result.series) is None:
        raise FileError(
            "an RTSTRUCT needs the images on whose slices the mask lies; name their folder with ",
            Option("series"),
            ", or write .seg.dcm instead",
        )
    dataset = results.header(result.study, STRUCTURE_SET, "RTSTRUCT")
    for keyword in dataset.dir("LossyImageCompression"):
        del dataset[keyword]
    values = [segment.value for segment in result.segments]
    is_numbering = len(set(values)) == len(values) and 0 < min(values) <= max(values) < 2**16
    numbers = values if is_numbering else range(1, len(values) + 1)
    frame = dataset.get("FrameOfReferenceUID", "")
    images = new(
        SeriesInstanceUID=series.uid,
        ContourImageSequence=[citation(each.reference) for each in series.slices],
    )
    study = new(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=dataset.StudyInstanceUID,
        RTReferencedSeriesSequence=[images],
    )
    rois, outlines, observations, drawn = [], [], [], _contours(result, series)
    for index, (number, segment) in enumerate(zip(numbers, result.segments, strict=True)):
        rois.append(
            new(
                ROINumber=number,
                ReferencedFrameOfReferenceUID=frame,
                ROIName=terms.name_of(segment),
                ROIGenerationAlgorithm="AUTOMATIC",
                ROIGenerationDescription=MAKER,
            )
        )
        outlines.append(
            _ENCODER.encoded(new(ROIDisplayColor=terms.rgb_of(segment)))
            + (_ENCODER.sequence("ContourSequence", drawn[index]) if drawn[index] else b"")
            + _text_element("ReferencedROINumber", str(number))
        )
        own = terms.Terms.of(segment)
        observation = new(
            ObservationNumber=number,
            ReferencedROINumber=number,
            RTROIInterpretedType=own.role,
            ROIInterpreter="",
        )
        own.write(observation, "RTROIIdentificationCodeSequence")
        observations.append(observation)
    dataset.update(
        new(
            OperatorsName="",
            StructureSetLabel=MAKER,
            StructureSetDate=dataset.SeriesDate,
            StructureSetTime=dataset.SeriesTime,
            ReferencedFrameOfReferenceSequence=[
                new(FrameOfReferenceUID=frame, RTReferencedStudySequence=[study])
            ],
            StructureSetROISequence=rois,
        )
    )
    end = new(RTROIObservationsSequence=observations, ApprovalStatus="UNAPPROVED")
    _ENCODER.write(file, dataset, [_ENCODER.sequence("ROIContourSequence", outlines)], end)
