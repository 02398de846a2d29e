"""The options about the truth, which `evaluate` and `tune` share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from topovote._cli import options

if TYPE_CHECKING:
    from topovote._pipeline.evaluation.labelled import Labelled

truth_options = options.together(
    click.option(
        "--truth",
        type=options.PATH,
        required=True,
        help="The true masks: a folder with one per case, or a file if the members are files.",
    ),
    click.option(
        "--invert-truth", is_flag=True, help="The truth is dark on white. --invert implies it."
    ),
    click.option(
        "--ignore",
        type=int,
        multiple=True,
        metavar="LABEL",
        help="A value of the truth whose pixels do not count. May be repeated.",
    ),
)


def take_labelled(given: dict[str, Any], members: Sequence[Path], threads: int) -> "Labelled":
    """Removes the truth's and the reading options from `given`, and finds the cases."""
    from topovote._pipeline.evaluation.labelled import find_labelled
    from topovote._pipeline.request import take_reading

    declared = options.take_reading(given, len(members)) | {"series": given.get("image")}
    return find_labelled(
        members,
        given.pop("truth"),
        invert_truth=given.pop("invert_truth") or declared["invert"] is True,
        reading=take_reading(declared, len(members)),
        ignore=given.pop("ignore"),
        threads=threads,
    )
