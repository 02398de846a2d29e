"""The options about the truth, which `evaluate` and `tune` share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from topovote.cli import options
from topovote.cli.messages import Progress, counted

if TYPE_CHECKING:
    from topovote.evaluation.labelled import Labelled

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
    """Remove the truth's and the reading options from `given`, and find the cases."""
    from topovote.evaluation.labelled import find_labelled

    return find_labelled(
        members,
        given.pop("truth"),
        invert_truth=given.pop("invert_truth") or given["invert"],
        reading=options.take_reading(given, len(members)),
        ignore=given.pop("ignore"),
        threads=threads,
    )


def announce(labelled: "Labelled", members: int, progress: Progress) -> None:
    if labelled.meaning:
        what = f"{counted(len(labelled.cases), 'case')} of {counted(members, 'member')}"
        progress.say(f"Reading {what} as {labelled.meaning.description}.")
    for note in labelled.left_out:
        progress.say(note)
