"""The consensus vote on members that hold only a few of their classes at each pixel.

Each class has a cut of its own, so the core must see it in its own layer. The disputed pixels are
therefore spread over all classes again, a few at a time.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from topovote._fusion import consensus
from topovote._fusion.in_memory import InMemory
from topovote._fusion.voters import Voters
from topovote._inputs.decide import from_dtypes
from topovote._inputs.kinds import Kind
from topovote._inputs.members import Array, Members


def classes_in(slots: Array, classes: Array) -> Array:
    """The class in the given slot of each pixel. The first axis of `classes` is that of slots."""
    labels = np.zeros_like(slots, classes.dtype)
    for slot, each in enumerate(classes):
        np.copyto(labels, each, where=slots == slot)
    return labels


def consensus_of(
    slots: Sequence[Array], classes: Array, weights: Any, threads: int
) -> tuple[Array, Array, Array]:
    """The class of each pixel, and each member's score and weight.

    Each member is ``(slots, pixels)``, and `classes` tells the class in each slot, in rising
    order. Slots that are not in use come last, and hold 0. Each member's argmax must be there.
    """

    def voters_of(rows: Sequence[Array], kind: Kind, class_axis: int | None) -> Voters:
        members = Members([np.expand_dims(row, -2) for row in rows], class_axis, weights)
        decision = from_dtypes(members.dtypes, members.classes, kind)
        assert decision is not None
        return Voters(members, decision, threads=threads)

    whole = voters_of(slots, Kind.PROBABILITIES, 0)
    model = consensus.weigh(InMemory(whole))
    evenly = np.ones((1, len(whole.members)))
    is_disputed = whole.average(evenly, "disagreement")[0] > 0
    labels = classes_in(whole.own_labels(0)[0], classes)
    labels[is_disputed] = 0
    disputed, count = np.flatnonzero(is_disputed), int(classes.max(initial=1)) + 1
    # A piece holds as many values as one layer of the image.
    step = len(labels) // (count * len(slots)) + 1

    def pieces() -> Iterator[tuple[Array, Voters]]:
        for start in range(0, len(disputed), step):
            pixels = disputed[start : start + step]
            spread = np.zeros((len(slots), count, len(pixels)), np.float32)
            for slot in reversed(range(len(classes))):
                values = [member[slot, pixels] for member in slots]
                spread[:, classes[slot, pixels], np.arange(len(pixels))] = values
            yield pixels, voters_of(list(spread), Kind.PROBABILITIES, 0)

    agreed = voters_of([labels] * len(slots), Kind.LABELS, None)
    counts = consensus.count_levels(agreed, model, agreed.box)
    for _, piece in pieces():
        counts = consensus.merge_counts([counts, consensus.count_levels(piece, model, piece.box)])
    model = consensus.choose_cuts(whole, model, counts)
    for pixels, piece in pieces():
        labels[pixels] = InMemory(piece).paint(consensus.paint, ["mask"], model)["mask"][0]
    scores, shares = np.zeros((2, len(slots)))
    scores[whole.members.numbers], shares[whole.members.numbers] = model.scores, model.weights
    return labels, scores, shares
