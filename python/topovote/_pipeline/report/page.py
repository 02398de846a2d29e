"""Draws the cases that a run has ranked first, and fills in the template."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np

import topovote
from topovote._fusion.method import Vote
from topovote._fusion.raters import mean_of_known
from topovote._pipeline.report import command
from topovote._pipeline.report.focus import Labels
from topovote._pipeline.report.masks import Masks
from topovote._pipeline.report.pictures import Pictures, draw, read_image
from topovote._pipeline.report.request import Request
from topovote._pipeline.report.tables import Cell, Section, Table, Text, filled, name, number
from topovote._pipeline.report.view import View
from topovote._text import printable
from topovote.io import Ensemble
from topovote.io._errors import as_error
from topovote.io._image import Array

_MOST_LABELS_OF_A_CASE = 8
_MOST_WRITTEN_MEMBERS = 14
_ALWAYS_LISTED = 10


class Entry(NamedTuple):
    """A case in the ranking.

    Attributes:
        cells: Its line in the list of cases.
        score: What it is ranked by, in words.
        reasons: Why it is flagged.
        is_empty: Whether it is known to have nothing to draw.
    """

    name: str
    cells: Sequence[Cell]
    score: str
    reasons: Sequence[str] = ()
    is_empty: bool = False


class Redone(NamedTuple):
    """A case that was read and fused again, for its pictures. `table` has its worst label first."""

    ensemble: Ensemble
    fused: Array
    labels: Labels
    table: Table


@dataclass(frozen=True)
class Findings:
    """What a run found.

    Attributes:
        facts: Short lines for the head of the page, by title.
        call: What is shown if no command was typed.
        before, after: The sections on either side of the cases.
        ranking: The heading and the columns of the list of `cases`, in which the worst is first.
        vote: Its cutoff thresholds the members in the pictures.
        named: The members' paths, and any others that messages may tell by their last parts.
        files_of: The paths that a message about a case may name.
    """

    title: str
    members: Sequence[str]
    facts: Mapping[str, str]
    call: str
    before: Sequence[Section]
    after: Sequence[Section]
    ranking: Section
    cases: Sequence[Entry]
    failed: Mapping[str, str]
    redo: Callable[[str], Redone]
    vote: Vote
    spacing: Sequence[float] | None
    named: Sequence[Path]
    files_of: Callable[[str], Sequence[Path]]

    def message(self, case: str, error: object, *others: Path | None) -> str:
        named = [*self.named, *filter(None, others)]
        return command.without_folders(str(error), named, self.files_of(case))


class _Drawn(NamedTuple):
    notes: list[str]
    pictures: Pictures | None = None
    table: Table | None = None


def agreement(matrices: Sequence[Array], members: Sequence[str]) -> Section:
    """From the members' Jaccard matrix in each case."""
    mean = mean_of_known(np.stack(matrices, axis=-1))
    np.fill_diagonal(mean, np.nan)
    known = mean[~np.isnan(mean)]
    # A scale of some width, so that members that are all alike look alike.
    high = known.max(initial=0.1)
    low = min(known.min(initial=1), high - 0.1)
    is_written = len(members) <= _MOST_WRITTEN_MEMBERS

    def cell(value: float) -> Text:
        shade = None if np.isnan(value) else (value - low) / (high - low)
        return Text(number(value, 2) * is_written, "heat" + " small" * (not is_written), shade)

    places = [Text(str(k + 1) * is_written, cell(np.nan).look) for k in range(len(members))]
    lines = [
        [name(f"{k + 1}. {member}"), number(float(mean_of_known(row))), *map(cell, row)]
        for k, (member, row) in enumerate(zip(members, mean, strict=True))
    ]
    said = (
        "The Jaccard index of each pair, as a mean over the cases. "
        "A pale line is a member that goes its own way."
    )
    return Section("Member agreement", said, [Table([name("Member"), "Mean", *places], lines)])


def _draw(case: str, findings: Findings, request: Request) -> _Drawn:
    image, notes = [], []
    try:
        ensemble, fused, labels, table = findings.redo(case)
        try:
            if path := request.image_of(case, ensemble.inputs):
                image = read_image(ensemble, path, request.max_bytes)
        except (ValueError, OSError, MemoryError) as error:
            notes.append(f"No image: {findings.message(case, as_error(error), request.image)}")
        masks = Masks.of(ensemble, fused, findings.vote, View.of(ensemble, findings.spacing))
        drawn = draw(masks, image, labels, findings.members)
    except (ValueError, OSError, MemoryError) as error:
        return _Drawn([f"No pictures: {findings.message(case, as_error(error), request.image)}"])
    if len(table.lines) > _MOST_LABELS_OF_A_CASE:
        header = name("Worst labels"), *table.header[1:]
        table = Table(header, table.lines[:_MOST_LABELS_OF_A_CASE])
    return _Drawn(notes if drawn else ["Nothing is marked in this case."], drawn, table)


def _lists(findings: Findings) -> tuple[Table, list[int], list[int]]:
    """The table of all cases, with the lines that are in view, and those that are folded away."""
    (header,) = (table.header for table in findings.ranking.tables)
    table = filled(Table(header, [case.cells for case in findings.cases]))
    are_few = len(findings.cases) <= 2 * _ALWAYS_LISTED
    in_view = np.array(
        [
            are_few or k < _ALWAYS_LISTED or bool(case.reasons)
            for k, case in enumerate(findings.cases)
        ]
    )
    return table, np.flatnonzero(in_view).tolist(), np.flatnonzero(in_view == 0).tolist()


def render(findings: Findings, request: Request) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("topovote._pipeline.report", ""),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters["kind"] = lambda cell: type(cell).__name__
    chosen = [k for k, case in enumerate(findings.cases) if not case.is_empty][: request.worst]
    page = environment.get_template("page.html").render(
        findings=findings,
        is_study=request.for_folders,
        failed={
            case: findings.message(case, said, request.image)
            for case, said in findings.failed.items()
        },
        drawn={k: _draw(findings.cases[k].name, findings, request) for k in chosen},
        lists=_lists(findings),
        command=command.typed() or findings.call,
        version=topovote.__version__,
    )
    return page.encode()
