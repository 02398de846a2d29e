"""The jobs of `fuse_files` once they are planned: their order, and what is said of them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from topovote._inputs.kinds import Meaning
from topovote._inputs.runs import meaning_of
from topovote._pipeline import routes
from topovote._pipeline.executors import Executor, read_largest
from topovote._pipeline.images import MEMORY_FACTOR
from topovote._pipeline.job import read_members_of
from topovote._pipeline.progress import Progress, counted, log
from topovote._pipeline.report.request import Request
from topovote._pipeline.run_file import RunFile
from topovote._pipeline.settings import Job, Outcome, Settings
from topovote._pipeline.summary import Summary, summaries_of
from topovote.io._atomic import remove_parts
from topovote.io._label_table import LabelTable
from topovote.io._study import Study


class RunFiles(NamedTuple):
    """What is written about the whole run, and below which agreement a case is flagged."""

    summary: Path | None
    report: Request | None
    low_agreement: float


def run_study(
    study: Study,
    jobs: Sequence[Job],
    settings: Settings,
    executor: Executor,
    folder: Path | None,
    targets: Sequence[Path],
    files: RunFiles,
) -> list[dict[str, Any]]:
    """Gives the summary of each case. `folder` is that of the masks, and `targets` all outputs."""
    table = files.summary and Summary(files.summary, folder, study.members, settings)
    page = files.report and RunFile(files.report.path, folder, study.members, settings)
    jobs = [routes.route(job, settings, has_report=page is not None) for job in jobs]
    records = [each.record for each in (*jobs, table, page) if each]
    remove_parts([*targets, *filter(None, records)])

    if folder:
        outcomes, meaning = _fuse_folders(jobs, settings, executor)
    else:
        outcomes, meaning = _fuse_one(jobs[0], settings, executor)
    summaries = summaries_of(outcomes, study.members, study.names, files.low_agreement)
    if table:
        kind = meaning.kind if meaning else settings.reading.kind
        table.write(summaries, kind, files.low_agreement)
    _name_unused_lines(outcomes, settings.reading.labels)
    _conclude(outcomes, summaries, folder is not None)
    if files.report and page:
        from topovote._pipeline.report import of_fusion

        settings = replace(settings, meaning=settings.meaning or meaning, threads=executor.cores)
        page.save(of_fusion.page(study, jobs, settings, summaries, files.report))
    return summaries


def _fuse_one(job: Job, settings: Settings, executor: Executor) -> tuple[list[Outcome], Meaning]:
    (outcome,) = executor.outcomes([job], settings)
    if outcome.error:
        raise outcome.error
    assert outcome.finding is not None
    meaning = Meaning(outcome.finding.kind, outcome.finding.description)
    log.info("Read %s as %s.", counted(len(job.members), "member"), meaning.description)
    return [outcome], meaning


def _sized(
    jobs: Sequence[Job], settings: Settings, executor: Executor
) -> tuple[list[Job], Executor, str | None]:
    """Reads the largest case, which shows how many fit in memory, and perhaps what they hold.

    That case keeps what was read, and goes first.
    """
    whole = [job for job in jobs if not (job.problem or job.streams)]
    read = partial(read_members_of, settings=replace(settings, threads=executor.cores))
    if len(whole) < 2 or not (largest := read_largest(whole, lambda job: job.sources, read)):
        return list(jobs), executor, None
    job, ensemble = largest
    factor = MEMORY_FACTOR if settings.vote.method.needs_images else 1
    executor = replace(executor, case_bytes=factor * ensemble.nbytes)
    if executor.stays_in_this_process(len(whole)):
        jobs = [replace(job, read=[ensemble]), *(each for each in jobs if each is not job)]
    return list(jobs), executor, ensemble.description if ensemble.finding.is_clear else None


def _fuse_folders(
    jobs: Sequence[Job], settings: Settings, executor: Executor
) -> tuple[list[Outcome], Meaning | None]:
    """The clear cases first, and then those in doubt, in the light of what all have shown."""
    what = f"{counted(len(jobs), 'case')} of {counted(max(len(j.sources) for j in jobs), 'member')}"
    in_order, executor, announced = _sized(jobs, settings, executor)
    if announced:
        log.info("Reading %s as %s.", what, announced)

    progress, outcomes = Progress(len(jobs)), dict[str, Outcome]()

    def note(finished: Iterable[Outcome]) -> None:
        for outcome in finished:
            outcomes[outcome.name] = outcome
            if outcome.status != "waiting":
                progress.step(outcome.name, outcome.status, outcome.error)

    note(executor.outcomes(in_order, replace(settings, may_wait=len(jobs) > 1)))
    findings = [each.finding for each in outcomes.values() if each.status != "failed"]
    meaning = meaning_of(findings, settings.meaning)
    if waiting := [job for job in jobs if outcomes[job.name].status == "waiting"]:
        note(executor.outcomes(waiting, replace(settings, meaning=meaning)))
    found = [outcome.finding for outcome in outcomes.values() if outcome.finding]
    meaning = meaning or meaning_of(finding._replace(is_clear=True) for finding in found)
    if meaning and meaning.description != announced:
        log.info("Read %s as %s.", what, meaning.description)
    return [outcomes[job.name] for job in jobs], meaning


def _name_unused_lines(outcomes: Sequence[Outcome], table: LabelTable | None) -> None:
    """A line of the label table may be mistyped. Only a run that has read every case can tell."""
    if table and all(outcome.status == "fused" for outcome in outcomes):
        used = frozenset().union(*(outcome.used_lines for outcome in outcomes))
        for rule in (rule for rule in table.rules if rule.line not in used):
            log.warning(
                "%s: line %d: no case has the label %r.", table.path, rule.line, rule.source
            )


def _conclude(
    outcomes: Sequence[Outcome], summaries: Sequence[dict[str, Any]], are_folders: bool
) -> None:
    """The last lines of a run name the cases that have lost something, or that stand out."""
    for case in summaries:
        for flag, sentence in case.get("reasons", {}).items():
            # Where the members differ by nature, that flag is on most cases.
            if flag != "low_agreement":
                log.warning("%s%s.", f"{case['case']}: " if are_folders else "Warning: ", sentence)
    statuses = [outcome.status for outcome in outcomes]
    statuses += ["flagged" for case in summaries if case.get("flags")]
    words = [word for word in ("fused", "kept", "failed", "flagged") if word in statuses]
    if are_folders:
        log.info("%s.", ", ".join(f"{statuses.count(word)} {word}" for word in words))
