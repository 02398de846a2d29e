"""A whole run of `topovote fuse`, short of printing."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from topovote._runtime import thread_count
from topovote.batch import methods, plan, routes
from topovote.batch.job import run_job
from topovote.batch.pool import are_worth_forking, as_finished, mapping, share_cores
from topovote.batch.preloads import Preloads
from topovote.batch.run_file import RunFile
from topovote.batch.settings import Job, Outcome, Settings
from topovote.batch.summary import Summary
from topovote.io import check_output, find_cases, survey
from topovote.io.atomic import remove_parts
from topovote.io.stores import is_folder


@dataclass(frozen=True)
class Run:
    """Jobs that are ready to start."""

    jobs: list[Job]
    settings: Settings
    at_once: int
    summary: Summary | None
    report: RunFile | None
    cores: int = 1
    scheduler: str | None = None
    preloads: Preloads | None = None

    def outcomes(self) -> Iterator[Outcome]:
        whole = [job for job in self.jobs if not job.streams]
        streamed = [job for job in self.jobs if job.streams]
        with_all_cores = replace(self.settings, threads=self.cores)
        if self.scheduler:
            from topovote.batch import cluster

            yield from cluster.outcomes(self.scheduler, whole, streamed, with_all_cores)
            return
        meaning = self.settings.meaning
        if meaning and self.at_once > 1 and are_worth_forking(len(whole), meaning.case_bytes):
            from topovote.batch import forks

            yield from forks.outcomes(whole, self.settings, self.at_once)
        else:
            work = functools.partial(run_job, settings=self.settings, preloads=self.preloads)
            yield from as_finished(work, whole, self.at_once)
        yield from (run_job(job, with_all_cores) for job in streamed)


def prepare(
    members: Sequence[Path],
    outputs: Mapping[str, Path],
    settings: Settings,
    *,
    regions: Path | None = None,
    suffix: str | None = None,
    summary: Path | None = None,
    report: Path | None = None,
    threads: int | None = None,
    at_once: int | None = None,
    scheduler: str | None = None,
) -> Run:
    """Match the cases, check the outputs and the options, and decide what the files mean."""
    cases = find_cases(members, probabilities=not settings.reading.is_hard)
    folder = outputs["mask"] if is_folder(members[0]) else None
    if folder:
        jobs = plan.plan_folders(cases, members, outputs, regions, suffix)
    else:
        jobs = [plan.plan_file(cases[0], outputs, regions)]
    targets = plan.check_targets(jobs, filter(None, (summary, report)))
    if not folder:
        check_output(outputs["mask"], overwrite=settings.overwrite)
    table = Summary(summary, folder, list(map(str, members)), settings) if summary else None
    page = RunFile(report, folder, list(map(str, members)), settings) if report else None

    jobs = [routes.route(job, settings, has_report=report is not None) for job in jobs]
    whole = [case for case, job in zip(cases, jobs, strict=True) if not job.streams]
    cores, meaning = thread_count(threads), None
    preloads = Preloads(len(cases))
    if folder:
        with mapping(cores) as mapper:
            meaning = survey(whole, settings.reading, mapper, loader=preloads.keep)
    kind = meaning.kind if meaning else settings.reading.kind or "probabilities"
    methods.rehearse(settings.vote, kind, len(members), regions is not None)
    at_once, each = share_cores(cores, len(whole), meaning.case_bytes if meaning else 0, at_once)
    notes = [job.record for job in jobs] + [each.record for each in (table, page) if each]
    remove_parts([*targets, *filter(None, notes)])
    settings = replace(settings, meaning=meaning, measure=bool(table or page), threads=each)
    return Run(jobs, settings, at_once, table, page, cores, scheduler, preloads)
