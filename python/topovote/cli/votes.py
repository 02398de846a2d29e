"""The options that choose a vote."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from topovote.cli import options
from topovote.cli.options import PATH

if TYPE_CHECKING:
    from topovote.batch.settings import Vote

vote_options = options.together(
    click.option(
        "-m",
        "--method",
        type=click.Choice(["arithmetic", "topological", "hybrid", "weighted", "staple", "simple"]),
        help="[default: hybrid]",
    ),
    click.option("--recipe", type=PATH, help="Fuse as this file from topovote tune says."),
    click.option(
        "-r",
        "--radius",
        type=options.radius,
        metavar="R",
        help="Vote in windows: 10, one per axis as 10,10,2, or 5mm.  [default: the whole image]",
    ),
    click.option(
        "--regions",
        metavar="objects|PATH",
        help="Vote once per connected object, or per value of a label image (or folder of them).",
    ),
    click.option(
        "--threshold",
        type=float,
        metavar="H",
        help="Hybrid: keep the members that score n / H or more.  [default: 2]",
    ),
    click.option(
        "--n-select", type=click.IntRange(1), metavar="K", help="Hybrid: keep the K best."
    ),
    click.option(
        "--power", type=float, metavar="P", help="Weighted: weigh by score ** P.  [default: 2]"
    ),
    click.option("--tolerance", type=float, help="STAPLE: stop when no rate changes by more."),
    click.option("--max-iterations", type=int, metavar="N", help="STAPLE: stop after so many."),
    click.option(
        "--alpha", type=float, help="SIMPLE: drop members so many deviations below the mean."
    ),
    click.option(
        "--reconsider", type=int, metavar="N", help="SIMPLE: rounds in which members may return."
    ),
    click.option(
        "--weights", type=options.numbers, metavar="W,W,...", help="One weight per member."
    ),
    click.option(
        "--distance",
        type=click.Choice(["jaccard", "dice", "accuracy", "euclidean", "hausdorff"]),
        help="How members are compared.  [default: jaccard]",
    ),
    click.option(
        "--cutoff",
        type=float,
        metavar="C",
        help="Foreground is a mean of C or more.  [default: 0.5]",
    ),
    click.option(
        "--ramp",
        type=options.ramp,
        metavar="LOW,HIGH|none",
        help="Sharpens probabilities before they are scored.  [default: 0.2,0.8]",
    ),
    click.option("--hard", is_flag=True, default=None, help="Score thresholded probabilities."),
    click.option(
        "--spacing",
        type=options.numbers,
        metavar="S,S,...",
        help="Millimetres per axis, for a radius in mm and for hausdorff.  [default: the file's]",
    ),
)


def take_vote(given: dict[str, Any], members: tuple[Path, ...], has_winner: bool) -> "Vote":
    from topovote.batch import recipes
    from topovote.batch.methods import METHODS, options_of
    from topovote.batch.settings import Radius, Vote

    given = {name: value for name, value in given.items() if value is not None}
    if recipe := given.pop("recipe", None):
        for name in [*given, *["winner"] * has_winner]:
            raise click.UsageError(f"--{name.replace('_', '-')} does not go with --recipe")
        return recipes.load(recipe, members)
    method = given.pop("method", "hybrid")
    for name in sorted(given.keys() - options_of(METHODS[method])):
        raise click.UsageError(f"--{name.replace('_', '-')} does not apply to --method {method}")
    for one, other in (("threshold", "n_select"), ("radius", "regions")):
        if one in given and other in given:
            raise click.UsageError(f"give --{one} or --{other.replace('_', '-')}, not both")
    radius = Radius(*given.pop("radius")) if "radius" in given else None
    regions, spacing = given.pop("regions", None), given.pop("spacing", None)
    if spacing and not (radius and radius.millimetres) and given.get("distance") != "hausdorff":
        raise click.UsageError("--spacing applies to a radius in mm and to --distance hausdorff")
    if spacing and not all(spacing):
        raise click.UsageError("--spacing must be above 0")
    if has_winner and not (method == "topological" and (radius or regions)):
        raise click.UsageError("--winner needs --method topological, and --radius or --regions")
    if "ramp" in given:
        given["ramp"] = given["ramp"] or None
    return Vote(method, radius, spacing, regions == "objects", given)
