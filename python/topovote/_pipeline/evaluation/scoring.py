"""One case: each member and each vote against the truth."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from topovote._errors import InputError, Option
from topovote._fusion.method import Images
from topovote._fusion.voters import Product
from topovote._fusion.votes import arithmetic_vote
from topovote._inputs.numbers import spacing_per_axis
from topovote._inputs.truth import blanked
from topovote._pipeline import quality
from topovote._pipeline.case import comparable, fuse_case, spacing_of
from topovote._pipeline.evaluation.contenders import Contender
from topovote._pipeline.evaluation.labelled import Labelled
from topovote._pipeline.names import label_name
from topovote.io import Case, Ensemble
from topovote.io._errors import as_error
from topovote.io._image import Array
from topovote.metrics import soft_jaccard
from topovote.metrics._comparison import METRICS, Comparison, Structures, mean_over_labels
from topovote.metrics._objects import OBJECT_METRICS, Matches

# The metrics that count pixels, and do not ask where they lie.
_OF_PIXELS = ("jaccard", "dice", "accuracy")


class Score(NamedTuple):
    """One metric of one mask: over all labels, and for each label that the truth holds."""

    overall: float
    by_label: dict[str, float]


@dataclass(frozen=True)
class Scored:
    """A case's scores by metric, for each member and then each contender; or its `error`."""

    name: str
    scores: list[dict[str, Score]] = field(default_factory=list)
    pairwise: Array | None = None
    in_millimetres: bool = False
    error: InputError | None = None


class Scorer:
    """Scores masks against the truth of one case, which it prepares once."""

    def __init__(
        self,
        ensemble: Ensemble,
        spacing: tuple[float, ...] | None,
        threads: int,
    ) -> None:
        assert ensemble.truth is not None
        self.ensemble, self.shape, self.threads = ensemble, ensemble.grid.shape, threads
        self.steps = spacing_per_axis(spacing, len(self.shape))
        ignored = ensemble.ignored
        self.ignored = None if ignored is None else np.logical_or.reduce(self._layers(ignored))
        self.pixels = math.prod(self.shape) - (
            0 if self.ignored is None else int(self.ignored.sum())
        )
        self.truth = self._prepared(ensemble.truth)

    def _layers(self, mask: Array) -> list[Array]:
        return [mask] if mask.shape == self.shape else list(mask)

    def _prepared(self, mask: Array) -> list[Structures]:
        return [Structures(blanked(each, self.ignored), self.steps) for each in self._layers(mask)]

    def score(self, mask: Array, shares: Array | None, metrics: Sequence[str]) -> dict[str, Score]:
        """`shares` are the probabilities behind the mask, if a metric needs them."""
        if self.ensemble.kind == "instances":
            matches = Matches.of(blanked(mask, self.ignored), self.truth[0].mask)
            return {metric: Score(OBJECT_METRICS[metric](matches), {}) for metric in metrics}
        layers = [
            Comparison(found, true, self.pixels, self.threads)
            for found, true in zip(self._prepared(mask), self.truth, strict=True)
        ]
        in_truth = [
            label_name(self.ensemble, label, index)
            for index, layer in enumerate(layers)
            for label, overlap in layer.overlaps.items()
            if overlap.true and layer.true.mask.dtype != bool
        ]
        scores = {}
        for metric in metrics:
            formula = METRICS[metric].by_label
            if formula is None:
                assert shares is not None
                pair = blanked(shares, self.ignored), self.truth[0].mask
                scores[metric] = Score(soft_jaccard(*pair, kind="probabilities"), {})
                continue
            by_label = {
                label_name(self.ensemble, label, index): value
                for index, layer in enumerate(layers)
                for label, value in sorted(formula(layer).items())
            }
            overall = mean_over_labels(by_label, METRICS[metric].is_share)
            if metric == "accuracy":
                overall = sum(layer.pixel_accuracy() for layer in layers) / len(layers)
            scores[metric] = Score(overall, {name: by_label[name] for name in in_truth})
        return scores


def fuse_contender(
    ensemble: Ensemble,
    contender: Contender,
    images: Images | None,
    threads: int | None,
    soft: bool = False,
) -> tuple[Array, Array | None]:
    """The mask, and if `soft` its probabilities."""
    if contender.on_masks:
        ensemble = quality.hardened(ensemble, threads)
    products: list[Product] = ["mask", "probability"] if soft else ["mask"]
    made = fuse_case(ensemble, contender.vote, products, images=images, threads=threads).images
    return made["mask"], made.get("probability")


def has_one_foreground(ensemble: Ensemble) -> bool:
    is_layered = len(ensemble.stacks) > 1 or ensemble.model or ensemble.class_axis is not None
    return ensemble.kind != "labels" and not (is_layered or ensemble.has_frames)


@dataclass(frozen=True)
class Evaluation:
    """What is scored in every case."""

    labelled: Labelled
    contenders: list[Contender]
    metrics: tuple[str, ...]
    spacing: tuple[float, ...] | None
    threads: int

    def _shares(self, ensemble: Ensemble, member: int) -> Array:
        alone = ensemble.masks[member : member + 1]
        return arithmetic_vote(alone, output="probability", threads=self.threads)

    def _score(self, case: Case) -> Scored:
        ensemble = self.labelled.read(case, self.threads)
        spacing = spacing_of(ensemble, self.spacing)
        if ensemble.has_frames and not set(self.metrics) <= set(_OF_PIXELS):
            raise InputError(
                f"{case.paths[0]}: a series of times or channels is scored by "
                f"{', '.join(_OF_PIXELS)}; split it, or for slices use ",
                Option("ignore_geometry", True),
            )
        scorer = Scorer(ensemble, None if ensemble.has_frames else spacing, self.threads)
        soft = "soft_jaccard" in self.metrics
        if soft and not has_one_foreground(ensemble):
            raise InputError("soft_jaccard takes binary masks or one probability per pixel")
        members = (
            (mask, self._shares(ensemble, k) if soft else None)
            for k, mask in enumerate(quality.own_masks(ensemble, None, self.threads))
        )
        images = self.labelled.read_images(case.name, ensemble, self.threads)
        fused = (
            fuse_contender(ensemble, each, images, self.threads, soft) for each in self.contenders
        )
        scores = [scorer.score(*each, self.metrics) for each in itertools.chain(members, fused)]
        pairwise = quality.pairwise(comparable(ensemble), None, self.threads)
        return Scored(case.name, scores, pairwise, spacing is not None)

    def score(self, case: Case) -> Scored:
        """A case that fails for one contender counts for none, so that the scores stay paired."""
        try:
            return self._score(case)
        except (ValueError, OSError, MemoryError) as error:
            return Scored(case.name, error=as_error(error))
