"""The cases that have a truth, for `evaluate` and `tune`."""

import contextlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from topovote._kinds import files as kinds
from topovote.io import Case, Ensemble, FileError, Meaning, Reading, find_cases, read_case, survey
from topovote.io.cases import list_cases, pick, sources
from topovote.io.errors import reading as naming
from topovote.io.image import Array
from topovote.io.masks import read_mask
from topovote.io.members import Mapper
from topovote.io.stores import is_folder
from topovote.metrics._inputs import ignored_pixels


@dataclass(frozen=True)
class Labelled:
    """Cases with their truths, and how to read them.

    Attributes:
        left_out: Sentences on the cases that only the members, or only the truth, have.
    """

    cases: list[Case]
    truths: dict[str, Path]
    left_out: list[str]
    reading: Reading
    meaning: Meaning | None
    invert_truth: bool
    ignore: tuple[int, ...]

    @property
    def files(self) -> list[Path]:
        members = [file for case in self.cases for path in case.paths for file in sources(path)]
        return [*members, *self.truths.values()]

    def first_readable(self) -> Ensemble | None:
        for case in self.cases:
            with contextlib.suppress(FileError):
                return self.read(case)[0]
        return None

    def read(self, case: Case, mapper: Mapper = map) -> tuple[Ensemble, Array | None]:
        """The members with their truth, and the pixels to ignore."""
        if case.problem:
            raise FileError(case.problem)
        path = self.truths[case.name]
        ensemble = read_case(case.paths, self.reading, self.meaning, truth=path, mapper=mapper)
        truth, ignored = ensemble.truth, None
        assert truth is not None
        limit = self.reading.max_bytes
        # Beside binary members the truth has been made bool, which hides its values.
        is_made_bool = truth.dtype == bool
        if self.reading.kind != "binary":
            stored = (
                read_mask(path, Reading(max_bytes=limit), False).values if is_made_bool else truth
            )
            _refuse_shades(stored, path, is_made_bool)
        if self.ignore:
            stored = ensemble.read_aligned(path, max_bytes=limit) if is_made_bool else truth
            ignored = ignored_pixels(stored, self.ignore)
        if self.invert_truth:
            if truth.dtype != bool:
                raise FileError(f"{path}: is read as a label map, which cannot be inverted")
            ensemble = replace(ensemble, truth=~truth)
        return ensemble, ignored


def _refuse_shades(truth: Array, path: Path, is_binary: bool) -> None:
    """Every faint pixel of a soft or smoothed truth would count as foreground."""
    is_graded = is_binary and "graded" in kinds.examine([truth], [str(path)]).looks
    if is_graded or truth.dtype.kind == "f":
        raise FileError(f"{path}: holds shades, but a truth is a mask; threshold it first")


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + ", ..." * (len(names) > 3)


def _match(cases: Sequence[Case], folder: Path) -> tuple[list[Case], dict[str, Path], list[str]]:
    files, predicted = list_cases(folder), [case.name for case in cases]
    matched, truths = [], {}
    for case in (case for case in cases if case.name in files):
        try:
            truths[case.name] = pick(case.name, folder, files)
        except FileError as error:
            case = replace(case, problem=str(error))
        matched.append(case)
    if not matched:
        raise FileError(
            f"{folder}: has none of the members' cases; files are matched by name, and it has "
            f"{_some(list(files))} where they have {_some(predicted)}"
        )
    spare = {
        "without a truth": [name for name in predicted if name not in files],
        "that no member has": sorted(files.keys() - predicted),
    }
    notes = [f"Left out {len(some)} {why}: {_some(some)}" for why, some in spare.items() if some]
    return matched, truths, notes


def find_labelled(
    members: Sequence[Path],
    truth: Path,
    reading: Reading,
    *,
    invert_truth: bool,
    ignore: tuple[int, ...],
    threads: int,
) -> Labelled:
    """Match the members' cases with their truths, and decide what the files mean."""
    cases = find_cases(members, probabilities=not reading.is_hard)
    with naming(truth):
        is_a_member = any(member.samefile(truth) for member in members)
    if is_a_member:
        raise FileError(f"{truth}: is the truth, so it cannot also be a member")
    left_out: list[str] = []
    if is_folder(truth):
        cases, truths, left_out = _match(cases, truth)
    elif is_folder(members[0]):
        raise FileError(f"{truth}: members that are folders need a folder of truths")
    else:
        truths = {cases[0].name: truth}
    with ThreadPoolExecutor(threads) as pool:
        meaning = survey(cases, reading, pool.map)
    left_out = left_out if is_folder(members[0]) else []
    return Labelled(cases, truths, left_out, reading, meaning, invert_truth, ignore)
