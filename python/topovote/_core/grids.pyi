from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

def resample(
    source: NDArray[Any],
    target: NDArray[Any],
    mapping: Sequence[Sequence[float]],
    linear: bool,
    threads: int,
    /,
) -> None: ...
