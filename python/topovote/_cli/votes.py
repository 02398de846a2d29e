"""The flags that choose a vote, made from the tables of methods and options."""

from typing import Any

import click

from topovote._cli import options
from topovote._fusion.options import OPTIONS, OptionRow
from topovote._fusion.table import METHODS, default_method
from topovote._pipeline.radius import Radius, numbers

_SHORT_FLAGS = {"radius": ["-r"]}


def _ramp(text: str) -> tuple[float, ...]:
    """Empty for no ramp, as click takes None for a flag that was not given."""
    ends = () if text.lower() == "none" else numbers(text)
    if len(ends) not in (0, 2):
        raise ValueError(f"{text!r} is neither LOW,HIGH nor none")
    return ends


def _integers(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(",")))


def _word_or_integer(text: str) -> str | int:
    return int(text) if text.removeprefix("-").isdecimal() else text


_TYPES: dict[str, Any] = {
    "text": str,
    "integer": int,
    "integers": _integers,
    "number": float,
    "numbers": numbers,
    "radius": Radius.of,
    "ramp": _ramp,
    "word or integer": _word_or_integer,
}


def _flag(name: str, row: OptionRow) -> options.Decorator:
    takers = [method.name for method in METHODS.values() if name in method.options]
    described = (
        f"For {takers[0]}: {row.help[0].lower()}{row.help[1:]}" if len(takers) == 1 else row.help
    )
    flags = [*_SHORT_FLAGS.get(name, ()), f"--{name.replace('_', '-')}"]
    if row.form == "switch":
        return click.option(*flags, is_flag=True, default=None, help=described)
    form = click.Choice(row.form) if isinstance(row.form, tuple) else _TYPES[row.form]
    return click.option(*flags, type=form, metavar=row.placeholder, help=described)


vote_options = options.together(
    click.option(
        "-m",
        "--method",
        type=click.Choice(list(METHODS)),
        help=f"[default: {default_method(()).name}; {default_method(OPTIONS).name} if an option, "
        "such as --radius, needs it]",
    ),
    click.option("--recipe", type=options.PATH, help="Fuse as this file from topovote tune says."),
    *(_flag(name, row) for name, row in OPTIONS.items()),
)


def take_vote(given: dict[str, Any]) -> dict[str, Any]:
    """Removes the options of the votes from `given`, and returns those that have a value."""
    taken = {name: value for name in OPTIONS if (value := given.pop(name)) is not None}
    return taken | ({"ramp": None} if taken.get("ramp") == () else {})
