"""The fusions that are tried, and their scores on one case."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped, unused-ignore]

from topovote._core import fusion as core
from topovote._members import Array, Members
from topovote.fusion.election import Product, hold
from topovote.fusion.ensemble import Ensemble
from topovote.fusion.options import BEST, DEFAULT_CUTOFF, DEFAULT_RAMP, Rule, Scoring
from topovote.fusion.patterns import Histogram, paint
from topovote.fusion.simple import SimpleModel
from topovote.fusion.staple import StapleModel
from topovote.tuning import scoring
from topovote.tuning.calibration import Credits, Curves, leader
from topovote.tuning.cases import Case
from topovote.tuning.fit_credits import fit_credits
from topovote.tuning.fit_curves import Joint, Separate, fit_curves
from topovote.tuning.reading import Content, read, slabs
from topovote.tuning.sampling import Sample, sample

_RADII = (3, 12)
# Scores only what a member is sure of, so that faint responses count as empty.
_CONFIDENT_RAMP = (0.5, 0.9)
_SLAB_SCORES = 1 << 24


class Candidate(NamedTuple):
    """`members` says how they are prepared: "plain", or by the "joint" or the "separate" fit."""

    members: str = "plain"
    method: str = "arithmetic"
    radius: int | None = None
    rule: Rule | None = None
    ramp: tuple[float, float] = DEFAULT_RAMP


class Fits(NamedTuple):
    joint: Joint | Credits | None = None
    separate: Separate | None = None


def fit(samples: Sequence[Sample], content: Content) -> Fits:
    # The matrices are small. On a busy machine, BLAS threads made this ten times slower.
    with threadpool_limits(1, "blas"):
        if content in ("labels", "classes"):
            return Fits(fit_credits(samples))
        return Fits(*fit_curves(samples) or ())


def list_candidates(content: Content, n: int) -> list[Candidate]:
    """The plain vote comes first. Those that share scores are neighbours."""
    found = [
        Candidate(),
        Candidate("joint"),
        Candidate(method="staple"),
        Candidate(method="simple"),
    ]
    local = [("hybrid", Rule("threshold", h)) for h in (1.5, 2.0, 3.0)]
    local += [("weighted", Rule("power", power)) for power in (2.0, 4.0, 8.0)]
    whole = [*local, ("hybrid", Rule("threshold", 5.0)), ("topological", BEST)]
    whole += [("hybrid", Rule("best", k)) for k in sorted({n // 2, 3 * n // 4} - {0, 1})]
    families = [("plain", DEFAULT_RAMP)]
    families += [("plain", _CONFIDENT_RAMP)] * (content in ("probabilities", "classes"))
    families += [("separate", DEFAULT_RAMP)] * (content == "probabilities")
    for members, ramp in families:
        found += [Candidate(members)] * (members != "plain")
        for radius in (None, *_RADII):
            rules = local if radius else whole
            found += [Candidate(members, method, radius, rule, ramp) for method, rule in rules]
    return found


def settings(
    candidate: Candidate, cutoff_place: int, fits: Fits, content: Content
) -> tuple[dict[str, Any], Curves | Credits | None]:
    """The vote's options and the calibration."""
    options: dict[str, Any] = {"radius": candidate.radius} if candidate.radius else {}
    if candidate.rule and candidate.method != "topological":
        options[candidate.rule.name.replace("best", "n_select")] = candidate.rule.value
    if candidate.ramp != DEFAULT_RAMP:
        options["ramp"] = list(candidate.ramp)
    cutoff, log_odds = float(scoring.CUTOFFS[cutoff_place]), float(scoring.LOG_ODDS[cutoff_place])
    fitted = getattr(fits, candidate.members, None)
    if isinstance(fitted, Credits):
        labels = (*fitted.labels, None)
        biases = [b + log_odds * (k == 0) for k, b in zip(labels, fitted.biases, strict=True)]
        return options, dataclasses.replace(fitted, biases=tuple(round(b, 4) for b in biases))
    if isinstance(fitted, Joint):
        cutoff = round(float(np.clip((log_odds - fitted.offset) / fitted.scale, 1e-6, 1)), 6)
    if cutoff != DEFAULT_CUTOFF:
        options["cutoff"] = cutoff
    if fitted is None:
        return options, None
    return options | {"weights": fitted.weights}, None if content == "binary" else fitted.curves


def score_case(case: Case, candidates: Sequence[Candidate], fits: Fits, size: int) -> Array:
    """The Jaccard index ``(candidates, cutoffs)``, estimated on about `size` pixels."""
    pixels, where = sample(case, size)
    if not len(pixels.truth):
        return np.ones((len(candidates), len(scoring.CUTOFFS)))
    curves: list[Array] = []
    for members, group in itertools.groupby(candidates, lambda candidate: candidate.members):
        fitted = getattr(fits, members, None)
        if members == "joint":
            curves.append(curves[0] if fitted is None else _joint_curve(fitted, pixels))
        elif fitted is None:
            curves += _Trial(case.ensemble, pixels, where).curves(list(group))
        else:
            calibrated = fitted.curves.apply(case.ensemble)
            votes = np.array([member[where] for member in calibrated])
            ensemble = read(calibrated, None, None, case.ensemble.threads, fitted.weights)
            curves += _Trial(ensemble, pixels._replace(votes=votes), where).curves(list(group))
    return np.array(curves)


def _joint_curve(fitted: Joint | Credits, pixels: Sample) -> Array:
    votes = pixels.votes
    if isinstance(fitted, Joint):
        calibrated = [fitted.curves.at(k, member) for k, member in enumerate(votes)]
        log_odds = fitted.offset + fitted.scale * np.average(calibrated, 0, fitted.weights)
        return scoring.binary_curve(0.5 + 0.5 * np.tanh(log_odds / 2), pixels)
    if votes.ndim == 2:
        labels, tallies = votes, fitted.label_tallies(votes)
    else:
        labels, tallies = np.arange(votes.shape[1])[:, np.newaxis], fitted.class_tallies(votes)
    foreground = np.where(labels != 0, tallies, -np.inf)
    lead = foreground.max(axis=0) - np.where(labels == 0, tallies, -np.inf).max(axis=0)
    return scoring.label_curve(leader(labels, foreground), lead, pixels)


class _Trial:
    """Scores come from the whole case, once per radius. The votes are on the sample only."""

    def __init__(self, ensemble: Ensemble, pixels: Sample, where: tuple[Array, ...]) -> None:
        self.ensemble, self.pixels, self.where = ensemble, pixels, where
        self.has_cutoff = ensemble.meaning.kind in ("binary", "probabilities")
        self.as_image = read(
            pixels.votes[..., np.newaxis, :],
            "labels" if ensemble.meaning.kind == "labels" else "probabilities",
            0 if ensemble.members.classes else None,
            ensemble.threads,
        )

    def curves(self, candidates: Sequence[Candidate]) -> Iterator[Array]:
        weights = self.ensemble.members.weights
        for shared, group in itertools.groupby(
            candidates, lambda c: Scoring(c.radius, ramp=c.ramp)
        ):
            scores = None
            for _, method, _, rule, _ in group:
                if method in ("staple", "simple"):
                    yield self._by_patterns(method)
                elif rule is None:
                    yield self._by_shares(np.array([weights]))
                else:
                    scores = scores or self._scores(shared)
                    yield self._by_shares(
                        core.region_shares(*rule.for_core(len(weights)), weights, *scores)
                    )

    def _by_shares(self, shares: Array) -> Array:
        if self.has_cutoff:
            shares = shares.astype(np.float32)
            total = np.einsum("pk,kp->p", shares, self.pixels.votes)
            return scoring.binary_curve(total / np.einsum("pk->p", shares), self.pixels)
        regions = np.arange(len(shares), dtype=np.int32)[np.newaxis] if len(shares) > 1 else None
        mask = self.as_image.vote(shares, Product.mask, regions=regions)[0]
        return scoring.at_default_cutoff(scoring.label_score(mask, self.pixels))

    def _by_patterns(self, method: str) -> Array:
        weights, threads = self.ensemble.members.weights, self.ensemble.threads
        model = (
            StapleModel.fit(self.histogram, weights, threads)
            if method == "staple"
            else SimpleModel.fit(self.histogram, weights, DEFAULT_CUTOFF, threads)
        )
        mask = paint(self.as_image, model, Product.mask)[0]
        if self.has_cutoff:
            return scoring.at_default_cutoff(scoring.binary_curve(mask, self.pixels)[0])
        return scoring.at_default_cutoff(scoring.label_score(mask, self.pixels))

    @functools.cached_property
    def histogram(self) -> Histogram:
        return Histogram.of(self.ensemble)

    def _scores(self, shared: Scoring) -> tuple[Array, Array]:
        """Scores and areas, in one row for the whole image or in one per sampled pixel."""
        ensemble, members = self.ensemble, self.ensemble.members
        radius = shared.radius
        if not isinstance(radius, int):
            whole = ensemble.core_scoring(shared, ensemble.pixels)
            sums = core.region_sums(ensemble.core, whole, None, 1, ensemble.threads)
            return core.region_scores(ensemble.core, whole, sums, members.weights)
        scores = np.empty((len(self.pixels.truth), len(members)))
        axis, parts = slabs(ensemble, _SLAB_SCORES * (members.classes or 1), 2 * radius)
        member_axis = axis + (members.class_axis is not None and members.class_axis <= axis)
        for part in parts:
            inside = (part.start <= self.where[axis]) & (self.where[axis] < part.stop)
            start = max(part.start - radius, 0)
            box = (*[slice(None)] * member_axis, slice(start, part.stop + radius))
            slab = Members([a[box] for a in members.arrays], members.class_axis, members.weights)
            local = hold(
                Ensemble(slab, ensemble.meaning, DEFAULT_CUTOFF, ensemble.threads),
                shared,
                BEST,
                Product.scores,
                None,
            )
            at = [each[inside] - start * (a == axis) for a, each in enumerate(self.where)]
            scores[inside] = local[(slice(None), *at)].T
        # No local rule here ranks the members, so their areas do not matter.
        return scores, scores
