"""`topovote fuse`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from topovote.cli import options
from topovote.cli.messages import Progress, counted, one_line_errors
from topovote.cli.options import PATH
from topovote.cli.reports import report_options, take_report
from topovote.cli.votes import take_vote, vote_options

if TYPE_CHECKING:
    from topovote.batch.run import Run
    from topovote.batch.settings import Outcome
    from topovote.report.page import Request

_EXAMPLES = """\b
Examples:
  topovote fuse a.png b.png c.png -o fused.png --radius 10
  topovote fuse raters/*.seg.nrrd -o consensus.seg.nrrd --radius 5mm
  topovote fuse model_a/ model_b/ model_c/ -o fused/ --summary fused/qc.csv
  topovote fuse nnunet_2d/ nnunet_3d/ -o fused/ --method arithmetic
  topovote fuse model_a/ model_b/ model_c/ -o fused/ --recipe recipe.json --report fused.html

The exit code is 0 if every case has its result, 1 if not, and 2 for a wrong command line.
"""

_output_options = options.together(
    click.option("--probability", type=PATH, help="Also write the fused probability map."),
    click.option(
        "--disagreement", type=PATH, help="Also write the share of members that disagree."
    ),
    click.option(
        "--winner",
        type=PATH,
        help="Also write which member, from 1, won each pixel of a local topological vote.",
    ),
    click.option(
        "--summary", type=PATH, help="Write figures for quality control, as .csv or .json."
    ),
    click.option(
        "--low-agreement",
        type=click.FloatRange(0, 1),
        default=0.5,
        show_default=True,
        metavar="J",
        help="The summary flags a case whose members' mean Jaccard is lower.",
    ),
    click.option(
        "--format",
        "suffix",
        metavar="SUFFIX",
        help="The file type in output folders, such as nii.gz.  [default: the first member's]",
    ),
    click.option(
        "--resume",
        is_flag=True,
        help="In an output folder, also redo the results whose inputs or options have changed.",
    ),
    click.option(
        "--overwrite", is_flag=True, help="Redo everything, and replace any existing output."
    ),
)


def _suffix(text: str | None, is_folder: bool) -> str | None:
    from topovote.io.formats import FORMATS, READ_ONLY

    if text is None:
        return None
    if not is_folder:
        raise click.UsageError("--format is for folders; the name of an output file gives its type")
    suffix, known = "." + text.lower().lstrip("."), [s for s in FORMATS if s not in READ_ONLY]
    if suffix not in known:
        raise click.UsageError(f"--format must be one of {', '.join(known)}")
    return suffix


def _work(run: "Run", members: int, low_agreement: float, quiet: bool) -> list["Outcome"]:
    """Do the jobs and tell how they went."""
    from topovote.batch.summary import flags

    is_folder, meaning = run.jobs[0].record is not None, run.settings.meaning
    with Progress(len(run.jobs), quiet=quiet) as progress:
        if meaning:
            cases = counted(len(run.jobs), "case")
            progress.say(
                f"Reading {cases} of {counted(members, 'member')} as {meaning.description}."
            )
        outcomes = []
        for outcome in run.outcomes():
            outcomes.append(outcome)
            if is_folder:
                progress.step(outcome.name, outcome.status, outcome.error)
    if not is_folder:
        if outcomes[0].error:
            raise ValueError(outcomes[0].error)
        if meaning := outcomes[0].meaning:
            progress.say(f"Read {counted(members, 'member')} as {meaning.description}.")
    if run.summary:
        run.summary.write(outcomes, meaning.kind if meaning else None, low_agreement)
    counts = Counter(outcome.status for outcome in outcomes)
    if run.summary:
        counts["flagged"] = sum(
            bool(o.quality and flags(o.quality, low_agreement)) for o in outcomes
        )
    if is_folder:
        words = ("fused", "kept", "failed", "flagged")
        progress.say(", ".join(f"{counts[word]} {word}" for word in words if counts[word]) + ".")
    return outcomes


def _report(
    run: "Run",
    outcomes: list["Outcome"],
    members: tuple[Path, ...],
    low_agreement: float,
    request: "Request",
) -> None:
    from topovote.batch.names import member_names
    from topovote.report.of_fusion import page

    assert run.report is not None
    run.report.save(page(run, outcomes, member_names(members), low_agreement, request))


@click.command(epilog=_EXAMPLES)
@click.argument("members", metavar="MEMBER...", nargs=-1, required=True, type=PATH)
@click.option(
    "-o",
    "--output",
    "mask",
    type=PATH,
    required=True,
    help="The fused mask; a folder if the members are folders, as is every other map.",
)
@vote_options
@options.reading_options
@_output_options
@report_options
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address.")
@options.core_options
def fuse(members: tuple[Path, ...], **given: Any) -> None:
    """Fuse masks, or folders of masks, by voting.

    A MEMBER is a file (PNG, TIFF, GIF, BMP, PPM, JPEG, npy, npz, NIfTI, NRRD, MHA, zarr), or a
    folder with one file per case. The result has the geometry and the encoding of the first member.
    Large zarr, OME-Zarr and tiled TIFF files are streamed.
    To carry on with an interrupted run, give the same command again.
    """
    from topovote.batch.run import prepare
    from topovote.batch.settings import Settings
    from topovote.io import check_output
    from topovote.io.stores import is_folder

    roles = ("mask", "probability", "disagreement", "winner")
    outputs = {role: path for role in roles if (path := given.pop(role)) is not None}
    low_agreement, quiet, overwrite, resume = (
        given.pop(name) for name in ("low_agreement", "quiet", "overwrite", "resume")
    )
    regions = given["regions"]
    with one_line_errors():
        arrangement = {
            "regions": Path(regions) if regions not in (None, "objects") else None,
            "suffix": _suffix(
                given.pop("suffix"), is_folder(members[0]) or not members[0].exists()
            ),
            "summary": given.pop("summary"),
            "threads": given.pop("threads"),
            "at_once": given.pop("jobs"),
            "scheduler": given.pop("scheduler"),
        }
        if arrangement["scheduler"] and arrangement["at_once"]:
            raise click.UsageError("--jobs does not go with --scheduler: each worker runs its own")
        reading = options.take_reading(given, len(members))
        report = take_report(given, reading.max_bytes, is_folder(members[0]))
        if given["recipe"] and arrangement["summary"]:
            check_output(arrangement["summary"], [given["recipe"]], overwrite=True)
        vote = take_vote(given, members, "winner" in outputs)
        settings = Settings(vote, reading, overwrite=overwrite, resume=resume)
        run = prepare(
            members, outputs, settings, report=report.path if report else None, **arrangement
        )
        outcomes = _work(run, len(members), low_agreement, quiet)
        if report:
            _report(run, outcomes, members, low_agreement, report)
        if any(outcome.error for outcome in outcomes):
            raise SystemExit(1)
