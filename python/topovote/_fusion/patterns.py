"""Methods that see a pixel only as its vote pattern: what each member says there.

They run in three steps, which also serve an image that comes in chunks: count the patterns (the
histograms of chunks merge exactly), fit a model to the histogram, and paint each chunk with what
the model decides for its patterns.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from topovote._core import patterns as core
from topovote._fusion.method import Engine, Results
from topovote._fusion.voters import CORE_PRODUCTS, Product, Voters
from topovote._inputs.kinds import Kind
from topovote._inputs.members import Array

_BLOCK_VOTES = 1 << 20


class Histogram(NamedTuple):
    """The distinct patterns in a canonical order, and how many pixels hold each.

    A row of `keys` packs one `dtype` per member, where bool takes a bit. Probabilities are
    thresholded, and per-class probabilities give their argmax. If members `may_abstain`, one that
    does holds 0, and a row ends in further words with a bit for each that does.
    """

    keys: Array
    pixels: Array
    members: int
    dtype: np.dtype[Any]
    may_abstain: bool = False

    @classmethod
    def of(cls, voters: Voters) -> "Histogram":
        dtypes = {Kind.LABELS: voters.decision.row_dtype, Kind.CLASSES: np.dtype(np.uint16)}
        dtype, members = dtypes.get(voters.kind, np.dtype(bool)), voters.members
        return cls(*voters.patterns, len(members), dtype, members.hidden is not None)

    @classmethod
    def merge(cls, parts: Sequence["Histogram"]) -> "Histogram":
        """The histogram of chunks that were read alike."""
        keys, pixels = core.merge([(part.keys, part.pixels) for part in parts])
        return parts[0]._replace(keys=keys, pixels=pixels)

    @property
    def is_binary(self) -> bool:
        return self.dtype.kind == "b"

    @property
    def vote_words(self) -> int:
        """How many words of a key hold votes."""
        return int(self.keys.shape[1] - self.may_abstain * -(-self.members // 64))

    def silent(self, rows: slice = slice(None)) -> Array | None:
        """Who abstains, as ``(patterns, members)``, or None if nobody may."""
        if not self.may_abstain:
            return None
        words = np.ascontiguousarray(self.keys[rows, self.vote_words :]).view(np.uint8)
        return np.unpackbits(words, axis=1, count=self.members, bitorder="little").view(bool)

    def spoken(self) -> tuple["Histogram", Array | slice]:
        """Without the pattern in which all abstain, and the places of the others."""
        if (silent := self.silent()) is None:
            return self, slice(None)
        rows = np.flatnonzero(~silent.all(axis=1))
        return self._replace(keys=self.keys[rows], pixels=self.pixels[rows]), rows

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        """A few patterns at a time: their places, and the votes as ``(patterns, members)``."""
        step = _BLOCK_VOTES // self.members
        for start in range(0, len(self.keys), step):
            keys = self.keys[start : start + step]
            if self.is_binary:
                keys = np.unpackbits(keys.view(np.uint8), axis=1, bitorder="little")
            yield slice(start, start + step), keys.view(self.dtype)[:, : self.members]


class PatternModel(Protocol):
    def decide(self, histogram: Histogram, voters: Voters, product: Product) -> Array:
        """The product's value for each pattern; ``(classes, patterns)`` if it has classes."""


def fit(engine: Engine, conclude: Callable[[Voters, Histogram], Any]) -> Any:
    return engine.fit(Histogram.of, Histogram.merge, conclude)


def paint(voters: Voters, model: PatternModel, targets: Mapping[Product, Array]) -> None:
    """Applies a fitted model to an image or a chunk."""
    histogram, on = Histogram.of(voters), voters.decision.mask_on
    for product, target in targets.items():
        values = np.ascontiguousarray(model.decide(histogram, voters, product), target.dtype)
        if product == "mask" and on != 1:
            values = values * target.dtype.type(on)
        wanted = CORE_PRODUCTS[product]
        core.paint(voters.core, histogram.keys, values, wanted, target, on, voters.threads)


def images(engine: Engine, model: Any, products: Collection[Product]) -> Results:
    """Those of `products` that are images."""
    wanted = [product for product in products if product != "kept"]
    return engine.paint(paint, wanted, model) if wanted else {}
