from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .fusion import Ensemble, Product

def member_weights(
    sums: NDArray[np.uint64],
    priors: Sequence[float],
    is_soft: bool,
    /,
    meet: NDArray[np.bool_] | None = None,
) -> list[int]: ...
def count_levels(
    ensemble: Ensemble,
    weights: Sequence[int],
    halo_before: Sequence[int],
    halo_after: Sequence[int],
    threads: int,
    /,
) -> NDArray[np.uint64]: ...
def merge_counts(counts: NDArray[np.uint64], /) -> NDArray[np.uint64]: ...
def choose_cuts(
    counts: NDArray[np.uint64], weights: Sequence[int], is_soft: bool, /
) -> NDArray[np.uint64]: ...
def paint(
    ensemble: Ensemble,
    weights: Sequence[int],
    cuts: NDArray[np.uint64],
    product: Product,
    out: NDArray[Any],
    on: float,
    threads: int,
    /,
) -> None: ...
def vote(
    ensemble: Ensemble,
    weights: Sequence[int],
    product: Product,
    out: NDArray[Any],
    on: float,
    threads: int,
    /,
) -> None: ...
