"""The candidates' scores on one case."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from topovote._core import fusion as core
from topovote._members import Array, Members
from topovote.fusion.election import Product, hold, whole_image_sums
from topovote.fusion.ensemble import Ensemble
from topovote.fusion.options import BEST, DEFAULT_CUTOFF, Scoring
from topovote.fusion.patterns import Histogram, paint
from topovote.methods.simple import SimpleModel
from topovote.methods.staple import StapleModel
from topovote.tuning import scoring
from topovote.tuning.candidates import Candidate, Fits
from topovote.tuning.cases import Case
from topovote.tuning.credits import Credits, leader
from topovote.tuning.fit_curves import Separate
from topovote.tuning.odds import Odds, chance
from topovote.tuning.reading import read, slabs
from topovote.tuning.sampling import Sample, sample

_SLAB_SCORES = 1 << 24


def score_case(
    case: Case, candidates: Sequence[Candidate], fits: Sequence[Fits], size: int
) -> tuple[Array, Array]:
    """Jaccard indices, estimated on about `size` pixels.

    They are ``(candidates, cutoffs)`` for the plain members, and ``(fits, candidates, cutoffs)``
    for the fitted ones. A candidate whose fit is missing scores as the plain vote.
    """
    plain, separate = ([c for c in candidates if c.members == m] for m in ("plain", "separate"))
    own = np.ones((len(plain), len(scoring.CUTOFFS)))
    fitted = np.ones((len(fits), len(candidates) - len(plain), len(scoring.CUTOFFS)))
    pixels, where = sample(case, size)
    if not len(pixels.truth):
        return own, fitted
    own[:] = list(_Trial(case.ensemble, pixels, where).curves(plain))
    fitted[:] = own[0]
    for curves, fit in zip(fitted, fits, strict=True):
        if fit.joint:
            curves[0] = _joint_curve(fit.joint, pixels)
        if fit.separate and separate:
            curves[1:] = _separate_curves(fit.separate, pixels, separate)
    return own, fitted


def _separate_curves(fit: Separate, pixels: Sample, candidates: Sequence[Candidate]) -> list[Array]:
    """The members' scores are estimated on the sample too, since each fold has other curves."""
    votes = np.array([fit.curves.at(k, member) for k, member in enumerate(pixels.votes)])
    ensemble = read(votes[:, np.newaxis], "probabilities", None, 1, fit.weights)
    weights, how = ensemble.members.weights, ensemble.core_scoring(Scoring(), ensemble.pixels)
    stands_for, groups = np.unique(pixels.weights, return_inverse=True)
    regions = groups.astype(np.int32)[np.newaxis]
    sums = stands_for @ core.region_sums(ensemble.core, how, regions, len(stands_for), 1)
    scores = core.region_scores(ensemble.core, how, np.rint([sums]).astype(np.uint64), weights)
    shares = (
        core.region_shares(*c.rule.for_core(len(weights)), weights, *scores)
        if c.rule
        else np.array([weights])
        for c in candidates
    )
    return [_mean_curve(each, pixels._replace(votes=votes)) for each in shares]


def _mean_curve(shares: Array, pixels: Sample) -> Array:
    shares = shares.astype(np.float32)
    total = np.einsum("pk,kp->p", shares, pixels.votes)
    return scoring.binary_curve(total / np.einsum("pk->p", shares), pixels)


def _joint_curve(fitted: Odds | Credits, pixels: Sample) -> Array:
    votes = pixels.votes
    if isinstance(fitted, Odds):
        return scoring.binary_curve(chance(fitted.on_sample(votes, pixels.contrasts)), pixels)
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
        for shared, group in itertools.groupby(candidates, lambda candidate: candidate.scoring):
            scores = None
            for _, method, rule, _ in group:
                if method in ("staple", "simple"):
                    yield self._by_patterns(method)
                elif rule is None:
                    yield self._by_shares(np.array([weights]))
                else:
                    scores = scores or self._scores(shared)
                    shares = core.region_shares(*rule.for_core(len(weights)), weights, *scores)
                    curve = self._by_shares(shares)
                    # Hard scores threshold at the cutoff, so they would change with it.
                    yield scoring.at_default_cutoff(curve[scoring.MIDDLE]) if shared.hard else curve

    def _by_shares(self, shares: Array) -> Array:
        if self.has_cutoff:
            return _mean_curve(shares, self.pixels)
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
            sums = whole_image_sums(ensemble, shared)[np.newaxis]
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
