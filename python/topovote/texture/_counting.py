"""How many textures there are: too many classes are joined until all that are left differ."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from topovote._core import texture as core
from topovote.texture._clustering import (
    MERGE_AXES,
    best_of,
    cluster_patches,
    draws_for,
    indicators,
    merit,
    resemblance,
)
from topovote.texture._codes import Codes
from topovote.texture._embedding import Embedding
from topovote.texture._patches import Labels, Table
from topovote.texture._team import Team

# The range of the number of classes to start from.
_FIRST_COUNTS = (18, 60)
_TRIES = 3
_PATCHES_PER_CLASS = 25
# A smaller class cannot be told from a chance feature of another texture.
_LEAST_PATCHES, _LEAST_PIXELS = 9, {2: 32**2, 3: 16**3}
_CLEAR_SEPARATION = 5.3
_SOLID = 0.3
_ODDS_FOR_ONE_MORE, _ODDS_FOR_A_SECOND = 0.5, 2.5
_AXES = 32
_NEAR = 3

# Two classes differ if the signs, weighted by any one column, add up to more than about 0.
# `python -m bench.texture_fit` prints these weights.
_WEIGHTS = {
    "separation": (0.56, 0.96, 1.81),
    "pooled separation": (0.0, 3.52, 1.26),
    "histogram gap": (1.17, -5.53, -3.71),
    "unsigned gap": (0.27, 0.27, 3.37),
    "mostly unsigned gap": (0.0, 3.57, 0.0),
    "fine grey gap": (0.06, 2.46, 0.0),
    "explained": (0.0, -2.65, -2.26),
    "border length": (0.0, -4.3, -1.34),
    "border smoothness": (10.08, 0.0, 2.18),
    "depth": (6.41, 5.32, 6.9),
    "smaller share": (0.89, 3.05, 1.71),
    "patches": (1.5, 3.88, 1.02),
    "volume": (15.36, -16.13, -11.51),
    "constant": (-19.94, -12.31, -10.03),
}


@dataclass(frozen=True)
class Judge:
    """Measures, for each two classes of patches, the signs that they are different textures."""

    embedding: Embedding
    axes: Table
    greys: Table
    unsigned: Table
    adjacent: Labels
    near: Labels
    least_patches: float

    @classmethod
    def of(cls, codes: Codes, embedding: Embedding) -> "Judge":
        patches = embedding.patches
        return cls(
            embedding,
            embedding.leading(_AXES),
            codes.shares(patches.counts[:, : codes.bins[0]]),
            np.sqrt(codes.unsigned_differences(patches.counts)),
            patches.pairs(1),
            patches.pairs(_NEAR),
            max(
                _LEAST_PATCHES,
                _LEAST_PIXELS[codes.grid.dimensions] * len(patches) / codes.grid.pixels,
            ),
        )

    def signs(self, labels: Labels) -> dict[str, Any]:
        """Each is a number, or a symmetric table of the classes."""
        patches = self.embedding.patches
        members = indicators(labels, labels.max() + 1)
        sizes, dimensions = members.sum(axis=0), len(patches.neighbours)
        smaller = np.minimum.outer(sizes, sizes)
        # Patches at a border mix two textures, so a class is described by its inner ones.
        inner = members.T * (patches.pooled(members)[np.arange(len(labels)), labels] ** 8 + 1e-6)
        depths = inner.sum(axis=1) / sizes
        inner /= inner.sum(axis=1, keepdims=True)
        contacts, near = (_tally(labels[pairs], len(sizes)) for pairs in (self.adjacent, self.near))
        # Classes that the axes told apart perfectly would lie this far apart in them.
        perfect_gaps = len(labels) * np.add.outer(1 / sizes, 1 / sizes)
        return {
            **self._separations(labels, inner),
            **self._histogram_gaps(inner),
            "explained": np.log(_gaps(inner @ self.embedding.axes[:, :_AXES]) / perfect_gaps),
            "border length": np.log1p(contacts / smaller ** (1 - 1 / dimensions)),
            # A straight border parts _NEAR times as many near pairs as adjacent ones.
            "border smoothness": (near / _NEAR + 3) / (contacts + 3),
            "depth": np.minimum.outer(depths, depths),
            "smaller share": np.log(smaller / len(labels)),
            "patches": np.log(min(len(labels), 8192) / 1000),
            "volume": float(dimensions == 3),
            "constant": 1.0,
        }

    def _separations(self, labels: Labels, inner: Table) -> dict[str, Any]:
        """The gap between two classes, in their own spread along the line between them."""
        means = inner @ self.axes
        gaps, towards = _gaps(means), self.axes @ means.T

        def separation(towards: Table) -> NDArray[Any]:
            along = towards[np.arange(len(labels)), labels, None] - towards
            spread = np.maximum(inner @ along**2 - (inner @ along) ** 2, 1e-4 * gaps**2)
            return np.asarray(np.log(gaps**2 / (spread + spread.T)))

        pooled = self.embedding.patches.pooled(towards)
        return {"separation": separation(towards), "pooled separation": separation(pooled)}

    def _histogram_gaps(self, inner: Table) -> dict[str, Any]:
        """A texture that is turned over, or lit from the other side, differs in the first alone."""
        whole = _gaps(inner @ self.embedding.points) * self.embedding.spread**2
        unsigned, greys = _gaps(inner @ self.unsigned), inner @ self.greys
        coarse = _gaps(np.sqrt(greys.reshape(len(greys), 16, -1).sum(axis=2)))
        return {
            "histogram gap": np.log(whole),
            "unsigned gap": np.log(unsigned + 1e-5),
            "mostly unsigned gap": np.log(coarse + 4 * unsigned + 0.1 * whole + 1e-4),
            "fine grey gap": np.log(np.maximum(_gaps(np.sqrt(greys)) - coarse, 0) + 0.01),
        }

    def odds(self, labels: Labels) -> NDArray[np.float64]:
        """For each two classes, the logarithm of the odds that they are different textures."""
        signs = self.signs(labels)
        sums = sum(np.multiply.outer(signs[name], own) for name, own in _WEIGHTS.items())
        odds: NDArray[np.float64] = np.logaddexp.reduce(sums, axis=-1)
        beyond_doubt = (signs["separation"] > _CLEAR_SEPARATION) & (signs["depth"] > _SOLID)
        specks = np.bincount(labels) < self.least_patches
        odds += 100 * beyond_doubt - 1000 * (specks | specks[:, None])
        np.fill_diagonal(odds, np.inf)
        return odds

    def polished(self, labels: Labels) -> Labels:
        """Each patch moves to the class that it resembles most. Classes may vanish."""
        moved = resemblance(self.embedding, labels, labels.max() + 1).argmax(axis=1)
        return np.asarray((np.cumsum(np.bincount(moved) > 0) - 1)[moved])

    @property
    def first_count(self) -> int:
        """Well over the number of textures, each of which adds a smooth axis."""
        smooth = np.count_nonzero(self.embedding.roughness < 0.55)
        wanted = int(np.clip(1.4 * smooth + 2, *_FIRST_COUNTS))
        return min(wanted, max(3, len(self.embedding.patches) // _PATCHES_PER_CLASS))

    def over_divided(self, draws: NDArray[np.float64]) -> Labels:
        embedding, count = self.embedding, self.first_count
        axes = embedding.leading(count + 4)
        shared = axes[:, :MERGE_AXES], embedding.axes, embedding.patches.neighbours
        return self.polished(core.divide(axes, *shared, 2 * count, count, draws))

    def joined(self, labels: Labels) -> Labels:
        """Join the two classes that are most alike, until all differ."""
        while labels.max() > 0:
            odds = self.odds(labels)
            if odds.min() > 0:
                break
            kept, gone = np.unravel_index(odds.argmin(), odds.shape)
            labels = self.polished(np.where(labels == gone, kept, labels))
        return labels


def _gaps(means: Table) -> NDArray[np.float64]:
    """The squared distances between the rows."""
    return np.asarray(np.square(means[:, None] - means).sum(axis=2, dtype=np.float64) + 1e-9)


def _tally(pairs: Labels, count: int) -> NDArray[np.intp]:
    """How often each two classes make a pair, in either order."""
    table = np.bincount(pairs[0] * count + pairs[1], minlength=count**2).reshape(count, count)
    return table + table.T


def find_classes(
    codes: Codes, embedding: Embedding, rng: np.random.Generator, team: Team
) -> Labels:
    """A class for each patch. The count is the middle one of several tries, or a little more."""
    judge = Judge.of(codes, embedding)
    draws = [draws_for(2 * judge.first_count, rng) for _ in range(_TRIES)]
    tries = team.each(lambda own: judge.joined(judge.over_divided(own)), draws)
    count = sorted(int(labels.max()) + 1 for labels in tries)[_TRIES // 2]
    # Joining goes wrong more often than dividing does where textures are much alike.
    while count < judge.first_count:
        finer = cluster_patches(embedding, count + 1, rng, team)
        needed = _ODDS_FOR_A_SECOND if count == 1 else _ODDS_FOR_ONE_MORE
        if len(np.unique(finer)) <= count or judge.odds(finer).min() < needed:
            break
        tries.append(finer)
        count += 1
    tries = [labels for labels in tries if labels.max() + 1 == count]
    if count > 1:
        tries.append(cluster_patches(embedding, count, rng, team))
    return best_of([(merit(embedding, labels, count), labels) for labels in tries], count)
