"""Charts of figures that were computed elsewhere. Each draws in `ax`, or in a new figure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from topovote.plots._names import label, labels

_COLOURS = ("#2563a8", "#d9662b", "#2f8f6b", "#8a56ac", "#b8901c", "#c2416b")
_MOST_WRITTEN_CELLS = 16
_MOST_NAMED_MEMBERS = 40


def _canvas(ax: Axes | None, width: float, height: float) -> tuple[Figure, Axes]:
    if ax is None:
        ax = Figure((width, height), layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=9)
    figure = ax.figure.figure
    assert isinstance(figure, Figure)
    return figure, ax


def agreement_heatmap(
    matrix: ArrayLike, names: Sequence[str] | None = None, *, ax: Axes | None = None
) -> Figure:
    """Draw how well each member agrees with each other. The diagonal is left blank.

    Parameters
    ----------
    matrix : array_like
        What `topovote.pairwise_jaccard` gives, or a mean of such matrices.
    names : sequence of str, optional
        What the members are called.
    ax : matplotlib.axes.Axes, optional
        Where to draw, in place of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, of which pyplot knows nothing.

    Examples
    --------
    >>> from topovote import plots
    >>> plots.agreement_heatmap([[1, 0.7], [0.7, 1]], ["a", "b"]).savefig("agreement.png")
    """
    values = np.array(matrix, np.float64)
    if values.ndim != 2 or not 0 < len(values) == values.shape[1]:
        raise ValueError(f"matrix must be square, got shape {values.shape}")
    count = len(values)
    ticks = labels(names, count, 22)
    side = min(3.6 + 0.2 * count, 9)
    figure, ax = _canvas(ax, side + 0.8, side)
    if count > 1:
        np.fill_diagonal(values, np.nan)
    high = max(float(np.nanmax(values)), 0.1)
    # A scale of some width, so that members that are all alike look alike.
    low = max(min(float(np.nanmin(values)), high - 0.1), 0)
    cells = ax.imshow(values, "YlGnBu", vmin=low, vmax=high, interpolation="none")
    figure.colorbar(cells, ax=ax, shrink=0.7, label="Jaccard index")
    ax.spines[:].set_visible(False)
    if count <= _MOST_NAMED_MEMBERS:
        ax.set_xticks(range(count), ticks, rotation=45, ha="right", rotation_mode="anchor")
        ax.set_yticks(range(count), ticks)
        ax.tick_params(length=0)
    for row, column in np.argwhere(~np.isnan(values)) if count <= _MOST_WRITTEN_CELLS else ():
        value = values[row, column]
        colour = "white" if value > 0.45 * low + 0.55 * high else "black"
        text = f"{value:.2f}".removeprefix("0")
        ax.text(column, row, text, ha="center", va="center", size=8, c=colour, in_layout=False)
    return figure


def case_ranking(
    disagreement: ArrayLike,
    names: Sequence[str] | None = None,
    *,
    top: int = 20,
    ax: Axes | None = None,
) -> Figure:
    """Draw the cases on which the members disagree most, and the median of all.

    Parameters
    ----------
    disagreement : array_like
        One number for each case.
    names : sequence of str, optional
        What the cases are called.
    top : int, default 20
        How many cases to draw.
    ax : matplotlib.axes.Axes, optional
        Where to draw, in place of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, of which pyplot knows nothing.

    Examples
    --------
    >>> from topovote import plots
    >>> plots.case_ranking([0.12, 0.4], ["first", "second"]).savefig("ranking.png")
    """
    values = np.asarray(disagreement, np.float64)
    if values.ndim != 1 or not len(values) or top < 1:
        raise ValueError("disagreement must hold one number per case, and top must be positive")
    ticks, worst = labels(names, len(values)), np.argsort(-values, kind="stable")[:top]
    figure, ax = _canvas(ax, 5.6, 1.2 + 0.24 * len(worst))
    ax.barh(range(len(worst)), values[worst], 0.7, color=_COLOURS[1])
    ax.axvline(float(np.median(values)), c="0.2", ls=":", label=f"median of {len(values)}")
    ax.set_yticks(range(len(worst)), [ticks[index] for index in worst])
    ax.set(xlabel="Disagreement", xlim=(0, None), ylim=(len(worst) - 0.4, -0.6))
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
    return figure


def score_against_radius(
    radii: Sequence[int | str | None],
    scores: Mapping[str, Sequence[float]],
    *,
    baseline: float | None = None,
    metric: str = "Jaccard",
    ax: Axes | None = None,
) -> Figure:
    """Draw one line for each method, with its score at each radius.

    Parameters
    ----------
    radii : sequence of int, str or None
        The radii. None is the whole image.
    scores : mapping
        For each method's name, one score per radius.
    baseline : float, optional
        The score of the arithmetic vote.
    metric : str, default "Jaccard"
        What the scores are called.
    ax : matplotlib.axes.Axes, optional
        Where to draw, in place of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, of which pyplot knows nothing.

    Examples
    --------
    >>> from topovote import plots
    >>> plots.score_against_radius([2, None], {"hybrid": [0.8, 0.7]}).savefig("radius.png")
    """
    figure, ax = _canvas(ax, 8, 3.4)
    for index, (method, line) in enumerate(scores.items()):
        if len(line) != len(radii):
            raise ValueError(f"{method!r} has {len(line)} scores for {len(radii)} radii")
        ax.plot(line, "o-", c=_COLOURS[index % len(_COLOURS)], label=label(method))
    if baseline is not None:
        ax.axhline(baseline, c="0.3", ls="--", lw=1, label="arithmetic")
    ax.set_xticks(range(len(radii)), [label("whole image" if r is None else r) for r in radii])
    ax.set(xlabel="Radius", ylabel=label(metric))
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.grid(axis="y", color="0.92")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
    return figure
