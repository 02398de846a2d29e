"""The report of `topovote evaluate`."""

from collections.abc import Mapping
from typing import Any

from topovote import plots
from topovote._pipeline.evaluation import printing
from topovote._pipeline.evaluation.labelled import Labelled
from topovote._pipeline.evaluation.scoring import fuse_contender
from topovote._pipeline.evaluation.table import Row, ScoreTable
from topovote._pipeline.report.page import Findings, embedded, render
from topovote._pipeline.report.request import Request
from topovote.io import Ensemble
from topovote.io._image import Array

_MOST_LABEL_COLUMNS = 6


def _radius_chart(table: ScoreTable) -> str | None:
    metric = table.metrics[0]
    rows = table.overall[metric][len(table.members) :]
    radii = list(dict.fromkeys(c.radius for c in table.contenders if c.radius))
    if not radii:
        return None
    radii.sort(key=lambda radius: (radius.millimetres, radius.lengths))
    means = {(c.family, c.radius): row.mean for c, row in zip(table.contenders, rows, strict=True)}
    lines = {
        family: [means[family, each] for each in (*radii, None)]
        for family, radius in means
        if radius
    }
    ticks = [*map(str, radii), None]
    options = {"baseline": rows[0].mean, "metric": table.title(metric)}
    return embedded(plots.score_against_radius, ticks, lines, **options)


def _bars(rows: list[Row]) -> list[list[float]]:
    """Each difference with its interval and 0, as percentages of one scale."""
    marks = []
    for row in rows:
        middle = row.difference or 0
        ends = (middle if end is None else end for end in (row.difference_low, row.difference_high))
        marks.append([*ends, middle, 0])
    low, high = min(map(min, marks)), max(map(max, marks))
    return [[round(100 * (x - low) / ((high - low) or 1), 1) for x in each] for each in marks]


def _scores(table: ScoreTable) -> dict[str, Any]:
    few_labels = len(table.labels) <= _MOST_LABEL_COLUMNS
    header, *lines = printing.grid(table, printing.further_columns(table, few_labels))
    rows = table.overall[table.metrics[0]]
    return {
        "header": header,
        "lines": list(zip(lines, _bars(rows), strict=True)),
        "members": len(table.members),
        "best": table.best,
        "baseline": table.baseline,
        "conclusion": printing.conclusion(table),
        "radius_chart": _radius_chart(table),
    }


def page(
    table: ScoreTable, labelled: Labelled, failed: Mapping[str, str], request: Request
) -> bytes:
    best = table.contenders[table.best - len(table.members)]
    metric, cases = table.metrics[0], {case.name: case for case in labelled.cases}

    def redo(name: str) -> tuple[Ensemble, Array]:
        ensemble = labelled.read(cases[name])
        images = labelled.read_images(name, ensemble, None)
        return ensemble, fuse_contender(ensemble, best, images, None)[0]

    columns = {
        f"{table.title(metric)}, {table.entries[entry][0]}": {
            case.name: printing.figure(case.scores[entry][metric].overall, metric)
            for case in table.cases
        }
        for entry in (len(table.members), table.best)
    }
    facts = {"Read as": labelled.meaning.description} if labelled.meaning else {}
    pairwise = {case.name: case.pairwise for case in table.cases if case.pairwise is not None}
    facts["Vote in the pictures"] = best.name
    findings = Findings("Evaluation", table.members, facts, pairwise, columns, failed, redo)
    return render(findings, request, _scores(table))
