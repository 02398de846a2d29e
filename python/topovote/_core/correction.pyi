from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .fusion import Ensemble

SHARED_FEATURES: int
HARD_FEATURES: int
SOFT_FEATURES: int

_Disputes: TypeAlias = tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float32]]

class View:
    def __init__(
        self,
        ensemble: Ensemble,
        consensus: NDArray[Any],
        is_soft: bool,
        wide_radii: Sequence[int],
        start: Sequence[int],
        stop: Sequence[int],
        threads: int,
        /,
    ) -> None: ...
    def find(self) -> _Disputes: ...
    def weigh(
        self, labels: Sequence[int], rows: NDArray[np.float32], floor: float, /
    ) -> _Disputes: ...
    def describe(self, places: NDArray[np.int64], /) -> NDArray[np.float32]: ...
