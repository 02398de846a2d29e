"""One case, from files to files."""

import contextlib
import os
from collections.abc import Collection
from dataclasses import replace

from topovote._errors import AmbiguousError, InputError
from topovote._fusion.voters import Product
from topovote._pipeline import losses, quality, records
from topovote._pipeline.case import Fused, fuse_case
from topovote._pipeline.existing import clear_the_way, recorded_files, staged_files
from topovote._pipeline.images import read_images
from topovote._pipeline.outputs import images_to_write, stage_structures, wait_if_in_doubt
from topovote._pipeline.records import Record
from topovote._pipeline.settings import Job, Outcome, Settings, Waiting
from topovote.io import Ensemble, FileError, check_output, read_case
from topovote.io import _files as files
from topovote.io import _stores as stores
from topovote.io._atomic import Staging
from topovote.io._errors import as_error
from topovote.io._sources.absence import refuse_vanished


def run_job(job: Job, settings: Settings) -> Outcome:
    """Fuse one case. It writes all of its outputs, or it fails or waits and writes none."""
    try:
        return _run(job, settings)
    except Waiting as waiting:
        return Outcome(job.name, "waiting", finding=waiting.finding)
    except (ValueError, OSError, MemoryError) as error:
        if settings.may_wait and isinstance(error, AmbiguousError):
            return Outcome(job.name, "waiting")
        return Outcome(job.name, "failed", as_error(error))
    except Exception as error:
        # Not even a fault of ours may cost the other cases their results.
        return Outcome(job.name, "failed", as_error(error).after(f"{type(error).__name__}: "))
    finally:
        job.read.clear()


def read_members_of(job: Job, settings: Settings) -> Ensemble:
    reading = replace(settings.reading, series=job.series) if job.series else settings.reading
    return read_case(job.sources, reading, settings.meaning, threads=settings.threads)


def read_and_fuse(
    job: Job, settings: Settings, products: Collection[Product]
) -> tuple[Ensemble, Fused]:
    """Reads the members of a job whole, with its regions and images if it has any."""
    limit, threads = settings.reading.max_bytes, settings.threads
    ensemble = job.read.pop() if job.read else read_members_of(job, settings)
    wait_if_in_doubt(ensemble, job, settings)
    regions = None if job.regions is None else ensemble.read_aligned(job.regions, max_bytes=limit)
    return ensemble, fuse_case(
        ensemble,
        settings.vote,
        products,
        regions=regions,
        images=read_images(ensemble, job.images, limit, threads),
        measure=settings.measure,
        uncertainty_measure=settings.uncertainty_measure,
        threads=threads,
    )


def _run(job: Job, settings: Settings) -> Outcome:
    record = records.load(job.record)
    problem: InputError | None = job.problem
    made_from = ""
    if job.record and not problem:
        try:
            made_from = records.fingerprint(job, settings)
        except FileError as error:
            problem = error
    if problem:
        if settings.resume or settings.overwrite:
            with contextlib.suppress(FileError):
                clear_the_way(job, settings, record, made_from)
        raise problem

    is_done = clear_the_way(job, settings, record, made_from)
    if record and is_done and (quality.is_current(record.quality) or not settings.measure):
        outcome = Outcome(job.name, "kept", None, record.finding, record.quality, record.losses)
    else:
        start = record if record and record.made_from == made_from else Record(made_from, {})
        outcome = replace(_make(job, settings, start), status="kept" if is_done else "fused")
    for path in recorded_files(job, record).values() if job.record else ():
        with contextlib.suppress(OSError):
            stores.remove(records.set_aside_as(path))
    return outcome


def _make(job: Job, settings: Settings, start: Record) -> Outcome:
    """Fuses the case, and puts its outputs in place after the record that vouches for them."""
    # A lock for each of many structures would use up the open files, and the folder is claimed.
    with Staging(are_locked=not (job.record and job.structure_suffixes)) as staging:
        if job.streams:
            from topovote._pipeline import streaming

            outcome = streaming.fuse(job, settings, staging)
        else:
            outcome = _fuse_whole(job, settings, staging)
        # Without a record, a digest only tells whether a map that is there already is the same.
        staged = staged_files(job, staging)
        digests = {
            product: records.digest(staging.parts[path])
            for product, path in staged.items()
            if job.record or (product != "mask" and os.path.lexists(path))
        }
        figures = outcome.figures or start.quality
        outputs = start.outputs | digests
        record = Record(start.made_from, outputs, figures, outcome.finding, outcome.losses)
        for product, path in staged.items():
            if (product == "mask" and not job.record) or not record.made(product, path):
                check_output(path, overwrite=settings.overwrite)
        if job.record:
            record.save(job.record)
        files.commit(staging)
    return outcome


def _fuse_whole(job: Job, settings: Settings, staging: Staging) -> Outcome:
    vote, threads = settings.vote, settings.threads
    ensemble, fused = read_and_fuse(job, settings, job.outputs)
    refuse_vanished(ensemble, fused.images["mask"])
    stage_structures(ensemble, fused, job, staging, threads)
    for path, image in images_to_write(ensemble, fused, job).items():
        files.stage(staging, path, image)
    figures = fused.counts and quality.figures(ensemble, fused.counts, vote, fused.support)
    lost = losses.in_memory(ensemble, vote, fused.images["mask"], threads)
    return Outcome(
        job.name,
        "fused",
        None,
        ensemble.finding,
        figures,
        lost,
        ensemble.layout.used_lines,
    )
