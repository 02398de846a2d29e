"""Checks of single options. Errors name the option and the value received."""

from collections.abc import Collection
from typing import Any

from topovote._inputs.numbers import is_integer, must_be, number


def whole_number(name: str, value: Any, low: int, high: int, *, odd: bool = False) -> int:
    if is_integer(value) and low <= value <= high and (value % 2 or not odd):
        return int(value)
    kind = "an odd integer" if odd else "an integer"
    raise must_be(name, f"{kind} from {low} to {high}", value)


def real_number(name: str, value: object, low: float, high: float) -> float:
    return number(name, value, lambda x: low <= x <= high, f"a number from {low} to {high}")


def one_of(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise must_be(name, f"one of {', '.join(map(repr, choices))}", value)
