"""Checks of single options. Errors name the option and the value received."""

from collections.abc import Collection
from numbers import Integral, Real


def whole_number(name: str, value: object, low: int, high: int, *, odd: bool = False) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if low <= number <= high and (number % 2 or not odd):
            return number
    kind = "an odd integer" if odd else "an integer"
    raise ValueError(f"{name} must be {kind} from {low} to {high}, got {value!r}")


def real_number(name: str, value: object, low: float, high: float) -> float:
    if isinstance(value, Real) and low <= float(value) <= high:
        return float(value)
    raise ValueError(f"{name} must be a number from {low} to {high}, got {value!r}")


def one_of(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")
