"""Votes on nnU-Net predictions that never hold every class of every member.

The members are condensed to the few classes that count at each voxel, and the library votes on
those. Where that is not enough, it averages one class at a time, with the weights that it found.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from topovote._errors import InputError, Option
from topovote._fusion.condensed import classes_in, consensus_of
from topovote._fusion.method import Results, Vote
from topovote._fusion.run import run
from topovote._fusion.table import ARITHMETIC, CONSENSUS
from topovote._fusion.ties import label_of
from topovote._fusion.voters import Product, Voters
from topovote._inputs.decide import from_dtypes
from topovote._inputs.kinds import Kind, KnownMasks
from topovote._inputs.members import Array, Members
from topovote._pipeline import quality
from topovote._runtime import thread_count
from topovote.io import Ensemble

_TIE = 1e-12
# Up to this many classes, condensing them would save little.
_FEW_CLASSES = 4
# A class that no member gives this much can win only where eight or more classes compete.
_CONTENDER = 0.125


def suits(ensemble: Ensemble, vote: Vote) -> bool:
    model = ensemble.model
    if model is None or model.has_regions:
        return False
    # Condensed members know neither where they are silent nor which pixels are tied.
    gaps = (gap for k, gap in enumerate(ensemble.gaps) if k not in ensemble.absent)
    if label_of(vote) is not None or any(gap is not None for gap in gaps):
        return False
    if vote.method is CONSENSUS:
        return model.channels > _FEW_CLASSES
    if not vote.method.is_a_mean:
        return False
    if "distance" not in vote.method.options:
        return True
    return vote["distance"] in ("jaccard", "dice") and model.channels > _FEW_CLASSES


def fuse(ensemble: Ensemble, vote: Vote, wanted: set[Product], threads: int | None) -> Results:
    if "cutoff" in vote.options:
        raise InputError(Option("cutoff"), " does not apply to per-class probabilities")
    labels, results = KnownMasks(ensemble.stacks[0], "labels", None), {}
    if "disagreement" in wanted:
        results = run(vote.by(ARITHMETIC), labels, ["disagreement"], threads=threads)
    if vote.method is CONSENSUS:
        return results | _by_consensus(
            ensemble, vote, "probability" in wanted, thread_count(threads)
        )
    about_members = wanted - {"mask", "probability", "disagreement"}
    shares = np.array(vote["weights"] or [1.0] * len(labels), np.float64)
    if "distance" not in vote.method.options:
        if about_members:
            results |= quality.vote_and_score(labels, vote, about_members, threads)
    else:
        floor = min(np.inf if vote["hard"] else (vote["ramp"] or (0,))[0], _CONTENDER)
        slots, classes = _condensed(ensemble, floor)
        images: set[Product] = set() if "probability" in wanted else {"mask", "probability"}
        results |= quality.vote_and_score(slots, vote, about_members | images, threads)
        # Else a class that was left out might have won somewhere.
        if images and results.pop("probability").max(slots.class_axis).min() > floor:
            in_slots = np.moveaxis(classes, slots.class_axis or 0, 0)
            results["mask"] = classes_in(results["mask"], in_slots)
            return results
        shares = _shares(slots, vote, shares, threads)
        del slots, classes
    means = _means(ensemble, shares, thread_count(threads))
    return results | _decoded(ensemble, means, "probability" in wanted, vote.method is ARITHMETIC)


def _by_consensus(ensemble: Ensemble, vote: Vote, keeps_means: bool, threads: int) -> Results:
    order, shape = ensemble.grid.order, ensemble.grid.shape
    slots, classes = _condensed(ensemble, _CONTENDER)
    *slots_in_rows, classes = (
        each.ravel(order).reshape(-1, math.prod(shape)) for each in (*slots, classes)
    )
    labels, scores, shares = consensus_of(slots_in_rows, classes, vote["weights"], threads)
    del slots, slots_in_rows, classes
    means = (
        _decoded(ensemble, _means(ensemble, shares, threads), True, False) if keeps_means else {}
    )
    return means | {"mask": labels.reshape(shape, order=order), "scores": scores}


def _streams(ensemble: Ensemble, members: Any) -> Iterator[tuple[Array, ...]]:
    """Each class of these members in turn. One overwrites the last."""
    room = ensemble.stacks[0][0].size * np.float32().itemsize
    return zip(*(ensemble.channels(k, scratch=bytearray(room)) for k in members), strict=True)


def _condensed(ensemble: Ensemble, floor: float) -> tuple[KnownMasks, Array]:
    """The members with only the classes that count at each voxel, and the class in each slot.

    A class that no member chooses, or lifts above the foot of the ramp, adds to no overlap. Sums
    over classes do not care which slot a class takes at a voxel, so long as all members use the
    same one. Jaccard and Dice scores, areas and ties are thus those of the full members.
    """
    order, shape = ensemble.grid.order, ensemble.grid.shape
    labels = [each.ravel(order) for each in ensemble.stacks[0]]
    size = labels[0].size
    packed = [np.zeros(2 * size, np.float32) for _ in labels]
    assert ensemble.model is not None
    classes = np.zeros(2 * size, np.min_scalar_type(ensemble.model.channels - 1))
    filled = np.zeros(size, np.uint16)
    for label, channels in enumerate(_streams(ensemble, range(len(labels)))):
        flat = [channel.ravel(order) for channel in channels]
        counts = np.full(size, label == 0)
        for values, chosen in zip(flat, labels, strict=True):
            counts |= (values >= floor) | (chosen == label)
        voxels = np.flatnonzero(counts)
        slots = voxels + size * filled[voxels].astype(np.intp)
        filled[voxels] += 1
        needed = size * int(filled.max())
        if needed > len(classes):
            for target in (*packed, classes):
                target.resize(needed, refcheck=False)
        classes[slots] = label
        for target, values in zip(packed, flat, strict=True):
            target[slots] = values[voxels]
    slotted = (*shape, -1) if order == "F" else (-1, *shape)
    members = [each.reshape(slotted, order=order) for each in packed]
    condensed = KnownMasks(members, **ensemble.options, sums_to_one=False)
    return condensed, classes.reshape(slotted, order=order)


def _shares(slots: KnownMasks, vote: Vote, priors: Array, threads: int | None) -> Array:
    """Each member's weight in the vote's mean: ``(n,)``, or ``(*shape, n)`` in a local vote."""
    if "power" in vote.method.options:
        scores = run(vote, slots, ["scores"], threads=threads)["scores"].astype(np.float64)
        say = (scores / scores.max(axis=0)) ** vote["power"]
    else:
        say = run(vote, slots, ["kept"], threads=threads)["kept"]
    return np.ascontiguousarray(np.moveaxis(say, 0, -1) * priors)


def _means(ensemble: Ensemble, shares: Array, threads: int) -> Iterator[Array]:
    """The mean of each class in turn, as float64. One overwrites the last."""
    rows = shares.reshape(-1, shares.shape[-1])
    voting = np.flatnonzero(rows.any(axis=0))
    rows = np.ascontiguousarray(rows[:, voting])
    # In a local vote, each voxel is a region of its own.
    shape = ensemble.grid.shape
    regions = np.arange(len(rows), dtype=np.int32).reshape(shape) if shares.ndim > 1 else None
    mean = None
    for channels in _streams(ensemble, voting.tolist()):
        members = Members(channels)
        decision = from_dtypes(members.dtypes, None, Kind.PROBABILITIES)
        assert decision is not None
        mean = members.core.empty(np.dtype(np.float64), None, 0) if mean is None else mean
        yield Voters(members, decision, threads=threads).average(rows, "probability", regions, mean)


def _decoded(ensemble: Ensemble, means: Iterator[Array], keeps: bool, lower_wins: bool) -> Results:
    """The class of the greatest mean, and if it `keeps` them all the means."""
    assert ensemble.model is not None
    count, shape = ensemble.model.channels, ensemble.grid.shape
    kept = np.empty((count if keeps else 0, *shape), np.float32)
    best = np.full(shape, -1.0, order=ensemble.grid.order)
    labels = np.zeros_like(best, np.min_scalar_type(count - 1))
    for label, mean in enumerate(means):
        if keeps:
            kept[label] = mean
        # The best so far is kept with its tolerance, which saves a pass for each class.
        wins = mean > best
        np.copyto(labels, label, where=wins)
        np.add(mean, _TIE if lower_wins else -_TIE, out=best, where=wins)
    return {"mask": labels, "probability": kept} if keeps else {"mask": labels}
