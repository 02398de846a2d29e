"""Masks and maps as a SEG."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, NamedTuple

import numpy as np
from pydicom import Dataset
from pydicom.tag import Tag
from pydicom.uid import generate_uid

from topovote.io._errors import FileError
from topovote.io._formats.dicom import results, terms
from topovote.io._formats.dicom.datasets import Encoder, decimals, new
from topovote.io._formats.dicom.results import MAKER, Level, Result, citation
from topovote.io._formats.dicom.seg_reading import BACKGROUND
from topovote.io._formats.dicom_classes import LABEL_MAP, SEGMENTATION
from topovote.io._image import Array, Image, Segment

_ENCODER = Encoder(implicit=False)
_FULL = 255
_BY_SEGMENT = "ReferencedSegmentNumber", "SegmentIdentificationSequence"
_BY_POSITION = "ImagePositionPatient", "PlanePositionSequence"


class _Frame(NamedTuple):
    """`segment` is an index. A label map has no frames by segment, and 0 for all."""

    segment: int
    level: Level


def _frames(result: Result, kind: str) -> list[_Frame]:
    """Those with content, and the first and last slice, which keep the extent of the grid."""
    if kind == "BINARY":
        found = [_Frame(index, level) for index, level, *_ in result.parts()]
    else:
        every = itertools.product(range(len(result.stack)), result.levels)
        found = [_Frame(k, level) for k, level in every if result.stack[k, level.number].any()]
    present = {frame.level.number for frame in found}
    ends = {level.number: level for level in (result.levels[0], result.levels[-1])}
    found += [_Frame(0, level) for number, level in ends.items() if number not in present]
    return sorted(found, key=lambda frame: (frame.segment, frame.level.number))


def _pixels(result: Result, kind: str, dtype: str, frames: Iterable[_Frame]) -> Iterator[Array]:
    for index, level in frames:
        segment = result.segments[index]
        values = result.stack[segment.layer, level.number]
        if kind == "BINARY":
            yield values == segment.value
        else:
            yield (np.rint(values * _FULL) if kind == "FRACTIONAL" else values).astype(dtype)


def _packed(frames: Iterable[Array]) -> Iterator[bytes]:
    """The bits of one frame follow those of the last without a gap."""
    rest = np.empty(0, bool)
    for frame in frames:
        bits = np.append(rest, frame) if rest.size else frame.ravel()
        whole = len(bits) // 8 * 8
        yield np.packbits(bits[:whole], bitorder="little").tobytes()
        rest = bits[whole:]
    yield np.packbits(rest, bitorder="little").tobytes()


def _description(number: int, segment: Segment) -> Dataset:
    item = new(
        SegmentNumber=number,
        SegmentLabel=terms.name_of(segment),
        SegmentAlgorithmType="AUTOMATIC",
        SegmentAlgorithmName=MAKER,
        RecommendedDisplayCIELabValue=terms.lab_of(segment),
    )
    own = terms.Terms.of(segment)
    own = own._replace(category=own.category or terms.TISSUE, type=own.type or terms.TISSUE)
    own.write(item, "SegmentedPropertyTypeCodeSequence")
    return item


def _derivation(level: Level) -> list[Dataset]:
    if level.source is None:
        return []
    source = citation(level.source)
    purpose = terms.code_item("DCM^121322^Source image for image processing operation")
    preserved = "YES" if level.is_alike else None
    source.update(
        new(SpatialLocationsPreserved=preserved, PurposeOfReferenceCodeSequence=[purpose])
    )
    code = terms.code_item("DCM^113076^Segmentation")
    return [new(SourceImageSequence=[source], DerivationCodeSequence=[code])]


def _is_even(result: Result) -> bool:
    return result.series is None or result.series.is_even


def _measures(result: Result, level: Level | None = None) -> list[Dataset]:
    """Those of all frames, or of one `level` among uneven slices."""
    assert result.affine is not None
    plane = results.plane_of(result.stack, result.affine)
    step = abs(result.affine[:3, 2] @ plane.normal)
    if level and (series := result.series):
        step = np.interp(level.position @ plane.normal, series.heights, np.gradient(series.heights))
    measures = new(
        PixelSpacing=decimals(np.linalg.norm(plane[:2], axis=1)[::-1]),
        SliceThickness=decimals(step),
        SpacingBetweenSlices=None if level else decimals(step),
    )
    return [measures]


def _per_frame(result: Result, frames: Sequence[_Frame], by_segment: bool) -> Iterator[bytes]:
    levels = {frame.level.number: frame.level for frame in frames}
    ranks = {index: rank for rank, index in enumerate(sorted(levels), 1)}
    segments = {k: rank for rank, k in enumerate(sorted({frame.segment for frame in frames}), 1)}

    @functools.cache
    def of_level(number: int) -> tuple[bytes, bytes]:
        level, place = levels[number], new()
        if level.position.size:
            place.PlanePositionSequence = [new(ImagePositionPatient=decimals(level.position))]
        if not _is_even(result):
            place.PixelMeasuresSequence = _measures(result, level)
        source = new(DerivationImageSequence=_derivation(level))
        return _ENCODER.encoded(source), _ENCODER.encoded(place)

    @functools.cache
    def of_segment(index: int) -> bytes:
        which = [new(ReferencedSegmentNumber=index + 1)] if by_segment else None
        return _ENCODER.encoded(new(SegmentIdentificationSequence=which))

    for index, level in frames:
        source, place = of_level(level.number)
        where = [segments[index]] * by_segment + [ranks[level.number]] * bool(place)
        content = [_ENCODER.encoded(new(DimensionIndexValues=where))]
        own = _ENCODER.sequence("FrameContentSequence", content)
        yield source + own + place + of_segment(index)


def _shared(result: Result) -> Dataset:
    if result.affine is None:
        return new()
    steps = result.affine[:3, :2].T
    directions = steps / np.linalg.norm(steps, axis=1, keepdims=True)
    if abs(directions[0] @ directions[1]) > 1e-3:
        raise FileError("DICOM cannot hold slices whose rows and columns are not at right angles")
    return new(
        PixelMeasuresSequence=_measures(result) if _is_even(result) else None,
        PlaneOrientationSequence=[new(ImageOrientationPatient=decimals(directions))],
    )


def _structure(result: Result, kind: str) -> Dataset:
    """How the frames are ordered, and which images they come from."""
    order = generate_uid(None)
    axes = [_BY_SEGMENT] * (kind != "LABELMAP") + [_BY_POSITION] * (result.affine is not None)
    cited = [
        new(
            SeriesInstanceUID=name,
            ReferencedInstanceSequence=[
                citation(each._replace(frame=None)) for each in own.values()
            ],
        )
        for name, own in result.study.cited.items()
        if name and own
    ]
    return new(
        ReferencedSeriesSequence=cited or None,
        DimensionOrganizationSequence=[new(DimensionOrganizationUID=order)],
        DimensionIndexSequence=[
            new(
                DimensionOrganizationUID=order,
                DimensionIndexPointer=Tag(keyword),
                FunctionalGroupPointer=Tag(group),
                DimensionDescriptionLabel=keyword,
            )
            for keyword, group in axes
        ],
        SharedFunctionalGroupsSequence=[_shared(result)],
    )


def _kind(result: Result) -> str:
    if result.stack.dtype.kind == "f":
        return "FRACTIONAL"
    fits = len(result.stack) == 1 and all(0 < each.value < 2**16 for each in result.segments)
    is_placed = result.affine is not None
    return "LABELMAP" if result.study.kind == LABEL_MAP and fits and is_placed else "BINARY"


def write(file: IO[bytes], image: Image) -> None:
    result = results.result_of(image)
    kind = _kind(result)
    if len(result.segments) >= 2**16 or max(result.stack.shape[2:]) >= 2**16:
        raise FileError("a SEG holds up to 65535 segments, rows and columns")
    frames, (rows, columns) = _frames(result, kind), result.stack.shape[2:]
    bits, described = 1 if kind == "BINARY" else 8, list(enumerate(result.segments, 1))
    dataset = results.header(result.study, LABEL_MAP if kind == "LABELMAP" else SEGMENTATION, "SEG")
    if kind == "FRACTIONAL":
        dataset.update(new(SegmentationFractionalType="PROBABILITY", MaximumFractionalValue=_FULL))
    elif kind == "LABELMAP":
        nothing = Segment("Background", 0, 0, terms.Terms(BACKGROUND, BACKGROUND).fields((0, 0, 0)))
        listed = sorted((nothing, *result.segments), key=lambda each: each.value)
        described = [(each.value, each) for each in listed]
        bits = 8 if listed[-1].value < 2**8 else 16
        dataset.add_new("PixelPaddingValue", "US", 0)
    dataset.LossyImageCompression = dataset.get("LossyImageCompression") or "00"
    dataset.update(_structure(result, kind))
    dataset.update(
        new(
            ImageType=["DERIVED", "PRIMARY"],
            PatientOrientation="" if result.affine is None else None,
            ContentDate=dataset.SeriesDate,
            ContentTime=dataset.SeriesTime,
            ContentLabel=MAKER.upper(),
            ContentDescription="",
            ContentCreatorName="",
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            NumberOfFrames=len(frames),
            Rows=rows,
            Columns=columns,
            BitsAllocated=bits,
            BitsStored=bits,
            HighBit=bits - 1,
            PixelRepresentation=0,
            SegmentationType=kind,
            SegmentSequence=list(itertools.starmap(_description, described)),
            SegmentsOverlap="NO" if len(result.stack) == 1 else "UNDEFINED",
        )
    )
    groups = _per_frame(result, frames, by_segment=kind != "LABELMAP")
    size = (len(frames) * rows * columns * bits + 7) // 8
    pixels = _pixels(result, kind, "<u2" if bits == 16 else "u1", frames)
    pieces = itertools.chain(
        [_ENCODER.sequence("PerFrameFunctionalGroupsSequence", groups)],
        [_ENCODER.start("PixelData", b"OW" if bits == 16 else b"OB", size + size % 2)],
        _packed(pixels) if kind == "BINARY" else (frame.tobytes() for frame in pixels),
        [bytes(size % 2)],
    )
    _ENCODER.write(file, dataset, pieces, new())
