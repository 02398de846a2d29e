"""`topovote evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from topovote.cli import options
from topovote.cli.messages import Progress, one_line_errors
from topovote.cli.options import PATH
from topovote.cli.reports import report_options, take_report
from topovote.cli.truths import announce, take_labelled, truth_options

if TYPE_CHECKING:
    from topovote.evaluation.candidates import Candidate
    from topovote.evaluation.labelled import Labelled
    from topovote.evaluation.scoring import Scored, Trial

_METHODS = ("arithmetic", "majority", "topological", "hybrid", "weighted", "staple", "simple")
_LOCAL_METHODS = {"topological", "hybrid", "weighted"}
_METRICS = (
    "jaccard",
    "soft_jaccard",
    "dice",
    "accuracy",
    "hausdorff",
    "hd95",
    "cl_dice",
    "component_error",
)
_RADII = ("2", "5", "10", "20")
_THRESHOLDS = (2, 3)
_EXAMPLES = """\b
Examples:
  topovote evaluate model_a/ model_b/ model_c/ --truth labels/
  topovote evaluate fold*/ --truth labels/ --metric dice --metric hd95 -o scores.csv
  topovote evaluate fold*/ --truth labels/ -m hybrid -r 3mm --report scores.html --image scans/

The exit code is 0 if every case was scored, 1 if not, and 2 for a wrong command line.
"""

_candidate_options = options.together(
    click.option(
        "-m",
        "--method",
        type=click.Choice(_METHODS),
        multiple=True,
        help="A method to set beside the arithmetic vote. May be repeated.  [default: all]",
    ),
    click.option(
        "-r",
        "--radius",
        type=options.radius,
        multiple=True,
        metavar="R",
        help="A radius to try beside the whole image: 10, 10,10,2 or 5mm. May be repeated.  "
        f"[default: each of {' '.join(_RADII)}]",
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
        default=("jaccard", "dice"),
        show_default=True,
        help="May be repeated. The first ranks the methods.",
    ),
    click.option(
        "--spacing",
        type=options.numbers,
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


def _check(given: dict[str, Any], members: int) -> None:
    methods = set(given["method"] or _METHODS)
    if given["radius"] and not methods & _LOCAL_METHODS:
        raise click.UsageError("--radius applies to --method topological, hybrid and weighted")
    if (given["threshold"] or given["n_select"]) and "hybrid" not in methods:
        raise click.UsageError("--threshold and --n-select apply to --method hybrid")
    if max(given["n_select"], default=0) > members:
        raise click.UsageError(f"--n-select must be at most the {members} members")
    if given["spacing"] and not all(given["spacing"]):
        raise click.UsageError("--spacing must be above 0")
    if any(path.suffix.lower() not in (".csv", ".json") for path in given["output"]):
        raise click.UsageError("the name of an --output must end in .csv or .json")


def _candidates(given: dict[str, Any], members: tuple[Path, ...], kind: str) -> list["Candidate"]:
    from topovote.batch import recipes
    from topovote.batch.settings import Radius
    from topovote.evaluation.candidates import MAJORITY, Candidate, choose

    # The majority of hard masks is their arithmetic vote.
    every_method = [each for each in _METHODS if each != MAJORITY or kind == "probabilities"]
    candidates = choose(
        given["method"] or every_method,
        [Radius(*each) for each in given["radius"] or map(options.radius, _RADII)],
        given["threshold"] or (() if given["n_select"] else _THRESHOLDS),
        given["n_select"],
        given["spacing"],
        kind == "probabilities",
    )
    if given["recipe"]:
        candidates.append(Candidate("recipe", recipes.load(given["recipe"], members)))
    return candidates


def _metrics(asked: tuple[str, ...], labelled: "Labelled") -> tuple[str, ...]:
    from topovote.evaluation.scoring import has_one_foreground

    names = dict.fromkeys(
        name for each in asked for name in (_METRICS if each == "all" else [each])
    )
    if "soft_jaccard" in names:
        first = labelled.first_readable()
        if first and not has_one_foreground(first):
            if "soft_jaccard" in asked:
                raise click.UsageError(
                    "--metric soft_jaccard takes binary masks or one probability per pixel"
                )
            del names["soft_jaccard"]
    return tuple(names)


def _score(trial: "Trial", at_once: int, members: int, quiet: bool) -> list["Scored"]:
    from topovote.batch.pool import as_finished

    cases, results = trial.labelled.cases, []
    with Progress(len(cases), quiet=quiet) as progress:
        announce(trial.labelled, members, progress)
        for case in as_finished(trial.score, cases, at_once):
            results.append(case)
            progress.step(case.name, "failed" if case.error else "scored", case.error)
    return sorted(results, key=lambda case: case.name)


def _run(members: tuple[Path, ...], given: dict[str, Any]) -> bool:
    """True if every case was scored."""
    from topovote._runtime import thread_count
    from topovote.batch import plan
    from topovote.batch.names import member_names
    from topovote.batch.pool import share_cores
    from topovote.evaluation import formats
    from topovote.evaluation.scoring import Trial
    from topovote.evaluation.table import Table
    from topovote.io import atomic_write, check_output
    from topovote.io.stores import is_folder

    cores, overwrite = thread_count(given["threads"]), given["overwrite"]
    labelled = take_labelled(given, members, cores)
    report = take_report(given, labelled.reading.max_bytes, is_folder(members[0]))
    targets = [*given["output"], *([report.path] if report else [])]
    inputs = [*labelled.files, *filter(None, [given["recipe"]])]
    for path in plan.check_targets([], targets):
        check_output(path, inputs, overwrite=overwrite)

    meaning = labelled.meaning
    candidates = _candidates(given, members, meaning.kind if meaning else "")
    metrics = _metrics(given["metric"], labelled)
    case_bytes = meaning.case_bytes if meaning else 0
    at_once, threads = share_cores(cores, len(labelled.cases), case_bytes, given["jobs"])
    trial = Trial(labelled, candidates, metrics, given["spacing"], threads)
    results = _score(trial, at_once, len(members), given["quiet"])

    failed = {case.name: case.error for case in results if case.error}
    scored = [case for case in results if not case.error]
    if not scored:
        raise ValueError("no case could be scored")
    table = Table(member_names(members), candidates, metrics, scored, given["confidence"])
    click.echo(formats.text(table, given["per_label"], len(failed)))
    for path in targets:
        if report and path == report.path:
            from topovote.report.of_evaluation import page

            content = page(table, labelled, failed, report)
        elif path.suffix.lower() == ".csv":
            content = formats.as_csv(table)
        else:
            content = formats.as_json(table, failed)
        with atomic_write(path, overwrite=overwrite) as file:
            file.write(content)
    return not failed


@click.command(epilog=_EXAMPLES)
@click.argument("members", metavar="MEMBER...", nargs=-1, required=True, type=PATH)
@truth_options
@_candidate_options
@_score_options
@report_options
@click.option("--overwrite", is_flag=True, help="Replace existing outputs.")
@options.reading_options
@options.core_options
def evaluate(members: tuple[Path, ...], **given: Any) -> None:
    """Score each member and each vote against true masks.

    A MEMBER is a file, or a folder with one file per case. The table gives each mean with its
    interval, and its difference from the arithmetic vote.
    """
    _check(given, len(members))
    with one_line_errors():
        if not _run(members, given):
            raise SystemExit(1)
