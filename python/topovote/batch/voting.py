"""The vote on one case, and the maps and figures that go with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import topovote as tv
from topovote._runtime import thread_count
from topovote.batch import classwise, quality
from topovote.batch.methods import METHODS, call
from topovote.batch.settings import Job, Settings, Vote
from topovote.io import Ensemble, FileError, Reading
from topovote.io.image import Array

_ON_HARD_MASKS = ("staple", "simple")


@dataclass(frozen=True)
class Fused:
    """The arrays of a case by output role, and its figures for a summary."""

    arrays: dict[str, Array]
    quality: dict[str, Any] | None


def _library_options(ensemble: Ensemble, job: Job, settings: Settings) -> dict[str, Any]:
    vote, shape = settings.vote, ensemble.grid.shape
    options = vote.options | ensemble.options | {"threads": settings.threads}
    spacing = vote.spacing or ensemble.spacing
    if vote.radius:
        try:
            options["radius"] = vote.radius.pixels(len(shape), spacing)
        except ValueError as error:
            raise FileError(f"{ensemble.paths[0]}: {error}") from None
    if options.get("distance") == "hausdorff":
        options["spacing"] = spacing
    if vote.objects:
        options["regions"] = "objects"
    elif job.regions:
        options["regions"] = ensemble.read_aligned(
            job.regions, max_bytes=settings.reading.max_bytes
        )
    return options


def _stacked(layers: Sequence[Array]) -> Array:
    return layers[0] if len(layers) == 1 else np.stack(layers)


def _by_library(
    ensemble: Ensemble, method: str, options: dict[str, Any], roles: set[str], measure: bool
) -> tuple[dict[str, Array], list[quality.Layer]]:
    results: dict[str, list[Array]] = {role: [] for role in roles}
    reports = []
    for masks in ensemble.layers():
        results["mask"].append(METHODS[method](masks, **options))
        if "probability" in roles:
            shares = METHODS[method](masks, **options, output="probability")
            results["probability"].append(np.moveaxis(shares, options["class_axis"] or 0, 0))
        if "winner" in roles:
            results["winner"].append(call(tv.winner, masks, options))
        is_local = "radius" in options or "regions" in options
        spread = None
        if "disagreement" in roles or (measure and is_local):
            spread = call(tv.disagreement, masks, options)
        if "disagreement" in roles and spread is not None:
            results["disagreement"].append(spread)
        if measure:
            reports.append(quality.of_vote(method, masks, options, spread))
    arrays = {"mask": ensemble.combine(results.pop("mask"))}
    if "disagreement" in roles:
        arrays["disagreement"] = np.maximum.reduce(results.pop("disagreement"))
    return arrays | {role: _stacked(layers) for role, layers in results.items()}, reports


def fuse(ensemble: Ensemble, job: Job, settings: Settings) -> Fused:
    method, roles = settings.vote.method, set(job.outputs)
    if settings.meaning and settings.meaning.kind != ensemble.kind and "probability" in roles:
        raise FileError(
            f"{ensemble.paths[0]}: this case holds {ensemble.kind}, unlike the others, so its "
            "probability map would mean something else; say which with --kind"
        )
    model = ensemble.model
    is_argmax = model and not model.regions_class_order and "probability" not in roles
    if method in _ON_HARD_MASKS and is_argmax:
        # The label files are the argmax already, so the probabilities need not be read.
        ensemble = replace(ensemble, kind="labels", predictions=())
    options = _library_options(ensemble, job, settings)
    way = classwise.vote if classwise.suits(ensemble, method, options) else _by_library
    arrays, reports = way(ensemble, method, options, roles, settings.measure)
    if "winner" in roles:
        # Members count from 1, as on the command line.
        arrays["winner"] = (arrays["winner"] + 1).astype(np.min_scalar_type(len(ensemble.paths)))
    figures = (
        quality.measure(ensemble, arrays["mask"], reports, method, options) if reports else None
    )
    return Fused(arrays, figures)


def mask_of(
    ensemble: Ensemble, vote: Vote, threads: int | None, regions: Path | None = None
) -> Array:
    """The fused mask alone, for scoring or drawing."""
    job = Job("", ensemble.paths, {"mask": Path()}, regions)
    settings = Settings(vote, Reading(), threads=thread_count(threads))
    return fuse(ensemble, job, settings).arrays["mask"]
