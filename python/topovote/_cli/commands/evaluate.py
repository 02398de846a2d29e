"""`topovote evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from topovote._cli import options
from topovote._cli.messages import command_messages
from topovote._cli.options import PATH
from topovote._cli.truths import take_labelled, truth_options
from topovote._cli.typed import TypedCommand
from topovote._fusion.table import METHODS
from topovote._pipeline.evaluation.contenders import DEFAULT_RADII, MAJORITY, Choice
from topovote._pipeline.radius import Radius, numbers
from topovote._runtime import thread_count
from topovote.metrics._rules import BINS
from topovote.metrics._table import METRICS

if TYPE_CHECKING:
    from topovote._pipeline.evaluation.asked import Asked

_RULES = {name for metric in METRICS.values() for name in metric.options}
_EXAMPLES = """\b
Examples:
  topovote evaluate model_a/ model_b/ model_c/ --truth labels/
  topovote evaluate fold*/ --truth labels/ --metric dice --metric hd95 -o scores.csv
  topovote evaluate fold*/ --truth labels/ --structure whole=1,2,4 --structure 4 --full
  topovote evaluate fold*/ --truth labels/ -m hybrid -r 3mm --report scores.html --image scans/

The exit code is 0 if every case was scored, 1 if not, and 2 for a wrong command line.
"""


def _length(text: str) -> tuple[float, bool]:
    """The number, and whether it is said to be in millimetres."""
    number = text.strip().lower().removesuffix("mm")
    try:
        return float(number), "mm" in text.lower()
    except ValueError:
        raise ValueError(f"{text!r} is not a distance, such as 2mm or 1.5") from None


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
        type=click.Choice([*METRICS, "all"]),
        metavar="NAME",
        multiple=True,
        help=f"{', '.join(METRICS)} or all. May be repeated. "
        "The first ranks the methods.  "
        "[default: jaccard and dice; for instances, mean_precision and object_f1]",
    ),
    click.option(
        "--structure",
        multiple=True,
        metavar="[NAME=]L,L,...",
        help="A label to score, by number or name, or several as one region: whole=1,2,4. "
        "May be repeated.  [default: each but 0]",
    ),
    click.option(
        "--background", is_flag=True, help="Also score class 0, and count it in the mean."
    ),
    click.option(
        "--tolerance",
        type=_length,
        metavar="T",
        help="How far an edge may be off in surface_dice, such as 2mm. A bare number is in "
        "millimetres if the spacing is known, and else in pixels.",
    ),
    click.option(
        "--connectivity",
        type=click.IntRange(1, 3),
        metavar="N",
        help="1 if only faces join the pixels of an object.  [default: corners do too]",
    ),
    click.option(
        "--dilation",
        type=click.IntRange(0),
        metavar="N",
        help="For lesion_dice, join and match lesions after growing them by N pixels.",
    ),
    click.option(
        "--min-volume",
        type=float,
        metavar="V",
        help="For lesion_dice, leave out true lesions of up to V cubic millimetres, or pixels.",
    ),
    click.option(
        "--bins",
        type=click.IntRange(1),
        metavar="N",
        help=f"Of calibration_error.  [default: {BINS}]",
    ),
    click.option(
        "--spacing",
        type=numbers,
        metavar="S,S,...",
        help="Millimetres per axis, for all lengths and volumes.  [default: the file's]",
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
    click.option("--full", is_flag=True, help="Print a table with intervals for every metric."),
    click.option("--per-case", type=PATH, help="Also write a .csv with one row per case."),
    click.option(
        "-o",
        "--output",
        type=PATH,
        multiple=True,
        help="Also write the whole table, as .csv or .json. May be repeated.",
    ),
)


def _take_asked(given: dict[str, Any]) -> "Asked":
    """Removes from `given` the options that say what to score."""
    from topovote._pipeline.evaluation.asked import Asked
    from topovote._pipeline.evaluation.labels import Region

    given["tolerance"], in_millimetres = given["tolerance"] or (None, False)
    rules = {name: value for name in sorted(_RULES) if (value := given.pop(name)) is not None}
    regions = [Region.of(text) for text in given.pop("structure")]
    asked = Asked(given.pop("metric"), rules, regions, given.pop("background"), in_millimetres)
    asked.check(given["kind"])
    return asked


@click.command(cls=TypedCommand, epilog=_EXAMPLES)
@click.argument("members", metavar="MEMBER...", nargs=-1, type=PATH)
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
        if any(path.suffix.lower() not in (".csv", ".json") for path in given["output"]):
            raise click.UsageError("the name of an --output must end in .csv or .json")
        if given["per_case"] and given["per_case"].suffix.lower() != ".csv":
            raise click.UsageError("the name of --per-case must end in .csv")
        asked = _take_asked(given)
        cores = thread_count(given.pop("threads"))
        labelled = take_labelled(given, members, cores)
        choice.check(len(labelled.study.members))
        is_whole = evaluate_files(labelled, choice, asked, cores, click.echo, **given)
    if not is_whole:
        raise SystemExit(1)
