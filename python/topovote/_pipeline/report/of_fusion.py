"""The report of `topovote fuse`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from topovote._pipeline import records
from topovote._pipeline.job import read_and_fuse
from topovote._pipeline.report.page import Findings, render
from topovote._pipeline.report.request import Request
from topovote._pipeline.settings import Job, Settings
from topovote.io import Ensemble
from topovote.io._image import Array


def _described(settings: Settings) -> str:
    options = records.options_of(settings)
    if "recipe" in options:
        return "a tuned recipe"
    return ", ".join([options.pop("method"), *(f"{k}={v}" for k, v in options.items())])


def page(
    jobs: Sequence[Job],
    settings: Settings,
    summaries: Sequence[Mapping[str, Any]],
    members: Sequence[str],
    request: Request,
) -> bytes:
    by_name, vote, meaning = {job.name: job for job in jobs}, settings.vote, settings.meaning

    def redo(name: str) -> tuple[Ensemble, Array]:
        ensemble, fused = read_and_fuse(by_name[name], replace(settings, measure=False), ["mask"])
        return ensemble, fused.images["mask"]

    figures = {case["case"]: case for case in summaries if "pairwise" in case}
    dropped = {
        name: ", ".join(n for n, m in zip(members, case["members"], strict=True) if m["dropped"])
        for name, case in figures.items()
        if vote.method.drops != "but one"
    }
    flags = {name: ", ".join(case["flags"]).replace("_", " ") for name, case in figures.items()}
    columns = {"Dropped": dropped, "Flags": flags}
    findings = Findings(
        "Fusion",
        members,
        ({"Read as": meaning.description} if meaning else {}) | {"Vote": _described(settings)},
        {name: np.array(case["pairwise"], float) for name, case in figures.items()},
        {title: column for title, column in columns.items() if any(column.values())},
        {case["case"]: case["error"] for case in summaries if "error" in case},
        redo,
        vote,
    )
    return render(findings, request)
