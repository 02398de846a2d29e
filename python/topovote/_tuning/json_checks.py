"""Checks of the values in a recipe's file. A fault is a ValueError that names it."""

from typing import Any


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def with_keys(name: str, value: Any, keys: Any) -> dict[str, Any]:
    require(isinstance(value, dict), f"{name} must be an object")
    if odd := value.keys() ^ set(keys):
        key = min(odd)
        raise ValueError(f"{name} has {'an unknown' if key in value else 'no'} field {key!r}")
    return dict(value)


def as_list(name: str, value: Any, length: int | None = None) -> list[Any]:
    require(isinstance(value, list), f"{name} must be a list")
    require(length in (None, len(value)), f"{name} must have {length} entries, not {len(value)}")
    return list(value)


def as_numbers(name: str, value: Any, length: int | None = None) -> tuple[Any, ...]:
    for number in as_list(name, value, length):
        is_number = type(number) in (int, float) and abs(number) < 2**64
        require(is_number, f"{name} must hold finite numbers, not {number!r}")
    return tuple(value)
