"""The vote in which every member has just its prior weight."""

from collections.abc import Collection, Mapping

import numpy as np

from topovote._fusion.method import Engine, Results, Vote
from topovote._fusion.voters import Product, Voters
from topovote._inputs.members import Array, Members

# Past the tolerance within which a mean reaches the cutoff, and far below a step of float32.
_JUST_ABOVE = 1e-10


def fuse(engine: Engine, vote: Vote, products: Collection[Product]) -> Results:
    if "kept" not in products:
        return engine.paint(_paint, products)
    images = [product for product in products if product != "kept"]
    results = engine.paint(_paint, images) if images else {}
    return results | {"kept": np.ones(len(engine.outline.members), bool)}


def _paint(voters: Voters, _: None, targets: Mapping[Product, Array]) -> None:
    shares = np.array([voters.members.weights])
    for product, target in targets.items():
        if product == "mask" and voters.decision.lower_wins:
            _vote_with_ties_to_the_lower(voters, shares, target)
        else:
            voters.average(shares, product, into=target)


def _vote_with_ties_to_the_lower(voters: Voters, shares: Array, mask: Array) -> None:
    members, cutoff = voters.members, voters.cutoff
    if members.classes is None:
        cutoff = min(cutoff + _JUST_ABOVE, 1)
    else:
        # The core gives a tie to the last class, so it is shown them in reverse.
        axis = members.class_axis
        flipped = [np.flip(array, axis) for array in members.masked]
        members = Members(flipped, axis, stay=True, logits=members.logits)
    Voters(members, voters.decision, cutoff, voters.threads).average(shares, "mask", into=mask)
    if members.classes is not None:
        np.subtract(members.classes - 1, mask, out=mask)
        if members.hidden is not None:
            groups, speaks, _ = members.silence
            mask *= np.take(speaks.any(axis=1), groups)
