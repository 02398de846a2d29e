"""Votes on nnU-Net predictions that never hold every class of every member."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import topovote as tv
from topovote.batch import quality
from topovote.batch.methods import METHODS, call, default, options_of, taking_part
from topovote.io import Ensemble
from topovote.io.image import Array

_TIE = 1e-12
# Up to this many classes, condensing them would save little.
_FEW_CLASSES = 4
# A class that no member gives this much can win only where eight or more classes compete.
_CONTENDER = 0.125


def _scratch(ensemble: Ensemble) -> bytearray:
    """Room for one class of one member, as nnU-Net stores it."""
    return bytearray(ensemble.stacks[0][0].size * np.float32().itemsize)


def _means(ensemble: Ensemble, weights: Sequence[float | Array] | None) -> Iterator[Array]:
    """The mean of each class or region, over the last. A weight is a number, or one per voxel.

    Without weights the sums are float32, in the members' order, as are nnU-Net's own.
    """
    count = len(ensemble.paths)
    voters = [k for k in range(count) if weights is None or np.any(weights[k])]
    scratch = _scratch(ensemble)
    streams = [ensemble.channels(k, scratch=scratch) for k in voters]
    dtype = np.float32 if weights is None else np.float64
    divisor = count if weights is None else sum(np.asarray(weights[k], dtype) for k in voters)
    assert ensemble.model is not None
    total = np.empty(ensemble.grid.shape, dtype, ensemble.grid.order)
    for _ in range(ensemble.model.channels):
        total.fill(0)
        for k, stream in zip(voters, streams, strict=True):
            total += (
                next(stream)
                if weights is None
                else np.multiply(next(stream), weights[k], dtype=dtype)
            )
        total /= divisor
        yield total
    for stream in streams:
        # Its checks run at its end.
        next(stream, None)


def _argmax(channels: Iterator[Array], count: int, *, higher_wins: bool) -> Array:
    best = next(channels).copy("K")
    labels = np.zeros_like(best, np.min_scalar_type(count - 1))
    for label, channel in enumerate(channels, 1):
        np.copyto(labels, label, where=channel >= best - _TIE if higher_wins else channel > best)
        np.maximum(best, channel, out=best)
    return labels


def _condensed(ensemble: Ensemble, floor: float) -> tuple[list[Array], Array]:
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
    streams = [ensemble.channels(k, scratch=_scratch(ensemble)) for k in range(len(labels))]
    for label, channels in enumerate(zip(*streams, strict=True)):
        flat = [channel.ravel(order) for channel in channels]
        counts = np.full(size, label == 0)
        for values, chosen in zip(flat, labels, strict=True):
            counts |= (values >= floor) | (chosen == label)
        voxels = np.flatnonzero(counts)
        slots = voxels + size * filled[voxels].astype(np.intp)
        filled[voxels] += 1
        needed = size * int(filled.max())
        for target, values in zip((*packed, classes), (*flat, None), strict=True):
            if needed > len(target):
                target.resize(needed, refcheck=False)
            target[slots] = label if values is None else values[voxels]
    slotted = (*shape, -1) if order == "F" else (-1, *shape)
    return [each.reshape(slotted, order=order) for each in packed], classes.reshape(
        slotted, order=order
    )


def _from_slots(
    method: str, packed: list[Array], classes: Array, floor: float, options: dict[str, Any]
) -> Array | None:
    """The vote's labels, or None if a class that was left out might have won somewhere."""
    axis = options["class_axis"]
    if METHODS[method](packed, **options, output="probability").max(axis).min() <= floor:
        return None
    slots = METHODS[method](packed, **options)
    labels = np.zeros_like(slots, classes.dtype)
    for slot, each in enumerate(np.moveaxis(classes, axis, 0)):
        np.copyto(labels, each, where=slots == slot)
    return labels


def _weights(method: str, packed: list[Array], options: dict[str, Any]) -> Any:
    """Each member's weight in the vote's mean."""
    shares = taking_part(method, packed, options)
    if shares is None:
        scores = call(tv.agreement, packed, options).astype(np.float64)
        shares = (scores / scores.max(axis=0)) ** options.get("power", default(method, "power"))
    given = options.get("weights")
    return shares if given is None else [w * s for w, s in zip(given, shares, strict=True)]


def _copied(channels: Iterator[Array], into: Array) -> Iterator[Array]:
    for index, channel in enumerate(channels):
        into[index] = channel
        yield channel


def suits(ensemble: Ensemble, method: str, options: dict[str, Any]) -> bool:
    model = ensemble.model
    if model is None or method == "arithmetic":
        return model is not None
    if "distance" not in options_of(METHODS[method]):
        return False
    is_overlap = options.get("distance", "jaccard") in ("jaccard", "dice")
    return is_overlap and not model.regions_class_order and model.channels > _FEW_CLASSES


def vote(
    ensemble: Ensemble, method: str, options: dict[str, Any], roles: set[str], measure: bool
) -> tuple[dict[str, Array], list[quality.Layer]]:
    """Vote on the condensed members if that is enough, or else average a class at a time."""
    model, labels, arrays = ensemble.model, ensemble.stacks[0], {}
    assert model is not None
    if "cutoff" in options and not model.regions_class_order:
        raise ValueError("--cutoff does not apply to class probabilities")
    weights = options.get("weights")
    on_labels = {"kind": "labels", "weights": weights, "threads": options["threads"]}
    spread = None
    if measure or "disagreement" in roles:
        spread = arrays["disagreement"] = tv.disagreement(labels, **on_labels)
    if method == "arithmetic":
        reports = [quality.of_vote(method, labels, on_labels, spread)] if measure else []
    else:
        ramp = options.get("ramp", default(method, "ramp"))
        floor = min(np.inf if options.get("hard") else ramp[0] if ramp else 0, _CONTENDER)
        packed, classes = _condensed(ensemble, floor)
        reports = [quality.of_vote(method, packed, options, spread)] if measure else []
        if "winner" in roles:
            arrays["winner"] = call(tv.winner, packed, options)
        if "probability" not in roles:
            mask = _from_slots(method, packed, classes, floor, options)
            if mask is not None:
                return arrays | {"mask": mask}, reports
        weights = _weights(method, packed, options)
        del packed, classes
    means = _means(ensemble, weights)
    if "probability" in roles:
        arrays["probability"] = np.empty((model.channels, *labels[0].shape), np.float32)
        means = _copied(means, arrays["probability"])
    if model.regions_class_order:
        cutoff = options.get("cutoff", 0.5)
        arrays["mask"] = ensemble.combine([mean > cutoff for mean in means])
    else:
        arrays["mask"] = _argmax(means, model.channels, higher_wins=method != "arithmetic")
    return arrays, reports
