"""`topovote evaluate`."""

from pathlib import Path
from typing import Any

import click

from topovote._cli import options
from topovote._cli.messages import command_messages
from topovote._cli.options import PATH
from topovote._cli.truths import take_labelled, truth_options
from topovote._fusion.table import METHODS
from topovote._pipeline.evaluation.contenders import DEFAULT_RADII, MAJORITY, Choice
from topovote._pipeline.radius import Radius, numbers
from topovote._runtime import thread_count

_METRICS = (
    "jaccard",
    "soft_jaccard",
    "dice",
    "accuracy",
    "hausdorff",
    "hd95",
    "cl_dice",
    "component_error",
    "mean_precision",
    "object_f1",
)
_EXAMPLES = """\b
Examples:
  topovote evaluate model_a/ model_b/ model_c/ --truth labels/
  topovote evaluate fold*/ --truth labels/ --metric dice --metric hd95 -o scores.csv
  topovote evaluate fold*/ --truth labels/ -m hybrid -r 3mm --report scores.html --image scans/

The exit code is 0 if every case was scored, 1 if not, and 2 for a wrong command line.
"""

_contender_options = options.together(
    click.option(
        "-m",
        "--method",
        type=click.Choice([*METHODS, MAJORITY]),
        multiple=True,
        help="A method to set beside the arithmetic vote. May be repeated.  [default: all]",
    ),
    click.option(
        "-r",
        "--radius",
        type=Radius.of,
        multiple=True,
        metavar="R",
        help="A radius to try beside the whole image: 10, 10,10,2 or 5mm. May be repeated.  "
        f"[default: each of {' '.join(map(str, DEFAULT_RADII))}]",
    ),
    click.option(
        "--threshold",
        type=click.FloatRange(1),
        multiple=True,
        metavar="H",
        help="A threshold of the hybrid vote. May be repeated.  [default: 2 and 3]",
    ),
    click.option(
        "--n-select",
        type=click.IntRange(1),
        multiple=True,
        metavar="K",
        help="A hybrid vote of the K best. May be repeated.",
    ),
    click.option("--recipe", type=PATH, help="Also score this recipe from topovote tune."),
)

_score_options = options.together(
    click.option(
        "--metric",
        type=click.Choice([*_METRICS, "all"]),
        multiple=True,
        help="May be repeated. The first ranks the methods.  "
        "[default: jaccard and dice; for instances, mean_precision and object_f1]",
    ),
    click.option(
        "--spacing",
        type=numbers,
        metavar="S,S,...",
        help="Millimetres per axis, for distances and a radius in mm.  [default: the file's]",
    ),
    click.option(
        "--confidence",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        default=0.9,
        show_default=True,
        metavar="C",
        help="Of the intervals.",
    ),
    click.option("--per-label", is_flag=True, help="Also print the first metric for each label."),
    click.option(
        "-o",
        "--output",
        type=PATH,
        multiple=True,
        help="Also write the whole table, as .csv or .json. May be repeated.",
    ),
)


@click.command(epilog=_EXAMPLES)
@click.argument("members", metavar="MEMBER...", nargs=-1, required=True, type=PATH)
@truth_options
@_contender_options
@_score_options
@options.report_options
@click.option("--overwrite", is_flag=True, help="Replace existing outputs.")
@options.reading_options
@options.core_options
def evaluate(members: tuple[Path, ...], **given: Any) -> None:
    """Score each member and each vote against true masks.

    A MEMBER is a file, or a folder with one file per case. The table gives each mean with its
    interval, and its difference from the arithmetic vote.
    """
    from topovote._pipeline.evaluation.run import evaluate_files

    with command_messages(given.pop("quiet")):
        names = ("method", "radius", "threshold", "n_select", "spacing")
        chosen = [given.pop(name) for name in names]
        choice = Choice(bool(given["member_images"]), *chosen)
        choice.check(len(members))
        if any(path.suffix.lower() not in (".csv", ".json") for path in given["output"]):
            raise click.UsageError("the name of an --output must end in .csv or .json")
        asked = given.pop("metric")
        metrics = [name for each in asked for name in (_METRICS if each == "all" else [each])]
        cores = thread_count(given.pop("threads"))
        labelled = take_labelled(given, members, cores)
        optional = [name for name in metrics if name not in asked]
        is_whole = evaluate_files(
            labelled, members, choice, metrics, optional, cores, click.echo, **given
        )
    if not is_whole:
        raise SystemExit(1)
