"""Scores of cases into means, intervals and differences from a baseline vote."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from topovote._pipeline.evaluation.contenders import Contender
from topovote._pipeline.evaluation.scoring import Scored
from topovote.io._image import Array
from topovote.metrics._comparison import METRICS
from topovote.metrics._intervals import Estimate, bootstrap_rows, wilson_interval

# Fewer cases than this all lean one way by chance more often than one time in ten.
FEWEST_CASES_FOR_A_VERDICT = 5
_NEGLIGIBLE = 5e-5


@dataclass(frozen=True)
class Row:
    """One metric of one member or method. `label` is None for all labels together."""

    name: str
    role: str
    metric: str
    label: str | None
    cases: int
    mean: float
    low: float | None
    high: float | None
    difference: float
    difference_low: float | None
    difference_high: float | None
    verdict: str | None


def _verdict(difference: Estimate, cases: int, is_share: bool, baseline: float) -> str | None:
    if cases < FEWEST_CASES_FOR_A_VERDICT or difference.low <= 0 <= difference.high:
        return None
    if abs(difference.mean) < _NEGLIGIBLE * (1 if is_share else min(baseline, 1)):
        return None
    return "better" if (difference.low > 0) == is_share else "worse"


@dataclass(frozen=True)
class ScoreTable:
    """The results of the `cases` that were scored. The first contender is the baseline."""

    members: list[str]
    contenders: list[Contender]
    metrics: tuple[str, ...]
    cases: list[Scored]
    confidence: float

    @cached_property
    def entries(self) -> list[tuple[str, str]]:
        """The name and role of each row."""
        methods = [(contender.name, "method") for contender in self.contenders]
        return [(name, "member") for name in self.members] + methods

    @cached_property
    def labels(self) -> list[str]:
        found = {label for case in self.cases for label in case.scores[0][self.metrics[0]].by_label}
        return sorted(found, key=lambda label: (label.isdigit() and len(label), label))

    @property
    def baseline(self) -> str:
        return self.contenders[0].name

    @property
    def unit(self) -> str:
        """Of distances."""
        known = {case.in_millimetres for case in self.cases}
        return "mm or pixels" if len(known) > 1 else "mm" if True in known else "pixels"

    def title(self, metric: str) -> str:
        title = METRICS[metric].title
        return f"{title} ({self.unit})" if metric in ("hausdorff", "hd95") else title

    def values(self, metric: str, label: str | None = None) -> Array:
        """`(entries, cases)`. A label counts in the cases whose truth holds it."""
        cases = [[each[metric] for each in case.scores] for case in self.cases]
        if label is None:
            return np.array([[score.overall for score in case] for case in cases]).T
        holding = [case for case in cases if label in case[0].by_label]
        return np.array([[score.by_label[label] for score in case] for case in holding]).T

    def _rows(self, metric: str, label: str | None) -> Iterator[Row]:
        values, is_share = self.values(metric, label), METRICS[metric].is_share
        count, cases = values.shape
        both = bootstrap_rows(
            np.vstack([values, values - values[len(self.members)]]), self.confidence
        )
        for (name, role), own, gain in zip(self.entries, both[:count], both[count:], strict=True):
            low, high = (own.low, own.high) if cases > 1 else (None, None)
            if is_share:
                low, high = wilson_interval(own.mean, cases, confidence=self.confidence)
            least, most = (gain.low, gain.high) if cases > 1 else (None, None)
            figures = (own.mean, low, high, gain.mean, least, most)
            verdict = _verdict(gain, cases, is_share, both[len(self.members)].mean)
            yield Row(name, role, metric, label, cases, *figures, verdict)

    @cached_property
    def overall(self) -> dict[str, list[Row]]:
        return {metric: list(self._rows(metric, None)) for metric in self.metrics}

    def by_label(self, metric: str) -> dict[str, list[Row]]:
        return {label: list(self._rows(metric, label)) for label in self.labels}

    @property
    def best(self) -> int:
        """The entry of the best method by the first metric; the earlier of equal ones."""
        metric, first = self.metrics[0], len(self.members)
        means = self.values(metric)[first:].mean(axis=1)
        return first + int(np.argmax(means if METRICS[metric].is_share else -means))
