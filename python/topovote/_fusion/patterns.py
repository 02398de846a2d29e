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
    thresholded, and per-class probabilities give their argmax.
    """

    keys: Array
    pixels: Array
    members: int
    dtype: np.dtype[Any]

    @classmethod
    def of(cls, voters: Voters) -> "Histogram":
        dtypes = {Kind.LABELS: voters.decision.row_dtype, Kind.CLASSES: np.dtype(np.uint16)}
        return cls(*voters.patterns, len(voters.members), dtypes.get(voters.kind, np.dtype(bool)))

    @classmethod
    def merge(cls, parts: Sequence["Histogram"]) -> "Histogram":
        """The histogram of chunks that were read alike."""
        keys, pixels = core.merge([(part.keys, part.pixels) for part in parts])
        return parts[0]._replace(keys=keys, pixels=pixels)

    @property
    def is_binary(self) -> bool:
        return self.dtype.kind == "b"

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
