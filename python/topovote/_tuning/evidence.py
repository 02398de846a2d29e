"""How far the scores on held-out cases let a model leave the consensus vote.

There are three steps, and the bolder ones take more evidence:

1. change a case about as much as the held-out cases changed;
2. change it by any amount;
3. also give it labels that the consensus lacks.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from topovote._inputs.members import Array
from topovote._tuning.model import Correction
from topovote._tuning.sampling import Sample
from topovote._tuning.scoring import Metric, change, mean_score, moved

_LEAST_GAIN = 0.002
_ERRORS_FOR_FIRST_STEP = 1.0
_ERRORS_FOR_BOLD_STEPS = 2.0
# Gains vary more than a few cases show where objects are small, or where many cases are empty.
_SMALL_AREA = 1000
_DOUBT_OF_EMPTY = 2.0
# Enough cases know their spread, so a bound that is only just negative promises no harm.
_CASES_TO_TRUST_SPREAD = 10
_HARMLESS_LOSS = 0.003

_LIMIT_PER_MEDIAN = 2.0
_CASES_TO_TRUST_GREATEST = 5
_LIMIT_PER_GREATEST = 1.5
# A greater change may empty a true find, so it takes the evidence of a bold step.
_CAUTIOUS_LIMIT = 0.5
_CASES_WITHOUT_LIMIT = 100

_LEAST_SPREAD_PER_CHANGE = 0.25


class Outcome(NamedTuple):
    """What a model did to a case that it was not fitted on, without and with new labels.

    `area` is the foreground of the consensus in pixels, and `consensus` is its score.
    """

    area: float
    consensus: float
    gain: float
    change: float
    gain_with_new: float
    change_with_new: float


class Verdict(NamedTuple):
    """What the evidence allows a model, and each case's gain and change under that."""

    limit: float
    adds_labels: bool
    gains: Array
    changes: Array

    def interval(self) -> tuple[float, float]:
        """The 90% interval of the mean gain.

        A few gains can be alike by chance, so the size of the changes puts a floor on their spread.
        """
        count = len(self.gains)
        floor = _LEAST_SPREAD_PER_CHANGE * np.median(self.changes[self.changes > 0])
        error = np.sqrt((self.gains.var(ddof=1) + floor**2 / count) / count)
        reach, mean = special.stdtrit(count - 1, 0.95) * error, self.gains.mean()
        return float(max(mean - reach, -1)), float(min(mean + reach, 1))


def try_out(model: Correction, sample: Sample, metric: Metric) -> Outcome:
    labels, (true, found, shared) = sample.labels, sample.counts
    plain = mean_score(labels, true, found, shared, metric)

    def gain_and_change(switched: Array) -> tuple[float, float]:
        pairs, weights = sample.pairs[:, switched], sample.weights[switched]
        gained, lost = (np.bincount(side, weights, len(labels)) for side in pairs)
        right = shared + moved(pairs, weights * sample.is_true[:, switched], len(labels))
        score = mean_score(labels, true, np.maximum(found + gained - lost, 0), right, metric)
        return score - plain, change(labels, found, gained, lost)

    switched = model.leads(sample.features, labels[sample.pairs]) > 0
    without_new = gain_and_change(switched & ~sample.features.is_new)
    return Outcome(float(found.sum()), plain, *without_new, *gain_and_change(switched))


def judge(outcomes: Sequence[Outcome]) -> Verdict | None:
    """The boldest step that the outcomes support, or None to keep the consensus."""
    areas, scores, gains, changes, gains_with_new, changes_with_new = np.array(outcomes).T
    verdict = _first_step(areas, scores, gains, changes)
    for bolder in (
        Verdict(1.0, False, gains, changes),
        Verdict(1.0, True, gains_with_new, changes_with_new),
    ):
        extra = bolder.gains - (verdict.gains if verdict else 0)
        if extra.any() and _is_clear(extra, np.median(bolder.changes[extra != 0]), scores):
            verdict = bolder
    return verdict


def _first_step(areas: Array, scores: Array, gains: Array, changes: Array) -> Verdict | None:
    def within(limit: float) -> Verdict:
        counts = changes <= limit
        return Verdict(round(float(limit), 6), False, gains * counts, changes * counts)

    seen = changes[changes > 0]
    if not len(seen):
        return None
    limit = min(_LIMIT_PER_MEDIAN * np.median(seen), 1)
    if limit > _CAUTIOUS_LIMIT and _is_clear(within(limit).gains, limit, scores):
        return within(limit)
    if len(seen) >= _CASES_TO_TRUST_GREATEST:
        limit = max(limit, _LIMIT_PER_GREATEST * changes.max(where=gains > 0, initial=0))
    verdict = within(1 if len(seen) >= _CASES_WITHOUT_LIMIT else min(limit, _CAUTIOUS_LIMIT))
    counts = verdict.changes > 0
    if counts.sum() < 2 or verdict.gains.mean() <= _LEAST_GAIN:
        return None
    doubt = _SMALL_AREA / (_SMALL_AREA + np.median(areas[counts]))
    doubt += _DOUBT_OF_EMPTY * np.mean((areas == 0) & (scores == 1))
    # The next case may lose all that the limit allows, whatever the few that were seen did.
    at_stake = verdict.limit if verdict.limit < 1 else np.median(seen)
    assured = _assured(gains[counts], _ERRORS_FOR_FIRST_STEP, doubt * at_stake)
    allowed = _HARMLESS_LOSS if counts.sum() >= _CASES_TO_TRUST_SPREAD else 0
    return verdict if assured > -allowed else None


def _is_clear(gains: Array, at_stake: float, scores: Array) -> bool:
    """Whether the gains justify a bold step. A poor consensus has little to lose."""
    return _assured(gains, _ERRORS_FOR_BOLD_STEPS, min(at_stake, scores.mean())) > _LEAST_GAIN


def _assured(gains: Array, errors: float, lost_case: float) -> float:
    """The mean gain, less some standard errors and the loss on one imagined case."""
    count = len(gains)
    return float(gains.mean() - errors * gains.std(ddof=1) / np.sqrt(count) - lost_case / count)
