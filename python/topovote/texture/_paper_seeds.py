"""The paper's automatic seeds: divergences between patches, MDS, k-means, clicks at centroids."""

import numpy as np
from numpy.typing import NDArray

from topovote._core import texture as core
from topovote.texture._clustering import draws_for, indicators
from topovote.texture._codes import Codes
from topovote.texture._grid import Grid
from topovote.texture._markers import Seeds
from topovote.texture._patches import Patches
from topovote.texture._skew import symmetric_terms

_MAX_DISTANCES = 4096**2
_BINS_AT_ONCE = 32
_DIMENSIONS = 3
_STARTS = 10
_CLICKS = 3


def _divergences(shares: NDArray[np.float32], landmarks: NDArray[np.intp]) -> NDArray[np.float32]:
    """From each patch to each landmark. A bin takes few values, so its terms are tabulated."""
    from scipy import sparse

    tables, rows, first = [], [], 0
    for column in shares.T:
        values, index = np.unique(column, return_inverse=True)
        tables.append(symmetric_terms(values[:, None], values)[:, index[landmarks]])
        rows.append(first + index)
        first += len(values)
    picks = np.column_stack(rows).ravel()
    starts = np.arange(0, len(picks) + 1, shares.shape[1])
    chooser = sparse.csr_array((np.ones(len(picks), np.float32), picks, starts))
    return np.asarray(chooser @ np.concatenate(tables))


def _largest_eigenpairs(
    matrix: NDArray[np.float32], rng: np.random.Generator
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Found within the dominant subspace, as a full decomposition would take ten seconds."""
    basis = rng.standard_normal((len(matrix), min(len(matrix), 24)), np.float32)
    for _ in range(5):
        basis = np.linalg.qr(matrix @ basis).Q
    values, vectors = np.linalg.eigh(basis.T @ (matrix @ basis))
    return values[-_DIMENSIONS:], basis @ vectors[:, -_DIMENSIONS:]


def _scale(
    distances: NDArray[np.float32], landmarks: NDArray[np.intp], rng: np.random.Generator
) -> NDArray[np.float32]:
    """Landmark MDS, which is classical MDS if every patch is a landmark."""
    squares = np.square(distances, out=distances)
    squares -= squares[landmarks].mean(axis=0)
    among = squares[landmarks]
    among -= among.mean(axis=1, keepdims=True)
    among *= -0.5
    values, vectors = _largest_eigenpairs(among, rng)
    real = values > max(1e-6 * values[-1], 1e-12)
    projection = (vectors[:, real] / (-2 * np.sqrt(values[real]))).astype(np.float32)
    return np.asarray(squares @ projection)


def cluster_patches(
    codes: Codes, patches: Patches, count: int, spatial_weight: float, rng: np.random.Generator
) -> NDArray[np.intp]:
    if count == 1:
        return np.zeros(len(patches), np.intp)
    landmarks = rng.permutation(len(patches))[: _MAX_DISTANCES // len(patches)]
    shares = codes.shares(patches.counts)
    distances = np.zeros((len(patches), len(landmarks)), np.float32)
    for first in range(0, shares.shape[1], _BINS_AT_ONCE):
        distances += _divergences(shares[:, first : first + _BINS_AT_ONCE], landmarks)
    cells = patches.cells.T.astype(np.float32)
    apart = sum((along[:, None] - along[landmarks]) ** 2 for along in cells)
    distances += spatial_weight * np.sqrt(apart)
    points = _scale(distances, landmarks, rng)
    if not points.size:
        return np.zeros(len(patches), np.intp)

    def scatter(labels: NDArray[np.intp]) -> float:
        members = indicators(labels, count)
        means = members.T @ points / np.maximum(members.sum(axis=0), 1)[:, None]
        return float(np.square(points - means[labels]).sum(dtype=np.float64))

    tries = (core.kmeans(points, count, draws_for(count, rng)) for _ in range(_STARTS))
    return min(tries, key=scatter)


def centroid_seeds(
    grid: Grid, patches: Patches, classes: NDArray[np.intp], rng: np.random.Generator
) -> Seeds:
    """Clicks drawn round each class's centroid. One that lands on no free pixel moves aside."""
    shape = grid.shape
    taken = np.zeros(shape, bool) if grid.mask is None else ~grid.mask
    places = []
    for number in range(classes.max() + 1):
        centroid = patches.centres[classes == number].mean(axis=0)
        clicks, deviation = np.empty((0, len(shape)), np.intp), 1.0
        while not len(clicks):
            drawn = np.rint(rng.normal(centroid, deviation, (_CLICKS, len(shape)))).astype(np.intp)
            drawn = np.unique(np.clip(drawn, 0, np.subtract(shape, 1)), axis=0)
            clicks, deviation = drawn[~taken[tuple(drawn.T)]], deviation + 1
        taken[tuple(clicks.T)] = True
        places.append(clicks)
    return Seeds.numbered(shape, places)
