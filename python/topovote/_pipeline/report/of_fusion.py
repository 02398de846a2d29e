"""The report of `topovote fuse`. Its figures are those of the summary."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from topovote._fusion.raters import mean_of_known
from topovote._pipeline import records
from topovote._pipeline.job import read_and_fuse
from topovote._pipeline.report import command
from topovote._pipeline.report.focus import Labels
from topovote._pipeline.report.page import Entry, Findings, Redone, agreement, render
from topovote._pipeline.report.request import Request
from topovote._pipeline.report.tables import (
    Axis,
    Section,
    Strip,
    Table,
    between,
    filled,
    name,
    number,
)
from topovote._pipeline.settings import Job, Settings
from topovote.io._image import Array
from topovote.io._study import Study

Figures: TypeAlias = Mapping[str, Any]


def _column(rows: Sequence[Figures], key: str) -> Array:
    return np.array([row[key] for row in rows], float)


def _mean(rows: Sequence[Figures], key: str, digits: int = 3) -> str:
    return number(float(mean_of_known(_column(rows, key))), digits)


def _size_of(cases: Sequence[Figures]) -> tuple[str, str]:
    """The key and the unit of sizes."""
    in_ml = all(case["volume_ml"] is not None for case in cases)
    return ("volume_ml", "mL") if in_ml else ("size", "pixels")


def _amount(size: float) -> str:
    return f"{size:,.0f}" if size >= 100 else f"{size:.3g}"


def _options(settings: Settings) -> dict[str, Any]:
    """With the names of files in place of their digests."""
    options, table = records.options_of(settings), settings.reading.labels
    if table:
        options["labels"] = table.path.name if table.path else ...
    if options.pop("order", options.get("recipe")) is not None:
        options = {"recipe": ...} | {
            k: v for k, v in options.items() if hasattr(settings.reading, k)
        }
    return options


def _vote(settings: Settings) -> str:
    options = {k: v for k, v in _options(settings).items() if not hasattr(settings.reading, k)}
    if "recipe" in options:
        return "a tuned recipe"
    return ", ".join([options.pop("method"), *(f"{k}={v}" for k, v in options.items())])


def _call(study: Study, job: Job, settings: Settings) -> str:
    """All that decides the result, for a run that was started from Python."""
    mask = job.outputs["mask"].parent if study.has_folders else job.outputs["mask"]
    (output,), inputs = command.last_parts([mask]), command.last_parts(study.inputs)
    options = ({"manifest": inputs.pop()} if study.manifest else {}) | _options(settings)
    words = [f"{key}={'...' if value is ... else repr(value)}" for key, value in options.items()]
    return f"topovote.fuse_files({', '.join([repr(inputs), repr(output), *words])})"


def _flagged(cases: Sequence[Figures]) -> list[bool]:
    return [bool(case["flags"]) for case in cases]


def _by_label(cases: Sequence[Figures]) -> dict[str, list[Figures]]:
    labels: dict[str, list[Figures]] = defaultdict(list)
    for case in cases:
        for row in case["labels"]:
            labels[row["label"]].append({**row, "flags": case["flags"]})
    return dict(sorted(labels.items(), key=lambda item: item[1][0]["value"]))


def _labels(cases: Sequence[Figures], labels: Mapping[str, Sequence[Figures]]) -> Section:
    (size, unit), is_study = _size_of(cases), len(cases) > 1
    axis = Axis.over([1, *(row["dice"] for rows in labels.values() for row in rows)])
    lines = [
        [
            name(label),
            str(len(rows)) * is_study,
            _amount(float(np.median(_column(rows, size)))),
            f"{np.median(_column(rows, 'components')):g}",
            *(_mean(rows, key) for key in ("kappa", "agreement", "dice")),
            Strip.of(axis, _column(rows, "dice"), _flagged(rows) if is_study else False),
        ]
        for label, rows in labels.items()
    ]
    header = [name("Label"), "Cases", f"Size ({unit})", "Components", "Kappa", "Jaccard", "Dice"]
    said = "The size and the components are the result's. Fleiss' kappa, Jaccard and Dice say how "
    said += "well the members agree with each other, and not whether they are right."
    if is_study:
        said += " Sizes and components are medians, and the others means, over the cases in which "
        said += "some member has the label. Each dot is the Dice of a case, red if it is flagged."
    return Section("Labels", said, [filled(Table([*header, axis], lines))])


def _members(cases: Sequence[Figures], names: Sequence[str], may_drop: bool) -> Section:
    members = list(zip(*(case["members"] for case in cases), strict=True))
    axis = Axis.over([1, *(row["agreement"] for rows in members for row in rows)])
    counted = ["dropped"] * may_drop + ["absent", "resampled"]
    lines = [
        [
            name(member),
            *(str(sum(row[key] for row in rows) or "") for key in counted),
            _mean(rows, "sensitivity"),
            _mean(rows, "specificity", 4),
            _mean(rows, "agreement"),
            Strip.of(axis, _column(rows, "agreement"), _flagged(cases) if cases[1:] else False),
        ]
        for member, rows in zip(names, members, strict=True)
    ]
    titles = [*(f"Cases {key}" for key in counted), "Sensitivity", "Specificity", "Jaccard"]
    said = "Sensitivity and specificity are STAPLE's estimates, and Jaccard is with the other "
    said += "members." + " Each dot is a case, and a box holds the middle half." * (len(cases) > 1)
    return Section("Members", said, [filled(Table([name("Member"), *titles, axis], lines))])


def _worst_first(case: Figures) -> list[Figures]:
    return sorted(case["labels"], key=lambda row: 2 if row["dice"] is None else row["dice"])


def _of_one_case(case: Figures) -> Table:
    size, unit = _size_of([case])
    present = [not member["absent"] for member in case["members"]]
    lines = []
    for row in _worst_first(case):
        sizes = np.compress(present, row["members"][size])
        span = between(_amount(sizes.min()), _amount(sizes.max()))
        figures = _amount(row[size]), span, str(row["components"]), number(row["dice"])
        lines.append([name(row["label"]), *figures])
    titles = f"Result ({unit})", f"Members ({unit})", "Components", "Dice between members"
    return Table([name("Label"), *titles], lines)


def _entry(case: Figures, names: Sequence[str], size: str, may_drop: bool) -> Entry:
    own = _column(case["members"], "agreement")
    known = own[~np.isnan(own)]
    odd = names[int(np.nanargmin(own))] if known.size and np.ptp(known) > 1e-5 else ""
    dropped = [n for n, row in zip(names, case["members"], strict=True) if row["dropped"]]
    score = number(case["review_score"])
    cells = [name(case["case"]), score, _amount(case[size]), name(odd)]
    cells.append(name(", ".join(dropped) * may_drop))
    reasons = [
        f"{flag.replace('_', ' ').capitalize()}: {why}." for flag, why in case["reasons"].items()
    ]
    return Entry(
        case["case"], cells, score and f"review score {score}", reasons, not case["labels"]
    )


def page(
    study: Study,
    jobs: Sequence[Job],
    settings: Settings,
    summaries: Sequence[Figures],
    request: Request,
) -> bytes:
    by_name, vote, meaning = {job.name: job for job in jobs}, settings.vote, settings.meaning
    measured = {case["case"]: case for case in summaries if "pairwise" in case}
    cases = sorted(measured.values(), key=lambda case: case["review_rank"] or len(summaries) + 1)
    labels, may_drop = _by_label(cases), vote.method.drops != "but one"

    def redo(case: str) -> Redone:
        ensemble, fused = read_and_fuse(by_name[case], replace(settings, measure=False), ["mask"])
        order = Labels(list(labels), [row["label"] for row in _worst_first(measured[case])])
        return Redone(ensemble, fused.images["mask"], order, _of_one_case(measured[case]))

    def files_of(case: str) -> list[Path]:
        job, reading = by_name[case], settings.reading
        others = job.regions, job.record, reading.grid_file, reading.labels and reading.labels.path
        return [*job.members, *job.files, *job.outputs.values(), *job.images, *filter(None, others)]

    facts = {"Read as": meaning.description} if meaning else {}
    facts["Vote"], sections = _vote(settings), []
    if cases:
        flagged = {"Flagged": str(sum(_flagged(cases)))} if study.has_folders else {}
        facts = flagged | {"Mean Jaccard of members": _mean(cases, "agreement")} | facts
        sections += [_labels(cases, labels)] if labels else []
        sections.append(_members(cases, study.names, may_drop))
        sections.append(agreement([_column([case], "pairwise")[0] for case in cases], study.names))
    size, unit = _size_of(cases)
    titles = "Review score", f"Size ({unit})", name("Least typical member"), name("Dropped")
    said = "The review score is one minus the members' Jaccard index with each other, as a mean "
    said += "over the labels. A case on which all members make the same mistake scores well."
    findings = Findings(
        title="Fusion",
        members=study.names,
        facts=facts,
        call=_call(study, jobs[0], settings),
        before=[],
        after=sections,
        ranking=Section("Cases to review", said, [Table([name("Case"), *titles], [])]),
        cases=[_entry(case, study.names, size, may_drop) for case in cases],
        failed={case["case"]: case["error"] for case in summaries if "error" in case},
        redo=redo,
        vote=vote,
        spacing=vote["spacing"],
        named=study.inputs,
        files_of=files_of,
    )
    return render(findings, request)
