"""Coordinates for patches in which one texture is compact and different ones lie apart."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from topovote.texture._codes import Codes
from topovote.texture._patches import Patches, Table
from topovote.texture._team import Team

_LANDMARKS = 192
_LAGS = (2, 3)
_AXES = 64


@dataclass(frozen=True)
class Embedding:
    """Two sets of coordinates, with a row for each patch.

    Attributes
    ----------
    points
        MDS of the Hellinger distances, in units of their `spread`.
    axes
        Uncorrelated blends of `points` of variance 1, the smoothest first.
    roughness
        Each axis's variance between nearby patches: near 0 if it changes only from one region to
        the next, and near 1 if it is noise.
    """

    patches: Patches
    points: Table
    spread: float
    axes: Table
    roughness: NDArray[np.float32]

    def leading(self, count: int) -> Table:
        """The smoothest axes, in units of their variation within a texture."""
        scales = np.sqrt(np.maximum(1 / self.roughness[:count] - 1, 0.01))
        return np.asarray(self.axes[:, :count] * scales)


def _whitening(gram: NDArray[Any]) -> Table:
    """What makes columns with these products orthonormal, less those that only rounding fills."""
    lengths, directions = np.linalg.eigh(gram.astype(np.float64))
    real = lengths > max(lengths.max(initial=0) * 1e-7, 1e-9)
    return np.asarray(directions[:, real] / np.sqrt(lengths[real]), np.float32)


def _times(rows: Table, matrix: Table, team: Team) -> tuple[Table, Table]:
    """The product, and the products of its columns with each other."""
    product = np.empty((len(rows), matrix.shape[1]), np.float32)

    def multiply(part: slice) -> Table:
        own = np.matmul(rows[part], matrix, out=product[part])
        return np.asarray(own.T @ own)

    return product, np.asarray(sum(team.in_parts(multiply, len(rows))))


def _centred_roots(codes: Codes, patches: Patches, team: Team) -> tuple[Table, float]:
    """The square roots of the patches' shares less their mean, and their root mean square."""
    roots = np.empty(patches.counts.shape, np.float32)

    def take_roots(part: slice) -> Table:
        return np.asarray(np.sqrt(codes.shares(patches.counts[part]), out=roots[part]).sum(axis=0))

    def centre(part: slice) -> float:
        own = np.subtract(roots[part], mean, out=roots[part])
        return float(np.vdot(own, own))

    mean = sum(team.in_parts(take_roots, len(roots))) / len(roots)
    return roots, (sum(team.in_parts(centre, len(roots))) / len(roots)) ** 0.5


def _main_directions(roots: Table, patches: Patches, rng: np.random.Generator, team: Team) -> Table:
    """Those of classical MDS, up to a rotation, from the patches' products with some landmarks."""
    count = min(_LANDMARKS, max(len(roots) // 8, min(len(roots), 8)))
    # Blocks of two patches a side span the same textures with less noise, for less work.
    members = np.flatnonzero((patches.cells % 2 == 0).all(axis=1))[None]
    for after in patches.neighbours[:, 1]:
        members = np.vstack([members, after[members]])
    blocks = roots
    if members.shape[1] >= 2 * count:
        sums = team.in_parts(lambda part: roots[members[:, part]].sum(axis=0), members.shape[1])
        blocks = np.vstack(sums)
    products, gram = _times(blocks, blocks[rng.choice(len(blocks), count, replace=False)].T, team)
    whitened, _ = _times(products, _whitening(gram), team)
    span, gram = _times(blocks.T, whitened, team)
    return np.asarray(span @ _whitening(gram))


def _changes(points: Table, patches: Patches, team: Team) -> Table:
    """Half the mean products of the points' differences between nearby patches."""
    sides = [side for side in patches.shape if side > 1]
    lags = _LAGS if min(sides, default=1) > 4 * max(_LAGS) else (1,)
    one, other = np.hstack([patches.pairs(lag) for lag in lags])

    def scatter(part: slice) -> Table:
        changes = points[one[part]] - points[other[part]]
        return np.asarray(changes.T @ changes)

    nothing = np.zeros((points.shape[1],) * 2, np.float32)
    return np.asarray(sum(team.in_parts(scatter, len(one)), nothing) / max(2 * len(one), 1))


def embed(
    codes: Codes, patches: Patches, classes: int, rng: np.random.Generator, team: Team
) -> Embedding | None:
    """MDS of the Hellinger distances, turned into maximum autocorrelation factors.

    There are none if all patches are alike.
    """
    roots, spread = _centred_roots(codes, patches, team)
    if spread < 1e-4:
        return None
    points, gram = _times(roots, _main_directions(roots, patches, rng, team) / spread, team)
    whitening = _whitening(gram) * len(points) ** 0.5
    if not whitening.size:
        return None
    changes = whitening.T @ _changes(points, patches, team) @ whitening
    roughness, directions = np.linalg.eigh(changes.astype(np.float64))
    kept = max(_AXES, 2 * classes)
    axes, _ = _times(points, whitening @ directions[:, :kept].astype(np.float32), team)
    return Embedding(
        patches,
        points,
        spread / len(codes.bins) ** 0.5,
        axes,
        np.maximum(roughness[:kept], 1e-3).astype(np.float32),
    )
