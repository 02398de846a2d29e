"""Who is best in each window, and who is good enough to vote."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topovote.reference._ensemble import Array, Ensemble
from topovote.reference._similarity import Ramp, Similarity
from topovote.reference._unbounded import SCORE_TOLERANCE, distance_matrix, hausdorff
from topovote.reference._windows import Box, Radius, Regions, WholeImage, window_for

Distance = str | Callable[[Any, Any], float]


class Ranking:
    """Its arrays broadcast to (n, *shape)."""

    def __init__(
        self,
        ensemble: Ensemble,
        radius: Radius,
        distance: Distance,
        ramp: Ramp,
        hard: bool,
        regions: Regions,
        spacing: ArrayLike | None,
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
        if callable(distance):
            matrix = distance_matrix(ensemble.given, distance)
            self._merit = ensemble.per_pixel(-ensemble.weights @ matrix)
        elif distance == "hausdorff":
            matrix = distance_matrix(ensemble.labels, partial(hausdorff, spacing=spacing))
            self._merit = ensemble.per_pixel(-ensemble.weights @ matrix)
        else:
            self._merit = self._similarity.scores(distance)

    @property
    def scores(self) -> Array:
        if not self._bounded:
            raise ValueError("an unbounded distance ranks the members, but gives no scores")
        return self._merit

    def best(self, count: int) -> Array:
        """True for the `count` best: by score, then area, then value at the pixel, then order."""
        ensemble, n = self._ensemble, len(self._merit)
        if not 1 <= count <= n:
            raise ValueError(f"n_select must be from 1 to {n}, got {count}")
        tie_breakers = [self._similarity.areas]
        if isinstance(self._window, Box):
            tie_breakers.append(ensemble.labels if ensemble.kind == "classes" else ensemble.values)
        left = np.ones(self._merit.shape, bool)
        for _ in range(count):
            top = self._merit.max(axis=0, where=left, initial=-np.inf)
            tied = left & (self._merit >= top - SCORE_TOLERANCE)
            for key in tie_breakers:
                tied &= key == key.max(axis=0, where=tied, initial=key.min())
            left &= ensemble.per_pixel(np.arange(n)) != tied.argmax(axis=0)
        return ~left

    def kept(self, threshold: float | None, n_select: int | None) -> Array:
        """True for the `n_select` best, or where S_k >= n / threshold; for all if none passes."""
        if n_select is not None:
            if threshold is not None:
                raise ValueError("give threshold or n_select, not both")
            return self.best(n_select)
        needed = len(self.scores) / (2.0 if threshold is None else threshold)
        passes = self.scores >= needed - SCORE_TOLERANCE
        return np.asarray(passes | ~passes.any(axis=0))
