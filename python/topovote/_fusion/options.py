"""Every option that some method takes: its default, its check, and its form in a shell."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from topovote._core.fusion import MAX_JOINT_RADIUS
from topovote._inputs.members import Array
from topovote._inputs.numbers import integer, is_integer, must_be, number, switch

Radius: TypeAlias = int | Sequence[int] | None
Distance: TypeAlias = (
    Literal["jaccard", "dice", "accuracy", "euclidean", "hausdorff"]
    | Callable[[Array, Array], float]
)
Ramp: TypeAlias = tuple[float, float] | None
Regions: TypeAlias = ArrayLike | Literal["objects"] | None
Ties: TypeAlias = Literal["object", "background"] | int
Output: TypeAlias = Literal["mask", "probability"]

DEFAULT_RAMP: tuple[float, float] = (0.2, 0.8)
DEFAULT_CUTOFF = 0.5
DEFAULT_TIES: Ties = "object"
DEFAULT_THRESHOLD = 2.0
DEFAULT_POWER = 2.0
DEFAULT_TOLERANCE = 1e-7
DEFAULT_ALPHA = 1.0
DEFAULT_RECONSIDER = 3
DEFAULT_PATCH_RADIUS = 2
DEFAULT_SEARCH_RADIUS = 3
BOUNDED_DISTANCES = ("jaccard", "dice", "accuracy", "euclidean")
DISTANCES = (*BOUNDED_DISTANCES, "hausdorff")


class PerCase:
    """A value that each case of a run turns into its own, such as a radius in millimetres."""

    @property
    def uses_spacing(self) -> bool:
        return False


class OptionRow(NamedTuple):
    """One option.

    Attributes:
        check: Takes the name and a value, and gives the value in its usual form, or raises.
        form: How the command line reads it; a tuple lists the choices.
        placeholder, help: What ``--help`` shows.
    """

    default: Any
    check: Callable[[str, Any], Any]
    form: str | tuple[str, ...]
    placeholder: str | None
    help: str


def _within(allowed: Callable[[float], bool], described: str) -> Callable[[str, Any], float]:
    return lambda name, value: number(name, value, allowed, described)


def _whole_from(least: int) -> Callable[[str, Any], int]:
    return lambda name, value: integer(name, value, least)


def _checked_with_the_members(name: str, value: Any) -> Any:
    return value


def _radius(name: str, radius: Any) -> Any:
    if isinstance(radius, PerCase):
        return radius
    if isinstance(radius, np.ndarray):
        radius = radius.tolist()
    radii = radius if isinstance(radius, list | tuple) else [radius]
    if not all(is_integer(each) and each >= 0 for each in radii):
        raise must_be(name, "None, an integer >= 0, or one for each axis", radius)
    return tuple(map(int, radii)) if radii is radius else int(radius)


def _joint_radius(name: str, radius: Any) -> Any:
    radii = list(radius) if isinstance(radius, list | tuple) or np.ndim(radius) else [radius]
    if not all(is_integer(each) and 0 <= each <= MAX_JOINT_RADIUS for each in radii):
        raise must_be(name, f"an integer from 0 to {MAX_JOINT_RADIUS}, or one per axis", radius)
    return int(radii[0]) if len(radii) == 1 else tuple(map(int, radii))


def radius_per_axis(radius: Any, shape: Sequence[int], name: str = "radius") -> list[int]:
    radii = radius if isinstance(radius, tuple) else (radius,) * len(shape)
    if len(radii) != len(shape):
        raise must_be(name, f"one integer, or {len(shape)} of them", radius)
    return list(map(min, radii, shape))


def _regions(name: str, regions: Any) -> Any:
    if isinstance(regions, str) and regions != "objects":
        raise must_be(name, "a label image or 'objects'", regions)
    return regions


def _distance(name: str, distance: Any) -> Any:
    if not callable(distance) and not (isinstance(distance, str) and distance in DISTANCES):
        raise must_be(name, f"one of {', '.join(DISTANCES)} or a callable", distance)
    return distance


def _ramp(name: str, ramp: Any) -> Ramp:
    if ramp is None:
        return None
    described = "None or (low, high) with 0 <= low < high <= 1"
    if not (isinstance(ramp, list | tuple) and len(ramp) == 2) and np.shape(ramp) != (2,):
        raise must_be(name, described, ramp)
    low = number(name, ramp[0], lambda end: 0 <= end < 1, described)
    return low, number(name, ramp[1], lambda end: low < end <= 1, described)


def _ties(name: str, ties: Any) -> Any:
    if is_integer(ties) and -(2**63) <= ties < 2**64:
        return int(ties)
    if not isinstance(ties, str) or ties not in ("object", "background"):
        raise must_be(name, "'object', 'background' or an integer label", ties)
    return ties


OPTIONS = {
    "radius": OptionRow(
        None,
        _radius,
        "radius",
        "R",
        "Vote in windows: 10, one per axis as 10,10,2, or 5mm.  [default: the whole image]",
    ),
    "regions": OptionRow(
        None,
        _regions,
        "text",
        "objects|PATH",
        "Vote once per connected object, or per value of a label image (or folder of them).",
    ),
    "threshold": OptionRow(
        None,
        _within(lambda threshold: threshold >= 1, "at least 1"),
        "number",
        "H",
        "Keep the members that score n / H or more.  [default: 2]",
    ),
    "n_select": OptionRow(None, _whole_from(1), "integer", "K", "Keep the K best members."),
    "power": OptionRow(
        DEFAULT_POWER,
        _within(lambda power: 0 <= power <= 1e9, "from 0 to 1e9"),
        "number",
        "P",
        "Weigh each member by score ** P.  [default: 2]",
    ),
    "tolerance": OptionRow(
        DEFAULT_TOLERANCE,
        _within(lambda tolerance: 0 <= tolerance < 1, "at least 0 and below 1"),
        "number",
        None,
        "Stop when no rate changes by more.",
    ),
    "max_iterations": OptionRow(None, _whole_from(1), "integer", "N", "Stop after so many rounds."),
    "alpha": OptionRow(
        DEFAULT_ALPHA,
        _within(lambda alpha: 0 <= alpha < math.inf, "at least 0"),
        "number",
        None,
        "Drop the members that are so many deviations below the mean.",
    ),
    "reconsider": OptionRow(
        DEFAULT_RECONSIDER, _whole_from(0), "integer", "N", "Rounds in which members may return."
    ),
    "patch_radius": OptionRow(
        DEFAULT_PATCH_RADIUS,
        _joint_radius,
        "integers",
        "R",
        "The radius of the patches that are compared: 2, or one per axis as 2,2,1.  [default: 2]",
    ),
    "search_radius": OptionRow(
        DEFAULT_SEARCH_RADIUS,
        _joint_radius,
        "integers",
        "R",
        "How far an atlas's patch may move to match: 3, or one per axis.  [default: 3]",
    ),
    "weights": OptionRow(
        None, _checked_with_the_members, "numbers", "W,W,...", "One weight per member."
    ),
    "distance": OptionRow(
        "jaccard", _distance, DISTANCES, None, "How members are compared.  [default: jaccard]"
    ),
    "cutoff": OptionRow(
        DEFAULT_CUTOFF,
        _within(lambda cutoff: 0 < cutoff <= 1, "above 0 and at most 1"),
        "number",
        "C",
        "Foreground is a mean of C or more.  [default: 0.5]",
    ),
    "ties": OptionRow(
        DEFAULT_TIES,
        _ties,
        "word or integer",
        "object|background|N",
        "What a pixel gets where the vote is even; N is a label of your own.  [default: object]",
    ),
    "ramp": OptionRow(
        DEFAULT_RAMP,
        _ramp,
        "ramp",
        "LOW,HIGH|none",
        "Sharpens probabilities before they are scored.  [default: 0.2,0.8]",
    ),
    "hard": OptionRow(False, switch, "switch", None, "Score thresholded probabilities."),
    "spacing": OptionRow(
        None,
        _checked_with_the_members,
        "numbers",
        "S,S,...",
        "Millimetres per axis, for a radius in mm and for hausdorff.  [default: the file's]",
    ),
}
DEFAULTS = {name: row.default for name, row in OPTIONS.items()}
