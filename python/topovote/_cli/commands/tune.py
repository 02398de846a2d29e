"""`topovote tune`."""

from pathlib import Path
from typing import Any

import click

from topovote._cli import options
from topovote._cli.messages import command_messages
from topovote._cli.truths import take_labelled, truth_options
from topovote._text import printable

_EXAMPLES = """\b
Example:
  topovote tune model_a/val model_b/val model_c/val --truth labels/ -o recipe.json
  topovote fuse model_a/test model_b/test model_c/test --recipe recipe.json -o fused/
"""


@click.command(epilog=_EXAMPLES)
@click.argument("members", metavar="MEMBER...", nargs=-1, type=options.PATH)
@truth_options
@click.option("-o", "--output", type=options.PATH, required=True, help="The recipe, a .json file.")
@click.option("--overwrite", is_flag=True, help="Replace an existing recipe.")
@click.option(
    "--metric",
    type=click.Choice(["jaccard", "dice"]),
    default="jaccard",
    show_default=True,
    help="The score to fit and report.",
)
@click.option("--image", type=options.PATH, help="The DICOM images that the members refer to.")
@options.reading_options
@click.option("--threads", type=click.IntRange(1), metavar="N", help="[default: all cores]")
@click.option("-q", "--quiet", is_flag=True, help="Print no progress.")
def tune(members: tuple[Path, ...], output: Path, overwrite: bool, **given: Any) -> None:
    """Fit the fusion to labelled cases, and save it as a recipe for fuse.

    A MEMBER is a folder with one file per case. The gain that is printed is cross-validated, and
    the recipe is the consensus vote unless the held-out cases show a gain.
    """
    if output.suffix.lower() != ".json":
        raise click.UsageError("the name of the recipe must end in .json")
    from topovote._pipeline.evaluation.fitting import fit
    from topovote._runtime import thread_count
    from topovote.io import check_output

    with command_messages(given["quiet"]):
        threads = thread_count(given["threads"])
        labelled = take_labelled(given, members, threads)
        if len(labelled.study.members) < 2:
            raise click.UsageError("tuning needs two or more members")
        check_output(output, labelled.files, overwrite=overwrite)
        recipe = fit(labelled, given["metric"], threads)
        recipe.save(output, overwrite=overwrite)
    click.echo("\n".join(map(printable, str(recipe).split("\n"))))
