"""From cases to jobs: where each output goes, checked before anything is read or written."""

import contextlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from topovote.batch import records
from topovote.batch.settings import Job
from topovote.io import Case, FileError
from topovote.io.atomic import check_output
from topovote.io.cases import list_cases, pick, sources
from topovote.io.formats import READ_ONLY, format_of, suffix_of
from topovote.io.stores import is_folder


def _identity(path: Path) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None


def _suffix(case: Case, role: str, wanted: str | None) -> str:
    """That of the first member, where its format can hold the output."""
    files = sources(case.paths[0])
    if role == "probability" and len(files) > 1:
        return ".npz"
    own = suffix_of(files[0])
    suffix = wanted or (".png" if own in READ_ONLY else files[0].name[-len(own) :])
    if role == "mask":
        return suffix
    return {".seg.nrrd": ".nrrd", ".pbm": ".pgm"}.get(suffix.lower(), suffix)


def plan_file(case: Case, outputs: Mapping[str, Path], regions: Path | None) -> Job:
    for path in outputs.values():
        if is_folder(path):
            raise FileError(f"{path}: is a folder; members that are files make one output file")
        format_of(path, writing=True)
    return Job(case.name, case.paths, dict(outputs), regions)


def plan_folders(
    cases: Sequence[Case],
    members: Sequence[Path],
    outputs: Mapping[str, Path],
    regions: Path | None,
    suffix: str | None,
) -> list[Job]:
    inputs = {_identity(path) for path in (*members, regions) if path} - {None}
    for folder in outputs.values():
        if _identity(folder) in inputs:
            raise FileError(f"{folder}: is an input, and inputs are never overwritten")
        if not is_folder(folder) and (os.path.lexists(folder) or suffix_of(folder)):
            raise FileError(
                f"{folder}: members that are folders need an output folder; to fuse the files "
                f"in a folder into one, name them: {members[0] / '*'}"
            )
    region_files = list_cases(regions) if regions and is_folder(regions) else None
    jobs = []
    for case in cases:
        record = outputs["mask"] / records.FOLDER / f"{case.name}.json"
        job = Job(case.name, case.paths, {}, regions, record, case.problem)
        try:
            if case.paths:
                names = {role: case.name + _suffix(case, role, suffix) for role in outputs}
                job = replace(job, outputs={role: outputs[role] / names[role] for role in outputs})
            if regions and region_files is not None:
                job = replace(job, regions=pick(case.name, regions, region_files))
        except FileError as error:
            job = replace(job, problem=job.problem or str(error))
        jobs.append(job)
    return jobs


def check_targets(jobs: Sequence[Job], others: Iterable[Path] = ()) -> list[Path]:
    """All output paths, once it is sure that none is an input or is written twice."""
    inputs = {
        _identity(source): source
        for job in jobs
        for path in (*job.members, job.regions)
        if path
        for source in sources(path)
    }
    targets = [*(path for job in jobs for path in job.outputs.values()), *others]
    # A zarr store is a folder, so it can hold an input, or be an input that holds the output.
    stores = {source.resolve(): source for source in inputs.values() if source.is_dir()}
    replaces_folders = any(path.is_dir() for path in targets)
    holders = {
        above: source
        for source in (inputs.values() if replaces_folders else ())
        for above in source.resolve().parents
    }
    seen = set()
    for path in targets:
        if stores or holders:
            place = path.resolve()
            for source in filter(None, (holders.get(place), *map(stores.get, place.parents))):
                raise FileError(f"{path}: overlaps {source}, and inputs are never overwritten")
        if (identity := _identity(path)) is not None:
            check_output(path, [inputs[identity]] if identity in inputs else [], overwrite=True)
        if (real := os.path.realpath(path)) in seen:
            raise FileError(f"{path}: two outputs would go to this one file")
        seen.add(real)
    return targets
