"""Chooses a candidate and a cutoff from their scores, with care for how few the cases are."""

from collections.abc import Sequence

import numpy as np

from topovote._members import Array
from topovote.tuning.candidates import Candidate
from topovote.tuning.scoring import MIDDLE

PLAIN = (0, MIDDLE)
# By how many standard errors a challenger must lead. The more of them, the likelier a lucky one.
_DOUBT_OF_MEANS = 0.3
_DOUBT_OF_METHODS = 1.5
LEAST_GAIN = 2e-4


def choose(table: Array, candidates: Sequence[Candidate]) -> tuple[int, int]:
    """For scores ``(cases, candidates, cutoffs)``, the places of a candidate and of its cutoff."""
    cutoffs = [_best_cutoff(curve) for curve in table.mean(axis=0)]
    scores = table[:, np.arange(len(candidates)), cutoffs]
    is_mean = np.array([candidate.method == "arithmetic" for candidate in candidates])
    choice = PLAIN
    for challengers, doubt in ((is_mean, _DOUBT_OF_MEANS), (~is_mean, _DOUBT_OF_METHODS)):
        gains = scores - table[:, *choice, np.newaxis]
        spread = gains.std(axis=0, ddof=1) if len(gains) > 1 else np.abs(gains[0])
        # A spread from few cases is itself unsure.
        errors = spread / np.sqrt(len(gains)) * (1 + 3 / len(gains))
        assured = np.where(challengers, gains.mean(axis=0) - doubt * errors, 0)
        if assured.max() > LEAST_GAIN:
            choice = int(assured.argmax()), cutoffs[assured.argmax()]
    return choice


def _best_cutoff(curve: Array) -> int:
    """The top of the smoothed curve; of equal ones, that nearest the default."""
    smooth = np.convolve(np.pad(curve, 2, "edge"), [0.05, 0.15, 0.6, 0.15, 0.05], "valid")
    return int(np.argmax(smooth - 1e-7 * np.abs(np.arange(len(curve)) - MIDDLE)))
