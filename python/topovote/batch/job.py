"""One case, from files to files."""

import contextlib
import os
from pathlib import Path
from typing import Any

from topovote.batch import records
from topovote.batch.pool import mapping
from topovote.batch.preloads import Preloads
from topovote.batch.records import Record
from topovote.batch.settings import Job, Outcome, Settings
from topovote.batch.voting import fuse
from topovote.io import FileError, Meaning, check_output, formats, read_case, stores
from topovote.io.atomic import Staging
from topovote.io.errors import cause

# The figures for a summary, and what the members were read as.
Made = tuple[dict[str, Any] | None, Meaning | None]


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
            stores.remove(_aside(present[role]))
            os.replace(present[role], _aside(present[role]))
    return is_current and ours == job.outputs.keys() and not settings.overwrite


def _fuse_whole(job: Job, settings: Settings, staging: Staging, preloads: Preloads) -> Made:
    with mapping(settings.threads) as mapper:
        ensemble = read_case(
            job.members, settings.reading, settings.meaning, mapper=mapper, loader=preloads.take
        )
    fused = fuse(ensemble, job, settings)
    for role in sorted(job.outputs, key="mask".__eq__):
        path = job.outputs[role]
        as_image = ensemble.mask_image if role == "mask" else ensemble.map_image
        formats.stage(staging, path, as_image(fused.arrays[role], path))
    return fused.quality, ensemble.meaning


def _make(job: Job, settings: Settings, start: Record, preloads: Preloads) -> Made:
    meaning: Meaning | None
    with Staging() as staging:
        if job.streams:
            from topovote.batch import streaming

            quality, meaning = streaming.fuse(job, settings, staging)
        else:
            quality, meaning = _fuse_whole(job, settings, staging, preloads)
        # Without a record, a digest only tells whether a map that is there already is the same.
        digests = {
            role: records.digest(staging.parts[path])
            for role, path in job.outputs.items()
            if job.record or (role != "mask" and os.path.lexists(path))
        }
        record = Record(start.made_from, start.outputs | digests, quality or start.quality)
        for role, path in job.outputs.items():
            if (role == "mask" and not job.record) or not record.made(role, path):
                check_output(path, overwrite=settings.overwrite)
        if job.record:
            record.save(job.record)
        formats.commit(staging)
    return quality, meaning


def _run(job: Job, settings: Settings, preloads: Preloads) -> Outcome:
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
        start = record if record and record.made_from == made_from else Record(made_from, {})
        quality, meaning = _make(job, settings, start, preloads)
    for path in job.outputs.values() if job.record else ():
        with contextlib.suppress(OSError):
            stores.remove(_aside(path))
    return Outcome(job.name, "kept" if is_done else "fused", None, quality, meaning)


def run_job(job: Job, settings: Settings, preloads: Preloads | None = None) -> Outcome:
    """Fuse one case. It writes all of its outputs, or fails and writes none."""
    try:
        return _run(job, settings, preloads or Preloads())
    except (ValueError, OSError, MemoryError) as error:
        return Outcome(job.name, "failed", cause(error))
    except Exception as error:
        # Not even a fault of ours may cost the other cases their results.
        return Outcome(job.name, "failed", f"{type(error).__name__}: {cause(error)}")
