"""Checks of the numbers that options hold."""

import math
from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from topovote._errors import Option, OptionError

Spacing: TypeAlias = float | Sequence[float] | None


def is_integer(value: object) -> bool:
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))


def must_be(name: str, described: str, value: object) -> OptionError:
    return OptionError(Option(name), f" must be {described}, got {value!r}")


def number(name: str, value: Any, allowed: Callable[[float], bool], described: str) -> float:
    is_number = type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))
    if not is_number or not allowed(float(value)):
        raise must_be(name, described, value)
    return float(value)


def integer(name: str, value: Any, least: int, past: float = 2**31) -> int:
    if not is_integer(value) or not least <= value < past:
        raise must_be(name, "a positive integer" if least == 1 else f"an integer >= {least}", value)
    return int(value)


def switch(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise must_be(name, "True or False", value)
    return bool(value)


def spacing_per_axis(spacing: Any, axes: int) -> list[float]:
    steps = [1.0 if spacing is None else spacing] * axes if np.ndim(spacing) == 0 else list(spacing)
    if len(steps) != axes:
        raise must_be("spacing", f"one number or {axes}", spacing)
    return [number("spacing", step, lambda s: 0 < s < math.inf, "positive") for step in steps]
