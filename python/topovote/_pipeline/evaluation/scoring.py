"""One case: each member and each vote against the truth."""

import functools
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import numpy as np

from topovote._errors import InputError, Option
from topovote._fusion.method import Images
from topovote._fusion.voters import Product
from topovote._fusion.votes import arithmetic_vote
from topovote._inputs.numbers import spacing_per_axis
from topovote._inputs.truth import blanked
from topovote._pipeline import quality
from topovote._pipeline.case import comparable, fuse_case, spacing_of
from topovote._pipeline.evaluation.asked import Asked, check_form, form_of
from topovote._pipeline.evaluation.contenders import Contender
from topovote._pipeline.evaluation.labelled import Labelled
from topovote._pipeline.evaluation.labels import (
    BACKGROUND,
    Place,
    has_truths_numbers,
    named_segments,
)
from topovote._pipeline.names import label_name
from topovote.io import Case, Ensemble
from topovote.io._errors import as_error
from topovote.io._image import Array
from topovote.metrics._comparison import Comparison
from topovote.metrics._probabilities import Probabilities
from topovote.metrics._rules import Rules
from topovote.metrics._structures import Structures
from topovote.metrics._table import METRICS, Form

Value = TypeVar("Value")


class Score(NamedTuple):
    """One metric of one mask: over all labels, and for each that was scored, by name.

    A member is not scored on what it abstains from. If that is everything, `overall` is NaN.
    """

    overall: float
    by_label: dict[str, float]


class Result(NamedTuple):
    """Of one mask. See `Scored`."""

    scores: dict[str, Score]
    holders: dict[str, int]


@dataclass(frozen=True)
class Scored:
    """A case's scores by metric, for each member and then each contender; or its `error`.

    Attributes:
        holders: Beside `scores`, how many of that mask and the truth hold each label, if any do.
        labels: Those in whose rows this case counts.
        in_truth: The labels that its truth holds.
        label_names: What the files call labels that go by their number.
        numbers: The number of each label in the truth's file, if that is known.
    """

    name: str
    scores: list[dict[str, Score]] = field(default_factory=list)
    holders: list[dict[str, int]] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    in_truth: list[str] = field(default_factory=list)
    label_names: dict[str, str] = field(default_factory=dict)
    numbers: dict[str, int] = field(default_factory=dict)
    pairwise: Array | None = None
    axes: int = 0
    in_millimetres: bool = False
    error: InputError | None = None


def _union(layers: Sequence[Structures], places: Sequence[Place]) -> Structures:
    """Of segments that overlap. Their background is where no layer has any."""
    region = np.zeros_like(layers[0].mask, bool)
    for layer, value in places:
        parts = [each.merged((value,)).mask for each in (layers if not value else [layers[layer]])]
        region |= functools.reduce(np.logical_and, parts)
    return layers[0].like(region)


def _rules(asked: Asked) -> Rules:
    rules = Rules(**asked.rules)
    # Files store slices of 3 mm as 3.0000002 mm, which must be within a tolerance of 3 mm.
    return replace(rules, tolerance=rules.tolerance and rules.tolerance * (1 + 1e-5))


class Scorer:
    """Scores masks against the truth of one case, which it prepares once."""

    def __init__(
        self, ensemble: Ensemble, asked: Asked, spacing: tuple[float, ...] | None, threads: int
    ) -> None:
        assert ensemble.truth is not None
        self.ensemble, self.asked, self.threads = ensemble, asked, threads
        self.rules, self.steps = _rules(asked), spacing_per_axis(spacing, len(ensemble.grid.shape))
        self.ignored = ensemble.ignored
        if self.ignored is not None:
            self.ignored = np.logical_or.reduce(ensemble.grid.layers_of(self.ignored))
        self.truth = self._prepared(ensemble.truth)
        self.regions = {"0": [BACKGROUND]} if asked.background else {}
        self.regions |= {region.name: region.places(ensemble) for region in asked.regions}
        # A dict for its order: the labels that the truth has been seen to hold.
        self.in_truth: dict[str, None] = {}
        self.numbers: dict[str, int] = {}

    def _prepared(self, mask: Array) -> list[Structures]:
        has_ids = self.ensemble.kind == "instances"
        return [
            Structures(blanked(each, self.ignored), self.steps, self.ignored, has_ids)
            for each in self.ensemble.grid.layers_of(mask)
        ]

    @property
    def labels(self) -> list[str]:
        """Those that were asked for count in every case, and others where the truth has them."""
        has_labels = self.truth[0].mask.dtype != bool and not self.truth[0].has_ids
        held = self.in_truth if has_labels or len(self.truth) > 1 or self.regions else {}
        return list(dict.fromkeys([*self.regions, *held]))

    def _merged(self, layers: Sequence[Comparison], places: Sequence[Place]) -> Comparison:
        if len(layers) == 1:
            return layers[0].merged(tuple(value for _, value in places))
        found = _union([layer.found for layer in layers], places)
        return Comparison(found, _union(self.truth, places), self.rules, self.threads)

    def skipped_by(self, member: int) -> set[str]:
        """The structures that a member abstains from, and the regions of which they are part."""
        ensemble = self.ensemble
        skipped = [each for each in ensemble.segments or () if ensemble.skips(member, each)]
        places = {(each.layer, each.value) for each in skipped}
        regions = {name for name, own in self.regions.items() if places.intersection(own)}
        return regions if self.asked.regions else regions | {each.name for each in skipped}

    def score(
        self,
        mask: Array,
        shares: Array | None,
        metrics: Sequence[str],
        skipped: Collection[str] = (),
    ) -> Result:
        """`shares` are the probabilities behind the mask, if a metric needs them."""
        soft = (
            None
            if shares is None
            else Probabilities(shares, self.truth[0].mask, (1, 1), self.ignored)
        )
        layers = [
            Comparison(found, true, self.rules, self.threads, soft)
            for found, true in zip(self._prepared(mask), self.truth, strict=True)
        ]
        regions = {name: self._merged(layers, places) for name, places in self.regions.items()}
        if self.asked.regions:
            layers = []

        def named(formula: Callable[[Comparison], Mapping[int, Value]]) -> dict[str, Value]:
            merged = {name: own for name, pair in regions.items() for own in formula(pair).values()}
            return merged | {
                label_name(self.ensemble, label, index): own
                for index, layer in enumerate(layers)
                for label, own in sorted(formula(layer).items())
            }

        scores = {}
        for name in metrics:
            metric = METRICS[name]
            by_label = dict.fromkeys(regions, metric.perfect) | named(metric.by_label)
            kept = {label: own for label, own in by_label.items() if label not in skipped}
            overall = metric.mean(kept) if kept or not by_label else math.nan
            if name == "accuracy" and layers and not skipped:
                overall = sum(layer.pixel_accuracy() for layer in layers) / len(layers)
            scores[name] = Score(overall, kept)
        overlaps = named(lambda pair: pair.overlaps)
        self.in_truth |= dict.fromkeys(name for name, own in overlaps.items() if own.true)
        if has_truths_numbers(self.ensemble):
            held = (label for layer in layers for label in layer.overlaps)
            self.numbers |= {label_name(self.ensemble, label): label for label in held}
        holders = {name: bool(own.found) + bool(own.true) for name, own in overlaps.items()}
        return Result(scores, {name: n for name, n in holders.items() if name not in skipped})


def _class_shares(ensemble: Ensemble, threads: int | None) -> Array:
    """The share of the members that choose each class."""
    masks, model = quality.own_masks(ensemble, None, threads), ensemble.model
    classes = model.channels if model else ensemble.stacks[0][0].shape[ensemble.class_axis or 0]
    return np.stack([np.mean([own == k for own in masks], 0, np.float32) for k in range(classes)])


def fuse_contender(
    ensemble: Ensemble,
    contender: Contender,
    images: Images | None,
    threads: int | None,
    soft: bool = False,
) -> tuple[Array, Array | None]:
    """The mask, and if `soft` its probabilities."""
    if soft and contender.on_masks and form_of(ensemble) is Form.CLASSES:
        mask, _ = fuse_contender(ensemble, contender, images, threads)
        return mask, _class_shares(ensemble, threads)
    if contender.on_masks:
        ensemble = quality.hardened(ensemble, threads)
    products: list[Product] = ["mask", "probability"] if soft else ["mask"]
    made = fuse_case(ensemble, contender.vote, products, images=images, threads=threads).images
    return made["mask"], made.get("probability")


@dataclass(frozen=True)
class Evaluation:
    """What is scored in every case."""

    labelled: Labelled
    contenders: list[Contender]
    asked: Asked
    metrics: tuple[str, ...]
    spacing: tuple[float, ...] | None
    threads: int

    @property
    def _is_soft(self) -> bool:
        return any(METRICS[metric].needs_probabilities for metric in self.metrics)

    def _score_members(self, ensemble: Ensemble, scorer: Scorer) -> Iterator[Result]:
        soft_masks = ensemble.masks if self._is_soft else []
        for k, mask in enumerate(quality.own_masks(ensemble, None, self.threads)):
            if ensemble.missing == "abstain" and k in ensemble.absent:
                yield Result(dict.fromkeys(self.metrics, Score(math.nan, {})), {})
                continue
            shares = None
            if alone := soft_masks[k : k + 1]:
                shares = arithmetic_vote(alone, output="probability", threads=self.threads)
                shares = np.moveaxis(shares, ensemble.options["class_axis"] or 0, 0)
            yield scorer.score(mask, shares, self.metrics, scorer.skipped_by(k))

    def _check(self, ensemble: Ensemble, spacing: tuple[float, ...] | None) -> None:
        try:
            for metric in self.metrics:
                check_form(metric, form_of(ensemble))
            for region in self.asked.regions:
                region.check_known_in(ensemble)
            if self.asked.in_millimetres and spacing is None:
                raise InputError("a tolerance in mm needs voxel sizes; use ", Option("spacing"))
        except InputError as error:
            raise error.after(f"{ensemble.paths[0]}: ") from None

    def _score(self, case: Case) -> Scored:
        ensemble = self.labelled.read(case, self.threads)
        spacing = spacing_of(ensemble, self.spacing)
        self._check(ensemble, spacing)
        scorer = Scorer(
            ensemble, self.asked, None if ensemble.has_frames else spacing, self.threads
        )
        images = self.labelled.read_images(case.name, ensemble, self.threads)
        results = list(self._score_members(ensemble, scorer))
        for contender in self.contenders:
            fused = fuse_contender(ensemble, contender, images, self.threads, self._is_soft)
            results.append(scorer.score(*fused, self.metrics))
        return Scored(
            case.name,
            scores=[each.scores for each in results],
            holders=[each.holders for each in results],
            labels=scorer.labels,
            in_truth=list(scorer.in_truth),
            label_names={}
            if ensemble.segments
            else {str(s.value): s.name for s in named_segments(ensemble)},
            numbers=scorer.numbers,
            pairwise=quality.pairwise(comparable(ensemble), None, self.threads),
            axes=len(ensemble.grid.shape),
            in_millimetres=spacing is not None,
        )

    def score(self, case: Case) -> Scored:
        """A case that fails for one contender counts for none, so that the scores stay paired."""
        try:
            return self._score(case)
        except (ValueError, OSError, MemoryError) as error:
            return Scored(case.name, error=as_error(error))
