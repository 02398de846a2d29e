"""The cases that have a truth, for `evaluate` and `tune`."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from topovote._errors import InputError, Option
from topovote._fusion.method import Images
from topovote._pipeline.executors import preview, share_cores
from topovote._pipeline.images import ImageFiles, read_images
from topovote._pipeline.progress import counted, log
from topovote.io import Case, Ensemble, FileError, Meaning, Reading, find_cases, read_case, survey
from topovote.io._cases import list_cases, pick, sources
from topovote.io._errors import reading as naming
from topovote.io._stores import is_folder


@dataclass(frozen=True)
class Labelled:
    """Cases with their truths, and how to read them.

    Attributes:
        left_out: Sentences on the cases that only the members, or only the truth, have.
        case_bytes: The memory that the members of a large case take.
        images: Those that the joint vote needs, if they were given.
    """

    cases: list[Case]
    truths: dict[str, Path]
    left_out: list[str]
    reading: Reading
    meaning: Meaning | None
    invert_truth: bool
    ignore: tuple[int, ...]
    case_bytes: int
    images: ImageFiles | None = None

    @property
    def files(self) -> list[Path]:
        members = [file for case in self.cases for path in case.paths for file in sources(path)]
        return [*members, *self.truths.values()]

    def announce(self) -> None:
        if self.meaning:
            members = counted(max(len(case.paths) for case in self.cases), "member")
            cases = counted(len(self.cases), "case")
            log.info("Reading %s of %s as %s.", cases, members, self.meaning.description)
        for note in self.left_out:
            log.info("%s", note)

    def first_readable(self) -> Ensemble | None:
        for case in self.cases:
            with contextlib.suppress(FileError):
                return self.read(case)
        return None

    def check_something_is_left(self) -> None:
        """Against truths with no object left, a blank member would be the best."""
        hides_pixels = False
        for case in self.cases:
            with contextlib.suppress(FileError):
                ensemble = self.read(case)
                if ensemble.truth is not None and ensemble.truth.any():
                    return
                hides_pixels |= ensemble.ignored is not None and bool(ensemble.ignored.any())
        if hides_pixels:
            raise InputError(
                Option("ignore"),
                " leaves every truth empty, as it hides all that they mark; leave it out, or name "
                "only the values that do not count",
            )

    def read(self, case: Case, threads: int | None = None) -> Ensemble:
        """The members with their truth."""
        if case.problem:
            raise FileError(case.problem)
        return read_case(
            case.paths,
            self.reading,
            self.meaning,
            truth=self.truths[case.name],
            ignore=self.ignore,
            invert_truth=self.invert_truth,
            threads=threads,
        )

    def read_images(self, name: str, ensemble: Ensemble, threads: int | None) -> Images | None:
        paths = self.images.of_case(name) if self.images else ()
        return read_images(ensemble, paths, self.reading.max_bytes, threads)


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
    readable = [case.paths for case in cases if not case.problem]
    case_bytes = preview(readable, reading, threads).case_bytes if len(readable) > 1 else 0
    # Scores are averaged over the cases, so all must be read as one kind.
    meaning = survey(cases, reading, threads=share_cores(threads, len(cases), case_bytes)[0])
    left_out = left_out if is_folder(members[0]) else []
    labelled = Labelled(cases, truths, left_out, reading, meaning, invert_truth, ignore, case_bytes)
    if ignore:
        labelled.check_something_is_left()
    return labelled
