"""One case, from files to files."""

import contextlib
import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from topovote._errors import AmbiguousError, InputError, Option
from topovote._fusion.voters import Product
from topovote._pipeline import losses, quality, records
from topovote._pipeline.case import Fused, fuse_case
from topovote._pipeline.images import read_images
from topovote._pipeline.outputs import images_to_write, structures_to_write, wait_if_in_doubt
from topovote._pipeline.records import Record
from topovote._pipeline.settings import Job, Outcome, Settings, Waiting
from topovote._runtime import in_threads
from topovote.io import Ensemble, FileError, check_output, read_case
from topovote.io import _files as files
from topovote.io import _stores as stores
from topovote.io._atomic import Staging, remove_parts
from topovote.io._errors import as_error
from topovote.io._image import Array
from topovote.io._pieces import Piece
from topovote.io._sources.absence import is_marked, vanishing
from topovote.io._sources.structures import files_at_once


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


def read_and_fuse(
    job: Job, settings: Settings, products: Collection[Product]
) -> tuple[Ensemble, Fused]:
    """Reads the members of a job whole, with its regions and images if it has any."""
    limit, threads = settings.reading.max_bytes, settings.threads
    reading = replace(settings.reading, series=job.series) if job.series else settings.reading
    ensemble = read_case(job.sources, reading, settings.meaning, threads=threads)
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
                _clear_the_way(job, settings, record, made_from)
        raise problem

    is_done = _clear_the_way(job, settings, record, made_from)
    if record and is_done and (quality.is_current(record.quality) or not settings.measure):
        outcome = Outcome(job.name, "kept", None, record.finding, record.quality, record.losses)
    else:
        start = record if record and record.made_from == made_from else Record(made_from, {})
        outcome = replace(_make(job, settings, start), status="kept" if is_done else "fused")
    for path in _files(job, record).values() if job.record else ():
        with contextlib.suppress(OSError):
            stores.remove(records.set_aside_as(path))
    return outcome


def _files(job: Job, record: Record | None) -> dict[str, Path]:
    """The outputs by their keys in a record. Which structures have files only a record can say."""
    files: dict[str, Path] = {
        p: f for p, f in job.outputs.items() if p not in job.structure_suffixes
    }
    for product in job.structure_suffixes:
        keys = [key for key in (record.outputs if record else ()) if key.startswith(f"{product}/")]
        files |= {key: job.outputs[product] / Path(key).name for key in keys}
    return files


def _staged(job: Job, staging: Staging) -> dict[str, Path]:
    folders = {job.outputs[product]: product for product in job.structure_suffixes}
    inside = (path for path in staging.parts if path.parent in folders)
    return _files(job, None) | {f"{folders[path.parent]}/{path.name}": path for path in inside}


def _clear_the_way(job: Job, settings: Settings, record: Record | None, made_from: str) -> bool:
    """Deal with outputs that exist. True if they are all there and up to date."""
    outputs = _files(job, record)
    present = {product: path for product, path in outputs.items() if os.path.lexists(path)}
    ours = {product for product, path in present.items() if record and record.made(product, path)}
    is_current = record is not None and record.made_from == made_from
    for product, path in present.items():
        if product in ours and not (is_current or settings.resume or settings.overwrite):
            raise FileError(
                f"{path}: already exists, made from other inputs or options or by another release "
                "(redo such results with ",
                Option("resume", True),
                ", or all with ",
                Option("overwrite", True),
                ")",
            )
        # The mask is put in place last, so without a record only it shows that a run finished.
        if product not in ours and (job.record or product == "mask"):
            check_output(path, overwrite=settings.overwrite)
    if not is_current:
        # If this case now fails, its old result must neither pass for a new one nor be lost.
        for path in (present[product] for product in ours):
            stores.remove(records.set_aside_as(path))
            os.replace(path, records.set_aside_as(path))
    has_all = ours == outputs.keys() and {key.split("/")[0] for key in ours} == job.outputs.keys()
    return is_current and has_all and not settings.overwrite


def _make(job: Job, settings: Settings, start: Record) -> Outcome:
    """Fuses the case, and puts its outputs in place after the record that vouches for them."""
    # A lock for each of many structures would use up the open files, and the folder is claimed.
    with Staging(are_locked=not job.structure_suffixes) as staging:
        if job.streams:
            from topovote._pipeline import streaming

            outcome = streaming.fuse(job, settings, staging)
        else:
            outcome = _fuse_whole(job, settings, staging)
        # Without a record, a digest only tells whether a map that is there already is the same.
        staged = _staged(job, staging)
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


def _refuse_vanished(ensemble: Ensemble, mask: Array) -> None:
    """Of two members, the one that does not list a structure may have voted it away."""
    if ensemble.missing or len(ensemble.unlisted) != 2 or not any(ensemble.unlisted):
        return
    layers = list(mask) if len(ensemble.stacks) > 1 else [mask]
    for index, unlisted in enumerate(ensemble.unlisted):
        for segment in unlisted:
            drawn, fused = ensemble.stacks[segment.layer][1 - index], layers[segment.layer]
            if is_marked(drawn, segment) and not is_marked(fused, segment):
                raise vanishing(segment, [ensemble.paths[index]], 2)


def _stage_structures(
    ensemble: Ensemble, pieces: dict[Path, Piece], staging: Staging, threads: int
) -> None:
    template = ensemble.template

    def stage(path: Path) -> None:
        files.stage(staging, path, template.structure_image(pieces[path], path))

    remove_parts(pieces)
    in_threads(stage, list(pieces), files_at_once(ensemble.stacks[0][0].size, threads))


def _fuse_whole(job: Job, settings: Settings, staging: Staging) -> Outcome:
    vote, threads = settings.vote, settings.threads
    ensemble, fused = read_and_fuse(job, settings, job.outputs)
    _refuse_vanished(ensemble, fused.images["mask"])
    _stage_structures(ensemble, structures_to_write(ensemble, fused, job), staging, threads)
    for path, image in images_to_write(ensemble, fused, job).items():
        files.stage(staging, path, image)
    figures = fused.counts and quality.figures(ensemble, fused.counts, vote, fused.support)
    lost = losses.in_memory(ensemble, vote, fused.images["mask"], threads)
    return Outcome(job.name, "fused", None, ensemble.finding, figures, lost)
