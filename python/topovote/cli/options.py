"""Options that several commands share, and the types of their values."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from topovote.io import Reading

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
PATH = click.Path(path_type=Path, readable=False)


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def numbers(text: str) -> tuple[float, ...]:
    """Numbers from 0 up, with commas between."""
    if not re.fullmatch(r"(?:\s*(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\s*(?:,(?!$)|$))+", text):
        raise ValueError(f"{text!r} is not a list of numbers from 0 up, such as 1,2.5,1")
    values = tuple(map(float, text.split(",")))
    if not all(map(math.isfinite, values)):
        raise ValueError(f"{text!r} holds a number that is too large")
    return values


def radius(text: str) -> tuple[tuple[float, ...], bool]:
    """The lengths, and whether they are millimetres."""
    millimetres = text.strip().lower().endswith("mm")
    lengths = numbers(text.lower().replace("mm", "") if millimetres else text)
    if not millimetres and not all(length.is_integer() for length in lengths):
        raise ValueError(f"{text!r}: pixels are whole numbers; for millimetres write {text}mm")
    return lengths, millimetres


def ramp(text: str) -> tuple[float, ...]:
    """Empty for no ramp."""
    ends = () if text.lower() == "none" else numbers(text)
    if len(ends) not in (0, 2):
        raise ValueError(f"{text!r} is neither LOW,HIGH nor none")
    return ends


def size(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([kmgt]?)(?:i?b)?", text.strip().lower())
    if not match:
        raise ValueError(f"{text!r} is not a size such as 500M or 16G")
    return int(float(match[1]) * (1 << 10 * " kmgt".index(match[2] or " ")))


reading_options = together(
    click.option(
        "--kind",
        type=click.Choice(["binary", "labels", "probabilities"]),
        help="What the files hold.  [default: told from their content]",
    ),
    click.option(
        "--class-axis",
        type=int,
        metavar="AXIS",
        help="The axis of a member that holds one probability per class.",
    ),
    click.option("--invert", is_flag=True, help="The object is dark on white."),
    click.option(
        "--invert-member",
        type=click.IntRange(1),
        multiple=True,
        metavar="N",
        help="The same for the Nth member only. May be repeated.",
    ),
    click.option(
        "--pad",
        is_flag=True,
        help="Accept volumes of another extent on the same lattice, as background beyond it.",
    ),
    click.option("--key", metavar="NAME", help="The array to take from npz files."),
    click.option(
        "--max-size",
        type=size,
        metavar="BYTES",
        help="Refuse a file that decodes to more.  [default: 4G]",
    ),
)

core_options = together(
    click.option(
        "--threads", type=click.IntRange(1), metavar="N", help="Cores to use.  [default: all]"
    ),
    click.option(
        "-j",
        "--jobs",
        type=click.IntRange(1),
        metavar="N",
        help="Cases at a time.  [default: one per core, as far as memory allows]",
    ),
    click.option("-q", "--quiet", is_flag=True, help="Print errors only."),
)


def take_reading(given: dict[str, Any], members: int) -> "Reading":
    """Remove the values of `reading_options` from `given`, and return them as one."""
    from topovote.io import MAX_BYTES, Reading

    everyone, some, limit = (given.pop(name) for name in ("invert", "invert_member", "max_size"))
    if any(number > members for number in some):
        raise click.UsageError(f"--invert-member {max(some)}: there are {members} members")
    return Reading(
        **{name: given.pop(name) for name in ("kind", "class_axis", "pad", "key")},
        invert=tuple(k for k in range(members) if everyone or k + 1 in some),
        max_bytes=MAX_BYTES if limit is None else limit,
    )
