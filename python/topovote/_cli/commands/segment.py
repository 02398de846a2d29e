"""`topovote segment`."""

from pathlib import Path
from typing import Any

import click

from topovote._cli.messages import command_messages
from topovote._cli.options import PATH
from topovote._pipeline.progress import counted, log
from topovote._pipeline.radius import numbers

_EXAMPLES = """\b
Examples:
  topovote segment cloth.png --classes auto -o labels.png --overlay look.png
  topovote segment cloth.png --classes 5 -o labels.png --save-seeds seeds.csv
  topovote segment cloth.png --markers seeds.csv -o labels.png --overwrite
  topovote segment ct.nii.gz --classes 3 --mask lungs.nii.gz -o labels.nii.gz
"""


def _number_or_name(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _classes(text: str) -> int | str:
    if text != "auto" and not (text.isdecimal() and 1 <= int(text) <= 255):
        raise ValueError(f"{text!r} is neither a number from 1 to 255 nor 'auto'")
    return _number_or_name(text)


@click.command(epilog=_EXAMPLES)
@click.argument("image", type=PATH)
@click.option("-o", "--output", "labels", type=PATH, required=True, help="The label image.")
@click.option(
    "-k",
    "--classes",
    "n_classes",
    type=_classes,
    metavar="K|auto",
    help="Find K textures without seeds, or as many as there are.",
)
@click.option(
    "--markers",
    type=PATH,
    help="Seeds: an image that is 0 where unlabelled, or a CSV of [slice,] row, column and label.",
)
@click.option("--mask", type=PATH, help="Segment only where this image is not 0.")
@click.option(
    "--spacing",
    type=numbers,
    metavar="S,S,...",
    help="The size of a pixel along each axis of the array.  [default: a volume's own]",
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
    type=_number_or_name,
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
@click.option(
    "--ignore-geometry",
    is_flag=True,
    help="Pass over what the files say of their axes, spacing and position.",
)
@click.option("--rng", type=click.IntRange(0), metavar="N", help="The random seed.  [default: 0]")
@click.option("--threads", type=click.IntRange(1), metavar="N", help="Cores.  [default: all]")
@click.option("--overwrite", is_flag=True, help="Replace existing outputs.")
@click.option("-q", "--quiet", is_flag=True, help="Print errors only.")
def segment(
    image: Path,
    markers: Path | None,
    mask: Path | None,
    channel_axis: int | None,
    ignore_geometry: bool,
    overwrite: bool,
    quiet: bool,
    **given: Any,
) -> None:
    """Segment an image or volume by texture, with or without seeds."""
    if (markers is None) == (given["n_classes"] is None):
        raise click.UsageError("give either --classes or --markers")

    from topovote._cli import segment_files as files
    from topovote.texture import fuzzy_segment

    options = {name: value for name, value in given.items() if value is not None}
    roles = ("labels", "overlay", "membership", "seeds")
    outputs = {role: options.pop(role) for role in roles if role in options}
    inputs = [path for path in (image, markers, mask) if path is not None]
    with command_messages(quiet):
        files.check_outputs(outputs, inputs, overwrite)
        picture = files.read_picture(image, channel_axis, ignore_geometry)
        seeds = None if markers is None else files.read_markers(markers, picture)
        options["mask"] = None if mask is None else files.read_mask(mask, picture)
        spacing = options.get("spacing", picture.spacing)
        options["spacing"] = spacing[0] if spacing and len(spacing) == 1 else spacing
        result = fuzzy_segment(picture.pixels, seeds, channel_axis=-1, **options)
        files.write_outputs(outputs, picture, result)
        found = counted(len(result.label_values), "object")
        log.info("Segmented %s into %s.", " x ".join(map(str, picture.shape)), found)
