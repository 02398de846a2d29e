"""A sketch is a coarse segmentation, one class for each patch, that guides the fine one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from topovote.texture._clustering import EXTRA_AXES, Labels, cluster_patches, merit, predict_classes
from topovote.texture._codes import Codes
from topovote.texture._connectedness import compete
from topovote.texture._embedding import Embedding
from topovote.texture._kmeans import indicators, kmeans, nearest
from topovote.texture._markers import Seeds, at_most
from topovote.texture._patches import Patches, neighbourhood_sum
from topovote.texture._skew import contrast

_SEED_SPACING = 8
_VARIANTS = 2


def _planes(sketch: Labels, count: int) -> NDArray[np.float32]:
    return indicators(sketch, count).reshape(count, *sketch.shape)


def interior_seeds(shape: tuple[int, ...], patches: Patches, sketch: Labels) -> Seeds:
    """In each block of patches, a click on each class's deepest patch, if it is off the border."""
    planes = _planes(sketch, int(sketch.max()) + 1)
    support = neighbourhood_sum(planes)
    depth = neighbourhood_sum(neighbourhood_sum(support))
    rows, columns = np.indices(patches.shape).reshape(2, -1)
    blocks = rows // _SEED_SPACING * patches.shape[1] + columns // _SEED_SPACING
    middle = _SEED_SPACING // 2
    off_centre = np.hypot(rows % _SEED_SPACING - middle, columns % _SEED_SPACING - middle)
    places = []
    for own_support, own_depth in zip(support * planes, depth, strict=True):
        inside = np.flatnonzero(own_support == own_support.max())
        inside = inside[np.lexsort((off_centre[inside], -own_depth.ravel()[inside]))]
        places.append(patches.centres[inside[np.unique(blocks[inside], return_index=True)[1]]])
    return Seeds.numbered(shape, places)


def _on_patches(seeds: Seeds, shape: tuple[int, int]) -> Seeds | None:
    """The patches that one object alone has marked, or None if some object has none."""
    marked = np.zeros((len(seeds), *shape), bool)
    for own, places in zip(marked, seeds.places, strict=True):
        own[tuple((places * shape // seeds.shape).T)] = True
    marked &= marked.sum(axis=0) == 1
    if not marked.any(axis=(1, 2)).all():
        return None
    return Seeds.numbered(shape, [np.argwhere(own) for own in marked])


def sketch_from_seeds(
    embedding: Embedding, seeds: Seeds, rng: np.random.Generator
) -> Labels | None:
    """Spread the seeds over the patches in several ways, and keep the sketch that fits best."""
    count, (_, rows, columns) = len(seeds), embedding.axes.shape
    marks = _on_patches(seeds, (rows, columns))
    if marks is None or not len(embedding.axes):
        return None

    def spread(affinity: NDArray[Any]) -> Labels:
        return compete(affinity.astype(np.float64) + 1e-3, marks, 2.0).labels.astype(np.intp) - 1

    def respread(sketch: Labels) -> Labels:
        return spread(neighbourhood_sum(predict_classes(embedding, sketch, count), 2) / 16)

    def confirmed(sketch: Labels) -> float:
        """Counts each object by the share of its marks that lie in more than a speck of it."""
        support = neighbourhood_sum(_planes(sketch, count))
        return sum(np.mean(support[n][tuple(own.T)] >= 4) for n, own in enumerate(marks.places))

    tries = []
    for used in (count - 1, count + EXTRA_AXES):
        axes = neighbourhood_sum(embedding.leading(used), 2)
        points, lengths = axes.reshape(len(axes), -1), (axes**2).sum(axis=0).ravel()
        least, mean = np.empty((2, count, rows * columns), np.float32)
        for number, places in enumerate(marks.places):
            own = np.ravel_multi_index(tuple(at_most(64, places).T), (rows, columns))
            squares = lengths[own, None] - 2 * points[:, own].T @ points + lengths
            distances = np.sqrt(np.maximum(squares, 0))
            least[number], mean[number] = distances.min(axis=0), distances.mean(axis=0)
        tries += [spread(contrast(d.reshape(count, rows, columns))) for d in (least, mean)]
    clusters = cluster_patches(embedding, count, rng)
    if clusters is not None:
        votes = [np.bincount(clusters[tuple(own.T)], minlength=count) for own in marks.places]
        tries.append(spread(_planes(np.argmax(votes, axis=0)[clusters], count)))
    tries += [respread(sketch) for sketch in tries]
    return max(tries, key=lambda sketch: merit(embedding, sketch, count) + 3 * confirmed(sketch))


def class_models(
    codes: Codes,
    patches: Patches,
    sketch: Labels,
    seen: list[NDArray[Any]],
    rng: np.random.Generator,
) -> list[NDArray[Any]]:
    """Add each class's inner patches to the histogram `seen` at its seeds, and model its variants.

    One histogram cannot stand for both the light and the dark parts of an uneven texture.
    """
    inner = neighbourhood_sum(_planes(sketch, len(seen))).reshape(len(seen), -1) == 9
    models = []
    for own, near_seeds in zip(inner, seen, strict=True):
        counts = patches.counts[at_most(256, np.flatnonzero(own))].astype(np.float32)
        whole = counts.sum(axis=0) + near_seeds
        if len(counts) < 8 * _VARIANTS:
            models.append(whole[None])
            continue
        roots = np.sqrt(codes.shares(counts))
        variants = indicators(nearest(roots, kmeans(roots, _VARIANTS, rng)), _VARIANTS) @ counts
        models.append(np.vstack([whole, variants[variants.any(axis=1)]]))
    return models


def add_context(
    affinity: NDArray[np.float32],
    sketch: Labels,
    weight: float,
    shape: tuple[int, ...],
    stride: int,
) -> None:
    """Blend affinities, sampled at every `stride`th pixel, with the blurred sketch, in place."""

    def interpolation(samples: int, pixels: int, cells: int) -> tuple[Labels, Labels, NDArray[Any]]:
        at = np.clip((np.arange(samples) * stride + 0.5) * cells / pixels - 0.5, 0, cells - 1)
        before = at.astype(np.intp)
        return before, np.minimum(before + 1, cells - 1), (at - before).astype(np.float32)

    (up, down, lower), (left, right, further) = map(
        interpolation, affinity.shape[1:], shape, sketch.shape
    )
    blurred = neighbourhood_sum(_planes(sketch, len(affinity)), 2) * (weight / 16)
    affinity *= 1 - weight
    for own, coarse in zip(affinity, blurred, strict=True):
        wide = np.ascontiguousarray(coarse[:, left] * (1 - further) + coarse[:, right] * further)
        own += wide[up] * (1 - lower[:, None])
        own += wide[down] * lower[:, None]
