"""The options of a vote, checked. An option that cannot be honoured is an error."""

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from topovote._core import fusion as core
from topovote._kinds import Kind
from topovote._members import Array, is_integer

Radius: TypeAlias = int | Sequence[int] | None
Distance: TypeAlias = (
    Literal["jaccard", "dice", "accuracy", "euclidean", "hausdorff"]
    | Callable[[Array, Array], float]
)
Ramp: TypeAlias = tuple[float, float] | None
Regions: TypeAlias = ArrayLike | Literal["objects"] | None
Spacing: TypeAlias = float | Sequence[float] | None
Output: TypeAlias = Literal["mask", "probability"]

DEFAULT_RAMP: tuple[float, float] = (0.2, 0.8)
DEFAULT_CUTOFF = 0.5
DEFAULT_THRESHOLD = 2.0
BOUNDED_DISTANCES = ("jaccard", "dice", "accuracy", "euclidean")
DISTANCES = (*BOUNDED_DISTANCES, "hausdorff")


class Reading(NamedTuple):
    """How the members are read."""

    kind: Kind | None = None
    class_axis: int | None = None
    weights: ArrayLike | None = None
    cutoff: float = DEFAULT_CUTOFF
    threads: int | None = None


class Scoring(NamedTuple):
    """How they are compared, and over which pixels."""

    radius: Radius = None
    distance: Distance = "jaccard"
    ramp: Ramp = DEFAULT_RAMP
    hard: bool = False
    regions: Regions = None
    spacing: Spacing = None

    @property
    def is_bounded(self) -> bool:
        return isinstance(self.distance, str) and self.distance in BOUNDED_DISTANCES


class Rule(NamedTuple):
    """Who votes: the `value` best, those that pass threshold `value`, or all by a power."""

    name: Literal["best", "threshold", "power"]
    value: float

    def for_core(self, members: int) -> tuple[core.Rule, float]:
        if self.name == "threshold":
            return core.Rule.threshold, min(members / self.value, 2 * members)
        if self.name == "power":
            return core.Rule.power, self.value
        if self.value > members:
            raise ValueError(
                f"n_select must be at most the {members} members that take part, got {self.value}"
            )
        return core.Rule.best, self.value


BEST = Rule("best", 1)


def number(name: str, value: Any, allowed: Callable[[float], bool], described: str) -> float:
    is_number = type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))
    if not is_number or not allowed(float(value)):
        raise ValueError(f"{name} must be {described}, got {value!r}")
    return float(value)


def hybrid_rule(threshold: float | None, n_select: int | None) -> Rule:
    if n_select is None:
        threshold = DEFAULT_THRESHOLD if threshold is None else threshold
        return Rule("threshold", number("threshold", threshold, lambda h: h >= 1, "at least 1"))
    if threshold is not None:
        raise ValueError("give threshold or n_select, not both")
    if not is_integer(n_select) or n_select < 1:
        raise ValueError(f"n_select must be a positive integer, got {n_select!r}")
    return Rule("best", int(n_select))


def power_rule(power: float) -> Rule:
    return Rule("power", number("power", power, lambda p: 0 <= p <= 1e9, "from 0 to 1e9"))


def product_of(output: Output) -> core.Product:
    if not isinstance(output, str) or output not in ("mask", "probability"):
        raise ValueError(f"output must be 'mask' or 'probability', got {output!r}")
    return core.Product.mask if output == "mask" else core.Product.probability


def radius_per_axis(radius: Any, shape: Sequence[int]) -> list[int]:
    if isinstance(radius, np.ndarray):
        radius = radius.tolist()
    radii = list(radius) if isinstance(radius, list | tuple) else [radius] * len(shape)
    if len(radii) != len(shape) or not all(is_integer(r) and r >= 0 for r in radii):
        raise ValueError(
            f"radius must be None, an integer >= 0, or {len(shape)} of them; got {radius!r}"
        )
    return [min(int(r), extent) for r, extent in zip(radii, shape, strict=True)]


def spacing_per_axis(spacing: Any, axes: int) -> list[float]:
    steps = [1.0 if spacing is None else spacing] * axes if np.ndim(spacing) == 0 else list(spacing)
    if len(steps) != axes:
        raise ValueError(f"spacing must be one number or {axes}, got {spacing!r}")
    return [number("spacing", step, lambda s: 0 < s < math.inf, "positive") for step in steps]


def ramp_ends(ramp: Any) -> tuple[float, float]:
    if ramp is None:
        return 0.0, 1.0
    described = "None or (low, high) with 0 <= low < high <= 1"
    if not (isinstance(ramp, list | tuple) and len(ramp) == 2) and np.shape(ramp) != (2,):
        raise ValueError(f"ramp must be {described}, got {ramp!r}")
    low = number("ramp", ramp[0], lambda end: 0 <= end < 1, described)
    return low, number("ramp", ramp[1], lambda end: low < end <= 1, described)


def check_scoring(scoring: Scoring, rule: Rule | None) -> None:
    """Refuses options that do not go together. `rule` is None if the scores are the result."""
    distance = scoring.distance
    if not callable(distance) and not (isinstance(distance, str) and distance in DISTANCES):
        raise ValueError(f"distance must be one of {DISTANCES} or a callable, got {distance!r}")
    if not isinstance(scoring.hard, bool | np.bool_):
        raise ValueError(f"hard must be True or False, got {scoring.hard!r}")
    if scoring.radius is not None and scoring.regions is not None:
        raise ValueError("give radius or regions, not both")
    if scoring.spacing is not None and distance != "hausdorff":
        raise ValueError("spacing is used by distance='hausdorff' only; radius is in pixels")
    own_ramp = scoring.ramp is not None and ramp_ends(scoring.ramp) != DEFAULT_RAMP
    if own_ramp and (scoring.hard or not scoring.is_bounded):
        raise ValueError("ramp has no effect with hard=True, 'hausdorff' or a callable distance")
    if not scoring.is_bounded:
        whole_image = scoring.radius is None and scoring.regions is None
        if not whole_image or rule is None or rule.name != "best":
            raise ValueError(
                f"distance={distance!r} is unbounded, so it serves only the topological vote and "
                "n_select, over the whole image (no radius or regions)"
            )
