"""What each result was made from. A record is written before the files that it describes."""

import hashlib
import json
import stat
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import topovote
from topovote.batch.settings import Job, Settings
from topovote.io import FileError
from topovote.io.atomic import Staging
from topovote.io.cases import sources
from topovote.io.errors import reading
from topovote.io.tables import json_bytes

FOLDER = ".topovote"
VERSION = 1


@dataclass(frozen=True)
class Record:
    """The digest of inputs and options, and of each output, by role."""

    made_from: str
    outputs: dict[str, str]
    quality: dict[str, Any] | None = None

    def made(self, role: str, path: Path) -> bool:
        return path.exists() and self.outputs.get(role) == digest(path)

    def save(self, path: Path) -> None:
        # A record that a power cut damages vouches for nothing, which is safe.
        with Staging() as staging:
            with staging.open(path, durable=False) as file:
                file.write(json_bytes({"version": VERSION, **asdict(self)}))
            staging.commit()


def load(path: Path | None) -> Record | None:
    """None for a record that is missing or damaged: it then vouches for nothing."""
    try:
        stored = json.loads(path.read_bytes()) if path else {}
        version = int(stored["version"])
        if version == VERSION:
            return Record(stored["made_from"], dict(stored["outputs"]), stored["quality"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
    raise FileError(f"{path}: is from a later topovote (record version {version}); upgrade")


def digest(path: Path) -> str:
    with reading(path):
        if path.is_dir():
            return digest_of({part.name: digest(part) for part in path.iterdir()})
        if not stat.S_ISREG(path.stat().st_mode):
            # Opening a pipe would wait for ever.
            raise FileError("is not a regular file")
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def digest_of(facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()


def _given(options: dict[str, Any]) -> dict[str, Any]:
    """Leaves out defaults, so that an option added later does not change a digest."""
    unset: tuple[Any, ...] = (None, False, (), {})
    return {
        name: value
        for name, value in options.items()
        if not any(type(value) is type(each) and value == each for each in unset)
    }


def options_of(settings: Settings) -> dict[str, Any]:
    """All that decides a result, apart from the files."""
    vote = asdict(settings.vote)
    options = vote.pop("options") | vote | asdict(settings.reading)
    del options["max_bytes"]
    if radius := settings.vote.radius:
        options["radius"] = str(radius)
    if "recipe" in options:
        options["recipe"] = digest_of(options["recipe"])
    if options.pop("objects"):
        options["regions"] = "objects"
    return _given(options) | ({"ramp": None} if options.get("ramp", ()) is None else {})


def fingerprint(job: Job, settings: Settings) -> str:
    """Changes with the inputs' content, the options and the release, but not with any path."""
    files = [sources(path) for path in job.members] + [(job.regions,)] * (job.regions is not None)
    meaning = settings.meaning
    return digest_of(
        {
            "topovote": topovote.__version__,
            "inputs": [[digest(path) for path in each if path] for each in files],
            "options": options_of(settings),
            "meaning": meaning and (meaning.kind, meaning.binary_members, meaning.has_shades),
        }
    )
