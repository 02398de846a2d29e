"""How the members' votes are spread, pixel by pixel and over the whole image."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np
from numpy.typing import ArrayLike

from topovote._docstrings import documented
from topovote.reference._ensemble import Array, Ensemble, Masks, read
from topovote.reference._items import looped


def _mean(ensemble: Ensemble, values: Array) -> Array:
    """Of ``(n, classes, *shape)``, over the members that speak. Where none does, all hold 0."""
    counted = ensemble.speaks | ~ensemble.speaks.any(axis=0)
    say = (ensemble.per_pixel(ensemble.weights) * counted)[:, None]
    return np.asarray((say * values).sum(axis=0) / say.sum(axis=0))


def _one_hot(labels: Array, classes: Array) -> Array:
    return np.stack([labels == each for each in classes], axis=1)


def _entropy(probabilities: Array, axis: int) -> Array:
    logs = np.log2(np.where(probabilities > 0, probabilities, 1))
    return np.asarray(-(probabilities * logs).sum(axis=axis))


@documented
@looped("image")
def uncertainty(
    masks: Masks,
    *,
    measure: str = "entropy",
    kind: str | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
    keepdims: bool = False,
    weights: ArrayLike | None = None,
    abstain: float | None = None,
) -> Array:
    """Map how unsure the members are of each pixel.

    This is `topovote.uncertainty` in plain NumPy.

    Parameters
    ----------
    $parameters

    Returns
    -------
    ndarray
        The map, as float32. Entropy and mutual information are in bits.

    Examples
    --------
    $example
    >>> tv.reference.uncertainty(masks).round(2)
    array([[1.  , 0.81, 1.  , 0.81]], dtype=float32)
    """
    ensemble = read(masks, kind, class_axis, weights, 0.5, abstain)
    own = ensemble.values
    if ensemble.kind == "probabilities":
        own = np.stack([1 - own, own], axis=1)
    elif ensemble.kind != "classes":
        own = _one_hot(own, np.unique(own)).astype(float)
    mean = _mean(ensemble, own)
    if measure == "variance":
        found = _mean(ensemble, (own - mean) ** 2).sum(axis=0) / 2
    elif measure == "mutual_information":
        found = _entropy(mean, 0) - _mean(ensemble, _entropy(own, 1)[:, None])[0]
    elif measure == "entropy":
        found = _entropy(mean, 0)
    else:
        raise ValueError(f"unknown measure {measure!r}")
    return np.asarray(found.clip(0), np.float32)


@documented
@looped("labels and layers")
def label_shares(
    masks: Masks,
    labels: Sequence[int] | None = None,
    *,
    kind: str | None = None,
    weights: ArrayLike | None = None,
    abstain: float | None = None,
    batch_axis: int | None = None,
) -> tuple[Array, Array]:
    """Map the share of the members that give each pixel each label.

    This is `topovote.label_shares` in plain NumPy.

    Parameters
    ----------
    $parameters

    Returns
    -------
    labels : ndarray
        The label of each map.
    shares : ndarray
        The maps, as float32 ``(labels, *shape)``.

    Examples
    --------
    >>> import topovote as tv
    >>> tv.reference.label_shares([[[0, 2, 7]], [[0, 2, 2]]], [2])[1]
    array([[[0. , 1. , 0.5]]], dtype=float32)
    """
    ensemble = read(masks, kind, None, weights, 0.5, abstain)
    if ensemble.kind == "probabilities":
        raise ValueError("probabilities hold no labels")
    own = ensemble.values * int(ensemble.foreground)
    held = np.unique(np.insert(own[ensemble.speaks], 0, 0))
    listed = held if labels is None else np.array(labels)
    return listed, _mean(ensemble, _one_hot(own, listed.tolist())).astype(np.float32)


def _fleiss(counts: Array) -> float:
    """From the votes for each category and pixel. The pixels may differ in their number."""
    counts = counts[:, counts.sum(axis=0) > 1]
    raters = counts.sum(axis=0)
    if not raters.size:
        return np.nan
    observed = np.mean((counts * (counts - 1)).sum(axis=0) / (raters * (raters - 1)))
    by_chance = np.sum(np.mean(counts / raters, axis=1) ** 2)
    return 1.0 if observed == 1 else float((observed - by_chance) / (1 - by_chance))


@documented
@looped("record")
def rater_agreement(
    masks: Masks,
    *,
    kind: str | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
    cutoff: float = 0.5,
    abstain: float | None = None,
) -> SimpleNamespace:
    """Measure how well the members agree: Fleiss' kappa, and their overlap for each label.

    This is `topovote.rater_agreement` in plain NumPy.

    Parameters
    ----------
    $parameters

    Returns
    -------
    SimpleNamespace
        The attributes of a `topovote.RaterAgreement`.

    Examples
    --------
    $example
    >>> round(tv.reference.rater_agreement(masks[:3]).kappa, 2)
    0.31
    """
    ensemble = read(masks, kind, class_axis, None, cutoff, abstain)
    n = len(ensemble.present)
    own, voting = (
        ensemble.in_callers_order(each).reshape(n, -1)
        for each in (ensemble.labels, ensemble.speaks)
    )
    is_binary = ensemble.kind in ("binary", "probabilities")
    labels = np.array([1]) if is_binary else np.unique(own[voting & (own != 0)])
    says = _one_hot(own, np.insert(labels, 0, 0)) & voting[:, None]
    counts, says = says.sum(axis=0), says[:, 1:]

    pairwise = np.full((len(labels), n, n), np.nan)
    pairs = []
    for j, k in itertools.product(range(n), repeat=2):
        if (meet := voting[j] & voting[k]).any():
            ours, theirs = says[j][:, meet], says[k][:, meet]
            both, either = (ours & theirs).sum(axis=1), (ours | theirs).sum(axis=1)
            pairwise[:, j, k] = np.where(either, both / either.clip(1), 1)
            pairs += [pairwise[:, j, k]] if j < k else []
    jaccard = np.array(pairs or [np.full(len(labels), np.nan)])
    return SimpleNamespace(
        kappa=_fleiss(counts),
        labels=labels,
        label_kappa=np.array([_fleiss(np.stack([c, voting.sum(axis=0) - c])) for c in counts[1:]]),
        jaccard=jaccard.mean(axis=0),
        dice=(2 * jaccard / (1 + jaccard)).mean(axis=0),
        pairwise=pairwise,
        sizes=says.sum(axis=2),
    )
