"""The sums over a region, or a whole image, from which the members' scores follow."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from topovote._core import fusion as core
from topovote._errors import InputError, Option
from topovote._fusion.method import Vote
from topovote._fusion.options import BOUNDED_DISTANCES, DEFAULT_RAMP
from topovote._fusion.regions import Index
from topovote._fusion.voters import Voters
from topovote._inputs.members import Array

_CORE_DISTANCES = {name: getattr(core.Distance, name) for name in BOUNDED_DISTANCES}
_DEFAULT_SCORING = core.Scoring(core.Distance.jaccard, *DEFAULT_RAMP, False)


class Sums(NamedTuple):
    """One row per region, or one for the whole image.

    A row has the pairs (i, j) for j = 0, 1, ... and i <= j, where (j, j) is an area, and then the
    number of pixels. They are whole numbers, so those of chunks add up exactly.

    Where members may abstain, the core adds what each pair loses by that, and `meet` tells whether
    two members speak at a common pixel of the image.
    """

    regions: Index | None
    rows: Array
    meet: Array | None = None


def scoring_of(vote: Vote) -> core.Scoring:
    """Unbounded distances get the sums of hard masks, whose areas break their ties."""
    if vote.options.keys().isdisjoint(("distance", "ramp", "hard")):
        return _DEFAULT_SCORING
    distance = _CORE_DISTANCES[vote["distance"] if vote.is_bounded else "jaccard"]
    is_hard = vote["hard"] or vote["distance"] == "hausdorff"
    low, high = vote["ramp"] or (0, 1)
    return core.Scoring(distance, low, high, is_hard)


def check_scoring(voters: Voters, vote: Vote, summed_pixels: int) -> None:
    """Refuses a way of scoring that does not suit these members."""
    if not voters.kind.is_soft:
        if vote["ramp"] not in (None, DEFAULT_RAMP):
            found = voters.kind.description
            raise InputError(Option("ramp"), f" applies to probabilities, but these are {found}")
    elif vote["distance"] == "euclidean" and not vote["hard"]:
        values = summed_pixels * ((voters.members.classes or 2) - 1)
        if values > 2**32:
            limit = f" sums at most 2**32 probabilities exactly, not {values}"
            raise InputError(Option("distance", "euclidean"), limit)


def measure(vote: Vote, voters: Voters) -> Sums:
    return of_regions(
        voters, scoring_of(vote), None if voters.regions is None else Index.of(voters)
    )


def of_regions(voters: Voters, scoring: core.Scoring, index: Index | None) -> Sums:
    places, count = (None, 1) if index is None else (index.places, len(index.labels))
    rows = core.region_sums(voters.core, scoring, places, count, voters.threads)
    return Sums(index, rows, None if voters.members.hidden is None else voters.members.silence.meet)


def merge(parts: Sequence[Sums]) -> Sums:
    rows = np.concatenate([part.rows for part in parts])
    indices = [part.regions for part in parts if part.regions is not None]
    meetings = [part.meet for part in parts if part.meet is not None]
    meet = np.logical_or.reduce(meetings) if meetings else None
    if not indices:
        return Sums(None, rows.sum(axis=0, keepdims=True), meet)
    is_present = rows[:, -1] > 0
    listed = np.concatenate([index.labels for index in indices])
    labels, which = np.unique(listed[is_present], return_inverse=True)
    total = np.zeros((len(labels), rows.shape[1]), np.uint64)
    np.add.at(total, which, rows[is_present])
    return Sums(Index(labels), total, meet)


def whole_scores(voters: Voters, scoring: core.Scoring, found: Sums) -> tuple[Array, Array]:
    """One row of scores and one of areas, from the sums of a whole image."""
    if found.meet is None:
        return core.region_scores(voters.core, scoring, found.rows, voters.members.weights)
    # Each is scored among those that it meets, as if they were as many as all that speak.
    meet = found.meet
    scores, areas = core.region_scores(
        voters.core, scoring, found.rows, voters.members.weights, meet
    )
    scale = meet.diagonal().sum() / np.maximum(meet.sum(axis=1), 1)
    return (scores.diagonal() * scale)[np.newaxis], areas[:1]


def jaccard_matrix(voters: Voters, found: Sums) -> Array:
    """From the sums of a whole image, with the Jaccard distance."""
    lower = np.tri(len(voters.members), dtype=bool)
    both, lost = parts = np.zeros((2, *lower.shape))
    for part, pairs in zip(parts, found.rows[0, :-1].reshape(-1, lower.sum()), strict=False):
        part[lower] = part.T[lower] = pairs
    either = np.add.outer(both.diagonal(), both.diagonal()) - both - lost
    matrix: Array = np.divide(both, either, out=np.ones_like(both), where=either > 0)
    return matrix if found.meet is None else np.where(found.meet, matrix, np.nan)
