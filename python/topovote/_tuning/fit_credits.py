"""What each member's vote for each label should count: a softmax regression on the tallies."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize, sparse

from topovote._inputs.members import Array
from topovote._tuning.credits import Credits
from topovote._tuning.sampling import Sample

_RIDGE = 1e-4
# Holds a label's credits near the member's general one.
_LABEL_RIDGE = 3e-3
_CLASS_CANDIDATES = 4


def fit_credits(samples: Sequence[Sample]) -> Credits | None:
    """None if no pixel offers a choice that includes the truth."""
    votes = np.concatenate([sample.votes for sample in samples], axis=-1)
    truth = np.concatenate([sample.truth for sample in samples])
    weights = np.concatenate([_label_weights(sample) for sample in samples]) / len(samples)
    n = len(votes)
    labels, pixel, member, place, support = (
        _label_entries(votes, truth) if votes.ndim == 2 else _class_entries(votes, truth)
    )
    if not len(pixel):
        return None
    # A candidate is a label at a pixel, and its tally is linear in the credits and the biases.
    size = len(labels)
    candidates, row = np.unique(pixel * size + place, return_inverse=True)
    at, candidate_place = np.divmod(candidates, size)
    credited = sparse.csr_array((support, (row, member * size + place)), (len(at), n * size))
    _, starts, group = np.unique(at, return_index=True, return_inverse=True)
    is_true, weight = labels[candidate_place] == truth[at], weights[at]
    is_foreground = labels != 0
    label_ridge = _LABEL_RIDGE / size

    def unpack(x: Array) -> tuple[Array, Array]:
        own = x[n + 1 :].reshape(n + 1, size)
        return x[:n, np.newaxis] + own[:n], x[n] * is_foreground + own[n]

    def loss(x: Array) -> tuple[float, Array]:
        credits, biases = unpack(x)
        tallies = credited @ credits.ravel() + biases[candidate_place]
        tallies -= np.maximum.reduceat(tallies, starts)[group]
        odds = np.exp(tallies)
        totals = np.add.reduceat(odds, starts)
        misfit = np.sum(weight[starts] * (np.log(totals) - tallies[is_true]))
        errors = weight * (odds / totals[group] - is_true)
        by_credit = (errors @ credited).reshape(n, size)
        by_bias = np.bincount(candidate_place, errors, size)
        slope = [by_credit.sum(axis=1), [by_bias @ is_foreground], by_credit.ravel(), by_bias]
        ridge = np.where(np.arange(len(x)) <= n, _RIDGE, label_ridge) * x
        return misfit + np.sum(ridge * x) / 2, np.concatenate(slope) + ridge

    start = np.concatenate([np.ones(n), np.zeros(1 + (n + 1) * size)])
    limits = {"maxiter": 80, "ftol": 1e-7}
    x = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=limits).x
    credits, biases = unpack(x)
    credits = np.column_stack([credits, x[:n]]).round(4)
    biases = np.append(biases, x[n]).round(4)
    return Credits(
        tuple(labels.tolist()), tuple(map(tuple, credits.tolist())), tuple(biases.tolist())
    )


def _label_weights(sample: Sample) -> Array:
    """A wrong pixel costs the mean Jaccard index more, the smaller its labels are."""
    said = sample.votes if sample.votes.ndim == 2 else sample.votes.argmax(axis=1)
    involved = np.vstack([sample.truth, said])
    labels, places = np.unique(involved, return_inverse=True)
    places = places.reshape(involved.shape)
    areas = np.max([np.bincount(row, sample.weights, len(labels)) for row in places], axis=0)
    if not labels.any():
        return np.zeros(len(sample.truth))
    cost = (labels != 0) / (areas + 0.1 * np.median(areas[labels != 0]))
    pixel_cost = cost[places].max(axis=0)
    pixel_cost[pixel_cost == 0] = cost[labels != 0].min()
    return np.asarray(sample.weights * pixel_cost / np.count_nonzero(labels))


def _label_entries(votes: Array, truth: Array) -> tuple[Array, ...]:
    """The labels; and the pixel, member, label's place and size of each vote that matters."""
    pixels = np.flatnonzero((votes != votes[0]).any(axis=0) & (votes == truth).any(axis=0))
    labels = np.union1d(votes[:, pixels], np.zeros(1, votes.dtype))
    member, pixel = np.broadcast_arrays(np.arange(len(votes))[:, np.newaxis], pixels)
    place = labels.searchsorted(votes[:, pixels])
    return labels, pixel.ravel(), member.ravel(), place.ravel(), np.ones(place.size)


def _class_entries(votes: Array, truth: Array) -> tuple[Array, ...]:
    """The same, for the true class and the likeliest others."""
    n, classes, pixels = votes.shape
    likelihood = votes.sum(axis=0)
    likelihood[truth, np.arange(pixels)] = np.inf
    likeliest = np.argsort(likelihood, axis=0)[-_CLASS_CANDIDATES:]
    member, place, pixel = np.broadcast_arrays(
        np.arange(n)[:, np.newaxis, np.newaxis], likeliest, np.arange(pixels)
    )
    support = votes[member, place, pixel].astype(float)
    return np.arange(classes), pixel.ravel(), member.ravel(), place.ravel(), support.ravel()
