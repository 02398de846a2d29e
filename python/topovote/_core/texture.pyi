from collections.abc import Sequence
from typing import overload

import numpy as np
from numpy.typing import NDArray

def fill_codes(codes: NDArray[np.uint8], threads: int) -> None: ...
def box_histograms(
    codes: NDArray[np.uint8], bins: Sequence[int], boxes: NDArray[np.int64], threads: int
) -> NDArray[np.uint32]: ...
def window_divergence(
    codes: NDArray[np.uint8],
    bins: Sequence[int],
    footprint: NDArray[np.bool_],
    models: NDArray[np.float32],
    objects: Sequence[int],
    stride: int,
    threads: int,
) -> NDArray[np.float32]: ...
def fill_from_lattice(
    lattice: NDArray[np.float32], stride: int, out: NDArray[np.uint16], threads: int
) -> None: ...
@overload
def propagate(
    affinity: NDArray[np.uint16],
    seeds: NDArray[np.uint8],
    full: float,
    edges: NDArray[np.uint32] | None,
) -> tuple[NDArray[np.uint8], NDArray[np.uint16], NDArray[np.uint8]]: ...
@overload
def propagate(
    affinity: NDArray[np.float64],
    seeds: NDArray[np.uint8],
    full: float,
    edges: NDArray[np.uint32] | None,
) -> tuple[NDArray[np.uint8], NDArray[np.float64], NDArray[np.uint8]]: ...
