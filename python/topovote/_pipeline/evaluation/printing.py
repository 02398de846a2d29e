"""The table as text."""

import math
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from topovote._pipeline.evaluation.table import FEWEST_CASES_FOR_A_VERDICT, Row, ScoreTable
from topovote._pipeline.progress import counted
from topovote._text import printable
from topovote.metrics._table import METRICS, Unit

# Each title, with one cell per entry.
Columns: TypeAlias = list[tuple[str, list[str]]]

_FIXED_DECIMALS = {Unit.SHARE: 4, Unit.RATIO: 4, Unit.ERROR_SHARE: 6}
NOTES = {
    "Empty": "Empty: cases in which mask and truth are both empty. That scores as perfect, as\n"
    'does any label that both lack; "without empty" leaves these out.',
    "One-sided": "One-sided: cases in which only one of the two has some label. Its distance\n"
    'counts as the diagonal of the image; "where both" leaves these out.',
}


def figure(value: float | None, metric: str, sign: str = "") -> str:
    if value is None:
        return ""
    unit = METRICS[metric].unit
    decimals = _FIXED_DECIMALS.get(unit, 2)
    # Distances in microscopy are thousandths of a millimetre, and volumes are far less.
    least = 1e-15 if unit is Unit.VOLUME else 1e-9
    if unit not in _FIXED_DECIMALS and least < abs(value) < 0.1:
        decimals -= math.floor(math.log10(abs(value)))
    return f"{value:{sign}z.{decimals}f}"


def span(low: float | None, high: float | None, metric: str, sign: str = "") -> str:
    if low is None or high is None:
        return ""
    return f"({figure(low, metric, sign)}, {figure(high, metric, sign)})"


def level(table: ScoreTable) -> str:
    return f"{100 * table.confidence:g}% interval"


def grid(table: ScoreTable, columns: Columns, rows: Sequence[Row] = ()) -> list[list[str]]:
    """A header, and a line per entry: `rows`, or the first metric, in full; then the `columns`."""
    rows = rows or table.rows(table.metrics[0])
    metric, interval = rows[0].metric, level(table)
    titles = [title for title, _ in columns]
    lines = [
        [
            "",
            table.title(rows[0].metric, rows[0].label),
            interval,
            f"vs {table.baseline}",
            interval,
            "",
            *titles,
        ]
    ]
    for index, row in enumerate(rows):
        gain = [
            figure(row.difference, metric, "+"),
            span(row.difference_low, row.difference_high, metric, "+"),
        ]
        lines.append(
            [
                printable(row.name),
                figure(row.mean, metric),
                span(row.low, row.high, metric),
                *(["", ""] if index == len(table.members) else gain),
                row.verdict or "",
                *(cells[index] for _, cells in columns),
            ]
        )
    return lines


def figures(rows: Sequence[Row], name: str) -> list[str]:
    return [figure(getattr(row, name), row.metric) for row in rows]


def _spread(rows: Sequence[Row]) -> Columns:
    """With the number of cases, if members abstain from some."""
    counts = [row.cases for row in rows]
    columns = [("Cases", list(map(str, counts)))] if len(set(counts)) > 1 else []
    if max(counts) > 1:
        columns += [("Median", figures(rows, "median")), ("SD", figures(rows, "deviation"))]
    return columns


def further_columns(table: ScoreTable, per_label: bool) -> Columns:
    """The spread of the first metric, and the means of the others and of its labels."""
    first, *others = table.overall.values()
    if per_label:
        others += table.by_label(table.metrics[0]).values()
    return _spread(first) + [
        (table.title(rows[0].metric, rows[0].label), figures(rows, "mean")) for rows in others
    ]


def of_absent_labels(table: ScoreTable, rows: Sequence[Row], in_full: bool) -> Columns:
    """What is left of a score without the empty cases, and without the one-sided distances."""
    title, columns = table.title(rows[0].metric, rows[0].label), []
    if any(row.mean_without_empty != row.mean or row.empty_cases for row in rows):
        columns += [("Empty", [str(row.empty_cases) for row in rows])] * in_full
        columns.append((f"{title} without empty", figures(rows, "mean_without_empty")))
        spans = [span(row.low_without_empty, row.high_without_empty, row.metric) for row in rows]
        columns += [(level(table), spans)] * in_full
    if any(row.one_sided_cases for row in rows):
        columns.append(("One-sided", [str(row.one_sided_cases) for row in rows]))
        columns.append((f"{title} where both", figures(rows, "mean_where_both")))
    return columns


def conclusion(table: ScoreTable) -> str:
    metric = table.metrics[0]
    rows, sign = table.overall[metric], 1 if METRICS[metric].is_share else -1
    best = sign * (rows[table.best].mean or 0)
    ahead = [row for row in rows[: len(table.members)] if row.verdict == "better"]
    member = max(ahead, key=lambda row: sign * (row.mean or 0), default=None)
    # A mean over fewer cases may only have had the easier ones.
    if not member or sign * (member.mean or 0) <= best or member.cases < len(table.cases):
        return _best_method(table)
    return f"{_best_method(table)} The member {printable(member.name)} alone beats them all."


def _best_method(table: ScoreTable) -> str:
    metric, cases = table.metrics[0], len(table.cases)
    best = table.overall[metric][table.best]
    if len(table.contenders) == 1:
        return f"The {table.baseline} vote is the only method that was scored."
    if table.best == len(table.members):
        return f"No method beats the {table.baseline} vote on {METRICS[metric].title}."
    lead = f"The best method is {best.name}: {figure(best.difference, metric, '+')}"
    lead += f" {table.title(metric)} against the {table.baseline} vote"
    if cases < FEWEST_CASES_FOR_A_VERDICT:
        return f"{lead}. Under {FEWEST_CASES_FOR_A_VERDICT} cases are too few to trust that."
    if best.verdict != "better":
        return f"{lead}, which is negligible or may be chance."
    return f"{lead}. The best of many looks better than it is; topovote tune cross-validates."


def _aligned(table: ScoreTable, cells: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip()
        for line in cells
    ]
    lines.insert(1 + len(table.members), "")
    return "\n".join(lines)


def _short_tables(table: ScoreTable, per_label: bool) -> Iterator[list[list[str]]]:
    yield grid(table, further_columns(table, per_label))
    first, *others = table.overall.values()
    columns = of_absent_labels(table, first, True)
    for rows in others:
        # The counts are the same for every metric.
        columns += [each for each in of_absent_labels(table, rows, False) if each not in columns]
    if columns:
        names = ("", [printable(name) for name, _ in table.entries])
        by_column = ([title, *cells] for title, cells in (names, *columns))
        yield [list(line) for line in zip(*by_column, strict=True)]


def _full_tables(table: ScoreTable, per_label: bool) -> Iterator[list[list[str]]]:
    for metric in table.metrics:
        for label in [None, *(table.labels if per_label else ())]:
            rows = table.rows(metric, label)
            cells = grid(table, _spread(rows) + of_absent_labels(table, rows, True), rows)
            cells[0][0] = counted(rows[-1].cases, "case")
            yield cells


def _notes(table: ScoreTable, titles: set[str], failed: int) -> Iterator[str]:
    left_out = f", {failed} failed and left out" if failed else ""
    yield f"Cases: {len(table.cases)} scored{left_out}."
    if without_truth := sum(not case.in_truth for case in table.cases):
        yield f"The truth is empty in {without_truth} of them."
    yield from (note for title, note in NOTES.items() if title in titles)
    yield conclusion(table)


def text(table: ScoreTable, per_label: bool, in_full: bool, failed: int) -> str:
    tables = list((_full_tables if in_full else _short_tables)(table, per_label))
    notes = _notes(table, {title for cells in tables for title in cells[0]}, failed)
    return "\n\n".join([*(_aligned(table, cells) for cells in tables), "\n".join(notes)])
