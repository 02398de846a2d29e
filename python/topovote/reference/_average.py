"""The arithmetic vote among chosen members, with which every method ends."""

import numpy as np

from topovote.reference._ensemble import Array, Ensemble, last_true

_TALLY_TOLERANCE = 1e-12


def shares_of(ensemble: Ensemble, say: Array) -> Array:
    """Each member's part of the vote: its prior weight times `say`, scaled to sum to 1."""
    weights = ensemble.per_pixel(ensemble.weights) * say
    return np.asarray(weights / weights.sum(axis=0))


def plurality(labels: Array, shares: Array) -> tuple[Array, Array]:
    """The label with the largest share, or the highest of several, and that share."""
    support = np.stack([(shares * (labels == label)).sum(axis=0) for label in labels])
    top = support.max(axis=0)
    leading = support >= top - _TALLY_TOLERANCE
    return labels.max(axis=0, where=leading, initial=labels.min()), top


def average(ensemble: Ensemble, say: Array, output: str, lower_wins: bool = False) -> Array:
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
        some_for = np.any(ensemble.labels & (say > 0), axis=0)
        some_against = np.any(~ensemble.labels & (say > 0), axis=0)
        reaches_cutoff = probability >= ensemble.cutoff - _TALLY_TOLERANCE
        if lower_wins and ensemble.cutoff < 1:
            some_against = np.True_
            reaches_cutoff = probability > ensemble.cutoff + _TALLY_TOLERANCE
        mask = (some_for & (reaches_cutoff | ~some_against)) * ensemble.foreground
    if output not in ("mask", "probability"):
        raise ValueError(f'output must be "mask" or "probability", got {output!r}')
    return mask if output == "mask" else probability.astype(ensemble.probability_dtype)
