"""One case: each member and each vote against the truth."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from topovote.batch import quality, voting
from topovote.batch.names import label_name
from topovote.evaluation.candidates import Candidate
from topovote.evaluation.labelled import Labelled
from topovote.fusion.options import spacing_per_axis
from topovote.io import Case, Ensemble
from topovote.io.errors import cause
from topovote.io.image import Array
from topovote.metrics._comparison import METRICS, Comparison, Structures, mean_over_labels
from topovote.metrics._inputs import blanked


class Score(NamedTuple):
    """One metric of one mask: over all labels, and for each label that the truth holds."""

    overall: float
    by_label: dict[str, float]


@dataclass(frozen=True)
class Scored:
    """A case's scores by metric, for each member and then each candidate; or its `error`."""

    name: str
    scores: list[dict[str, Score]] = field(default_factory=list)
    pairwise: Array | None = None
    in_millimetres: bool = False
    error: str | None = None


class Judge:
    """Scores masks against the truth of one case, which it prepares once."""

    def __init__(
        self,
        ensemble: Ensemble,
        ignored: Array | None,
        spacing: tuple[float, ...] | None,
        threads: int,
    ) -> None:
        assert ensemble.truth is not None
        self.ensemble, self.shape, self.threads = ensemble, ensemble.grid.shape, threads
        self.steps = spacing_per_axis(spacing, len(self.shape))
        self.ignored = None if ignored is None else np.logical_or.reduce(self._layers(ignored))
        self.pixels = math.prod(self.shape) - (
            0 if self.ignored is None else int(self.ignored.sum())
        )
        self.truth = self._prepared(ensemble.truth)

    def _layers(self, mask: Array) -> list[Array]:
        return [mask] if mask.shape == self.shape else list(mask)

    def _prepared(self, mask: Array) -> list[Structures]:
        return [Structures(blanked(each, self.ignored), self.steps) for each in self._layers(mask)]

    def score(self, mask: Array, metrics: Sequence[str]) -> dict[str, Score]:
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
            by_label = {
                label_name(self.ensemble, label, index): value
                for index, layer in enumerate(layers)
                for label, value in sorted(METRICS[metric].by_label(layer).items())
            }
            overall = mean_over_labels(by_label, METRICS[metric].is_share)
            if metric == "accuracy":
                overall = sum(layer.pixel_accuracy() for layer in layers) / len(layers)
            scores[metric] = Score(overall, {name: by_label[name] for name in in_truth})
        return scores


def fuse(ensemble: Ensemble, candidate: Candidate, threads: int | None) -> Array:
    if candidate.on_masks and ensemble.kind == "probabilities":
        masks = quality.own_masks(ensemble, {"threads": threads})
        kind = "binary" if masks[0].dtype == bool else "labels"
        ensemble = replace(ensemble, kind=kind, stacks=[masks], class_axis=None, predictions=())
    return voting.mask_of(ensemble, candidate.vote, threads)


@dataclass(frozen=True)
class Trial:
    """What is scored in every case."""

    labelled: Labelled
    candidates: list[Candidate]
    metrics: tuple[str, ...]
    spacing: tuple[float, ...] | None
    threads: int

    def _score(self, case: Case) -> Scored:
        ensemble, ignored = self.labelled.read(case)
        spacing = self.spacing or ensemble.spacing
        if spacing and len(spacing) == 1:
            spacing *= len(ensemble.grid.shape)
        judge = Judge(ensemble, ignored, spacing, self.threads)
        fused = (fuse(ensemble, candidate, self.threads) for candidate in self.candidates)
        options = {"threads": self.threads}
        masks = itertools.chain(quality.own_masks(ensemble, options), fused)
        scores = [judge.score(mask, self.metrics) for mask in masks]
        pairwise = quality.pairwise(ensemble, options)
        return Scored(case.name, scores, pairwise, spacing is not None)

    def score(self, case: Case) -> Scored:
        """A case that fails for one candidate counts for none, so that the scores stay paired."""
        try:
            return self._score(case)
        except (ValueError, OSError, MemoryError) as error:
            return Scored(case.name, error=cause(error))
