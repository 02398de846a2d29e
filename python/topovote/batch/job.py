"""One case, from files to files."""

import contextlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from topovote.batch import records
from topovote.batch.records import Record
from topovote.batch.settings import Job, Outcome, Settings
from topovote.batch.voting import Fused, fuse
from topovote.io import Ensemble, FileError, check_output, read_case
from topovote.io.atomic import Staging
from topovote.io.errors import cause
from topovote.io.formats import encode


def _aside(path: Path) -> Path:
    return path.with_name(f".{path.name}.outdated")


def _clear_the_way(job: Job, settings: Settings, record: Record | None, made_from: str) -> bool:
    """Deal with outputs that exist. True if they are all there and up to date."""
    present = {role: path for role, path in job.outputs.items() if os.path.lexists(path)}
    ours = {role for role, path in present.items() if record and record.made(role, path)}
    is_current = record is not None and record.made_from == made_from
    for role, path in present.items():
        if role in ours and not (is_current or settings.resume or settings.overwrite):
            raise FileError(
                f"{path}: already exists, made from other inputs or options (redo such results "
                "with --resume, or all with --overwrite)"
            )
        # The mask is put in place last, so without a record only it shows that a run finished.
        if role not in ours and (job.record or role == "mask"):
            check_output(path, overwrite=settings.overwrite)
    if not is_current:
        # If this case now fails, its old result must neither pass for a new one nor be lost.
        for role in ours:
            os.replace(present[role], _aside(present[role]))
    return is_current and ours == job.outputs.keys() and not settings.overwrite


def _write(job: Job, settings: Settings, ensemble: Ensemble, fused: Fused, start: Record) -> None:
    with Staging() as staging:
        for role in sorted(job.outputs, key="mask".__eq__):
            path = job.outputs[role]
            image = (ensemble.mask_image if role == "mask" else ensemble.map_image)(
                fused.arrays[role], path
            )
            with staging.open(path) as file:
                encode(file, path, image)
        digests = {role: records.digest(staging.parts[path]) for role, path in job.outputs.items()}
        record = Record(start.made_from, start.outputs | digests, fused.quality or start.quality)
        for role, path in job.outputs.items():
            if (role == "mask" and not job.record) or not record.made(role, path):
                check_output(path, overwrite=settings.overwrite)
        if job.record:
            record.save(job.record)
        staging.commit()


def _run(job: Job, settings: Settings) -> Outcome:
    record = records.load(job.record)
    problem: Exception | None = FileError(job.problem) if job.problem else None
    made_from = ""
    try:
        if job.record and not problem:
            made_from = records.fingerprint(job, settings)
    except FileError as error:
        problem = error
    if problem:
        if settings.resume or settings.overwrite:
            with contextlib.suppress(FileError):
                _clear_the_way(job, settings, record, made_from)
        raise problem
    is_done = _clear_the_way(job, settings, record, made_from)
    quality: dict[str, Any] | None = record.quality if record else None
    meaning = settings.meaning
    if not is_done or (settings.measure and quality is None):
        with ThreadPoolExecutor(settings.threads) as pool:
            mapper = pool.map if settings.threads > 1 else map
            ensemble = read_case(job.members, settings.reading, settings.meaning, mapper=mapper)
        fused = fuse(ensemble, job, settings)
        start = record if record and record.made_from == made_from else Record(made_from, {})
        _write(job, settings, ensemble, fused, start)
        quality, meaning = fused.quality, ensemble.meaning
    for path in job.outputs.values() if job.record else ():
        with contextlib.suppress(OSError):
            _aside(path).unlink()
    return Outcome(job.name, "kept" if is_done else "fused", None, quality, meaning)


def run_job(job: Job, settings: Settings) -> Outcome:
    """Fuse one case. It writes all of its outputs, or fails and writes none."""
    try:
        return _run(job, settings)
    except (ValueError, OSError, MemoryError) as error:
        return Outcome(job.name, "failed", cause(error))
    except Exception as error:
        # Not even a fault of ours may cost the other cases their results.
        return Outcome(job.name, "failed", f"{type(error).__name__}: {cause(error)}")
