"""One case that is too large for memory. It is fused like any other, but as Dask graphs."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from topovote.io._sources.slides import Slides, total_evidence  # isort: skip  (explains the extra)

import dask

from topovote._errors import InputError
from topovote._fusion.ties import label_of
from topovote._inputs.evidence import Evidence
from topovote._pipeline import losses, quality
from topovote._pipeline.case import fuse_case
from topovote._pipeline.outputs import images_to_write, wait_if_in_doubt
from topovote._pipeline.settings import Job, Outcome, Settings
from topovote.io import Ensemble, FileError
from topovote.io._atomic import Staging
from topovote.io._errors import members_called
from topovote.io._formats.table import format_of
from topovote.io._sources.lazy_gaps import with_gap_marked
from topovote.io._streaming import stage_all


def fuse(job: Job, settings: Settings, staging: Staging) -> Outcome:
    """Stages the outputs of a case.

    A few blocks give a guess at the kind, and the pass that votes gathers the evidence of all. So
    the members are read once more only if the guess was wrong, or if there was none.
    """
    # Within a client's `as_current`, Dask computes on the cluster and ignores the worker count.
    with members_called(job.members), dask.config.set(num_workers=settings.threads):
        slides, evidence = Slides(job.members, settings.reading), None
        if guess := slides.guess(settings.meaning):
            with _unless_the_guess_is_wrong():
                outcome, evidence = _stage(slides, guess, job, settings, staging)
                if _reads_alike(guess, slides.ensemble(evidence, settings.meaning)):
                    return outcome
            staging.discard()
        evidence = evidence or total_evidence(slides.speaking, slides.class_axis).compute()[0]
        ensemble = slides.ensemble(evidence, settings.meaning)
        return _stage(slides, ensemble, job, settings, staging, evidence)[0]


@contextlib.contextmanager
def _unless_the_guess_is_wrong() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        # A fault of a file names that file. One of the values may be that of the guess.
        if isinstance(error, FileError) and error.member is None:
            raise


def _reads_alike(guess: Ensemble, found: Ensemble) -> bool:
    def reading(ensemble: Ensemble) -> object:
        dtypes = [member.dtype for member in ensemble.stacks[0]]
        stored = ensemble.holds_every_label(ensemble.style.image.array.dtype)
        return ensemble.kind, dtypes, stored, ensemble.on if ensemble.kind == "binary" else 0

    return found.is_final and reading(guess) == reading(found)


def _stage(
    slides: Slides,
    ensemble: Ensemble,
    job: Job,
    settings: Settings,
    staging: Staging,
    evidence: Evidence | None = None,
) -> tuple[Outcome, Evidence]:
    """Also gives the evidence of all blocks, which is gathered on the way unless it is given."""
    wait_if_in_doubt(ensemble, job, settings)
    vote, regions = settings.vote, slides.aligned(job.regions) if job.regions else None
    fused = fuse_case(
        ensemble,
        vote,
        job.outputs,
        regions=regions,
        measure=settings.measure,
        uncertainty_measure=settings.uncertainty_measure,
    )
    own = quality.own_masks(ensemble, vote, None) if slides.class_axis is not None else []
    also = {
        "members": None if evidence else total_evidence(slides.speaking, slides.class_axis),
        "masks": total_evidence([*own, fused.images["mask"]], values_only=True),
        "counts": fused.counts,
    }
    labels = [ensemble.on, *(label for own in ensemble.values for label in own.labels)]
    images = {
        path: with_gap_marked(image, [*labels, label_of(vote) or 0])
        if format_of(path) is image.format
        else replace(image, missing=None)
        for path, image in images_to_write(ensemble, fused, job).items()
    }
    found = stage_all(slides, images, staging, also, settings.threads)
    evidence = evidence or found["members"][0]
    *members, result = found["masks"][0].values
    finding = slides.ensemble(evidence, settings.meaning).finding
    outcome = Outcome(
        job.name,
        "fused",
        finding=finding._replace(description=f"{finding.description}, in chunks"),
        figures=found["counts"] and quality.figures(ensemble, found["counts"], vote),
        losses=losses.of_layer(ensemble, vote, members or evidence.values, result),
    )
    return outcome, evidence
