"""Scores of cases into means, intervals and differences from a baseline vote."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from topovote._pipeline.evaluation.asked import Asked
from topovote._pipeline.evaluation.contenders import Contender
from topovote._pipeline.evaluation.scoring import Score, Scored
from topovote._text import printable
from topovote.io._image import Array
from topovote.metrics._intervals import RESAMPLES, UNBOUNDED, bootstrap_rows, wilson_interval
from topovote.metrics._table import METRICS, Unit

# Fewer cases than this all lean one way by chance more often than one time in ten.
FEWEST_CASES_FOR_A_VERDICT = 5
_NEGLIGIBLE = 5e-5
# There may be a thousand labels, each with a row for every member and vote.
_RESAMPLES_OF_A_LABEL = 1000


@dataclass(frozen=True)
class Row:
    """One metric of one member or method. `label` is None for all labels together.

    A case is empty if neither the mask nor the truth holds the label, or any label. It is one-sided
    if only one of them holds some label, which is counted for distances. A member has fewer
    `cases` if it abstains from some, and its difference is over those that it has.
    """

    name: str
    role: str
    metric: str
    label: str | None
    cases: int
    mean: float | None
    low: float | None
    high: float | None
    difference: float | None
    difference_low: float | None
    difference_high: float | None
    verdict: str | None
    median: float | None
    first_quartile: float | None
    third_quartile: float | None
    deviation: float | None
    wilson_low: float | None
    wilson_high: float | None
    empty_cases: int
    mean_without_empty: float | None
    low_without_empty: float | None
    high_without_empty: float | None
    one_sided_cases: int | None
    mean_where_both: float | None
    label_name: str | None


class _Mean(NamedTuple):
    """One case has no interval, and none has no mean."""

    mean: Any = None
    low: Any = None
    high: Any = None


def _verdict(difference: _Mean, cases: int, is_share: bool, baseline: float) -> str | None:
    if cases < FEWEST_CASES_FOR_A_VERDICT or difference.low <= 0 <= difference.high:
        return None
    if abs(difference.mean) < _NEGLIGIBLE * (1 if is_share else min(baseline, 1)):
        return None
    return "better" if (difference.low > 0) == is_share else "worse"


def _spread(scores: Array) -> tuple[Any, Any, Any, Any]:
    """The median, the other quartiles and the standard deviation."""
    if len(scores) < 2:
        only = scores.item() if len(scores) else None
        return only, only, only, None
    first, median, third = statistics.quantiles(scores.tolist(), method="inclusive")
    return median, first, third, float(scores.std(ddof=1))


def _of_labels(score: Score, labels: list[str], label: str | None) -> float | None:
    """The score of `label`, or of all labels, where only `labels` count."""
    if label is not None:
        return score.by_label[label] if label in labels else None
    if not labels or len(labels) == len(score.by_label):
        return score.overall if labels else None
    return sum(score.by_label[each] for each in labels) / len(labels)


@dataclass(frozen=True)
class ScoreTable:
    """The results of the `cases` that were scored. The first contender is the baseline."""

    members: list[str]
    contenders: list[Contender]
    asked: Asked
    metrics: tuple[str, ...]
    cases: list[Scored]
    confidence: float
    _made: dict[tuple[str, str | None], list[Row]] = field(default_factory=dict, init=False)

    @cached_property
    def entries(self) -> list[tuple[str, str]]:
        """The name and role of each row."""
        methods = [(contender.name, "method") for contender in self.contenders]
        return [(name, "member") for name in self.members] + methods

    @cached_property
    def labels(self) -> list[str]:
        """Those that were asked for keep their order."""
        found = dict.fromkeys(label for case in self.cases for label in case.labels)
        if self.asked.regions:
            return list(found)
        return sorted(
            found, key=lambda label: (label != "0", label.isdigit() and len(label), label)
        )

    @property
    def baseline(self) -> str:
        return self.contenders[0].name

    @property
    def unit(self) -> str:
        """Of distances."""
        known = {case.in_millimetres for case in self.cases}
        return "mm or pixels" if len(known) > 1 else "mm" if True in known else "pixels"

    def _measure(self, metric: str) -> str:
        """The unit, or the tolerance."""
        own = METRICS[metric]
        if own.unit is Unit.VOLUME:
            powers = sorted({"mm²" if case.axes == 2 else "mm³" for case in self.cases})
            return self.unit.replace("mm", " or ".join(powers))
        if "tolerance" in own.options:
            return f"{self.asked.rules['tolerance']:g} {self.unit}"
        return self.unit if own.unit is Unit.LENGTH else ""

    def name_of(self, label: str) -> str:
        """What the files call it, if they agree."""
        names = {case.label_names[label] for case in self.cases if label in case.label_names}
        return names.pop() if len(names) == 1 else label

    def title(self, metric: str, label: str | None = None) -> str:
        title = METRICS[metric].title + (
            "" if label is None else f" of {printable(self.name_of(label))}"
        )
        return f"{title} ({measure})" if (measure := self._measure(metric)) else title

    def cases_of(self, label: str | None) -> list[Scored]:
        """Those that count in a label's rows."""
        return [case for case in self.cases if label is None or label in case.labels]

    def values(self, metric: str, label: str | None = None) -> Array:
        """`(entries, cases)`, for the cases of `label`. NaN where a member abstains."""
        cases = [[each[metric] for each in case.scores] for case in self.cases_of(label)]
        if label is None:
            return np.array([[score.overall for score in case] for case in cases]).T
        return np.array([[score.by_label.get(label, np.nan) for score in case] for case in cases]).T

    def _held(self, entry: int, metric: str, label: str | None, holders: int) -> Array:
        """The scores of the labels that at least so many of the mask and the truth hold."""
        scores = []
        for case in self.cases_of(label):
            counts = case.holders[entry]
            asked = counts if label is None else [label]
            labels = [name for name in asked if counts.get(name, 0) >= holders]
            scores.append(_of_labels(case.scores[entry][metric], labels, label))
        return np.array([score for score in scores if score is not None])

    def _means(
        self, values: Array, label: str | None, bounds: tuple[float, float] = UNBOUNDED
    ) -> list[_Mean]:
        """Of each row, without its NaNs."""
        if np.isnan(values).any():
            return [self._means(row[None, ~np.isnan(row)], label, bounds)[0] for row in values]
        if values.shape[1] < 2:
            return [_Mean(*row) for row in values.tolist()]
        resamples = RESAMPLES if label is None else _RESAMPLES_OF_A_LABEL
        found = bootstrap_rows(values, self.confidence, resamples, bounds=bounds)
        return [_Mean(*each) for each in found]

    def _where_both(self, entry: int, metric: str, label: str | None) -> tuple[Any, Any]:
        """For a distance, the one-sided cases, and its mean without their labels."""
        if METRICS[metric].unit is not Unit.LENGTH:
            return None, None
        holders = (case.holders[entry] for case in self.cases_of(label))
        count = sum(1 in own.values() if label is None else own.get(label) == 1 for own in holders)
        both = self._held(entry, metric, label, 2)
        return count, float(both.mean()) if len(both) else None

    def _rows(self, metric: str, label: str | None) -> Iterator[Row]:
        values, own, baseline = self.values(metric, label), METRICS[metric], len(self.members)
        means = self._means(values, label, own.bounds)
        gains = self._means(values - values[baseline], label)
        for entry, (name, role) in enumerate(self.entries):
            scores = values[entry, ~np.isnan(values[entry])]
            cases, mean, gain, most = len(scores), means[entry], gains[entry], own.bounds[1]
            if cases > 1:
                gain = _Mean(gain.mean, max(gain.low, -most), min(gain.high, most))
            verdict = _verdict(gain, cases, own.is_share, means[baseline].mean)
            wilson: tuple[float | None, float | None] = None, None
            if own.is_share and cases:
                wilson = wilson_interval(mean.mean, cases, confidence=self.confidence)
            filled = self._held(entry, metric, label, 1)
            is_same = np.array_equal(filled, scores)
            without_empty = mean if is_same else self._means(filled[None], label, own.bounds)[0]
            of_mean = (name, role, metric, label, cases, *mean, *gain, verdict)
            of_empty = (
                cases - len(filled),
                *without_empty,
                *self._where_both(entry, metric, label),
            )
            yield Row(*of_mean, *_spread(scores), *wilson, *of_empty, label and self.name_of(label))

    def rows(self, metric: str, label: str | None = None) -> list[Row]:
        if (metric, label) not in self._made:
            self._made[metric, label] = list(self._rows(metric, label))
        return self._made[metric, label]

    @cached_property
    def overall(self) -> dict[str, list[Row]]:
        return {metric: self.rows(metric) for metric in self.metrics}

    def by_label(self, metric: str) -> dict[str, list[Row]]:
        return {label: self.rows(metric, label) for label in self.labels}

    @property
    def best(self) -> int:
        """The entry of the best method by the first metric; the earlier of equal ones."""
        metric, first = self.metrics[0], len(self.members)
        means = self.values(metric)[first:].mean(axis=1)
        return first + int(np.argmax(means if METRICS[metric].is_share else -means))
