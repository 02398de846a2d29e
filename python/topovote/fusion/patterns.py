"""Methods that see a pixel only as its vote pattern: what each member says there.

They run in three steps, which also serve an image that comes in chunks: count the patterns (the
histograms of chunks merge exactly), fit a model to the histogram, and paint each chunk with what
the model decides for its patterns.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from topovote._core import patterns as core
from topovote._core.fusion import Product
from topovote._members import Array
from topovote.fusion.ensemble import Ensemble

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
    def of(cls, ensemble: Ensemble) -> "Histogram":
        dtypes = {"labels": ensemble.meaning.row_dtype, "classes": np.dtype(np.uint16)}
        dtype = dtypes.get(ensemble.meaning.kind, np.dtype(bool))
        return cls(*core.count(ensemble.core, ensemble.threads), len(ensemble.members), dtype)

    @classmethod
    def merge(cls, parts: Sequence["Histogram"]) -> "Histogram":
        """The histogram of chunks that were read with one meaning."""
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


class Model(Protocol):
    def decide(self, histogram: Histogram, ensemble: Ensemble, product: Product) -> Array:
        """The product's value for each pattern; ``(classes, patterns)`` if it has classes."""


Fit: TypeAlias = Callable[[Histogram, Ensemble], Model]


def paint(
    ensemble: Ensemble,
    model: Model,
    product: Product,
    out: Array | None = None,
    histogram: Histogram | None = None,
) -> Array:
    """Applies a fitted model to an image or a chunk. Its `histogram`, if at hand, saves a pass."""
    patterns = Histogram.of(ensemble) if histogram is None else histogram
    dtype, on = ensemble.result_type(product)[0], ensemble.meaning.mask_on
    values = np.ascontiguousarray(model.decide(patterns, ensemble, product), dtype)
    if product is Product.mask and on != 1:
        values = values * dtype.type(on)
    return ensemble.produce(
        product,
        out,
        lambda to: core.paint(
            ensemble.core, patterns.keys, values, product, to, on, ensemble.threads
        ),
    )
