"""The fusions that are tried."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from topovote._fusion.method import Vote
from topovote._fusion.options import DEFAULT_CUTOFF
from topovote._fusion.table import ARITHMETIC, HYBRID, SIMPLE, STAPLE, TOPOLOGICAL, WEIGHTED
from topovote._inputs.kinds import Kind
from topovote._tuning import scoring
from topovote._tuning.credits import Credits
from topovote._tuning.fields import Calibration
from topovote._tuning.fit_credits import fit_credits
from topovote._tuning.fit_curves import Separate, fit_curves
from topovote._tuning.odds import Odds
from topovote._tuning.sampling import Sample

_RADII = (3, 12)
# Scores only what a member is sure of, so that faint responses count as empty.
_CONFIDENT_RAMP = (0.5, 0.9)


class Candidate(NamedTuple):
    """`members` says how they are prepared: "plain", or by the "joint" or the "separate" fit."""

    members: str = "plain"
    vote: Vote = Vote(ARITHMETIC)


class Fits(NamedTuple):
    joint: Odds | Credits | None = None
    separate: Separate | None = None


def fit(samples: Sequence[Sample], content: Kind) -> Fits:
    if content in ("labels", "classes"):
        return Fits(fit_credits(samples))
    return Fits(*fit_curves(samples) or ())


def list_candidates(content: Kind, n: int) -> list[Candidate]:
    """The plain vote comes first, and the fitted ones last. Neighbours share their scores."""
    local = [Vote(HYBRID, {"threshold": h}) for h in (1.5, 2.0, 3.0)]
    local += [Vote(WEIGHTED, {"power": power}) for power in (2.0, 4.0, 8.0)]
    whole = [*local, Vote(HYBRID, {"threshold": 5.0}), Vote(TOPOLOGICAL)]
    whole += [Vote(HYBRID, {"n_select": k}) for k in sorted({n // 2, 3 * n // 4} - {0, 1})]

    def votes(members: str, **how: Any) -> list[Candidate]:
        return [
            Candidate(members, v.changed(**how)) for v in (local if how.get("radius") else whole)
        ]

    found = [Candidate(vote=Vote(method)) for method in (ARITHMETIC, STAPLE, SIMPLE)]
    for ramp in (None, _CONFIDENT_RAMP) if content.is_soft else (None,):
        for radius in (None, *_RADII):
            found += votes("plain", radius=radius, ramp=ramp)
    if content.is_soft:
        found += votes("plain", hard=True)
    found.append(Candidate("joint"))
    if content is Kind.PROBABILITIES:
        found += [Candidate("separate"), *votes("separate")]
    return found


def settings(
    candidate: Candidate, cutoff_place: int, fits: Fits
) -> tuple[dict[str, Any], Calibration]:
    """The vote's options and the calibration."""
    options = {n: list(v) if isinstance(v, tuple) else v for n, v in candidate.vote.options.items()}
    cutoff, log_odds = float(scoring.CUTOFFS[cutoff_place]), float(scoring.LOG_ODDS[cutoff_place])
    fitted = getattr(fits, candidate.members, None)
    if isinstance(fitted, Credits):
        labels = (*fitted.labels, None)
        biases = [b + log_odds * (k == 0) for k, b in zip(labels, fitted.biases, strict=True)]
        return options, dataclasses.replace(fitted, biases=tuple(round(b, 4) for b in biases))
    if cutoff != DEFAULT_CUTOFF:
        options["cutoff"] = cutoff
    if isinstance(fitted, Separate):
        return options | {"weights": fitted.weights}, fitted.curves
    return options, fitted
