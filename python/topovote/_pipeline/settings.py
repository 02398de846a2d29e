"""What a run is asked to do. All of it is plain data, so a case can be sent to another process."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from topovote._errors import InputError
from topovote._fusion.method import Vote
from topovote._fusion.options import PerCase
from topovote._fusion.uncertainty import MeasureName
from topovote._fusion.voters import Product
from topovote._inputs.runs import Finding
from topovote.io import Ensemble, Meaning, Reading
from topovote.io._parts import Source, files_of, path_of


class RegionFiles(PerCase):
    """Stands in a vote's options for the map of regions that each job names."""


@dataclass(frozen=True)
class Job:
    """One case.

    Attributes:
        outputs: The files of "mask", and of the maps that are asked for.
        record: Where to note what was made from what, so that a later run can resume.
        streams: Whether it is fused a block at a time, and not read whole.
        images: For a vote that needs them, the image of each member, and last the target's.
        structure_suffixes: The outputs that are folders with a file for each structure.
        series: The DICOM images that a result refers to, if its members do not cite any.
        read: Its members, if they were read ahead. They are taken out when the job starts.
    """

    name: str
    sources: tuple[Source, ...]
    outputs: dict[Product, Path]
    regions: Path | None = None
    record: Path | None = None
    problem: InputError | None = None
    streams: bool = False
    images: tuple[Path, ...] = ()
    structure_suffixes: dict[Product, str] = field(default_factory=dict)
    series: Path | None = None
    read: list[Ensemble] = field(default_factory=list)

    @property
    def files(self) -> list[Path]:
        return [file for source in self.sources for file in files_of(source)]

    @property
    def members(self) -> tuple[Path, ...]:
        return tuple(map(path_of, self.sources))


@dataclass(frozen=True)
class Settings:
    """What the cases of a run share.

    Attributes:
        meaning: What the clear cases have shown, once they have been read.
        may_wait: Whether a case in doubt is put off until then.
        measure: Whether to score the members for a summary or a report.
        resume: Whether results of an earlier run, made from other inputs or options, are redone.
    """

    vote: Vote
    reading: Reading
    meaning: Meaning | None = None
    may_wait: bool = False
    measure: bool = False
    overwrite: bool = False
    resume: bool = False
    threads: int = 1
    uncertainty_measure: MeasureName = "entropy"


@dataclass(frozen=True)
class Outcome:
    """How a case ended: "fused", "kept" from an earlier run, "failed", or "waiting" for others.

    Attributes:
        figures: Those of the summary, if they were measured.
        losses: What the members have and the result lacks, as a flag and a sentence for each.
        used_lines: Those of the label table that have found their label.
    """

    name: str
    status: str
    error: InputError | None = None
    finding: Finding | None = None
    figures: dict[str, Any] | None = None
    losses: dict[str, str] | None = None
    used_lines: frozenset[int] = frozenset()


class Waiting(Exception):
    """A case in doubt, which is read again when the others have shown what they hold."""

    def __init__(self, finding: Finding | None) -> None:
        self.finding = finding
