"""Whose images a DICOM file belongs to, and whether several files belong together."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from pydicom import Dataset

from topovote.io._errors import FileError
from topovote.io._formats.dicom import datasets
from topovote.io._formats.dicom.series import Plane, Reference, Series

# A result must have these, if only empty.
REQUIRED = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyInstanceUID"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
_COPIED = (
    *REQUIRED,
    *("IssuerOfPatientID", "PatientAge", "PatientSize", "PatientWeight", "StudyDescription"),
    *("PatientIdentityRemoved", "DeidentificationMethod", "DeidentificationMethodCodeSequence"),
    *("FrameOfReferenceUID", "PositionReferenceIndicator", "LossyImageCompression"),
    *("LossyImageCompressionRatio", "LossyImageCompressionMethod"),
)


class Source(NamedTuple):
    """The image behind a frame. `plane` is given if both have the very same pixels."""

    reference: Reference
    position: tuple[float, ...]
    plane: Plane | None


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """What a result takes over from DICOM files. It names the patient, and so is never shown.

    Attributes:
        kind: The SOP class of the file.
        header: The attributes of the patient, the study and the frame of reference.
        frames: The frames of reference of the file and of its series.
        cited: The images that it refers to, by the id of their series.
        series: Those that were found, and on whose slices the mask lies.
        sources: What a SEG says of the image behind each frame.
        knows_step: The distance between slices is stated, and not told from their positions.
    """

    kind: str
    header: Dataset
    frames: frozenset[str]
    cited: dict[str, dict[str, Reference]] = field(default_factory=dict)
    series: tuple[Series, ...] = ()
    sources: tuple[Source, ...] = ()
    knows_step: bool = True

    @classmethod
    def of(cls, dataset: Dataset) -> "Study":
        header = Dataset()
        for keyword in filter(dataset.__contains__, _COPIED):
            header.add(dataset[keyword])
        # Text is decoded while its character set is known.
        for element in header.iterall():
            if element.VR == "PN":
                element.value = str(element.value or "")
        frames = frozenset([datasets.text(dataset, "FrameOfReferenceUID")]) - {""}
        return cls(datasets.text(dataset, "SOPClassUID"), header, frames)

    @classmethod
    def of_series(cls, series: Series) -> "Study":
        cited = {series.uid: {each.reference.uid: each.reference for each in series.slices}}
        study = cls.of(datasets.header(series.slices[0].path))
        return replace(study, cited=cited, series=(series,))

    @property
    def images(self) -> frozenset[str]:
        return frozenset().union(*self.cited.values())

    def on(self, series: Series) -> "Study":
        """With the series that it refers to, which has the last word on patient and study."""
        theirs = Study.of_series(series)
        if not self.has_patient_of(theirs):
            raise FileError(f"is of another patient than its images in {folder_of(series)}")
        return replace(joined([theirs, self]), kind=self.kind)

    def has_patient_of(self, other: "Study") -> bool:
        """By id, or by name where an id is missing. What is left empty contradicts nothing."""
        for keyword in ("PatientID", "PatientName"):
            ours, theirs = (
                datasets.text(each.header, keyword).rstrip("^") for each in (self, other)
            )
            if ours and theirs:
                return ours.casefold() == theirs.casefold()
        return True


def folder_of(series: Series) -> Path:
    return series.slices[0].path.parent


def joined(studies: Sequence[Study]) -> Study:
    """The first, with all that the others refer to."""
    cited: dict[str, dict[str, Reference]] = {}
    for study in studies:
        for name, references in study.cited.items():
            cited[name] = cited.get(name, {}) | references
    return replace(
        studies[0],
        frames=frozenset().union(*(study.frames for study in studies)),
        cited=cited,
        series=tuple(each for study in studies for each in study.series),
        sources=tuple(each for study in studies for each in study.sources),
    )


def check_together(files: Sequence[tuple[Path, Study]]) -> None:
    """Coordinates that agree by chance must not make a consensus of different patients."""
    for index, (path, study) in enumerate(files):
        for other_path, other in files[:index]:
            if not study.has_patient_of(other):
                raise FileError(f"{path}: is of another patient than {other_path}")
    ties = {path: study.frames | study.images for path, study in files}
    first = files[0][0]
    known = ties.pop(first)
    while tied := [path for path, own in ties.items() if own & known]:
        known = known.union(*map(ties.pop, tied))
    for path in ties:
        raise FileError(
            f"{path}: shares neither a frame of reference nor any cited image with {first}, so "
            "their coordinates cannot be compared"
        )
