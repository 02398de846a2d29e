"""The table as text, CSV and JSON."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import fields

import topovote
from topovote._pipeline.evaluation.table import FEWEST_CASES_FOR_A_VERDICT, Row, ScoreTable
from topovote._text import printable
from topovote.io._tables import csv_bytes, json_bytes
from topovote.metrics._comparison import METRICS

VERSION = 1


def figure(value: float, metric: str, sign: str = "") -> str:
    if METRICS[metric].is_share:
        return f"{value:{sign}z.4f}"
    # Distances in microscopy are thousandths of a millimetre.
    decimals = 2 - math.floor(math.log10(abs(value))) if 1e-9 < abs(value) < 0.1 else 2
    return f"{value:{sign}z.{decimals}f}"


def _span(low: float | None, high: float | None, metric: str, sign: str = "") -> str:
    if low is None or high is None:
        return ""
    return f"({figure(low, metric, sign)}, {figure(high, metric, sign)})"


def grid(table: ScoreTable, columns: Mapping[str, Sequence[Row]]) -> list[list[str]]:
    """A header, and a line per entry: the first metric in full, then the means of `columns`."""
    metric, level = table.metrics[0], f"{100 * table.confidence:g}% interval"
    lines = [["", table.title(metric), level, f"vs {table.baseline}", level, "", *columns]]
    for index, row in enumerate(table.overall[metric]):
        gain = [
            figure(row.difference, metric, "+"),
            _span(row.difference_low, row.difference_high, metric, "+"),
        ]
        lines.append(
            [
                printable(row.name),
                figure(row.mean, metric),
                _span(row.low, row.high, metric),
                *(["", ""] if index == len(table.members) else gain),
                row.verdict or "",
                *(figure(rows[index].mean, rows[index].metric) for rows in columns.values()),
            ]
        )
    return lines


def further_columns(table: ScoreTable, per_label: bool) -> dict[str, list[Row]]:
    columns = {table.title(metric): table.overall[metric] for metric in table.metrics[1:]}
    by_label = table.by_label(table.metrics[0]) if per_label else {}
    title = METRICS[table.metrics[0]].title
    return columns | {f"{title} of {printable(label)}": rows for label, rows in by_label.items()}


def conclusion(table: ScoreTable) -> str:
    metric = table.metrics[0]
    rows, sign = table.overall[metric], 1 if METRICS[metric].is_share else -1
    member = max(rows[: len(table.members)], key=lambda row: sign * row.mean)
    leads = member.verdict == "better" and sign * (member.mean - rows[table.best].mean) > 0
    alone = f" The member {printable(member.name)} alone beats them all." if leads else ""
    return _best_method(table) + alone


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


def text(table: ScoreTable, per_label: bool, failed: int) -> str:
    cells = grid(table, further_columns(table, per_label))
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip()
        for line in cells
    ]
    lines.insert(1 + len(table.members), "")
    left_out = f", {failed} failed and left out" if failed else ""
    return "\n".join(
        [*lines, "", f"Cases: {len(table.cases)} scored{left_out}.", conclusion(table)]
    )


def _all_rows(table: ScoreTable) -> list[dict[str, object]]:
    groups = [*table.overall.values()]
    groups += [rows for metric in table.metrics for rows in table.by_label(metric).values()]
    return [dict(vars(row)) for rows in groups for row in rows]


def as_csv(table: ScoreTable) -> bytes:
    rows = _all_rows(table)
    for row in rows:
        if isinstance(label := row["label"], str) and label.isdecimal():
            row["label"] = int(label)
    return csv_bytes(rows, [field.name for field in fields(Row)])


def as_json(table: ScoreTable, failed: Mapping[str, str]) -> bytes:
    cases = [case.name for case in table.cases]
    values = {metric: table.values(metric).tolist() for metric in table.metrics}
    return json_bytes(
        {
            "version": VERSION,
            "topovote": topovote.__version__,
            "confidence": table.confidence,
            "distance_unit": table.unit,
            "rows": _all_rows(table),
            "cases": cases,
            "case_scores": [
                {"name": name, "role": role} | {metric: values[metric][k] for metric in values}
                for k, (name, role) in enumerate(table.entries)
            ],
            "failed": dict(failed),
        }
    )
