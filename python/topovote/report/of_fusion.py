"""The report of `topovote fuse`."""

from collections.abc import Sequence

import numpy as np

from topovote.batch import records, summary, voting
from topovote.batch.run import Run
from topovote.batch.settings import Outcome, Settings
from topovote.io import Ensemble, read_case
from topovote.io.image import Array
from topovote.report.page import Findings, Request, render


def _described(settings: Settings) -> str:
    if settings.vote.method == "recipe":
        return "a tuned recipe"
    options = records.options_of(settings)
    return ", ".join([options.pop("method"), *(f"{k}={v}" for k, v in options.items())])


def page(
    run: Run,
    outcomes: Sequence[Outcome],
    members: Sequence[str],
    low_agreement: float,
    request: Request,
) -> bytes:
    settings, by_name = run.settings, {job.name: job for job in run.jobs}

    def redo(name: str) -> tuple[Ensemble, Array]:
        job = by_name[name]
        ensemble = read_case(job.members, settings.reading, settings.meaning)
        return ensemble, voting.mask_of(ensemble, settings.vote, None, job.regions)

    outcomes = sorted(outcomes, key=lambda outcome: outcome.name)
    figures = {outcome.name: outcome.quality for outcome in outcomes if outcome.quality}
    dropped = {
        name: ", ".join(n for n, m in zip(members, case["members"], strict=True) if m["dropped"])
        for name, case in figures.items()
        if settings.vote.method in ("hybrid", "simple")
    }
    flags = {
        name: ", ".join(summary.flags(case, low_agreement)).replace("_", " ")
        for name, case in figures.items()
    }
    columns = {"Dropped": dropped, "Flags": flags}
    meaning = settings.meaning or outcomes[0].meaning
    findings = Findings(
        "Fusion",
        members,
        ({"Read as": meaning.description} if meaning else {}) | {"Vote": _described(settings)},
        {name: np.array(case["pairwise"]) for name, case in figures.items()},
        {title: column for title, column in columns.items() if any(column.values())},
        {outcome.name: outcome.error for outcome in outcomes if outcome.error},
        redo,
        settings.vote.options,
    )
    return render(findings, request)
