"""The table as CSV and JSON."""

import math
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import topovote
from topovote._pipeline.evaluation.scoring import Score
from topovote._pipeline.evaluation.table import Row, ScoreTable
from topovote.io._tables import csv_bytes, json_bytes

VERSION = 1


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


def _of_each_case(
    table: ScoreTable, entry: int, metric: str, label: str | None
) -> list[float | None]:
    """None where a label was not scored, as neither side holds it, or where a member abstains."""
    scores: list[Score] = [case.scores[entry][metric] for case in table.cases]
    values = (own.overall if label is None else own.by_label.get(label, math.nan) for own in scores)
    return [None if math.isnan(value) else value for value in values]


def cases_as_csv(table: ScoreTable, failed: Mapping[str, str]) -> bytes:
    """One row per case, and a column for each member or method, metric and label."""
    methods = {contender.name for contender in table.contenders}
    columns: dict[str, list[Any]] = {
        "case": [case.name for case in table.cases],
        "empty_truth": [int(not case.in_truth) for case in table.cases],
    }
    for entry, (name, role) in enumerate(table.entries):
        who = f"{name} (member)" if role == "member" and name in methods else name
        for metric in table.metrics:
            for label in [None, *table.labels]:
                title = f"{who}: {metric}" + ("" if label is None else f" of {label}")
                columns[title] = _of_each_case(table, entry, metric, label)
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    rows += [{"case": name, "error": error} for name, error in failed.items()]
    return csv_bytes(sorted(rows, key=lambda row: row["case"]), [*columns, "error"])


def as_json(table: ScoreTable, failed: Mapping[str, str]) -> bytes:
    def scores(entry: int, label: str | None) -> dict[str, Any]:
        return {metric: _of_each_case(table, entry, metric, label) for metric in table.metrics}

    return json_bytes(
        {
            "version": VERSION,
            "topovote": topovote.__version__,
            "confidence": table.confidence,
            "interval": "studentised bootstrap",
            "distance_unit": table.unit,
            "options": dict(table.asked.rules),
            "labels": {region.name: region.text for region in table.asked.regions},
            "rows": _all_rows(table),
            "cases": [case.name for case in table.cases],
            "empty_truths": [case.name for case in table.cases if not case.in_truth],
            "case_scores": [
                {"name": name, "role": role} | scores(entry, None)
                for entry, (name, role) in enumerate(table.entries)
            ],
            "label_scores": [
                {"name": name, "role": role, "label": label} | scores(entry, label)
                for entry, (name, role) in enumerate(table.entries)
                for label in table.labels
            ],
            "failed": dict(failed),
        }
    )
