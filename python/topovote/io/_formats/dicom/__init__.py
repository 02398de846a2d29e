"""DICOM segmentations (SEG), structure sets (RTSTRUCT) and the images that they refer to."""

from pathlib import Path
from typing import IO

from topovote._errors import Option
from topovote.io._errors import FileError
from topovote.io._formats import dicom_classes as classes
from topovote.io._image import Image

try:
    from topovote.io._formats.dicom import (
        datasets,
        finding,
        rt_reading,
        rt_writing,
        scans,
        seg_reading,
        seg_writing,
    )
except ModuleNotFoundError as error:
    if error.name not in ("pydicom", "highdicom"):
        raise
    raise FileError("DICOM needs an extra: pip install 'topovote[dicom]'") from None


def read(path: Path, max_bytes: int, series: Path | None = None) -> Image:
    if series is not None and not series.exists():
        raise FileError(Option("series"), f" names {series}, which does not exist")
    with datasets.discreetly():
        if path.is_dir():
            return scans.read(finding.only_series(path), max_bytes)
        dataset = datasets.load(path, max_bytes)
        if dataset.SOPClassUID == classes.STRUCTURE_SET:
            return rt_reading.read(dataset, series, max_bytes)
        if dataset.SOPClassUID in classes.MASKS:
            return seg_reading.read(dataset, series, max_bytes)
        return scans.read(finding.only_series(path), max_bytes)


def structure_names(path: Path) -> dict[int, str]:
    """By their numbers, from the header alone."""
    with datasets.discreetly():
        header = datasets.header(path)
        rois = datasets.items(header, "StructureSetROISequence")
        segments = datasets.items(header, "SegmentSequence")
        return {int(roi.ROINumber): datasets.text(roi, "ROIName") for roi in rois} | {
            int(each.SegmentNumber): datasets.text(each, "SegmentLabel") for each in segments
        }


def read_cited(root: Path, mask: Image, max_bytes: int) -> Image | None:
    """The series under `root` that a DICOM mask refers to."""
    with datasets.discreetly():
        series, _ = finding.cited_series(root, mask.study.images)
        return scans.read(series, max_bytes) if series else None


def write(file: IO[bytes], suffix: str, image: Image) -> None:
    is_like_contours = image.study and image.study.kind == classes.STRUCTURE_SET
    is_map = image.array.dtype.kind == "f"
    as_contours = suffix == ".rt.dcm" or (suffix == ".dcm" and is_like_contours and not is_map)
    with datasets.discreetly("a value in the header of its source cannot be copied"):
        (rt_writing if as_contours else seg_writing).write(file, image)
