"""The library's votes, applied to the members of one case."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import topovote as tv
from topovote._runtime import thread_count
from topovote.batch import classwise, quality, recipes
from topovote.batch.settings import Job, Settings, Vote
from topovote.io import Ensemble, FileError, Reading
from topovote.io.image import Array

METHODS: dict[str, Callable[..., Any]] = {
    "arithmetic": tv.arithmetic_vote,
    "topological": tv.topological_vote,
    "hybrid": tv.hybrid_vote,
    "weighted": tv.weighted_vote,
    "staple": tv.staple,
    "simple": tv.simple,
    "recipe": recipes.apply,
}
_ON_HARD_MASKS = ("staple", "simple")
# Up to this many classes, condensing them would save little.
_FEW_CLASSES = 4


@dataclass(frozen=True)
class Fused:
    """The arrays of a case by output role, and its figures for a summary."""

    arrays: dict[str, Array]
    quality: dict[str, Any] | None


def options_of(function: Callable[..., Any]) -> set[str]:
    return set(inspect.signature(function).parameters)


def call(function: Callable[..., Any], masks: Sequence[Array], options: dict[str, Any]) -> Any:
    """Call a function that reports on a vote, with those of the vote's options that it takes."""
    taken = options_of(function)
    return function(masks, **{name: value for name, value in options.items() if name in taken})


def _default(method: str, name: str) -> Any:
    return inspect.signature(METHODS[method]).parameters[name].default


def rehearse(vote: Vote, kind: str, members: int, has_regions: bool) -> None:
    """Raise once what the library would raise about these options in every case."""
    if vote.method == "recipe":
        return
    dtype = {"binary": bool, "labels": np.uint8, "probabilities": np.float32}[kind]
    options = dict(vote.options, kind=kind)
    if vote.radius:
        options["radius"] = 1
    if vote.objects or has_regions:
        options["regions"] = "objects"
    METHODS[vote.method](np.zeros((members, 2, 2), dtype), **options)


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


def _taking_part(method: str, masks: Sequence[Array], options: dict[str, Any]) -> Array | None:
    """Who votes: one flag per member, or a map of them. None where all do."""
    if method == "hybrid":
        return np.asarray(call(tv.kept, masks, options))
    if method == "topological":
        return np.equal.outer(np.arange(len(masks)), call(tv.winner, masks, options))  # type: ignore[no-any-return]
    if method == "simple":
        return np.asarray(call(tv.simple_weights, masks, options) > 0)
    return None


def _stacked(layers: Sequence[Array]) -> Array:
    return layers[0] if len(layers) == 1 else np.stack(layers)


def _report(
    method: str, masks: Sequence[Array], options: dict[str, Any], disagreement: Array | None
) -> quality.Layer:
    scores = None
    if options.get("distance") != "hausdorff":
        scores = call(tv.agreement, masks, options | {"radius": None, "regions": None})
    return quality.layer(scores, _taking_part(method, masks, options), disagreement)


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
            reports.append(_report(method, masks, options, spread))
    arrays = {"mask": ensemble.combine(results.pop("mask"))}
    if "disagreement" in roles:
        arrays["disagreement"] = np.maximum.reduce(results.pop("disagreement"))
    return arrays | {role: _stacked(layers) for role, layers in results.items()}, reports


def _by_class(
    ensemble: Ensemble, method: str, options: dict[str, Any], roles: set[str], measure: bool
) -> tuple[dict[str, Array], list[quality.Layer]]:
    """Find each member's weight, then average nnU-Net's probabilities a class at a time."""
    model, arrays = ensemble.model, {}
    assert model is not None
    labels = ensemble.stacks[0]
    on_labels = {"kind": "labels", "weights": options.get("weights"), "threads": options["threads"]}
    if "cutoff" in options and not model.regions_class_order:
        raise ValueError("--cutoff does not apply to class probabilities")
    weights: Any = options.get("weights")
    if method == "arithmetic":
        scored, scoring = labels, on_labels
    else:
        ramp = options.get("ramp", _default(method, "ramp"))
        floor = np.inf if options.get("hard") else ramp[0] if ramp else 0
        scored, scoring = classwise.condensed(ensemble, floor), options
        shares = _taking_part(method, scored, options)
        if shares is None:
            scores = call(tv.agreement, scored, options).astype(np.float64)
            shares = (scores / scores.max(axis=0)) ** options.get(
                "power", _default(method, "power")
            )
        weights = (
            shares if weights is None else [w * s for w, s in zip(weights, shares, strict=True)]
        )
        if "winner" in roles:
            arrays["winner"] = call(tv.winner, scored, options)
    spread = tv.disagreement(labels, **on_labels) if measure or "disagreement" in roles else None
    reports = [_report(method, scored, scoring, spread)] if measure else []
    del scored
    means = classwise.means(ensemble, weights)
    if "probability" in roles:
        arrays["probability"] = np.empty((model.channels, *labels[0].shape), np.float32)
        means = _copied(means, arrays["probability"])
    if model.regions_class_order:
        cutoff = options.get("cutoff", 0.5)
        arrays["mask"] = ensemble.combine([mean > cutoff for mean in means])
    else:
        arrays["mask"] = classwise.argmax(means, model.channels, higher_wins=method != "arithmetic")
    if spread is not None:
        arrays["disagreement"] = spread
    return arrays, reports


def _copied(channels: Iterator[Array], into: Array) -> Iterator[Array]:
    for index, channel in enumerate(channels):
        into[index] = channel
        yield channel


def _streams(ensemble: Ensemble, method: str, options: dict[str, Any]) -> bool:
    model = ensemble.model
    if model is None or method == "arithmetic":
        return model is not None
    if "distance" not in options_of(METHODS[method]):
        return False
    is_overlap = options.get("distance", "jaccard") in ("jaccard", "dice")
    return is_overlap and not model.regions_class_order and model.channels > _FEW_CLASSES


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
    way = _by_class if _streams(ensemble, method, options) else _by_library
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
