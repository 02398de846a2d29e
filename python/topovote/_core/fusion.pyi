from collections.abc import Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

MAX_MEMBERS: int
MAX_CLASSES: int
MAX_EXTENT: int
MAX_OVERSHOOT: float
MAX_JOINT_RADIUS: int
SCORE_TOLERANCE: float

_Values: TypeAlias = tuple[float, float, float, bool, bool, list[float]]

class UnexpectedValue(ValueError): ...

class Kind:
    binary: ClassVar[Kind]
    labels: ClassVar[Kind]
    probabilities: ClassVar[Kind]
    classes: ClassVar[Kind]

class Distance:
    jaccard: ClassVar[Distance]
    dice: ClassVar[Distance]
    accuracy: ClassVar[Distance]
    euclidean: ClassVar[Distance]

class Rule:
    best: ClassVar[Rule]
    threshold: ClassVar[Rule]
    power: ClassVar[Rule]

class Product:
    mask: ClassVar[Product]
    probability: ClassVar[Product]
    tied: ClassVar[Product]
    disagreement: ClassVar[Product]
    scores: ClassVar[Product]
    winner: ClassVar[Product]
    kept: ClassVar[Product]

class Members:
    def __init__(
        self, arrays: Sequence[NDArray[Any]], class_axis: int | None, /, logits: bool = False
    ) -> None: ...
    def probabilities(self, threads: int, /) -> list[NDArray[Any]]: ...
    def empty(
        self, dtype: np.dtype[Any], layers: int | None, layer_axis: int, /
    ) -> NDArray[Any]: ...
    def silence(self, groups: NDArray[np.int32], speaks: NDArray[np.bool_], /) -> None: ...
    def can_write(self, array: NDArray[Any], layers: int | None, layer_axis: int, /) -> bool: ...
    def survey(self, threads: int, /) -> list[_Values]: ...
    def sample(
        self, probes: int, finds: int, rows: int, length: int, /
    ) -> tuple[list[_Values], NDArray[np.float64], int]: ...
    def count_pairs(self, every: int, threads: int, /) -> NDArray[np.float64]: ...

class Ensemble:
    def __init__(
        self,
        members: Members,
        kind: Kind,
        row_dtype: np.dtype[Any],
        on: Sequence[float],
        cutoff: float,
        /,
    ) -> None: ...

class Scoring:
    def __init__(self, distance: Distance, low: float, high: float, hard: bool, /) -> None: ...

def local_vote(
    ensemble: Ensemble,
    scoring: Scoring,
    radius: Sequence[int],
    rule: Rule,
    value: float,
    weights: Sequence[float],
    targets: Sequence[tuple[Product, NDArray[Any]]],
    on: float,
    threads: int,
    /,
) -> None: ...
def region_sums(
    ensemble: Ensemble,
    scoring: Scoring,
    regions: NDArray[np.int32] | None,
    count: int,
    threads: int,
    /,
) -> NDArray[np.uint64]: ...
def region_scores(
    ensemble: Ensemble,
    scoring: Scoring,
    sums: NDArray[np.uint64],
    weights: Sequence[float],
    /,
    speakers: NDArray[np.bool_] | None = None,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
def region_shares(
    rule: Rule,
    value: float,
    weights: Sequence[float],
    scores: NDArray[np.float64],
    areas: NDArray[np.float64],
    /,
    speakers: NDArray[np.bool_] | None = None,
) -> NDArray[np.float64]: ...
def share_vote(
    ensemble: Ensemble,
    regions: NDArray[np.int32] | None,
    shares: NDArray[np.float64],
    product: Product,
    out: NDArray[Any],
    on: float,
    threads: int,
    /,
) -> None: ...
def joint_vote(
    ensemble: Ensemble,
    images: Sequence[NDArray[Any]],
    target: NDArray[Any],
    patch_radius: Sequence[int],
    search_radius: Sequence[int],
    product: Product,
    out: NDArray[Any],
    on: float,
    threads: int,
    /,
) -> None: ...
