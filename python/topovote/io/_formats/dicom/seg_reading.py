"""A SEG, whether binary, fractional or a label map."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.pixels.processing import apply_color_lut

from topovote._boxes import box_of
from topovote.io._errors import FileError
from topovote.io._formats.dicom import finding, seg_grid
from topovote.io._formats.dicom.datasets import damaged, first, items, text
from topovote.io._formats.dicom.layers import Layers, Patch, as_image
from topovote.io._formats.dicom.pixels import Frames
from topovote.io._formats.dicom.series import Groups, Reference
from topovote.io._formats.dicom.study import Source, Study
from topovote.io._formats.dicom.terms import Terms, from_lab
from topovote.io._image import Array, Image, Segment
from topovote.io._streams import check_size

BACKGROUND = "DCM^125040^Background"


def _reference(item: Dataset) -> Reference:
    frame = item.get("ReferencedFrameNumber")
    names = text(item, "ReferencedSOPInstanceUID"), text(item, "ReferencedSOPClassUID")
    return Reference(*names, int(frame) if isinstance(frame, int) else None)


def _study(dataset: Dataset, groups: Groups, positions: Array) -> Study:
    plane = groups.plane(0) if positions.size else None
    cited = {
        text(series, "SeriesInstanceUID"): {
            each.uid: each for each in map(_reference, items(series, "ReferencedInstanceSequence"))
        }
        for series in items(dataset, "ReferencedSeriesSequence")
    }
    # The frames of all segments at one place have one source.
    places = {tuple(position): index for index, position in enumerate(positions.tolist())}
    sources = []
    for place, index in places.items() if plane else [((), k) for k in range(len(positions))]:
        if item := first(groups.of(index, "DerivationImageSequence"), "SourceImageSequence"):
            is_alike = text(item, "SpatialLocationsPreserved") == "YES"
            sources.append(Source(_reference(item), place, plane if is_alike else None))
    listed = frozenset().union(*cited.values())
    unlisted = {own.uid: own for own, *_ in sources if own.uid not in listed}
    return replace(Study.of(dataset), cited=cited | {"": unlisted}, sources=tuple(sources))


def _segments(dataset: Dataset) -> list[Segment]:
    segments = []
    for item in dataset.SegmentSequence:
        number = int(item.SegmentNumber)
        terms = Terms.read(item, "SegmentedPropertyTypeCodeSequence")
        rgb = from_lab(item.get("RecommendedDisplayCIELabValue"))
        if "RedPaletteColorLookupTableData" in dataset:
            entry = apply_color_lut(np.array([number]), dataset)[0]
            rgb = (entry[:3] / np.iinfo(entry.dtype).max * 255).round().tolist()
        name = text(item, "SegmentLabel") or terms.type.rpartition("^")[2] or f"Label_{number}"
        segments.append(Segment(name, 0, number, terms.fields(rgb)))
    if len({segment.value for segment in segments}) < len(segments):
        raise damaged("two of its segments have one number")
    return segments


def _above_zero(segments: Sequence[Segment]) -> list[int]:
    """Their values, with a new one for a structure that has the number 0."""
    spare = 1 + max((segment.value for segment in segments), default=0)
    return [segment.value or spare for segment in segments]


def _label_map(
    dataset: Dataset, frames: Frames, levels: Array, shape: Sequence[int], max_bytes: int
) -> tuple[Array, list[Segment]]:
    ends = [dataset.get(f"PixelPadding{name}") for name in ("Value", "RangeLimit")]
    ends = [end for end in ends if end is not None]
    padding = range(min(ends, default=0), max(ends, default=-1) + 1)

    def is_background(segment: Segment) -> bool:
        is_coded = Terms.of(segment).type.startswith(BACKGROUND.rpartition("^")[0])
        is_named = not segment.value and segment.name.casefold() == "background"
        return is_coded or is_named or segment.value in padding

    listed = _segments(dataset)
    kept = [segment for segment in listed if not is_background(segment)]
    values = _above_zero(kept)
    table = np.arange(2 ** (8 * min(frames.dtype.itemsize, 2)))
    table[[*padding, *(segment.value for segment in listed)]] = 0
    table[[segment.value for segment in kept]] = values
    table = table.astype(np.min_scalar_type(table.max()))
    check_size(shape, table.dtype, max_bytes)
    volume = np.zeros(shape[::-1], table.dtype)
    if len(set(levels.tolist())) < len(levels):
        raise FileError("has several frames at one place, such as times; keep one")
    for index, level in enumerate(levels):
        table.take(frames[index], out=volume[level])
    return volume[None], [replace(s, value=value) for s, value in zip(kept, values, strict=True)]


def _frames_of(segments: Sequence[Segment], groups: Groups, levels: Array) -> list[dict[int, int]]:
    """For each segment, its frame at each level."""
    found: dict[int, dict[int, int]] = defaultdict(dict)
    for index, level in enumerate(levels.tolist()):
        number = groups.of(index, "SegmentIdentificationSequence").ReferencedSegmentNumber
        if found[number].setdefault(level, index) != index:
            raise FileError("has several frames of a segment at one place, such as times; keep one")
    if found.keys() - {segment.value for segment in segments}:
        raise damaged("a frame is of no known segment")
    return [found[segment.value] for segment in segments]


def _by_segment(
    dataset: Dataset, frames: Frames, levels: Array, shape: Sequence[int], max_bytes: int
) -> tuple[Array, list[Segment]]:
    segments = _segments(dataset)
    owned = _frames_of(segments, Groups(dataset), levels)
    values = _above_zero(segments)
    layers = Layers(shape, values, max_bytes)
    is_fractional = text(dataset, "SegmentationType") == "FRACTIONAL"
    full = int(dataset.MaximumFractionalValue) if is_fractional else 0
    # Some programs store plain masks as fractions.
    if full and any(((frames[k] != 0) & (frames[k] != full)).any() for k in range(len(frames))):
        check_size([len(segments), *shape], np.float32, max_bytes)
        stack = np.zeros((len(segments), *shape[::-1]), np.float32)
        for volume, own in zip(stack, owned, strict=True):
            for level, index in own.items():
                if (frame := frames[index]).max() > full:
                    raise damaged("a fraction is above its stated maximum")
                np.divide(frame, np.float32(full), out=volume[level])
        return stack, [replace(each, layer=k, value=1) for k, each in enumerate(segments)]
    painted = []
    for segment, value, own in zip(segments, values, owned, strict=True):
        patches: list[Patch] = []
        for level, index in own.items():
            box = box_of(frame := frames[index])
            patches.append(((level, *box), frame[box] != 0))
        painted.append(replace(segment, layer=layers.add(value, patches), value=value))
    return layers.stacked(), painted


def _stacking(
    groups: Groups, positions: Array, study: Study, root: Path | None
) -> tuple[seg_grid.Stacking, Study]:
    """The study comes back with the series, if that is under `root`."""
    plane = groups.plane(0)
    if not all(plane.is_like(groups.plane(index)) for index in range(len(positions))):
        raise FileError("its frames differ in orientation or pixel spacing")
    # Only where each frame has an image to itself do the cited images count the slices.
    named = {each.reference.uid for each in study.sources}
    count = len(study.images) if len(named) == len(np.unique(positions, axis=0)) else 0
    series, absent = None, 0
    if root and study.images:
        series, absent = finding.cited_series(root, study.images)
    elif root and len(found := list(finding.all_series(root, study.frames))) == 1:
        series = found[0]
    fit = None
    if series and (series.is_even or not absent):
        fit = seg_grid.on_series(positions, plane, groups.measure("SpacingBetweenSlices"), series)
    if series:
        study = replace(study.on(series), series=(series,) if fit else ())
    return fit or seg_grid.by_itself(positions, plane, groups, count), study


def read(dataset: Dataset, root: Path | None, max_bytes: int) -> Image:
    frames, groups = Frames(dataset), Groups(dataset)
    if "TotalPixelMatrixRows" in dataset and not groups.position(0).size:
        raise FileError("is the SEG of a microscope slide, which is not read")
    if len(groups.own) != len(frames):
        raise damaged("it does not describe each of its frames")
    positions = np.array([groups.position(index) for index in range(len(frames))])
    study = _study(dataset, groups, positions)
    if positions.size:
        stacking, study = _stacking(groups, positions, study, root)
    elif len({source.reference for source in study.sources}) == 1:
        # Radiographs and the like have no place in the patient.
        stacking = seg_grid.Stacking(np.zeros(len(frames), int), 1, None)
    else:
        raise FileError("its frames have no positions, and are not of one image")
    shape = (*frames.shape[::-1], stacking.depth)
    decode = _label_map if text(dataset, "SegmentationType") == "LABELMAP" else _by_segment
    stack, segments = decode(dataset, frames, stacking.levels, shape, max_bytes)
    study = replace(study, knows_step=stacking.knows_step)
    image = as_image(stack, stacking.affine, study, segments)
    return seg_grid.with_extent_of(study.series[0], image, max_bytes) if study.series else image
