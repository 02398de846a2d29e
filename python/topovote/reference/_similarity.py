"""The similarity of two members in a window, and the scores that add them up."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from topovote.reference._ensemble import Array, Ensemble
from topovote.reference._windows import Window

Ramp = tuple[float, float] | None

DEFAULT_RAMP = (0.2, 0.8)
_FULL_MASS = 65535
_PIXELS_PER_BATCH = 1 << 16  # small images are compared many at a time


def _ratio(overlap: Array, total: Array) -> Array:
    """overlap / total, where empty against empty is 1."""
    return np.asarray(np.divide(overlap, total, out=np.ones(total.shape), where=total > 0))


class Similarity:
    """Compares members by their mass: (n, channels, *shape) integers from 0 to `full`."""

    def __init__(self, ensemble: Ensemble, window: Window, ramp: Ramp, hard: bool) -> None:
        self._ensemble, self._window = ensemble, window
        soft = ensemble.kind in ("probabilities", "classes") and not hard
        if soft:
            low, high = (0.0, 1.0) if ramp is None else ramp
            p = ensemble.values[:, 1:] if ensemble.kind == "classes" else ensemble.values[:, None]
            self._mass = np.rint(_FULL_MASS * np.clip((p - low) / (high - low), 0, 1)).astype("u2")
        elif ramp is None or tuple(ramp) == DEFAULT_RAMP:
            self._mass = (ensemble.labels[:, None] != 0).view(np.uint8)
        else:
            raise ValueError("ramp applies only to probabilities that are scored softly")
        self._some_abstain = not ensemble.speaks.all()
        self._full = _FULL_MASS if soft else 1
        # One-hot channels are never built: two pixels overlap if they hold the same label.
        self._by_label = not soft and ensemble.kind in ("labels", "classes")

    def _sum(self, images: Array) -> Array:
        one_channel = images.shape[1] == 1
        return self._window.sum(images[:, 0] if one_channel else images.sum(1, np.int64))

    @cached_property
    def areas(self) -> Array:
        return self._sum(self._mass)

    @cached_property
    def _size(self) -> Array:
        return self._sum(np.ones_like(self._mass[:1]))

    def _between(self, k: int, others: slice, distance: str) -> Array:
        a, b, size = self._mass[k], self._mass[others], self._size
        common: Any = np.True_
        if self._some_abstain:
            common = self._ensemble.speaks[k] & self._ensemble.speaks[others, None]
            a, b = a * common, b * common
            size = np.maximum(self._sum(np.broadcast_to(common, b.shape)), 1)
        if self._by_label:
            same = self._ensemble.labels[k] == self._ensemble.labels[others, None]
            if distance in ("accuracy", "euclidean"):
                return np.asarray(self._sum(same & common) / size)
            smaller = a * same
            larger = a + b - smaller
        else:
            smaller, larger = np.minimum(a, b), np.maximum(a, b)
        if distance == "jaccard":
            return _ratio(self._sum(smaller), self._sum(larger))
        if distance == "dice":
            return _ratio(2 * self._sum(smaller), self._sum(smaller) + self._sum(larger))
        if distance == "accuracy":
            return np.asarray(1 - self._sum(larger - smaller) / self._full / size)
        if distance == "euclidean":
            squares = np.square(larger - smaller, dtype=np.int64)
            return np.asarray(1 - self._sum(squares) / self._full**2 / size)
        raise ValueError(f"distance={distance!r} gives no bounded score")

    def pairs(self, distance: str) -> Iterator[tuple[int, slice, Array]]:
        """Each member against the later ones: (k, others, their similarities to k)."""
        n, batch = len(self._mass), max(1, _PIXELS_PER_BATCH // self._mass[0].size)
        for k in range(n):
            for first in range(k + 1, n, batch):
                others = slice(first, first + batch)
                yield k, others, self._between(k, others, distance)

    def scores(self, distance: str, speaks: Array) -> Array:
        """S_k = sum_i w_i J(mask_i, mask_k), itself included, among those that speak.

        Their weights are scaled to mean 1.
        """
        weights = self._ensemble.per_pixel(self._ensemble.weights) * speaks
        weights = weights * speaks.sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-300)
        scores = weights * np.ones(self._size.shape)
        for k, others, similarity in self.pairs(distance):
            scores[k] += (weights[others] * similarity).sum(axis=0)
            scores[others] += weights[k] * similarity
        return np.asarray(scores * speaks)

    def matrix(self, distance: str) -> Array:
        """Each member against each, over the whole image."""
        matrix = np.eye(len(self._mass))
        for k, others, similarity in self.pairs(distance):
            matrix[k, others] = matrix[others, k] = similarity.ravel()
        return matrix
