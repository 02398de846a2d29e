"""Who is best in each window, and who is good enough to vote."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topovote.reference._ensemble import Array, Ensemble
from topovote.reference._similarity import Ramp, Similarity
from topovote.reference._unbounded import SCORE_TOLERANCE, distance_matrix, hausdorff
from topovote.reference._windows import Box, Radius, Regions, WholeImage, window_for

Distance = str | Callable[[Any, Any], float]


def _distances(ensemble: Ensemble, distance: Distance, spacing: ArrayLike | None) -> Array:
    """Each member gets the background where the other abstains."""

    def between(i: int, k: int) -> float:
        common = ensemble.speaks[i] & ensemble.speaks[k]
        if not callable(distance):
            return hausdorff(ensemble.labels[i] * common, ensemble.labels[k] * common, spacing)
        # The one that abstains holds the background there.
        pair, axis = (ensemble.given[i], ensemble.given[k]), ensemble.class_axis
        speaks = [np.expand_dims(ensemble.speaks[j], () if axis is None else axis) for j in (i, k)]
        return distance(np.where(speaks[1], *pair), np.where(speaks[0], *pair[::-1]))

    return distance_matrix(range(len(ensemble.given)), between)


class Ranking:
    """Its arrays broadcast to (n, *shape).

    `overall` asks for one ranking of a whole image, though the speakers differ from pixel to pixel.
    """

    def __init__(
        self,
        ensemble: Ensemble,
        radius: Radius,
        distance: Distance,
        ramp: Ramp,
        hard: bool,
        regions: Regions,
        spacing: ArrayLike | None,
        overall: bool = False,
    ) -> None:
        self._ensemble = ensemble
        self._window = window_for(ensemble, radius, regions)
        hard = hard or distance == "hausdorff"
        self._similarity = Similarity(ensemble, self._window, ramp, hard)
        self.whole_image = isinstance(self._window, WholeImage)
        self._bounded = isinstance(distance, str) and distance != "hausdorff"
        if spacing is not None and distance != "hausdorff":
            raise ValueError("spacing applies only to the Hausdorff distance")
        if not (self._bounded or self.whole_image):
            raise ValueError("an unbounded distance serves only the whole image")
        overall = bool(ensemble.speaks.all()) or (overall and self.whole_image)
        self._speaks = ensemble.per_pixel(ensemble.meet.diagonal()) if overall else ensemble.speaks
        if self._bounded and not (overall and self.whole_image):
            self._merit = self._similarity.scores(str(distance), self._speaks)
            return
        matrix = (
            self._similarity.matrix(str(distance))
            if self._bounded
            else -_distances(ensemble, distance, spacing)
        )
        if overall:
            met = ensemble.meet * ensemble.weights
            means = (met * matrix).sum(axis=1) / np.maximum(met.sum(axis=1), 1e-300)
            self._merit = ensemble.per_pixel(means * len(means))
        else:
            self._merit = np.tensordot(matrix * ensemble.weights, self._speaks, 1)

    @property
    def scores(self) -> Array:
        if not self._bounded:
            raise ValueError("an unbounded distance ranks the members, but gives no scores")
        return self._merit

    def best(self, count: int) -> Array:
        """True for the `count` best: by score, then area, then value at the pixel, then order."""
        ensemble, n = self._ensemble, len(self._merit)
        if not 1 <= count <= len(ensemble.present):
            raise ValueError(f"n_select must be from 1 to {len(ensemble.present)}, got {count}")
        tie_breakers = [self._similarity.areas]
        if isinstance(self._window, Box):
            tie_breakers.append(ensemble.labels if ensemble.kind == "classes" else ensemble.values)
        left = np.broadcast_to(self._speaks, self._merit.shape).copy()
        for _ in range(count):
            top = self._merit.max(axis=0, where=left, initial=-np.inf)
            tied = left & (self._merit >= top - SCORE_TOLERANCE)
            for key in tie_breakers:
                key = np.broadcast_to(key, tied.shape)
                tied &= key == key.max(axis=0, where=tied, initial=key.min())
            left &= ensemble.per_pixel(np.arange(n)) != tied.argmax(axis=0)
        return np.asarray(~left & self._speaks)

    def kept(self, threshold: float | None, n_select: int | None) -> Array:
        """True for the `n_select` best, or where S_k >= n / threshold; for all if none passes."""
        if n_select is not None:
            if threshold is not None:
                raise ValueError("give threshold or n_select, not both")
            return self.best(n_select)
        needed = self._speaks.sum(axis=0) / (2.0 if threshold is None else threshold)
        passes = self.scores >= needed - SCORE_TOLERANCE
        return np.asarray((passes | ~passes.any(axis=0)) & self._speaks)
