"""A sketch is a coarse segmentation, one class for each patch, that guides the fine one."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from topovote._core import texture as core
from topovote.texture._clustering import (
    EXTRA_AXES,
    cluster_patches,
    draws_for,
    indicators,
    merit,
    resemblance,
)
from topovote.texture._codes import Codes
from topovote.texture._connectedness import compete
from topovote.texture._embedding import Embedding
from topovote.texture._grid import Grid, Mask
from topovote.texture._markers import Seeds, at_most
from topovote.texture._patches import Labels, Patches, Table
from topovote.texture._skew import contrast
from topovote.texture._team import Team

# The side, in patches, of the blocks that each get a seed, by the number of axes.
_SEED_SPACING = {2: 8, 3: 4}
_VARIANTS = 2


@dataclass(frozen=True)
class Sketch:
    """A class for each patch. Every class occurs."""

    patches: Patches
    classes: Labels

    @cached_property
    def members(self) -> Table:
        return indicators(self.classes, int(self.classes.max()) + 1)

    @cached_property
    def support(self) -> Table:
        """`(patches, classes)`: each class's share of a patch and its neighbours."""
        return self.patches.pooled(self.members)


def interior_seeds(shape: tuple[int, ...], sketch: Sketch) -> Seeds:
    """In each block of patches, a click on each class's deepest patch, if it is off the border."""
    patches, spacing = sketch.patches, _SEED_SPACING[len(shape)]
    depth = patches.pooled(patches.pooled(sketch.support))
    blocks = np.ravel_multi_index(tuple(patches.cells.T // spacing), patches.shape)
    off_centre = np.square(patches.cells % spacing - spacing // 2).sum(axis=1)
    places = []
    for own_support, own_depth in zip((sketch.support * sketch.members).T, depth.T, strict=True):
        inside = np.flatnonzero(own_support == own_support.max())
        inside = inside[np.lexsort((off_centre[inside], -own_depth[inside]))]
        places.append(patches.centres[inside[np.unique(blocks[inside], return_index=True)[1]]])
    return Seeds.numbered(shape, places)


def _marked_patches(seeds: Seeds, patches: Patches) -> list[Labels]:
    """For each object, the patches that it alone has marked."""
    marked = np.zeros((len(seeds), len(patches)), bool)
    for own, places in zip(marked, seeds.places, strict=True):
        numbers = patches.nearest[tuple((places * patches.shape // seeds.shape).T)]
        own[numbers[numbers >= 0]] = True
    return [np.flatnonzero(own) for own in marked & (marked.sum(axis=0) == 1)]


def _nearness(points: Table, marks: list[Labels]) -> list[Table]:
    """Two affinities of the patches: by their least and their mean distance from the marked."""
    lengths = (points**2).sum(axis=1)
    least, mean = np.empty((2, len(marks), len(points)), np.float32)
    for number, own in enumerate(at_most(64, own) for own in marks):
        squares = lengths[own, None] - 2 * points[own] @ points.T + lengths
        distances = np.sqrt(np.maximum(squares, 0))
        least[number], mean[number] = distances.min(axis=0), distances.mean(axis=0)
    return [contrast(least, 1).T, contrast(mean, 1).T]


def sketch_from_seeds(
    embedding: Embedding, seeds: Seeds, rng: np.random.Generator, team: Team
) -> Sketch | None:
    """Spread the seeds over the patches in several ways, and keep the sketch that fits best."""
    count, patches = len(seeds), embedding.patches
    marks = _marked_patches(seeds, patches)
    if not all(map(len, marks)):
        return None
    grid = Grid.plain(patches.shape, patches.present)
    cells = Seeds.numbered(patches.shape, [patches.cells[own] for own in marks])

    def spread(affinity: Table) -> Sketch:
        on_grid = patches.on_grid(affinity).astype(np.float64) + 1e-3
        labels = compete(on_grid, cells, 2.0, grid).labels[patches.present]
        return Sketch(patches, labels.astype(np.intp) - 1)

    def worth(sketch: Sketch) -> float:
        """Also counts each object by the share of its marks that lie in more than a speck of it."""
        confirmed = sum(np.mean(sketch.support[own, n] > 0.4) for n, own in enumerate(marks))
        return merit(embedding, sketch.classes, count) + 3 * confirmed

    def spread_twice(affinity: Table) -> list[tuple[float, Sketch]]:
        first = spread(affinity)
        second = spread(resemblance(embedding, first.classes, count))
        return [(worth(first), first), (worth(second), second)]

    coordinates = [embedding.leading(used) for used in (count - 1, count + EXTRA_AXES)]
    near_marks = team.each(lambda own: _nearness(patches.pooled(own, 2), marks), coordinates)
    clusters = cluster_patches(embedding, count, rng, team)
    votes = [np.bincount(clusters[own], minlength=count) for own in marks]
    affinities = [*chain(*near_marks), indicators(np.argmax(votes, axis=0)[clusters], count)]
    return max(chain(*team.each(spread_twice, affinities)), key=lambda each: each[0])[1]


def class_models(
    codes: Codes, sketch: Sketch, seen: list[NDArray[Any]], rng: np.random.Generator, team: Team
) -> list[NDArray[Any]]:
    """Add each class's inner patches to the histogram `seen` at its seeds, and model its variants.

    One histogram cannot stand for both the light and the dark parts of an uneven texture.
    """

    def models(inner: Mask, near_seeds: NDArray[Any], draws: NDArray[np.float64]) -> NDArray[Any]:
        counts = sketch.patches.counts[at_most(256, np.flatnonzero(inner))].astype(np.float32)
        whole = counts.sum(axis=0) + near_seeds
        if len(counts) < 8 * _VARIANTS:
            return np.asarray(whole[None])
        kinds = core.kmeans(np.sqrt(codes.shares(counts)), _VARIANTS, draws)
        variants = indicators(kinds, _VARIANTS).T @ counts
        return np.vstack([whole, variants[variants.any(axis=1)]])

    return team.each(models, sketch.support.T == 1, seen, [draws_for(_VARIANTS, rng) for _ in seen])


def add_context(
    affinity: NDArray[np.float32], strides: list[int], sketch: Sketch, weight: float, codes: Codes
) -> None:
    """Blend affinities, which are sampled every few pixels, with the blurred sketch, in place."""
    patches = sketch.patches
    scales = np.divide(patches.shape, codes.grid.shape)
    sampling = [(scale / 2 - 0.5, scale * n) for scale, n in zip(scales, strides, strict=True)]
    blurred = patches.on_grid(patches.pooled(sketch.members, 2))
    core.blend_in(blurred, sampling, weight, affinity, codes.threads)
