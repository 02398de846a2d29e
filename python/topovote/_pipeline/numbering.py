"""One number for each DICOM structure in all cases, whose files list them in any order."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from topovote._pipeline.settings import Job
from topovote.io import FileError
from topovote.io._errors import reading
from topovote.io._formats.table import DICOM, format_of, is_dicom
from topovote.io._parts import Part, Parts, Source
from topovote.io._segments import folded


def _numbers_in(path: Path) -> frozenset[tuple[str, int]]:
    # A damaged file is reported when its case is read.
    with contextlib.suppress(FileError), reading(path):
        return frozenset(
            (folded(name), n) for n, name in DICOM.module.structure_names(path).items()
        )
    return frozenset()


def _leaves_as_numbers(job: Job) -> bool:
    path = job.outputs.get("mask")
    return (
        path is not None and not job.structure_suffixes.get("mask") and not format_of(path).segments
    )


def alike_in_all(jobs: Sequence[Job]) -> list[Job]:
    """If the files' own numbers mean one thing throughout, they are kept."""
    flat = [job for job in jobs if not job.problem and _leaves_as_numbers(job)]
    files = (
        {path for job in flat for path in job.files if is_dicom(path)} if len(flat) > 1 else set()
    )
    pairs = frozenset().union(*map(_numbers_in, files))
    names = tuple(sorted({name for name, _ in pairs}))
    if len(pairs) == len(names) == len({number for _, number in pairs}):
        return list(jobs)

    def numbered(source: Source) -> Source:
        if isinstance(source, Parts):
            return replace(source, numbering=names) if source.parts else source
        return Parts(source, (Part(source),), numbering=names) if source in files else source

    return [replace(job, sources=tuple(map(numbered, job.sources))) for job in jobs]
