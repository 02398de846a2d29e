"""Options that several commands share, and the types of their values."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from topovote._inputs.kinds import DECLARABLE

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
PATH = click.Path(path_type=Path, readable=False)
_NAMED_ALIKE = (
    "kind",
    "class_axis",
    "pad",
    "key",
    "ignore_geometry",
    "resample",
    "abstain",
    "logits",
    "labels",
    "missing",
    "min_members",
)


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def size(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([kmgt]?)(?:i?b)?", text.strip().lower())
    if not match:
        raise ValueError(f"{text!r} is not a size such as 500M or 16G")
    return int(float(match[1]) * (1 << 10 * " kmgt".index(match[2] or " ")))


reading_options = together(
    click.option(
        "--manifest",
        type=PATH,
        metavar="FILE.csv",
        help="In place of members: a table of case, member, path and perhaps structure.",
    ),
    click.option(
        "--labels",
        type=PATH,
        metavar="FILE.csv",
        help="A table of from, to and perhaps member, which renames, renumbers and merges labels.",
    ),
    click.option(
        "--missing",
        type=click.Choice(["abstain", "empty"]),
        help="A member that lacks a case or a structure has no say on it, or has found nothing.",
    ),
    click.option(
        "--min-members",
        type=click.IntRange(1),
        metavar="N",
        help="How many members a fusion needs.  [default: 2]",
    ),
    click.option(
        "--kind",
        type=click.Choice(list(DECLARABLE)),
        help="What the files hold.  [default: told from their content]",
    ),
    click.option(
        "--class-axis",
        type=int,
        metavar="AXIS",
        help="The axis of a member that holds one probability per class.",
    ),
    click.option(
        "--logits",
        is_flag=True,
        help="The members are logits: a softmax along --class-axis, or else a sigmoid, is applied.",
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
    click.option(
        "--ignore-geometry",
        is_flag=True,
        help="Match pixels by index, whatever position, spacing or axes the files state.",
    ),
    click.option(
        "--resample",
        metavar="first|finest|FILE",
        help="Move members on other grids to the first one's, the finest one's, or a file's.",
    ),
    click.option(
        "--abstain", type=float, metavar="VALUE", help="A member has no say where it holds this."
    ),
    click.option("--key", metavar="NAME", help="The array or label to take from npz and zarr."),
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
    click.option("-q", "--quiet", is_flag=True, help="Print only warnings and errors."),
)


report_options = together(
    click.option("--report", type=PATH, help="Write one self-contained .html page with pictures."),
    click.option(
        "--image",
        type=PATH,
        help="The image that is segmented, or a folder with one per case: the target of the "
        "joint vote, what the report draws its masks on, and the series that DICOM files refer to.",
    ),
    click.option(
        "--member-image",
        "member_images",
        type=PATH,
        multiple=True,
        help="For joint: a member's image, or folder of them. Give it once for each, in order.",
    ),
    click.option(
        "--worst",
        type=click.IntRange(0),
        metavar="N",
        help="How many cases the report draws.  [default: 5]",
    ),
)


def take_reading(given: dict[str, Any], members: int) -> dict[str, Any]:
    """Removes the values of `reading_options` from `given`, and returns them by Python's names."""
    everyone, some = given.pop("invert"), given.pop("invert_member")
    if members and any(number > members for number in some):
        raise click.UsageError(f"--invert-member {max(some)}: there are {members} members")
    reading = {name: given.pop(name) for name in _NAMED_ALIKE}
    invert = everyone or [number - 1 for number in some]
    return reading | {"invert": invert, "max_bytes": given.pop("max_size")}
