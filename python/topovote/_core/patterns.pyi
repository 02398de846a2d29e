from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .fusion import Ensemble, Product

_Keys: TypeAlias = NDArray[np.uint64]
_Counts: TypeAlias = NDArray[np.int64]
_Floats: TypeAlias = NDArray[np.float64]
_Silent: TypeAlias = NDArray[np.bool_] | None
_Model: TypeAlias = tuple[_Floats, NDArray[np.int64], NDArray[np.int32], _Floats]

POSTERIOR_TOLERANCE: float

class Stopping:
    def __init__(self, tolerance: float, max_iterations: int, max_work: float, /) -> None: ...

def count(ensemble: Ensemble, threads: int, /) -> tuple[_Keys, _Counts]: ...
def merge(histograms: Sequence[tuple[_Keys, _Counts]], /) -> tuple[_Keys, _Counts]: ...
def paint(
    ensemble: Ensemble,
    keys: _Keys,
    values: NDArray[Any],
    product: Product,
    out: NDArray[Any],
    on: float,
    threads: int,
    /,
) -> None: ...
def fit_binary(
    keys: _Keys,
    counts: _Counts,
    weights: Sequence[float],
    stopping: Stopping,
    threads: int,
    silent: _Silent,
    /,
) -> tuple[_Model, int, bool]: ...
def fit_labels(
    keys: _Keys,
    counts: _Counts,
    code: np.dtype[Any],
    labels: int,
    weights: Sequence[float],
    stopping: Stopping,
    threads: int,
    silent: _Silent,
    /,
) -> tuple[_Model, int, bool]: ...
def decide_binary(
    keys: _Keys, weights: Sequence[float], model: _Model, silent: _Silent, /
) -> _Floats: ...
def decide_labels(
    keys: _Keys,
    code: np.dtype[Any],
    weights: Sequence[float],
    model: _Model,
    every_label: bool,
    silent: _Silent,
    /,
) -> tuple[NDArray[np.int32], _Floats, NDArray[np.uint8]]: ...
def add_rise(
    values: NDArray[Any], knots: NDArray[Any], slopes: NDArray[Any], total: NDArray[Any]
) -> None: ...
def tally(
    keys: _Keys, counts: _Counts, code: np.dtype[Any], labels: int, members: int, silent: _Silent, /
) -> tuple[_Counts, _Counts, _Floats, _Floats]: ...
