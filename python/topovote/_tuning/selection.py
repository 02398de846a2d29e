"""Chooses a candidate and a cutoff from their scores, with care for how few the cases are."""

from collections.abc import Sequence

import numpy as np

from topovote._fusion.options import DEFAULT_CUTOFF
from topovote._fusion.table import ARITHMETIC
from topovote._inputs.members import Array
from topovote._tuning.candidates import Candidate
from topovote._tuning.scoring import CUTOFFS, MIDDLE

PLAIN = (0, MIDDLE)
LEAST_GAIN = 2e-4
# By how many standard errors a candidate must beat the joint fit: another mean, or another method.
# Among so many methods, some are lucky.
_DOUBT_OF_MEANS = 1.0
_DOUBT_OF_METHODS = 1.5
# Two or three cases can agree by chance, so it must also lead by this over the number of cases.
_HANDICAP = 0.08
# The pull of a cutoff towards the expected one. It fades with the number of cases.
_PULL = 20.0


def choose(table: Array, candidates: Sequence[Candidate]) -> tuple[int, int]:
    """For scores ``(cases, candidates, cutoffs)``, the places of a candidate and of its cutoff.

    The joint fit stands until another is clearly better. Whether the choice beats the plain vote
    is for cross-validation to say.
    """
    cases, joint = len(table), candidates.index(Candidate("joint"))
    cutoffs = [
        _best_cutoff(curve, candidate.members != "plain", cases)
        for curve, candidate in zip(table.mean(axis=0), candidates, strict=True)
    ]
    scores = table[:, np.arange(len(candidates)), cutoffs]

    def challenge(holder: int, allowed: Array, doubt: float) -> int:
        gains = scores - scores[:, [holder]]
        # A spread from few cases is itself unsure.
        errors = gains.std(axis=0, ddof=1) / np.sqrt(cases) * (1 + 3 / cases)
        assured = allowed * (gains.mean(axis=0) - doubt * errors - _HANDICAP / cases)
        return int(assured.argmax()) if assured.max() > LEAST_GAIN else holder

    best, is_mean = joint, np.array([each.vote.method is ARITHMETIC for each in candidates])
    if cases > 1:
        best = challenge(challenge(joint, is_mean, _DOUBT_OF_MEANS), ~is_mean, _DOUBT_OF_METHODS)
    return best, cutoffs[best]


def _best_cutoff(curve: Array, calibrated: bool, cases: int) -> int:
    """The top of the smoothed curve, drawn towards where it is expected.

    A pixel raises a Jaccard index J if its chance of being true is above J / (1 + J).
    """
    smooth = np.convolve(np.pad(curve, 2, "edge"), [0.05, 0.15, 0.6, 0.15, 0.05], "valid")
    expected = curve.max() / (1 + curve.max()) if calibrated else DEFAULT_CUTOFF
    pull = _PULL / cases if calibrated else 1e-5
    return int(np.argmax(smooth - pull * (CUTOFFS - expected) ** 2))
