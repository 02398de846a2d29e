"""What each result was made from. A record is written before the files that it describes."""

import hashlib
import json
import math
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import topovote
from topovote._inputs.runs import Finding
from topovote._pipeline.radius import Radius
from topovote._pipeline.settings import Job, RegionFiles, Settings
from topovote.io import FileError, Reading
from topovote.io._atomic import Staging
from topovote.io._cases import sources
from topovote.io._errors import reading
from topovote.io._formats.table import is_dicom
from topovote.io._parts import Parts
from topovote.io._tables import json_bytes

FOLDER = ".topovote"
VERSION = 1


@dataclass(frozen=True)
class Record:
    """The digest of inputs and options, and of each output, by product; and how the case went."""

    made_from: str
    outputs: dict[str, str]
    quality: dict[str, Any] | None = None
    finding: Finding | None = None
    losses: dict[str, str] | None = None

    def made(self, product: str, path: Path) -> bool:
        return path.exists() and self.outputs.get(product) == digest(path)

    def save(self, path: Path) -> None:
        with Staging() as staging:
            with staging.open(path, is_record=True) as file:
                # On one line, as Python takes several times as long to write indented JSON.
                file.write(json_bytes({"version": VERSION, **vars(self)}, indent=None))
            staging.commit()


def load(path: Path | None) -> Record | None:
    """None for a record that is missing or damaged: it then vouches for nothing."""
    try:
        stored = json.loads(path.read_bytes()) if path else {}
        version = int(stored["version"])
        if version == VERSION:
            finding = stored.get("finding") and Finding(*stored["finding"])
            outputs, losses = dict(stored["outputs"]), stored.get("losses")
            return Record(stored["made_from"], outputs, stored["quality"], finding, losses)
    except (OSError, ValueError, KeyError, TypeError):
        return None
    raise FileError(f"{path}: is from a later topovote (record version {version}); upgrade")


def set_aside_as(path: Path) -> Path:
    """Where an outdated result waits while its case is redone."""
    return path.with_name(f".{path.name}.outdated")


def digest(path: Path) -> str:
    with reading(path):
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            return digest_of({part.name: digest(part) for part in path.iterdir()})
        if not stat.S_ISREG(mode):
            # Opening a pipe would wait for ever.
            raise FileError("is not a regular file")
        with open(path, "rb", buffering=0) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def digest_of(facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()


def _given(reading: dict[str, Any]) -> dict[str, Any]:
    """Leaves out defaults, so that an option added later does not change a digest."""
    defaults = vars(Reading())
    return {name: value for name, value in reading.items() if value != defaults[name]}


def options_of(settings: Settings) -> dict[str, Any]:
    """All that decides a result, apart from the files."""
    vote, reading = settings.vote, dict(vars(settings.reading))
    del reading["max_bytes"], reading["series"]
    if settings.reading.labels:
        reading["labels"] = digest_of(settings.reading.labels.content)
    if settings.reading.grid_file:
        reading["resample"] = settings.reading.grid_file.name
    if reading["abstain"] is not None and not math.isfinite(reading["abstain"]):
        reading["abstain"] = str(reading["abstain"])
    options = {
        name: str(value) if isinstance(value, Radius) else value
        for name, value in vote.options.items()
        if not isinstance(value, RegionFiles)
    }
    if settings.uncertainty_measure != "entropy":
        options["uncertainty_measure"] = settings.uncertainty_measure
    if vote.origin:
        options |= {"recipe": digest_of(vote.origin.fields), "order": vote.origin.order}
    return options | {"method": vote.method.name} | _given(reading)


def fingerprint(job: Job, settings: Settings) -> str:
    """Changes with the inputs' content, the options and the release, but not with any path."""
    files = list(map(sources, job.sources))
    # DICOM members name their images by unique ids, and others take theirs from the series.
    cites = any(map(is_dicom, job.outputs.values())) and not any(map(is_dicom, job.files))
    series = (job.series or settings.reading.series) if cites else None
    others = job.regions, *job.images, settings.reading.grid_file, series
    files += [(path,) for path in others if path]
    # In files of their own structures have no numbers, so a new one leaves other cases as they are.
    structures = [
        [
            (part.structure, part.pick, "mask" in job.structure_suffixes or part.number)
            for part in own
        ]
        for own in (source.parts for source in job.sources if isinstance(source, Parts))
    ]
    numberings = [
        each.numbering for each in job.sources if isinstance(each, Parts) and each.numbering
    ]
    return digest_of(
        {
            "topovote": topovote.__version__,
            "inputs": [[digest(path) for path in each] for each in files],
            "options": options_of(settings),
        }
        | ({"structures": structures} if structures else {})
        | ({"numbering": numberings[0]} if numberings else {})
    )
