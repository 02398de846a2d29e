"""The arithmetic vote among chosen members, with which every method ends."""

import numpy as np

from topovote.reference._ensemble import Array, Ensemble, last_true

_TALLY_TOLERANCE = 1e-12


def shares_of(ensemble: Ensemble, say: Array) -> Array:
    """Each member's part of the vote: its prior weight times `say`, scaled to sum to 1.

    Where nobody with a say speaks, those that do not speak give the background.
    """
    weights = ensemble.per_pixel(ensemble.weights) * say * ensemble.speaks
    weights = np.where(weights.any(axis=0), weights, ~ensemble.speaks)
    return np.asarray(weights / weights.sum(axis=0))


def plurality(labels: Array, shares: Array) -> tuple[Array, Array]:
    """The label with the largest share, or the highest of several, and that share."""
    support = np.stack([(shares * (labels == label)).sum(axis=0) for label in labels])
    top = support.max(axis=0)
    leading = support >= top - _TALLY_TOLERANCE
    return labels.max(axis=0, where=leading, initial=labels.min()), top


def tied_pixels(ensemble: Ensemble, say: Array) -> Array:
    """Where the voters differ, and the vote is even."""
    shares, labels = shares_of(ensemble, say), ensemble.labels
    if ensemble.kind == "labels":
        support = np.stack([(shares * (labels == label)).sum(axis=0) for label in labels])
        return ensemble.differ((shares > 0) & (support >= support.max(axis=0) - _TALLY_TOLERANCE))
    if ensemble.kind == "classes":
        mean = np.sort((shares[:, None] * ensemble.values).sum(axis=0), axis=0)
        lead = mean[-1] - mean[-2]
    else:
        lead = np.abs((shares * ensemble.values).sum(axis=0) - ensemble.cutoff)
    return np.asarray(ensemble.differ(shares > 0) & (lead <= _TALLY_TOLERANCE))


def with_ties(mask: Array, tied: Array, ties: str | int) -> Array:
    """The mask with the label that `ties` asks for at the `tied` pixels."""
    if ties == "object":
        return mask
    label = 0 if ties == "background" else int(ties)
    if label:
        dtypes = [mask.dtype, *map(np.dtype, ("u1", "i1", "u2", "i2", "u4", "i4", "i8", "u8"))]
        wider = (each for each in dtypes if each.kind != "b" and np.can_cast(mask.dtype, each))
        mask = mask.astype(next(d for d in wider if np.iinfo(d).min <= label <= np.iinfo(d).max))
    return np.where(tied, mask.dtype.type(label), mask)


def average(
    ensemble: Ensemble,
    say: Array,
    output: str,
    ties: str | int = "object",
    lower_wins: bool = False,
) -> Array:
    """`say` broadcasts to (n, *shape), and is 0 where a member does not vote.

    With `lower_wins`, ties among probabilities go the other way, as they do in nnU-Net.
    """
    shares = shares_of(ensemble, say)
    if ensemble.kind == "labels":
        mask, probability = plurality(ensemble.values, shares)
    elif ensemble.class_axis is not None:
        mean = (shares[:, None] * ensemble.values).sum(axis=0)
        leading = mean >= mean.max(axis=0) - _TALLY_TOLERANCE
        mask = leading.argmax(axis=0) if lower_wins else last_true(leading, axis=0)
        mask = mask.astype(np.uint8 if len(mean) <= 256 else np.uint16)
        probability = np.moveaxis(mean, 0, ensemble.class_axis)
    else:
        probability = (shares * ensemble.values).sum(axis=0)
        # Rounding must not overturn a unanimous vote.
        some_for = np.any(ensemble.labels & (shares > 0), axis=0)
        some_against = np.any(~ensemble.labels & (shares > 0), axis=0)
        reaches_cutoff = probability >= ensemble.cutoff - _TALLY_TOLERANCE
        if lower_wins and ensemble.cutoff < 1:
            some_against = np.True_
            reaches_cutoff = probability > ensemble.cutoff + _TALLY_TOLERANCE
        mask = (some_for & (reaches_cutoff | ~some_against)) * ensemble.foreground
    if output not in ("mask", "probability"):
        raise ValueError(f'output must be "mask" or "probability", got {output!r}')
    if ties != "object":
        mask = with_ties(mask, tied_pixels(ensemble, say), ties)
    return mask if output == "mask" else probability.astype(ensemble.probability_dtype)
