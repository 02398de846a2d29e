"""The report of `topovote evaluate`. Its figures are those of the table of scores."""

import base64
import warnings
from collections.abc import Iterator, Mapping, Sequence
from io import BytesIO
from pathlib import Path

import numpy as np

from topovote._pipeline.evaluation import printing
from topovote._pipeline.evaluation.labelled import Labelled
from topovote._pipeline.evaluation.scoring import Scored, fuse_contender
from topovote._pipeline.evaluation.table import Row, ScoreTable
from topovote._pipeline.report.focus import Labels
from topovote._pipeline.report.page import Entry, Findings, Redone, agreement, render
from topovote._pipeline.report.request import Request
from topovote._pipeline.report.tables import (
    Axis,
    Cell,
    Interval,
    Section,
    Strip,
    Table,
    between,
    filled,
    name,
    text,
)
from topovote.io._parts import files_of
from topovote.metrics._table import METRICS

# More columns of figures than this would not fit on paper.
_MOST_COLUMNS = 6
_MOST_METRICS = 4
# Text stays text, which the browser sets in fonts that cover every script. With a fixed salt and
# no date, the same run gives the same bytes.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "topovote"}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


def _radii(table: ScoreTable) -> Iterator[Section]:
    metric = table.metrics[0]
    rows = table.overall[metric][len(table.members) :]
    radii = list(dict.fromkeys(c.radius for c in table.contenders if c.radius))
    if not radii:
        return
    import matplotlib.style

    from topovote.plots import score_against_radius

    radii.sort(key=lambda radius: (radius.millimetres, radius.lengths))
    means = {(c.family, c.radius): row.mean for c, row in zip(table.contenders, rows, strict=True)}
    lines = {
        family: [means[family, each] or 0.0 for each in (*radii, None)]
        for family, radius in means
        if radius
    }
    ticks, content = [*map(str, radii), None], BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        chart = score_against_radius(
            ticks, lines, baseline=rows[0].mean, metric=table.title(metric)
        )
        chart.savefig(content, format="svg", metadata=_NO_METADATA)
    source = "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode()
    yield Section("Score against radius", "The mean of each method at each radius.", picture=source)


def _intervals(rows: Sequence[Row]) -> list[Interval]:
    """Each difference with its interval and 0, on one scale."""
    marks = []
    for row in rows:
        middle = row.difference or 0
        ends = (middle if end is None else end for end in (row.difference_low, row.difference_high))
        marks.append([*ends, middle, 0])
    places = Axis([np.min(marks), np.max(marks) + 1e-30]).percent(marks).tolist()
    return [
        Interval(low, high, middle, zero, row.verdict or "soft")
        for (low, high, middle, zero), row in zip(places, rows, strict=True)
    ]


def _grouped(table: ScoreTable, header: Sequence[Cell], lines: Sequence[Sequence[Cell]]) -> Table:
    count, own = len(table.members), filled(Table(header, lines))
    grouped = [["Members"], *own.lines[:count], ["Methods"], *own.lines[count:]]
    return Table(own.header, grouped, table.best + 2)


def _scores(table: ScoreTable) -> Iterator[Section]:
    first, *others = table.overall.values()
    means = [(table.title(rows[0].metric), printing.figures(rows, "mean")) for rows in others]
    columns = means + printing.of_absent_labels(table, first, in_full=True)
    beside = columns if len(columns) < 3 else []
    header, *cells = printing.grid(table, beside)
    lines: list[list[Cell]] = []
    for own, bar in zip(cells, _intervals(first), strict=True):
        entry, mean, span, gain, gain_span, verdict, *rest = own
        figures = mean, text(span, "soft"), gain, text(gain_span, "soft")
        lines.append([name(entry), *figures, bar, text(verdict, verdict), *rest])
    said = f"Means over the cases. Compare methods by their difference from the {table.baseline} "
    said += "vote: it is paired case by case, so its interval is the narrower one."
    tables = [_grouped(table, [*header[:5], "", *header[5:]], lines)]
    yield Section("Against the truth", said, tables, printing.conclusion(table))

    names, tables = [name(entry) for entry, _ in table.entries], []
    for start in range(len(beside), len(columns), _MOST_COLUMNS):
        some = columns[start : start + _MOST_COLUMNS]
        lines = [[entry, *(own[k] for _, own in some)] for k, entry in enumerate(names)]
        tables.append(_grouped(table, ["", *(title for title, _ in some)], lines))
    if tables:
        notes = [note for title, note in printing.NOTES.items() if title in dict(columns)]
        yield Section("Further scores", " ".join(" ".join(["Means.", *notes]).split()), tables)


def _spread(table: ScoreTable) -> Iterator[Section]:
    if len(table.cases) < 2:
        return
    metric, entries = table.metrics[0], sorted({*range(len(table.members) + 1), table.best})
    values, rows = table.values(metric), table.rows(metric)
    axis = Axis.over(values[entries])
    keys = "deviation", "first_quartile", "median", "third_quartile"
    columns = [printing.figures(rows, key) for key in keys]
    lines: list[list[Cell]] = [
        [name(rows[k].name), *(own[k] for own in columns), Strip.of(axis, values[k])]
        for k in entries
    ]
    header = name(table.title(metric)), "SD", "First quartile", "Median", "Third quartile", axis
    tables = [Table(header, lines, entries.index(table.best))]
    said = "Each dot is a case. The box holds the middle half, and its line is the median."
    if empty := rows[table.best].empty_cases:
        said += f" In {empty} of them the result and the truth are empty, which scores as perfect."
    yield Section("Spread of the scores", said, tables)


def _labels(table: ScoreTable) -> Iterator[Section]:
    if not table.labels:
        return
    (first, *others), best = table.metrics[:_MOST_METRICS], table.best
    values = {label: table.values(first, label)[best] for label in table.labels}
    axis, lines = Axis.over(np.concatenate(list(values.values()))), []
    for label, scores in values.items():
        row, *rest = (table.rows(metric, label)[best] for metric in (first, *others))
        cells: list[Cell] = [name(table.name_of(label)), str(row.cases)]
        cells += [printing.figure(each.mean, each.metric) for each in (*rest, row)]
        interval = printing.span(row.low, row.high, first)
        lines.append([*cells, text(interval, "soft"), Strip.of(axis, scores)])
    titles = [*map(table.title, (*others, first)), printing.level(table)]
    said = f"Means of the {table.entries[best][0]} vote, over the cases in which the label counts. "
    said += f"Each dot is the {METRICS[first].title} of a case."
    yield Section("Labels", said, [filled(Table([name("Label"), "Cases", *titles, axis], lines))])


def _badness(score: float, metric: str) -> float:
    return -score if METRICS[metric].is_share else score


def _worst_first(table: ScoreTable, case: Scored) -> list[str]:
    metric = table.metrics[0]
    scores = case.scores[table.best][metric].by_label
    return sorted(scores, key=lambda label: -_badness(scores[label], metric))


def _of_one_case(table: ScoreTable, case: Scored) -> Table:
    metrics, scores = table.metrics[:_MOST_COLUMNS], case.scores[table.best]
    lines = [
        [
            name(table.name_of(label) if table.labels else "Result"),
            *(printing.figure(scores[metric].by_label.get(label), metric) for metric in metrics),
        ]
        for label in _worst_first(table, case)
    ]
    return Table([name("Label"), *map(table.title, metrics)], lines)


def _entry(table: ScoreTable, case: Scored) -> Entry:
    metric, baseline = table.metrics[0], len(table.members)
    own = [printing.figure(case.scores[table.best][m].overall, m) for m in table.metrics[:2]]
    members = np.array([scores[metric].overall for scores in case.scores[:baseline]])
    ends = (end.reduce(members) for end in (np.fmin, np.fmax))
    span = between(*("" if np.isnan(end) else printing.figure(end, metric) for end in ends))
    plain = printing.figure(case.scores[baseline][metric].overall, metric)
    worst = _worst_first(table, case)[:1] if len(table.labels) > 1 else []
    cells: list[Cell] = [name(case.name), *own, plain * (table.best != baseline), span]
    cells.append(name("".join(map(table.name_of, worst))))
    cells.append(name("" if case.in_truth else "empty"))
    score = f"{table.title(metric)} {own[0]}"
    return Entry(case.name, cells, score, is_empty=not any(case.holders))


def _ranking(table: ScoreTable) -> Section:
    title = METRICS[table.metrics[0]].title
    header = [name("Case"), *map(table.title, table.metrics[:2]), f"{title}, {table.baseline}"]
    header += [f"{title}, members", name("Worst label"), name("Truth")]
    said = f"The scores of the {table.entries[table.best][0]} vote, from the worst to the best."
    return Section("Cases by error", said, [Table(header, [])])


def _named(labelled: Labelled) -> list[Path]:
    """The members, and the folder of the truths, whose files may be called like theirs."""
    study = labelled.study
    folders = {Path(truth).parent for truth in labelled.truths.by_case.values()}
    is_one_folder = study.has_folders and not study.manifest and len(folders) == 1
    return [*study.inputs, *(folders if is_one_folder else ())]


def page(
    table: ScoreTable,
    labelled: Labelled,
    failed: Mapping[str, str],
    spacing: Sequence[float] | None,
    request: Request,
) -> bytes:
    best, metric = table.contenders[table.best - len(table.members)], table.metrics[0]
    cases = {case.name: case for case in labelled.cases}
    scored = {case.name: case for case in table.cases}

    def redo(case: str) -> Redone:
        ensemble = labelled.read(cases[case])
        images = labelled.read_images(case, ensemble, None)
        fused, _ = fuse_contender(ensemble, best, images, None)
        regions = {region.name: region for region in table.asked.regions}
        labels = Labels(table.labels, _worst_first(table, scored[case]), regions, table.name_of)
        return Redone(ensemble, fused, labels, _of_one_case(table, scored[case]))

    def paths_of(case: str) -> list[Path]:
        sources = [*cases[case].paths, *filter(None, [labelled.truths.by_case.get(case)])]
        reading, images = labelled.reading, labelled.images.paths if labelled.images else []
        tables = filter(None, (reading.grid_file, reading.labels and reading.labels.path))
        return [*map(Path, sources), *(f for s in sources for f in files_of(s)), *images, *tables]

    def badness(case: Scored) -> float:
        return _badness(case.scores[table.best][metric].overall, metric)

    facts = {"Read as": labelled.meaning.description} if labelled.meaning else {}
    matrices = [case.pairwise for case in table.cases if case.pairwise is not None]
    findings = Findings(
        title="Evaluation",
        members=table.members,
        facts=facts | {"Vote in the pictures": best.name},
        call="",
        before=[*_scores(table), *_spread(table), *_labels(table)],
        after=[*_radii(table), agreement(matrices, table.members)],
        ranking=_ranking(table),
        cases=[_entry(table, case) for case in sorted(table.cases, key=lambda c: -badness(c))],
        failed=failed,
        redo=redo,
        vote=best.vote,
        spacing=spacing,
        named=_named(labelled),
        files_of=paths_of,
    )
    return render(findings, request)
