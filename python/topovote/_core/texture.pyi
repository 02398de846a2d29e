from collections.abc import Sequence
from typing import Any, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

_Mask: TypeAlias = NDArray[np.bool_] | None

@overload
def stretch(
    values: NDArray[np.integer[Any]],
    low: float,
    high: float,
    bins: int,
    out: NDArray[np.uint8],
    threads: int,
) -> None: ...
@overload
def stretch(
    values: NDArray[np.floating[Any]],
    low: float,
    high: float,
    bins: int,
    out: NDArray[np.uint8],
    threads: int,
) -> None: ...
def fill_codes(
    codes: NDArray[np.uint8], mask: _Mask, lags: Sequence[Sequence[int]], threads: int
) -> None: ...
def box_histograms(
    codes: NDArray[np.uint8],
    bins: Sequence[int],
    mask: _Mask,
    boxes: NDArray[np.int64],
    threads: int,
) -> NDArray[np.uint32]: ...
def window_divergence(
    codes: NDArray[np.uint8],
    bins: Sequence[int],
    mask: _Mask,
    footprint: NDArray[np.bool_],
    models: NDArray[np.float32],
    objects: Sequence[int],
    strides: Sequence[int],
    threads: int,
) -> NDArray[np.float32]: ...
def contrast(distances: NDArray[np.float32], threads: int) -> None: ...
def blend_in(
    coarse: NDArray[np.float32],
    sampling: Sequence[tuple[float, float]],
    weight: float,
    fine: NDArray[np.float32],
    threads: int,
) -> None: ...
def fill_from_lattice(
    lattice: NDArray[np.float32],
    strides: Sequence[int],
    levels: int,
    out: NDArray[np.uint16],
    threads: int,
) -> None: ...
def label_from_cores(
    affinity: NDArray[np.uint16], seeds: NDArray[np.uint8], mask: _Mask, level: int, threads: int
) -> NDArray[np.uint8] | None: ...
@overload
def propagate(
    affinity: NDArray[np.uint16],
    seeds: NDArray[np.uint8],
    full: float,
    edges: NDArray[np.uint32] | None,
    mask: _Mask = None,
) -> tuple[NDArray[np.uint8], NDArray[np.uint16], NDArray[np.uint8]]: ...
@overload
def propagate(
    affinity: NDArray[np.float64],
    seeds: NDArray[np.uint8],
    full: float,
    edges: NDArray[np.uint32] | None,
    mask: _Mask = None,
) -> tuple[NDArray[np.uint8], NDArray[np.float64], NDArray[np.uint8]]: ...
def pooled(
    values: NDArray[np.float32], neighbours: NDArray[np.int32], centre: float
) -> NDArray[np.float32]: ...
def kmeans(
    points: NDArray[np.float32], count: int, draws: NDArray[np.float64]
) -> NDArray[np.intp]: ...
def divide(
    split_by: NDArray[np.float32],
    merge_by: NDArray[np.float32],
    axes: NDArray[np.float32],
    neighbours: NDArray[np.int32],
    clusters: int,
    count: int,
    draws: NDArray[np.float64],
) -> NDArray[np.intp]: ...
def resemblance(
    axes: NDArray[np.float32], neighbours: NDArray[np.int32], labels: NDArray[np.intp], count: int
) -> NDArray[np.float32]: ...
def merit(
    points: NDArray[np.float32],
    axes: NDArray[np.float32],
    neighbours: NDArray[np.int32],
    labels: NDArray[np.intp],
    count: int,
) -> float: ...
