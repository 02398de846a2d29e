"""The options of `--report`, which `fuse` and `evaluate` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from topovote.cli.options import PATH, together

if TYPE_CHECKING:
    from topovote.report.page import Request

_WORST = 5

report_options = together(
    click.option("--report", type=PATH, help="Write one self-contained .html page with pictures."),
    click.option(
        "--image",
        type=click.Path(exists=True, path_type=Path),
        help="The image to draw the report's masks on, or a folder with one per case.",
    ),
    click.option(
        "--worst",
        type=click.IntRange(0),
        metavar="N",
        help=f"How many cases the report draws.  [default: {_WORST}]",
    ),
)


def take_report(given: dict[str, Any], max_bytes: int, is_folder: bool) -> "Request | None":
    """Remove the values of `report_options` from `given`, and return them as one."""
    path, image, worst = (given.pop(name) for name in ("report", "image", "worst"))
    if path is None:
        if image is not None or worst is not None:
            raise click.UsageError("--image and --worst apply to --report")
        return None
    if path.suffix.lower() not in (".html", ".htm"):
        raise click.UsageError("the name of a --report must end in .html")
    if image and is_folder and not image.is_dir():
        raise click.UsageError("members that are folders need a folder for --image")
    from topovote.report.page import Request

    return Request(path, image, _WORST if worst is None else worst, max_bytes)
