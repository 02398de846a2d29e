"""Which truth belongs to each case of a study."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from topovote.io import Case, FileError
from topovote.io._cases import (
    alone_among,
    as_source,
    list_cases,
    numbered,
    pick,
    structures_in,
    without_ending,
)
from topovote.io._endings import best_endings
from topovote.io._errors import reading
from topovote.io._parts import Parts, Source, is_absent
from topovote.io._stores import is_folder
from topovote.io._study import Study, as_cases


class Truths(NamedTuple):
    """`left_out` has sentences on the cases that only the members, or only the truth, have."""

    by_case: dict[str, Source]
    left_out: list[str]


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + ", ..." * (len(names) > 3)


def _in_folder(study: Study, folder: Path) -> tuple[dict[str, Source], dict[str, str], list[str]]:
    """The truths, the problems with some, and the truths that belong to no case."""
    predicted, files = [case.name for case in study.cases], list_cases(folder)
    ours, theirs = best_endings([predicted, files])
    files, names = (
        without_ending(files, theirs),
        {name.removesuffix(ours): name for name in predicted},
    )
    if names.keys().isdisjoint(files):
        raise FileError(
            f"{folder}: has none of the members' cases; files are matched by name, and it has "
            f"{_some(list(files))} where they have {_some(predicted)}"
        )
    truths, problems = {}, {}
    for name in names.keys() & files.keys():
        try:
            truths[names[name]] = as_source(pick(name, folder, files))
        except FileError as error:
            problems[names[name]] = str(error)
    known = structures_in([*truths.values(), *(p for case in study.cases for p in case.paths)])
    truths = {name: alone_among(truth, folder, known) for name, truth in truths.items()}
    return truths, problems, sorted(files.keys() - names.keys())


def _with_unseen(study: Study, folder: Path) -> Study:
    """A lone member has missed what it has no file for. Of several, all would not lack a case."""
    nothing = (Parts(Path(study.members[0])),)
    unseen = [Case(name, nothing) for name in _in_folder(study, folder)[2]]
    return replace(study, cases=sorted([*study.cases, *unseen], key=lambda case: case.name))


def _in_manifest(study: Study, name: str) -> tuple[Study, dict[str, Source]]:
    at = study.members.index(name)
    truths = {case.name: case.paths[at] for case in study.cases if not is_absent(case.paths[at])}
    cases = [replace(case, paths=case.paths[:at] + case.paths[at + 1 :]) for case in study.cases]
    names = study.names[:at] + study.names[at + 1 :]
    return replace(study, members=names, names=names, cases=cases), truths


def _refuse_member(study: Study, truth: Path) -> None:
    with reading(truth):
        is_a_member = any(member.samefile(truth) for member in study.inputs)
    if is_a_member:
        raise FileError(f"{truth}: is the truth, so it cannot also be a member")


def truths_of(study: Study, truth: Path, missing: str | None) -> tuple[Study, Truths]:
    """The study with only the cases that have a truth. It must still hold its absent members."""
    problems: dict[str, str] = {}
    spare: list[str] = []
    if study.manifest and str(truth) in study.members:
        study, truths = _in_manifest(study, str(truth))
    else:
        _refuse_member(study, truth)
        if is_folder(truth):
            if missing == "empty" and len(study.members) == 1:
                study = _with_unseen(study, truth)
            truths, problems, spare = _in_folder(study, truth)
        elif study.has_folders and not (study.manifest and len(study.cases) == 1):
            raise FileError(f"{truth}: members that are folders need a folder of truths")
        else:
            truths = {study.cases[0].name: truth}
    cases = [case for case in study.cases if case.name in truths or case.name in problems]
    faults = {case.name: [*filter(None, (case.problem, problems.get(case.name)))] for case in cases}
    # The truth may have structures that no member has, and show that a lone file is one.
    if (known := structures_in(truths.values())) and study.has_folders and not study.manifest:
        as_structure = partial(alone_among, structures=known)
        cases = [replace(c, paths=tuple(map(as_structure, c.paths, study.inputs))) for c in cases]
    found = numbered({c.name: [*c.paths, truths.get(c.name, truth)] for c in cases})
    truths = {name: sources.pop() for name, sources in found.items()}
    others = {
        "without a truth": [case.name for case in study.cases if case.name not in found],
        "that no member has": spare,
    }
    notes = [f"Left out {len(some)} {why}: {_some(some)}" for why, some in others.items() if some]
    study = replace(study, cases=as_cases(found, faults, missing is not None))
    return study, Truths(truths, notes if study.has_folders else [])
