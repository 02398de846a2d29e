"""Division of the patches into a given number of classes: the best of several tries."""

import numpy as np
from numpy.typing import NDArray

from topovote._core import texture as core
from topovote.texture._embedding import Embedding
from topovote.texture._patches import Labels, Table
from topovote.texture._team import Team

EXTRA_AXES = 8
MERGE_AXES = 48
_EQUAL_MERIT = 0.0005  # for each class
_CLOSE, _SAME = 0.25, 0.03


def indicators(labels: Labels, count: int) -> Table:
    """One column for each label: 1 where it occurs, 0 elsewhere."""
    return np.asarray(np.eye(count, dtype=np.float32).take(labels, axis=0))


def draws_for(clusters: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """The random numbers from which one run of k-means starts."""
    return rng.random(3 * clusters - 2)


def resemblance(embedding: Embedding, labels: Labels, count: int) -> Table:
    """How far the textures of each patch and its neighbours speak for each class, 0 to 1."""
    return core.resemblance(embedding.axes, embedding.patches.neighbours, labels, count)


def merit(embedding: Embedding, labels: Labels, count: int) -> float:
    """How good a division is; minus infinity if a class is missing."""
    return core.merit(embedding.points, embedding.axes, embedding.patches.neighbours, labels, count)


def best_of(tries: list[tuple[float, Labels]], count: int) -> Labels:
    """The division of the highest merit, or a near equal of it that other tries bear out.

    Merit tells well which classes there are, but not just where a faint border runs.
    """

    def apart(one: Labels, other: Labels) -> float:
        """The patches on which they disagree, in classes of average size."""
        table = np.bincount(one * count + other, minlength=count**2).reshape(count, count)
        shared = min(table.max(axis=0).sum(), table.max(axis=1).sum())
        return float(count * (1 - shared / len(one)))

    ranked = sorted(tries, key=lambda each: -each[0])
    most, best = ranked[0]
    for worth, labels in ranked:
        is_near_equal = worth >= most - _EQUAL_MERIT * count and apart(labels, best) < _CLOSE
        if is_near_equal and sum(apart(labels, other) < _SAME for _, other in tries) > 1:
            return labels
    return best


def cluster_patches(
    embedding: Embedding, count: int, rng: np.random.Generator, team: Team
) -> Labels:
    """A class for each patch. Some are missing if there are not `count` kinds of patch."""
    axes, surplus = embedding.leading(count + EXTRA_AXES), min(count, 24)
    starts = [
        (axes[:, :count], count),
        (axes, count + 1),
        (axes, count + 2),
        (axes[:, : count + 3], count + 3),
        (axes, count + surplus),
        (axes, count + surplus + 2),
        (axes, count + 2 * surplus),
        (embedding.axes[:, : count + 2], count + surplus),
    ]
    shared = axes[:, :MERGE_AXES], embedding.axes, embedding.patches.neighbours

    def attempt(start: tuple[Table, int], draws: NDArray[np.float64]) -> tuple[float, Labels]:
        split_by, clusters = start
        labels = core.divide(split_by, *shared, clusters, count, draws)
        return merit(embedding, labels, count), labels

    tries = team.each(attempt, starts, [draws_for(clusters, rng) for _, clusters in starts])
    return best_of(tries, count)
