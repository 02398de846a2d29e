"""One case as pictures: the fused mask, the disagreement and each member."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import ArrayLike
from PIL import Image

from topovote._docstrings import VOTE_PARAMETERS, documented_with
from topovote._fusion.method import Engine, Vote
from topovote._fusion.options import DEFAULT_CUTOFF
from topovote._fusion.run import on_engine
from topovote._fusion.table import ARITHMETIC
from topovote._inputs.kinds import KindName
from topovote._inputs.members import Array, Masks
from topovote._inputs.numbers import Spacing, spacing_per_axis
from topovote.plots._names import label, labels

MOST_MEMBERS = 24
_WIDTH_INCHES = 11
_TITLE_INCHES = 0.3
_SAMPLED_PIXELS = 1024
_LEAST_MARGIN = 12
_PALETTE = 255 * colormaps["tab10"]([9, 1, 2, 6, 8, 4, 3, 0, 5])[:, :3]
_HEAT = 255 * colormaps["inferno"](np.linspace(0.35, 1, 256))[:, :3]


def _most_contested(disagreement: Array, masks: Sequence[Array], axis: int) -> int:
    """Where nothing is contested, the slice with the most foreground."""
    others = tuple(other for other in range(3) if other != axis)
    totals = disagreement.sum(others)
    return int((totals if totals.any() else np.count_nonzero(masks[0], others)).argmax())


def _window(planes: Sequence[Array]) -> tuple[slice, ...]:
    """The box round all that is marked, with a margin, sampled down if it is large."""
    marked = np.logical_or.reduce([plane != 0 for plane in planes])
    spans = [np.flatnonzero(marked.any(1 - axis) | ~marked.any()) for axis in (0, 1)]
    side = max(int(span[-1] - span[0]) + 1 for span in spans)
    side += 2 * max(side // 6, _LEAST_MARGIN)
    step = math.ceil(min(side, max(marked.shape)) / _SAMPLED_PIXELS)
    starts = [
        max(min((span[0] + span[-1] - side) // 2, extent - side), 0)
        for span, extent in zip(spans, marked.shape, strict=True)
    ]
    return tuple(slice(start, start + side, step) for start in starts)


def _stretched(image: Array) -> Array:
    values = np.nan_to_num(image.astype(np.float32), posinf=0, neginf=0)
    low, high = np.percentile(values, [0.5, 99.5])
    grey = np.clip((values - low) / ((high - low) or 1), 0, 1) * 255
    return np.broadcast_to(np.atleast_3d(grey), (*image.shape[:2], 3)).astype(np.uint8)


def _painted(backdrop: Array, where: Array, colours: Array, opacity: float) -> Array:
    picture = backdrop.copy()
    picture[where] = (1 - opacity) * backdrop[where] + opacity * colours
    return picture


def _draw(
    rows: Sequence[Sequence[tuple[str, Array]]],
    columns: Sequence[int],
    tallness: float,
    key: Sequence[str],
) -> Figure:
    """Rows of titled pictures. Placing them by hand takes a fraction of a layout engine's time."""
    cells = [_WIDTH_INCHES / count for count in columns]
    widths = [0.97 * cell / max(tallness, 1) for cell in cells]
    top = height = sum(width * tallness + _TITLE_INCHES for width in widths) + _TITLE_INCHES * bool(
        key
    )
    figure = Figure((_WIDTH_INCHES, height))
    if key:
        patches = [Patch(color=colour / 255) for colour in _PALETTE[: len(key)]]
        figure.legend(
            patches,
            key,
            loc="lower left",
            ncols=len(key),
            frameon=False,
            fontsize=9,
            borderaxespad=0,
        )
    for row, cell, width in zip(rows, cells, widths, strict=True):
        top -= width * tallness + _TITLE_INCHES
        for index, (title, pixels) in enumerate(row):
            box = np.array([(index + 0.5) * cell - width / 2, top, width, width * tallness])
            ax = figure.add_axes(tuple(box / ((_WIDTH_INCHES, height) * 2)))
            picture = Image.fromarray(pixels)
            picture.thumbnail((round(160 * cell),) * 2, Image.Resampling.BOX)
            ax.imshow(np.asarray(picture), aspect="auto", interpolation="none")
            ax.set_title(title, size=10 if cell > 2 else 8.5, pad=4, y=1)
            ax.set_axis_off()
    return figure


def _on_grid(name: str, given: ArrayLike, shape: tuple[int, ...], colour: bool = False) -> Array:
    array = np.asarray(given)
    if array.shape != shape and not (colour and array.shape == (*shape, 3)):
        raise ValueError(f"{name} has shape {array.shape}, but the masks have shape {shape}")
    return array


_PARAMETERS = VOTE_PARAMETERS | {
    "fused": """array_like
        The fused mask or label map.""",
    "image": """array_like, optional
        What to draw under each mask: grey values, or RGB along a last axis.""",
    "truth": """array_like, optional
        The true mask or label map.""",
    "names": """sequence of str, optional
        What the members are called.""",
    "label_name": """callable, default str
        Gives the name of a label for the key, which is drawn for up to 9 labels.""",
    "spacing": """float or sequence of float, optional
        The size of a pixel along each axis, so that the pictures keep their proportions.""",
    "axis": """int, default 0
        A volume is cut across this axis, at the slice with the most disagreement.""",
}


@documented_with(_PARAMETERS)
def case_panels(
    masks: Masks,
    fused: ArrayLike,
    *,
    image: ArrayLike | None = None,
    truth: ArrayLike | None = None,
    names: Sequence[str] | None = None,
    label_name: Callable[[int], str] = str,
    spacing: Spacing = None,
    axis: int = 0,
    kind: KindName | None = None,
    class_axis: int | None = None,
    cutoff: float = DEFAULT_CUTOFF,
) -> Figure:
    """Draw the fused mask, the disagreement and the first 24 members, cropped to what they mark.

    Parameters
    ----------
    $parameters

    Returns
    -------
    matplotlib.figure.Figure
        The figure, of which pyplot knows nothing.

    Examples
    --------
    $example
    >>> tv.plots.case_panels(masks, tv.hybrid_vote(masks)).savefig("case.png")
    """

    def read(engine: Engine) -> tuple[list[Array], Array, int]:
        voters = engine.outline
        count = len(voters.members)
        spread = voters.average(np.ones((1, count)), "disagreement")
        return [voters.own_labels(k) for k in range(min(count, MOST_MEMBERS))], spread, count

    vote = Vote(replace(ARITHMETIC, works_in_chunks=False), {"cutoff": cutoff})
    members, spread, count = on_engine(read, vote, masks, kind, class_axis)
    shape, steps = spread.shape, spacing_per_axis(spacing, spread.ndim)
    results = {"Fused": _on_grid("fused", fused, shape)}
    if truth is not None:
        results = {"Truth": _on_grid("truth", truth, shape)} | results
    cut: tuple[Any, ...] = ()
    heading = "Disagreement"
    if len(shape) == 3:
        axis = np.lib.array_utils.normalize_axis_index(axis, 3)
        cut = (*[slice(None)] * axis, _most_contested(spread, members, axis))
        heading += f", slice {cut[-1]}"
        del steps[axis]
    planes = [each[cut] for each in (*results.values(), *members)]
    window = _window([*planes, spread[cut]])
    planes, spread = [plane[window] for plane in planes], spread[cut][window]
    backdrop, opacity = np.full((*spread.shape, 3), 20, np.uint8), 1.0
    first = []
    if image is not None:
        shown = _stretched(_on_grid("image", image, shape, colour=True)[cut][window])
        first.append(("Image", shown))
        # Grey, and a little dark, so that the masks are the only colour.
        backdrop[:], opacity = 0.8 * shown.mean(axis=-1, keepdims=True), 0.7

    # Binary masks get one colour, whatever their "on" values.
    found = [np.unique(plane[plane != 0]) for plane in planes]
    values = np.unique(np.concatenate(found))
    is_binary = all(len(each) < 2 for each in found) and np.isin(values, (1, 255, 65535)).all()
    pictures = []
    for plane in planes:
        ranks = np.searchsorted(values, plane[plane != 0]) * (not is_binary)
        pictures.append(_painted(backdrop, plane != 0, _PALETTE[ranks % len(_PALETTE)], opacity))
    heat = _HEAT[np.minimum(spread[spread > 0] * 510, 255).astype(np.intp)]

    first += zip(results, pictures, strict=False)
    first.append((heading, _painted(backdrop // 2, spread > 0, heat, 1)))
    lines = math.ceil(len(members) / 8)
    across = max(math.ceil(len(members) / lines), 5)
    titled = list(zip(labels(names, count, 130 // across), pictures[len(results) :], strict=False))
    rows = [first, *(titled[start : start + across] for start in range(0, len(titled), across))]
    tallness = spread.shape[0] * steps[0] / (spread.shape[1] * steps[1])
    has_key = not is_binary and len(values) <= len(_PALETTE)
    key = [label(label_name(value), 100 // len(values)) for value in values.tolist() if has_key]
    return _draw(rows, [max(len(first), 3)] + [across] * (len(rows) - 1), tallness, key)
