"""The cases of a run on a Dask cluster that is already there."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from topovote._errors import InputError, Option
from topovote._pipeline.job import run_job
from topovote._pipeline.settings import Job, Outcome, Settings
from topovote.io._errors import FileError, as_error
from topovote.io._parts import absolute

try:
    import distributed
except ImportError:
    raise InputError(Option("scheduler"), " needs an extra: pip install 'topovote[dask]'") from None

_CONNECT_SECONDS = 10


def _anchored(job: Job) -> Job:
    """Workers do not share this process's working folder."""
    return replace(
        job,
        sources=tuple(map(absolute, job.sources)),
        outputs={product: path.absolute() for product, path in job.outputs.items()},
        images=tuple(map(Path.absolute, job.images)),
        regions=job.regions and job.regions.absolute(),
        series=job.series and job.series.absolute(),
        record=job.record and job.record.absolute(),
    )


def _confirmed(job: Job, outcome: Outcome) -> Outcome:
    """A worker with a disk of its own would succeed in writing where nobody looks."""
    missing = next((path for path in job.outputs.values() if not path.exists()), None)
    if outcome.status not in ("fused", "kept") or missing is None:
        return outcome
    problem = f"{missing}: was written by a worker, but is not here; use a folder that all share"
    return Outcome(job.name, "failed", FileError(problem))


def outcomes(
    address: str, whole: Sequence[Job], streamed: Sequence[Job], settings: Settings
) -> Iterator[Outcome]:
    """Each of the `whole` cases is one task. Each `streamed` one is spread over all workers."""
    # Failures are reported case by case.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        # A client that failed to connect would stay the default, and later work would wait for it.
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise as_error(error).after(f"no Dask scheduler at {address}: ") from None
    with client, client.as_current():
        # A worker runs a task on each of its cores already.
        alone = replace(settings, threads=1, reading=settings.reading.anchored())
        futures = client.map(run_job, list(map(_anchored, whole)), settings=alone, pure=False)
        jobs = dict(zip(futures, whole, strict=True))
        for job in streamed:
            yield run_job(job, settings)
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                yield _confirmed(jobs[future], future.result())
            except (Exception, distributed.CancelledError) as error:
                yield Outcome(jobs[future].name, "failed", as_error(error))
