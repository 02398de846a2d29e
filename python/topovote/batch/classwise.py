"""Votes on nnU-Net predictions that never hold every class of every member."""

from collections.abc import Iterator, Sequence

import numpy as np

from topovote.io import Ensemble
from topovote.io.image import Array

_TIE = 1e-12


def means(ensemble: Ensemble, weights: Sequence[float | Array] | None) -> Iterator[Array]:
    """The mean of each class or region. A weight is one number, or one per voxel.

    Without weights the sums are float32, in the members' order, as are nnU-Net's own.
    """
    count = len(ensemble.paths)
    voters = [k for k in range(count) if weights is None or np.any(weights[k])]
    streams = [ensemble.channels(k) for k in voters]
    dtype = np.float32 if weights is None else np.float64
    divisor = count if weights is None else sum(np.asarray(weights[k], dtype) for k in voters)
    assert ensemble.model is not None
    for _ in range(ensemble.model.channels):
        total = np.zeros(ensemble.grid.shape, dtype, ensemble.grid.order)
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


def argmax(channels: Iterator[Array], count: int, *, higher_wins: bool) -> Array:
    best = next(channels).copy("K")
    labels = np.zeros_like(best, np.min_scalar_type(count - 1))
    for label, channel in enumerate(channels, 1):
        np.copyto(labels, label, where=channel >= best - _TIE if higher_wins else channel > best)
        np.maximum(best, channel, out=best)
    return labels


def condensed(ensemble: Ensemble, floor: float) -> list[Array]:
    """The members with only the classes that count at each voxel, packed in their order.

    A class that no member chooses, or lifts above the foot of the ramp, adds to no overlap. Sums
    over classes do not care which slot a class takes at a voxel, so long as all members use the
    same one. Jaccard and Dice scores, areas and ties are thus those of the full members.
    """
    order, shape = ensemble.grid.order, ensemble.grid.shape
    labels = [each.ravel(order) for each in ensemble.stacks[0]]
    size = labels[0].size
    packed = [np.zeros(2 * size, np.float32) for _ in labels]
    filled = np.zeros(size, np.uint16)
    streams = map(ensemble.channels, range(len(labels)))
    for label, channels in enumerate(zip(*streams, strict=True)):
        flat = [channel.ravel(order) for channel in channels]
        counts = np.full(size, label == 0)
        for values, chosen in zip(flat, labels, strict=True):
            counts |= (values >= floor) | (chosen == label)
        voxels = np.flatnonzero(counts)
        slots = voxels + size * filled[voxels].astype(np.intp)
        filled[voxels] += 1
        needed = size * int(filled.max())
        for member, values in zip(packed, flat, strict=True):
            if needed > len(member):
                member.resize(needed, refcheck=False)
            member[slots] = values[voxels]
    if order == "F":
        return [member.reshape((*shape, -1), order="F") for member in packed]
    return [member.reshape(-1, *shape) for member in packed]
