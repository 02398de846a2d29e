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
# A few large changes do not lift the limit past this: the next may empty a true find.
_GREATEST_LIMIT = 0.5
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
        if not extra.any():
            continue
        # A poor consensus has little to lose.
        lost_case = min(np.median(bolder.changes[extra != 0]), scores.mean())
        if _assured(extra, _ERRORS_FOR_BOLD_STEPS, lost_case) > _LEAST_GAIN:
            verdict = bolder
    return verdict


def _first_step(areas: Array, scores: Array, gains: Array, changes: Array) -> Verdict | None:
    is_changed = changes > 0
    if not is_changed.any():
        return None
    limit = _limit(gains[is_changed], changes[is_changed])
    counts = is_changed & (changes <= limit)
    verdict = Verdict(limit, False, gains * counts, changes * counts)
    if counts.sum() < 2 or verdict.gains.mean() <= _LEAST_GAIN:
        return None
    doubt = _SMALL_AREA / (_SMALL_AREA + np.median(areas[counts]))
    doubt += _DOUBT_OF_EMPTY * np.mean((areas == 0) & (scores == 1))
    # The next case may lose all that the limit allows, whatever the few that were seen did.
    at_stake = limit if limit < 1 else np.median(changes[counts])
    assured = _assured(gains[counts], _ERRORS_FOR_FIRST_STEP, doubt * at_stake)
    allowed = _HARMLESS_LOSS if counts.sum() >= _CASES_TO_TRUST_SPREAD else 0
    return verdict if assured > -allowed else None


def _limit(gains: Array, changes: Array) -> float:
    """A little more than the usual change, or than the greatest that paid."""
    if len(changes) >= _CASES_WITHOUT_LIMIT:
        return 1.0
    limit = _LIMIT_PER_MEDIAN * np.median(changes)
    if len(changes) >= _CASES_TO_TRUST_GREATEST:
        limit = max(limit, _LIMIT_PER_GREATEST * changes.max(where=gains > 0, initial=0))
    return round(float(min(limit, _GREATEST_LIMIT)), 6)


def _assured(gains: Array, errors: float, lost_case: float) -> float:
    """The mean gain, less some standard errors and the loss on one imagined case."""
    count = len(gains)
    return float(gains.mean() - errors * gains.std(ddof=1) / np.sqrt(count) - lost_case / count)
