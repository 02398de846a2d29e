"""The candidates' scores on one case."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from topovote._core import fusion as core
from topovote._fusion import patterns, ranking, sums
from topovote._fusion.in_memory import InMemory
from topovote._fusion.method import Vote
from topovote._fusion.patterns import Histogram
from topovote._fusion.simple import SimpleModel
from topovote._fusion.staple import StapleModel
from topovote._fusion.table import ARITHMETIC, STAPLE, WEIGHTED
from topovote._fusion.voters import Voters
from topovote._inputs.decide import from_dtypes
from topovote._inputs.kinds import Kind
from topovote._inputs.members import Array, Members
from topovote._tuning import scoring
from topovote._tuning.candidates import Candidate, Fits
from topovote._tuning.cases import LabelledCase
from topovote._tuning.credits import Credits, leader
from topovote._tuning.fit_curves import Separate
from topovote._tuning.odds import Odds, chance
from topovote._tuning.reading import read, slabs
from topovote._tuning.sampling import Sample, sample

_SLAB_SCORES = 1 << 24


def score_case(
    case: LabelledCase, candidates: Sequence[Candidate], fits: Sequence[Fits], size: int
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
    own[:] = list(_Trial(case.voters, pixels, where).curves(plain))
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
    voters = read(votes[:, np.newaxis], "probabilities", None, 1, fit.weights)
    weights, how = voters.members.weights, sums.scoring_of(Vote(WEIGHTED))
    stands_for, groups = np.unique(pixels.weights, return_inverse=True)
    regions = groups.astype(np.int32)[np.newaxis]
    rows = stands_for @ core.region_sums(voters.core, how, regions, len(stands_for), 1)
    scores = core.region_scores(voters.core, how, np.rint([rows]).astype(np.uint64), weights)
    shares = (
        core.region_shares(*ranking.rule_of(c.vote, len(weights)), weights, *scores)
        if c.vote.method is not ARITHMETIC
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


def _scoring_of(vote: Vote) -> Vote:
    """The options that decide the members' scores, which several candidates share."""
    return vote.by(WEIGHTED).changed(power=None)


class _Trial:
    """Scores come from the whole case, once per radius. The votes are on the sample only."""

    def __init__(self, voters: Voters, pixels: Sample, where: tuple[Array, ...]) -> None:
        self.voters, self.pixels, self.where = voters, pixels, where
        self.has_cutoff = voters.kind in ("binary", "probabilities")
        sampled = Members(pixels.votes[..., np.newaxis, :], 0 if voters.members.classes else None)
        kind = Kind.LABELS if voters.kind is Kind.LABELS else Kind.PROBABILITIES
        decision = from_dtypes(sampled.dtypes, sampled.classes, kind)
        assert decision is not None
        self.as_image = Voters(sampled, decision, threads=voters.threads)

    def curves(self, candidates: Sequence[Candidate]) -> Iterator[Array]:
        weights, votes = self.voters.members.weights, [each.vote for each in candidates]
        for shared, group in itertools.groupby(votes, _scoring_of):
            scores = None
            for vote in group:
                if vote.method.hardens:
                    yield self._by_patterns(vote)
                elif vote.method is ARITHMETIC:
                    yield self._by_shares(np.array([weights]))
                else:
                    scores = scores or self._scores(shared)
                    rule = ranking.rule_of(vote, len(weights))
                    curve = self._by_shares(core.region_shares(*rule, weights, *scores))
                    # Hard scores threshold at the cutoff, so they would change with it.
                    yield (
                        scoring.at_default_cutoff(curve[scoring.MIDDLE])
                        if shared["hard"]
                        else curve
                    )

    def _by_shares(self, shares: Array) -> Array:
        if self.has_cutoff:
            return _mean_curve(shares, self.pixels)
        regions = np.arange(len(shares), dtype=np.int32)[np.newaxis] if len(shares) > 1 else None
        mask = self.as_image.average(shares, "mask", regions=regions)[0]
        return scoring.at_default_cutoff(scoring.label_score(mask, self.pixels))

    def _by_patterns(self, vote: Vote) -> Array:
        fit = StapleModel.fit if vote.method is STAPLE else SimpleModel.fit
        model, image = (
            fit(vote, self.voters, Histogram.of(self.voters)),
            self.as_image.empty("mask"),
        )
        patterns.paint(self.as_image, model, {"mask": image})
        mask = image[0]
        if self.has_cutoff:
            return scoring.at_default_cutoff(scoring.binary_curve(mask, self.pixels)[0])
        return scoring.at_default_cutoff(scoring.label_score(mask, self.pixels))

    def _scores(self, shared: Vote) -> tuple[Array, Array]:
        """Scores and areas, in one row for the whole image or in one per sampled pixel."""
        voters, members = self.voters, self.voters.members
        radius = shared["radius"]
        if not isinstance(radius, int):
            rows = sums.measure(shared, voters).rows
            return core.region_scores(voters.core, sums.scoring_of(shared), rows, members.weights)
        scores = np.empty((len(self.pixels.truth), len(members)))
        axis, parts = slabs(voters, _SLAB_SCORES * (members.classes or 1), 2 * radius)
        member_axis = axis + (members.class_axis is not None and members.class_axis <= axis)
        for part in parts:
            inside = (part.start <= self.where[axis]) & (self.where[axis] < part.stop)
            start = max(part.start - radius, 0)
            box = (*[slice(None)] * member_axis, slice(start, part.stop + radius))
            slab = Members([a[box] for a in members.arrays], members.class_axis, members.weights)
            engine = InMemory(Voters(slab, voters.decision, threads=voters.threads))
            local = ranking.fuse(engine, shared, ["scores"])["scores"]
            at = [each[inside] - start * (a == axis) for a, each in enumerate(self.where)]
            scores[inside] = local[(slice(None), *at)].T
        # No local rule here ranks the members, so their areas do not matter.
        return scores, scores
