"""From cases to jobs: where each output goes, checked before anything is read or written."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from topovote._errors import Option, OptionError
from topovote._fusion.voters import Product
from topovote._pipeline import records, structures
from topovote._pipeline.images import ImageFiles, series_of
from topovote._pipeline.settings import Job
from topovote.io import Case, FileError
from topovote.io._atomic import check_output
from topovote.io._cases import list_cases, pick, sources
from topovote.io._formats.table import BY_SUFFIX, READ_ONLY, format_of, is_dicom, suffix_of
from topovote.io._image import PathLike
from topovote.io._parts import Parts, Source, holds_structures, is_absent
from topovote.io._stores import is_folder
from topovote.io._study import Study


class Form(NamedTuple):
    """Of the results in output folders: their suffix, and whether all structures share a file."""

    suffix: str | None
    one_file: bool


def _identity(path: Path) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None


def _suffix(first: Source, product: str, wanted: str | None) -> str:
    """That of the first member, where its format can hold the output."""
    files = sources(first)
    if product == "probability" and isinstance(first, Path) and files[0] != first:
        return ".npz"
    own = suffix_of(files[0])
    if not own and is_dicom(files[0]):
        wanted = wanted or ".dcm"
    suffix = wanted or READ_ONLY.get(own) or files[0].name[-len(own) :]
    if product == "mask":
        return suffix
    if product == "uncertainty" and not (wanted or format_of(suffix).fractions):
        return ".tif"
    return format_of(suffix).for_maps.get(suffix.lower(), suffix)


def _with_outputs(
    job: Job, folders: Mapping[Product, Path], form: Form, usual: Source | None
) -> Job:
    """They follow the first member, and where that lacks the case, what is `usual` for it."""
    first = usual if job.sources and is_absent(job.sources[0]) else next(iter(job.sources), None)
    if first is None:
        return job
    suffixes = {product: _suffix(first, product, form.suffix) for product in folders}
    is_one_file = form.one_file or holds_structures(form.suffix or ".nii")
    are_files = isinstance(first, Parts) and first.are_files and not is_one_file
    apart = {
        p: suffixes.pop(p)
        for p in folders
        if p == "shares" or (are_files and p in structures.PRODUCTS)
    }
    outputs = {p: folder / (job.name + suffixes.get(p, "")) for p, folder in folders.items()}
    return replace(job, outputs=outputs, structure_suffixes=apart)


def _of_files(case: Case, outputs: Mapping[Product, Path], regions: Path | None) -> Job:
    apart: dict[Product, str] = {}
    for product, path in outputs.items():
        if product == "shares":
            if not is_folder(path) and (os.path.lexists(path) or suffix_of(path)):
                raise FileError(f"{path}: must be a folder, which gets a file for each label")
            apart[product] = _suffix(case.paths[0], product, suffix_of(outputs["mask"]))
            continue
        if is_folder(path):
            raise FileError(f"{path}: is a folder; members that are files make one output file")
        if path.name.startswith("*."):
            raise FileError(f"{path}: names no file; only members that are folders give several")
        format_of(path, writing=True)
    problem = FileError(case.problem) if case.problem else None
    return Job(
        case.name, case.paths, dict(outputs), regions, problem=problem, structure_suffixes=apart
    )


def check_folders(outputs: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    taken = {_identity(path) for path in inputs if path} - {None}
    for folder in outputs:
        if _identity(folder) in taken:
            raise FileError(f"{folder}: is an input, and inputs are never overwritten")


def _of_folders(
    study: Study, outputs: Mapping[Product, Path], regions: Path | None, form: Form
) -> list[Job]:
    check_folders(outputs.values(), (*study.inputs, regions))
    for folder in outputs.values():
        if not is_folder(folder) and (os.path.lexists(folder) or suffix_of(folder)):
            if study.manifest:
                raise FileError(f"{folder}: the cases of {study.manifest} need an output folder")
            raise FileError(
                f"{folder}: members that are folders need an output folder; to fuse the files "
                f"in a folder into one, name them: {study.inputs[0] / '*'}"
            )
    region_files = list_cases(regions) if regions and is_folder(regions) else None
    planned, firsts = (
        [],
        (
            path
            for own in zip(*(c.paths for c in study.cases if not c.problem), strict=True)
            for path in own
        ),
    )
    usual = next((path for path in firsts if not is_absent(path)), None)
    for case in study.cases:
        record = outputs["mask"] / records.FOLDER / f"{case.name}.json"
        job = Job(
            case.name,
            case.paths,
            {},
            regions,
            record,
            FileError(case.problem) if case.problem else None,
        )
        try:
            job = _with_outputs(job, outputs, form, usual)
            if regions and region_files is not None:
                job = replace(job, regions=pick(case.name, regions, region_files))
        except FileError as error:
            job = replace(job, problem=job.problem or error)
        planned.append(job)
    return planned


def jobs(
    study: Study, outputs: Mapping[Product, Path], regions: Path | None, form: Form
) -> list[Job]:
    """One job for each case."""
    suffix = form.suffix
    if not study.has_folders:
        if suffix is not None:
            advice = " is for folders; the name of an output file gives its type"
            raise OptionError(Option("format"), advice)
        return [_of_files(study.cases[0], outputs, regions)]
    if suffix is not None:
        suffix, known = "." + suffix.lower().lstrip("."), BY_SUFFIX.keys() - READ_ONLY.keys()
        if suffix not in known:
            raise OptionError(Option("format"), f" must be one of {', '.join(sorted(known))}")
    return _of_folders(study, outputs, regions, form._replace(suffix=suffix))


def with_images(job: Job, files: ImageFiles) -> Job:
    try:
        absent = [index for index, source in enumerate(job.sources) if is_absent(source)]
        return replace(job, images=files.of_case(job.name, job.files, absent))
    except FileError as error:
        return replace(job, problem=job.problem or error)


def with_series(job: Job, root: Path) -> Job:
    """For one of several cases. DICOM members say themselves which images are theirs."""
    if any(map(is_dicom, job.files)) or not any(map(is_dicom, job.outputs.values())):
        return job
    try:
        return replace(job, series=series_of(job.name, root))
    except FileError as error:
        return replace(job, problem=job.problem or error)


def _files_in(path: Path) -> Iterable[Path]:
    return path.iterdir() if is_folder(path) else [path]


def check_targets(
    planned: Sequence[Job], others: Iterable[Path] = (), other_inputs: Iterable[PathLike] = ()
) -> list[Path]:
    """All output paths, once it is sure that none is an input or is written twice."""
    inputs = {
        _identity(source): source
        for job in planned
        for path in (*job.sources, job.regions)
        if path
        for source in sources(path)
    }
    inputs |= {_identity(file): file for path in other_inputs for file in _files_in(Path(path))}
    folders = [job.outputs[product] for job in planned for product in job.structure_suffixes]
    check_folders(folders, {source.parent for source in inputs.values()} if folders else ())
    if twice := [folder for folder, count in Counter(folders).items() if count > 1]:
        raise FileError(f"{twice[0]}: two outputs would go to this one folder")
    files = (
        job.outputs[p] for job in planned for p in job.outputs if p not in job.structure_suffixes
    )
    targets = [*files, *others]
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
