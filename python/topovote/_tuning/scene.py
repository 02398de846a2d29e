"""The members of a case or of a chunk, beside their consensus."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from topovote._boxes import Box
from topovote._core import consensus as core_consensus
from topovote._core import correction as core
from topovote._fusion import consensus, sums
from topovote._fusion.method import Vote
from topovote._fusion.table import WEIGHTED
from topovote._fusion.voters import Voters
from topovote._inputs.kinds import Kind
from topovote._inputs.members import Array, Members
from topovote._tuning.model import Outline

# By the number of axes. The widest windows hold about as many pixels in 3D as in 2D.
WIDE_RADII = {2: (2, 8, 32), 3: (2, 4, 8)}
_BY_OWN_LABELS = Vote(WEIGHTED, {"hard": True})
_SLAB_PIXELS = 1 << 21


class Weighed(NamedTuple):
    """What one pass over a whole case tells the consensus vote, and the model."""

    plain: consensus.Model
    outline: Outline


def measure(voters: Voters) -> sums.Sums:
    return sums.measure(_BY_OWN_LABELS, voters)


def weigh(voters: Voters, found: sums.Sums) -> Weighed:
    row, count = found.rows[0], len(voters.members)
    # Sorted, so that the order of the members cannot show in the rounding.
    scores = np.sort(np.nan_to_num(sums.jaccard_matrix(voters, found))).sum(axis=1)
    weights = core_consensus.member_weights(
        row, voters.members.weights, voters.kind.is_soft, found.meet
    )
    areas = row[np.arange(1, count + 1).cumsum() - 1]
    outline = Outline(scores / count, float(np.mean(areas == 0)))
    return Weighed(consensus.Model(scores, weights), outline)


def plain_mask(voters: Voters, plain: consensus.Model) -> Array:
    mask = voters.empty("mask")
    consensus.paint(voters, plain, {"mask": mask})
    return mask


def all_speak(voters: Voters, places: Array) -> Array:
    """For pixels that are counted in C order. A model corrects only those, as it needs everyone."""
    if voters.members.hidden is None:
        return np.ones(len(places), bool)
    return np.asarray(voters.members.silence.groups.flat[places] == 0)


def with_stand_ins(voters: Voters, mask: Array) -> Voters:
    """Where a member abstains, the model sees the consensus `mask` in its place."""
    members, axis = voters.members, voters.members.class_axis
    if members.hidden is None:
        return voters
    arrays = []
    for array, hidden, on in zip(members.arrays, members.hidden, voters.decision.on, strict=True):
        if hidden is not None and voters.kind is Kind.LABELS:
            array = np.where(hidden, mask, array).astype(mask.dtype)
        elif hidden is not None:
            array = array.copy(order="K")
            layers = [(1, array)] if axis is None else enumerate(np.moveaxis(array, axis, 0))
            for label, layer in layers:
                layer[hidden] = ((mask[hidden] != 0 if axis is None else mask[hidden]) == label) * (
                    on or 1
                )
        arrays.append(array)
    return Voters(Members(arrays, axis), voters.decision, threads=voters.threads)


def view(voters: Voters, mask: Array, box: Box, is_soft: bool) -> core.View:
    """The core's view of the disputes in `box`, where `mask` is the consensus. Nobody abstains."""
    ends = [part.start for part in box], [part.stop for part in box]
    return core.View(voters.core, mask, is_soft, WIDE_RADII[mask.ndim], *ends, voters.threads)


def slabs(shape: Sequence[int]) -> Iterator[Box]:
    """Boxes of bounded size that tile an image. Long axes are cut first."""
    parts = np.ones(len(shape), int)
    while np.prod(sides := -(-np.array(shape) // parts)) > _SLAB_PIXELS:
        parts[sides.argmax()] += 1
    for corner in np.ndindex(*parts):
        starts, stops = np.minimum([sides * corner, sides * corner + sides], shape).tolist()
        yield tuple(map(slice, starts, stops))
