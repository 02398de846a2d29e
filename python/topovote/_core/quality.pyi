from collections.abc import Sequence
from typing import Any, ClassVar

from numpy.typing import NDArray

from .fusion import Ensemble

class Uncertainty:
    entropy: ClassVar[Uncertainty]
    mutual_information: ClassVar[Uncertainty]
    variance: ClassVar[Uncertainty]

def uncertainty(
    ensemble: Ensemble,
    weights: Sequence[float],
    measure: Uncertainty,
    is_one_class: bool,
    out: NDArray[Any],
    threads: int,
    /,
) -> None: ...
def label_shares(
    ensemble: Ensemble,
    weights: Sequence[float],
    labels: Sequence[int | None],
    out: NDArray[Any],
    threads: int,
    /,
) -> None: ...
def probability_scores(
    pair: Ensemble, bins: int, threads: int, /
) -> tuple[float, float, float, list[float]]: ...
