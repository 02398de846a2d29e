"""What a new SEG and a new RTSTRUCT have in common: their source, their slices and their header."""

import copy
import datetime
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from pydicom import Dataset
from pydicom.uid import generate_uid

import topovote
from topovote._boxes import Box, box_of
from topovote._errors import Option
from topovote.io._errors import FileError
from topovote.io._formats.dicom import finding
from topovote.io._formats.dicom.datasets import new
from topovote.io._formats.dicom.seg_grid import turned
from topovote.io._formats.dicom.series import SLACK, Plane, Reference, Series
from topovote.io._formats.dicom.study import REQUIRED, Study, folder_of
from topovote.io._image import LPS_TO_RAS, Array, Image, Segment, distinct
from topovote.io._segments import with_unnamed

MAKER = "topovote"


class Level(NamedTuple):
    """A slice of the result, and the image behind it, which may have the very same pixels."""

    number: int
    position: Array
    source: Reference | None = None
    is_alike: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """`stack` is (layers, levels, rows, columns). Without an `affine` in LPS it has no place."""

    stack: Array
    affine: Array | None
    segments: tuple[Segment, ...]
    study: Study
    series: Series | None
    levels: list[Level]

    def parts(self) -> Iterator[tuple[int, Level, Box, Array]]:
        """Each segment's index and content, on each slice that has any of it."""
        indices = {(each.layer, each.value): index for index, each in enumerate(self.segments)}
        for layer, volume in enumerate(self.stack):
            for level in self.levels:
                frame = np.ascontiguousarray(volume[level.number])
                for value in filter(None, distinct(frame).tolist()):
                    box = box_of(inside := frame == value)
                    yield indices[layer, value], level, box, inside[box]


def plane_of(stack: Array, affine: Array) -> Plane:
    across, down = map(tuple, affine[:3, :2].T.tolist())
    return Plane(across, down, stack.shape[3], stack.shape[2])


def _on_series(layers: Array, affine: Array, series: Series) -> tuple[Array, Array, int] | None:
    """Turned like the series, with the level that it starts at, if its slices are the series'."""
    layers, affine = turned(layers, affine, series.affine)
    mapping, size = np.linalg.solve(series.affine, affine), np.array(layers.shape[1:])
    start = round(mapping[2, 3])
    drift = np.abs(mapping[2, :3] - (0, 0, 1)) @ (size - 1) + abs(mapping[2, 3] - start)
    middle = mapping[:3] @ (*(size - 1) / 2, 1)
    is_inside = (middle > -1).all() and (middle < series.shape).all()
    return (layers, affine, start) if drift < 0.5 and is_inside else None


def _source_series(layers: Array, affine: Array, image: Image) -> Series:
    """The series that a mask of another format was drawn on."""
    if image.series is None:
        raise FileError("DICOM needs the images that a mask belongs to; use ", Option("series"))
    found = list(finding.all_series(image.series))
    fitting = [series for series in found if _on_series(layers, affine, series)]
    if len(fitting) > 1:
        raise FileError(
            f"the mask fits {len(fitting)} series in {image.series}; name the folder of one with ",
            Option("series"),
        )
    if not found:
        raise FileError(f"DICOM needs the images that a mask belongs to; {image.series} has none")
    if not fitting:
        raise FileError(
            f"the mask does not lie on the slices of any series in {image.series}; move it there "
            "with ",
            Option("resample", str(folder_of(found[0]))),
        )
    return fitting[0]


def _levels_of_series(stack: Array, affine: Array, start: int, series: Series) -> list[Level]:
    """Levels that only repeat a slice are left out. Those beyond the series have no source."""
    plane, normal = plane_of(stack, affine), series.plane.normal
    slices = dict(zip(series.levels.tolist(), series.slices, strict=True))
    levels = []
    for index in range(stack.shape[1]):
        position = affine[:3] @ (0, 0, index, 1)
        if own := slices.get(start + index):
            position += affine[:3, 2] * ((own.position - position) @ normal) / series.step
            shift = np.abs(position - own.position).max() / np.linalg.norm(plane.across)
            is_alike = plane.is_like(own.plane) and shift < 2 * SLACK
            position = np.array(own.position) if is_alike else position
            levels.append(Level(index, position, own.reference, is_alike))
        elif not 0 <= start + index < series.shape[2]:
            levels.append(Level(index, position))
    return levels


def _levels_by_sources(stack: Array, affine: Array, study: Study) -> list[Level]:
    """With the images that the members' frames name."""
    plane, inverse = plane_of(stack, affine), np.linalg.inv(affine)
    levels = {k: Level(k, affine[:3] @ (0, 0, k, 1)) for k in range(stack.shape[1])}
    for source in reversed([each for each in study.sources if each.position]):
        *aside, height = inverse[:3] @ (*source.position, 1)
        if abs(height - (index := round(height))) <= 2 * SLACK and index in levels:
            is_alike = bool(source.plane and plane.is_like(source.plane))
            is_alike &= bool(np.abs(aside).max() < SLACK)
            levels[index] = Level(index, levels[index].position, source.reference, is_alike)
    return list(levels.values())


def _check_repeats(stack: Array, start: int, series: Series) -> None:
    for level, source in series.repeats():
        own, repeated = (
            stack[:, max(k - start, 0) : max(k - start + 1, 0)] for k in (level, source)
        )
        if own.any() and not np.array_equal(own, repeated):
            raise FileError(f"the mask marks a slice that {folder_of(series)} lacks")


def _layers_and_segments(image: Image) -> tuple[Array, tuple[Segment, ...]]:
    array = image.array
    if array.ndim == 4 and image.channel_axis:
        array = np.moveaxis(array, image.channel_axis, 0)
    if array.ndim not in (2, 3, 4):
        raise FileError(f"DICOM cannot hold an array of shape {array.shape}")
    layers = {2: array[None, ..., None], 3: array[None], 4: array}[array.ndim]
    if array.dtype.kind != "f":
        segments = with_unnamed(image.segments or (), list(layers))
        return layers, segments or (Segment("Label_1", 0, 1),)
    if not 0 <= layers.min() <= layers.max() <= 1:
        raise FileError("a fractional SEG holds values from 0 to 1 only")
    if [each.layer for each in image.segments or ()] == list(range(len(layers))):
        return layers, image.segments or ()
    names = ["Share"] if len(layers) == 1 else [f"Share {k + 1}" for k in range(len(layers))]
    return layers, tuple(Segment(name, layer, 1) for layer, name in enumerate(names))


def result_of(image: Image) -> Result:
    layers, segments = _layers_and_segments(image)
    study: Study | None = image.study
    if image.affine is None:
        if study is None or not study.sources or layers.shape[3] > 1:
            raise FileError("DICOM needs a mask that has a place in the patient, and this has none")
        only = Level(0, np.empty(0), study.sources[0].reference, is_alike=True)
        return Result(layers.swapaxes(1, 3), None, segments, study, None, [only])
    affine = LPS_TO_RAS @ image.affine
    known = study.series if study else [_source_series(layers, affine, image)]
    for series in known:
        if fit := _on_series(layers, affine, series):
            stack, affine, start = fit[0].swapaxes(1, 3), *fit[1:]
            if study is None:
                _check_repeats(stack, start, series)
            own = replace(Study.of_series(series), kind=study.kind if study else "")
            levels = _levels_of_series(stack, affine, start, series)
            return Result(stack, affine, segments, own, series, levels)
    assert study is not None
    stack = layers.swapaxes(1, 3)
    return Result(stack, affine, segments, study, None, _levels_by_sources(stack, affine, study))


def citation(reference: Reference) -> Dataset:
    return new(
        ReferencedSOPClassUID=reference.sop_class,
        ReferencedSOPInstanceUID=reference.uid,
        ReferencedFrameNumber=reference.frame,
    )


def header(study: Study, sop_class: str, modality: str) -> Dataset:
    """That of a new series in the study."""
    now = datetime.datetime.now()
    date, time = now.strftime("%Y%m%d"), now.strftime("%H%M%S")
    dataset = new(
        **dict.fromkeys(REQUIRED, ""),
        SOPClassUID=sop_class,
        SOPInstanceUID=generate_uid(None),
        SeriesInstanceUID=generate_uid(None),
        Modality=modality,
        SeriesNumber=1000,
        InstanceNumber=1,
        SeriesDescription=f"Made by {MAKER}",
        SeriesDate=date,
        SeriesTime=time,
        Manufacturer=MAKER,
        ManufacturerModelName=MAKER,
        DeviceSerialNumber="0",
        SoftwareVersions=topovote.__version__,
    )
    dataset.update(copy.deepcopy(study.header))
    if dataset.get("FrameOfReferenceUID"):
        dataset.setdefault("PositionReferenceIndicator", "")
    return dataset
