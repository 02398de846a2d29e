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
        help="The true masks: a folder with one per case, a file if the members are files, "
        "or the name of a member in the manifest.",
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
    from topovote._pipeline.evaluation.truths import truths_of
    from topovote._pipeline.request import study_of, take_reading

    declared = options.take_reading(given, len(members)) | {"series": given.get("image")}
    # A manifest may list the truth among the members, and then lack it for some cases.
    study = study_of(members, given.pop("manifest"), declared | {"missing": "empty"})
    study, truths = truths_of(study, given.pop("truth"), declared["missing"])
    if declared["missing"] == "empty":
        # To leave out a case that members have missed would flatter them.
        declared["min_members"] = declared["min_members"] or 1
    return find_labelled(
        study,
        truths,
        invert_truth=given.pop("invert_truth") or declared["invert"] is True,
        reading=take_reading(declared, study),
        ignore=given.pop("ignore"),
        threads=threads,
    )
