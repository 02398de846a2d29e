"""`topovote fuse`."""

from pathlib import Path
from typing import Any

import click

from topovote._cli import options
from topovote._cli.messages import command_messages
from topovote._cli.options import PATH
from topovote._cli.typed import TypedCommand
from topovote._cli.votes import take_vote, vote_options

_EXAMPLES = """\b
Examples:
  topovote fuse a.png b.png c.png -o fused.png --radius 10
  topovote fuse raters/*.seg.nrrd -o consensus.seg.nrrd --radius 5mm
  topovote fuse model_a/ model_b/ model_c/ -o fused/ --summary fused/qc.csv
  topovote fuse nnunet_2d/ nnunet_3d/ -o fused/ --method arithmetic
  topovote fuse model_a/ model_b/ model_c/ -o fused/ --recipe recipe.json --report fused.html
  topovote fuse a.nii b.nii -o fused.nii --image t1.nii --member-image a1.nii --member-image b1.nii

The exit code is 0 if every case has its result, 1 if not, and 2 for a wrong command line.
"""

_output_options = options.together(
    click.option("--probability", type=PATH, help="Also write the fused probability map."),
    click.option(
        "--disagreement", type=PATH, help="Also write the share of members that disagree."
    ),
    click.option("--uncertainty", type=PATH, help="Also write how unsure the members are."),
    click.option(
        "--uncertainty-measure",
        type=click.Choice(["entropy", "mutual_information", "variance"]),
        help="What that map shows.  [default: entropy]",
    ),
    click.option(
        "--shares",
        type=PATH,
        metavar="FOLDER",
        help="Also write, for each label, the share of the members that give it.",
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
        metavar="SUFFIX",
        help="The file type in output folders, such as nii.gz.  [default: the first member's]",
    ),
    click.option(
        "--one-file",
        is_flag=True,
        help="Write structures that came as a file each as one label map or segmentation.",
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


@click.command(cls=TypedCommand, epilog=_EXAMPLES)
@click.argument("members", metavar="MEMBER...", nargs=-1, type=PATH)
@click.option(
    "-o",
    "--output",
    type=PATH,
    required=True,
    help="The fused mask; a folder if the members are folders, as is every other map.",
)
@vote_options
@options.reading_options
@_output_options
@options.report_options
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address.")
@options.core_options
def fuse(members: tuple[Path, ...], **given: Any) -> None:
    """Fuse masks, or folders of masks, by voting.

    A MEMBER is a file (PNG, TIFF, GIF, BMP, PPM, JPEG, npy, npz, NIfTI, NRRD, MHA, zarr, DICOM),
    or a folder with one file or subfolder per case. The result has the geometry and the encoding of
    the first member. Large zarr, OME-Zarr and tiled TIFF files are streamed.
    To carry on with an interrupted run, give the same command again.
    """
    from topovote._pipeline.fuse_files import fuse_files

    with command_messages(given.pop("quiet")):
        chosen = take_vote(given) | options.take_reading(given, len(members))
        cases = fuse_files(members, measure=False, **given, **chosen)
    if any(case["status"] == "failed" for case in cases):
        raise SystemExit(1)
