"""The cases that have a truth, for `evaluate` and `tune`."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from topovote._errors import InputError, Option
from topovote._fusion.method import Images
from topovote._pipeline.evaluation.truths import Truths
from topovote._pipeline.executors import read_largest, share_cores
from topovote._pipeline.images import ImageFiles, read_images
from topovote._pipeline.progress import counted, log
from topovote.io import Case, Ensemble, FileError, Meaning, Reading, read_case, survey
from topovote.io._cases import sources
from topovote.io._study import Study


@dataclass(frozen=True)
class Labelled:
    """Cases with their truths, and how to read them.

    Attributes:
        case_bytes: The memory that the members of a large case take.
        images: Those that the joint vote needs, if they were given.
    """

    study: Study
    truths: Truths
    reading: Reading
    meaning: Meaning | None
    invert_truth: bool
    ignore: tuple[int, ...]
    case_bytes: int
    images: ImageFiles | None = None

    @property
    def cases(self) -> list[Case]:
        return self.study.cases

    @property
    def files(self) -> list[Path]:
        members = [path for case in self.cases for path in case.paths]
        masks = [
            file for each in (*members, *self.truths.by_case.values()) for file in sources(each)
        ]
        table = self.reading.labels and self.reading.labels.path
        return [*masks, *filter(None, (self.study.manifest, table, self.reading.grid_file))]

    def announce(self) -> None:
        if self.meaning:
            members = counted(max(len(case.paths) for case in self.cases), "member")
            cases = counted(len(self.cases), "case")
            log.info("Reading %s of %s as %s.", cases, members, self.meaning.description)
        for note in self.truths.left_out:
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
            truth=self.truths.by_case[case.name],
            ignore=self.ignore,
            invert_truth=self.invert_truth,
            threads=threads,
        )

    def read_images(self, name: str, ensemble: Ensemble, threads: int | None) -> Images | None:
        paths = self.images.of_case(name, ensemble.inputs, ensemble.absent) if self.images else ()
        return read_images(ensemble, paths, self.reading.max_bytes, threads)


def _bytes_of_largest(cases: Sequence[Case], reading: Reading, threads: int) -> int:
    """0 where there is only one case, so that nothing need be sized."""
    if len(cases) < 2:
        return 0
    largest = read_largest(
        cases, lambda case: case.paths, lambda case: read_case(case.paths, reading, threads=threads)
    )
    return largest[1].nbytes if largest else 0


def find_labelled(
    study: Study,
    truths: Truths,
    reading: Reading,
    *,
    invert_truth: bool,
    ignore: tuple[int, ...],
    threads: int,
) -> Labelled:
    """Decide what the files mean. `study` has the cases that have a truth."""
    cases = study.cases
    case_bytes = _bytes_of_largest([case for case in cases if not case.problem], reading, threads)
    # Scores are averaged over the cases, so all must be read as one kind.
    meaning = survey(cases, reading, threads=share_cores(threads, len(cases), case_bytes)[0])
    labelled = Labelled(study, truths, reading, meaning, invert_truth, ignore, case_bytes)
    if ignore:
        labelled.check_something_is_left()
    return labelled
