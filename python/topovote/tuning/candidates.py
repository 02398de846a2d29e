"""The fusions that are tried."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from topovote.fusion.options import BEST, DEFAULT_CUTOFF, DEFAULT_RAMP, Rule, Scoring
from topovote.tuning import scoring
from topovote.tuning.credits import Credits
from topovote.tuning.fit_credits import fit_credits
from topovote.tuning.fit_curves import Separate, fit_curves
from topovote.tuning.odds import Odds
from topovote.tuning.reading import Content
from topovote.tuning.recipe import Calibration
from topovote.tuning.sampling import Sample

_RADII = (3, 12)
# Scores only what a member is sure of, so that faint responses count as empty.
_CONFIDENT_RAMP = (0.5, 0.9)


class Candidate(NamedTuple):
    """`members` says how they are prepared: "plain", or by the "joint" or the "separate" fit."""

    members: str = "plain"
    method: str = "arithmetic"
    rule: Rule | None = None
    scoring: Scoring = Scoring()


class Fits(NamedTuple):
    joint: Odds | Credits | None = None
    separate: Separate | None = None


def fit(samples: Sequence[Sample], content: Content) -> Fits:
    if content in ("labels", "classes"):
        return Fits(fit_credits(samples))
    return Fits(*fit_curves(samples) or ())


def list_candidates(content: Content, n: int) -> list[Candidate]:
    """The plain vote comes first, and the fitted ones last. Neighbours share their scores."""
    local = [("hybrid", Rule("threshold", h)) for h in (1.5, 2.0, 3.0)]
    local += [("weighted", Rule("power", power)) for power in (2.0, 4.0, 8.0)]
    whole = [*local, ("hybrid", Rule("threshold", 5.0)), ("topological", BEST)]
    whole += [("hybrid", Rule("best", k)) for k in sorted({n // 2, 3 * n // 4} - {0, 1})]

    def votes(members: str, how: Scoring) -> list[Candidate]:
        return [Candidate(members, *each, how) for each in (local if how.radius else whole)]

    is_soft = content in ("probabilities", "classes")
    ramps = (DEFAULT_RAMP, _CONFIDENT_RAMP)[: 1 + is_soft]
    scorings = [Scoring(radius, ramp=ramp) for ramp in ramps for radius in (None, *_RADII)]
    found = [Candidate(method=method) for method in ("arithmetic", "staple", "simple")]
    for how in scorings + [Scoring(hard=True)] * is_soft:
        found += votes("plain", how)
    found.append(Candidate("joint"))
    if content == "probabilities":
        found += [Candidate("separate"), *votes("separate", Scoring())]
    return found


def settings(
    candidate: Candidate, cutoff_place: int, fits: Fits
) -> tuple[dict[str, Any], Calibration]:
    """The vote's options and the calibration."""
    how = candidate.scoring
    options: dict[str, Any] = {"radius": how.radius} if how.radius else {}
    if candidate.rule and candidate.method != "topological":
        options[candidate.rule.name.replace("best", "n_select")] = candidate.rule.value
    if how.ramp != DEFAULT_RAMP:
        options["ramp"] = list(how.ramp or ())
    if how.hard:
        options["hard"] = True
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
