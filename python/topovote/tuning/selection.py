"""Chooses a candidate and a cutoff from their scores, with care for how few the cases are."""

from collections.abc import Sequence

import numpy as np

from topovote._members import Array
from topovote.fusion.options import DEFAULT_CUTOFF
from topovote.tuning.candidates import Candidate
from topovote.tuning.scoring import CUTOFFS, MIDDLE

PLAIN = (0, MIDDLE)
LEAST_GAIN = 2e-4
# By how many standard errors a method must beat the best mean. Among so many, some are lucky.
_DOUBT = 1.5
# These two fade with the number of cases: the pull of a cutoff towards the expected one, and the
# handicap of moving the cutoff of uncalibrated members, which carries over to new cases less well.
_PULL = 8.0
_HANDICAP = 0.01


def choose(table: Array, candidates: Sequence[Candidate]) -> tuple[int, int]:
    """For scores ``(cases, candidates, cutoffs)``, the places of a candidate and of its cutoff."""
    cases = len(table)
    is_mean = np.array([candidate.method == "arithmetic" for candidate in candidates])
    is_calibrated = np.array([candidate.members != "plain" for candidate in candidates])
    cutoffs = [
        _best_cutoff(curve, calibrated, cases)
        for curve, calibrated in zip(table.mean(axis=0), is_calibrated, strict=True)
    ]
    scores = table[:, np.arange(len(candidates)), cutoffs]

    def challenge(holder: tuple[int, int], allowed: Array, doubt: float) -> tuple[int, int]:
        gains = scores - table[:, *holder, np.newaxis]
        spread = gains.std(axis=0, ddof=1) if cases > 1 else np.abs(gains[0])
        # A spread from few cases is itself unsure.
        errors = spread / np.sqrt(cases) * (1 + 3 / cases)
        assured = allowed * (
            gains.mean(axis=0) - doubt * errors - ~is_calibrated * _HANDICAP / cases
        )
        best = int(assured.argmax())
        return (best, cutoffs[best]) if assured[best] > LEAST_GAIN else holder

    return challenge(challenge(PLAIN, is_mean, 0), ~is_mean, _DOUBT)


def _best_cutoff(curve: Array, calibrated: bool, cases: int) -> int:
    """The top of the smoothed curve, drawn towards where it is expected.

    A pixel raises a Jaccard index J if its chance of being true is above J / (1 + J).
    """
    smooth = np.convolve(np.pad(curve, 2, "edge"), [0.05, 0.15, 0.6, 0.15, 0.05], "valid")
    expected = curve.max() / (1 + curve.max()) if calibrated else DEFAULT_CUTOFF
    pull = _PULL / cases if calibrated else 1e-5
    return int(np.argmax(smooth - pull * (CUTOFFS - expected) ** 2))
