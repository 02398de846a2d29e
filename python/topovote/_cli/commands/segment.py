"""`topovote segment`."""

from pathlib import Path
from typing import Any

import click

from topovote._cli.messages import command_messages
from topovote._cli.options import PATH
from topovote._pipeline.progress import counted, log

_EXAMPLES = """\b
Examples:
  topovote segment cloth.png --classes 5 -o labels.png --overlay look.png
  topovote segment cloth.png --classes 5 -o labels.png --save-seeds seeds.csv
  topovote segment cloth.png --markers seeds.csv -o labels.png --overwrite
"""


def _window(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


@click.command(epilog=_EXAMPLES)
@click.argument("image", type=PATH)
@click.option("-o", "--output", "labels", type=PATH, required=True, help="The label image.")
@click.option(
    "-k",
    "--classes",
    "n_classes",
    type=click.IntRange(1, 255),
    metavar="K",
    help="Find K textures without seeds.",
)
@click.option(
    "--markers",
    type=PATH,
    help="Seeds: an image that is 0 where unlabelled, or a CSV of row, column and label.",
)
@click.option("--overlay", type=PATH, help="Also write a picture of the objects and their seeds.")
@click.option(
    "--membership", type=PATH, help="Also write how strongly each pixel belongs to its object."
)
@click.option("--save-seeds", "seeds", type=PATH, help="Also write the seeds, as CSV or an image.")
@click.option("--preset", type=click.Choice(["default", "paper"]), help="[default: default]")
@click.option(
    "--affinity",
    type=click.Choice(["skew", "gaussian", "adaptive_gaussian"]),
    help="[default: skew]",
)
@click.option(
    "--window",
    type=_window,
    metavar="SIDE|clicks|consecutive",
    help="The window's odd side, or the rule that adapts it.",
)
@click.option("--footprint", type=click.Choice(["square", "disk"]), help="The window's shape.")
@click.option(
    "--model-size", type=int, metavar="SIDE", help="Learn a texture from this square at a click."
)
@click.option("--patch-size", type=int, metavar="SIDE", help="The patches that are clustered.")
@click.option("--context", type=float, metavar="W", help="The patches' weight.  [default: 0.3]")
@click.option("--channel-axis", type=int, metavar="AXIS", help="For channels other than RGB.")
@click.option("--rng", type=click.IntRange(0), metavar="N", help="The random seed.  [default: 0]")
@click.option("--threads", type=click.IntRange(1), metavar="N", help="Cores.  [default: all]")
@click.option("--overwrite", is_flag=True, help="Replace existing outputs.")
@click.option("-q", "--quiet", is_flag=True, help="Print errors only.")
def segment(
    image: Path,
    markers: Path | None,
    channel_axis: int | None,
    overwrite: bool,
    quiet: bool,
    **given: Any,
) -> None:
    """Segment a 2D image by texture, from seeds or a number of classes."""
    if (markers is None) == (given["n_classes"] is None):
        raise click.UsageError("give either --classes or --markers")

    from topovote._cli import segment_files as files
    from topovote.texture import fuzzy_segment

    options = {name: value for name, value in given.items() if value is not None}
    roles = ("labels", "overlay", "membership", "seeds")
    outputs = {role: options.pop(role) for role in roles if role in options}
    inputs = [image] if markers is None else [image, markers]
    with command_messages(quiet):
        files.check_outputs(outputs, inputs, overwrite)
        picture = files.read_picture(image, channel_axis)
        seeds = None if markers is None else files.read_markers(markers, picture)
        result = fuzzy_segment(picture.pixels, seeds, channel_axis=-1, **options)
        files.write_outputs(outputs, picture, result)
        found = counted(len(result.label_values), "object")
        log.info("Segmented %s into %s.", " x ".join(map(str, picture.shape)), found)
