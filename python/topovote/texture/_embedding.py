"""Coordinates for patches in which one texture is compact and different ones lie apart."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from topovote.texture._codes import Codes
from topovote.texture._patches import Patches

_LANDMARKS = 192
_LAGS = (2, 3)
_AXES = 64


@dataclass(frozen=True)
class Embedding:
    """Two sets of coordinates for the patches.

    Attributes
    ----------
    points
        `(patches, dimensions)`: MDS of the Hellinger distances, in units of their spread.
    axes
        `(axes, rows, columns)`: uncorrelated blends of `points` of variance 1, the smoothest first.
    roughness
        Each axis's variance between nearby patches: near 0 if it changes only from one region to
        the next, and near 1 if it is noise.
    """

    points: NDArray[np.float32]
    axes: NDArray[np.float32]
    roughness: NDArray[np.float32]

    def leading(self, count: int) -> NDArray[np.float32]:
        """The smoothest axes, in units of their variation within a texture."""
        roughness = self.roughness[:count, None, None]
        scaled: NDArray[np.float32] = self.axes[:count] * np.sqrt(
            np.maximum(1 / roughness - 1, 0.01)
        )
        return scaled


def _whitening(columns: NDArray[np.float32]) -> NDArray[np.float32]:
    """The matrix that makes the columns orthonormal, and drops those that only rounding fills."""
    lengths, directions = np.linalg.eigh((columns.T @ columns).astype(np.float64))
    real = lengths > max(lengths[-1] * 1e-7, 1e-9)
    return np.asarray(directions[:, real] / np.sqrt(lengths[real]), np.float32)


def _principal_coordinates(
    grid: NDArray[np.float32], rng: np.random.Generator
) -> NDArray[np.float32]:
    """Classical MDS of the points, up to a rotation, from their products with some landmarks."""
    rows, columns, size = grid.shape
    points = grid.reshape(-1, size)
    points -= points.mean(axis=0)
    count = min(_LANDMARKS, max(len(points) // 8, min(len(points), 8)))
    blocks = points
    if (rows // 2) * (columns // 2) >= 2 * count:
        # Blocks of 2 x 2 patches span the same textures with less noise, for a quarter of the work.
        pairs = grid[:-1:2] + grid[1::2]
        blocks = (pairs[:, :-1:2] + pairs[:, 1::2]).reshape(-1, size)
    products = blocks @ blocks[rng.choice(len(blocks), count, replace=False)].T
    span = blocks.T @ (products @ _whitening(products))
    if not span.size:
        return points[:, :0]
    spread = np.linalg.norm(points) / len(points) ** 0.5
    return np.asarray(points @ (span @ _whitening(span) / spread))


def embed(codes: Codes, patches: Patches, classes: int, rng: np.random.Generator) -> Embedding:
    """MDS of the Hellinger distances, turned into maximum autocorrelation factors."""
    roots = codes.shares(patches.counts).reshape(*patches.shape, -1)
    points = _principal_coordinates(np.sqrt(roots, out=roots), rng)
    size = points.shape[1]
    if not size:
        return Embedding(points, np.empty((0, *patches.shape), np.float32), np.empty(0, np.float32))
    whitening = _whitening(points) * len(points) ** 0.5
    grid = points.reshape(*patches.shape, size)
    scatter, pairs = np.zeros((size, size)), 0
    for lag in _LAGS if min(patches.shape) > 4 * max(_LAGS) else (1,):
        for change in (grid[lag:] - grid[:-lag], grid[:, lag:] - grid[:, :-lag]):
            changes = change.reshape(-1, size)
            scatter += changes.T @ changes
            pairs += len(changes)
    roughness, directions = np.linalg.eigh(whitening.T @ scatter @ whitening / (2 * pairs))
    kept = max(_AXES, 2 * classes)
    axes = (whitening @ directions[:, :kept]).T.astype(np.float32) @ points.T
    return Embedding(
        points,
        axes.reshape(-1, *patches.shape),
        np.maximum(roughness[:kept], 1e-3).astype(np.float32),
    )
