"""What the template can show in a table."""

from collections.abc import Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from topovote.io._image import Array


class Text(NamedTuple):
    """`look` names classes of the style sheet, and `shade` runs from 0 to 1."""

    text: str
    look: str = ""
    shade: float | None = None


class Axis(NamedTuple):
    """The scale of the strips below it, with round ends."""

    ticks: list[float]

    @classmethod
    def over(cls, values: ArrayLike) -> Self:
        known = np.asarray(values, float)
        known = known[np.isfinite(known)]
        low, high = (float(known.min()), float(known.max())) if known.size else (0, 1)
        if high - low < 1e-9 * max(abs(high), 1e-9):
            low, high = min(low, 0), high or 1
        power = 10 ** np.floor(np.log10((high - low) / 5))
        step = next(each * power for each in (1, 2, 5, 10, 20) if 5.01 * each * power >= high - low)
        first, last = np.floor(low / step + 1e-9), np.ceil(high / step - 1e-9)
        return cls((np.arange(first, last + 1) * step).tolist())

    def percent(self, values: ArrayLike) -> Array:
        shares = (np.asarray(values, float) - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return np.asarray(np.round(100 * shares, 1))


class Strip(NamedTuple):
    """Scores as dots, with a box from quartile to quartile. All are percentages of its width."""

    dots: list[tuple[float, int]]
    flagged: list[tuple[float, int]]
    quartiles: list[float]
    ticks: list[float]

    @classmethod
    def of(cls, axis: Axis, scores: ArrayLike, flagged: ArrayLike = False) -> Self:
        places = axis.percent(scores)
        known = np.isfinite(places)
        is_flagged, places = np.broadcast_to(flagged, known.shape)[known], places[known]
        # Dots of like scores are set above each other, so that a crowd looks like one.
        heights = np.array([0, 3, -3, 6, -6])[places.argsort().argsort() % 5] * (len(places) > 9)
        dots = [
            sorted(set(zip(places[own].tolist(), heights[own].tolist(), strict=True)))
            for own in (~is_flagged, is_flagged)
        ]
        quartiles = np.percentile(places, [25, 50, 75]).round(1).tolist() if len(places) > 1 else []
        return cls(dots[0], dots[1], quartiles, axis.percent(axis.ticks).tolist())


class Interval(NamedTuple):
    """A difference with its interval, and where 0 lies, as percentages of the width."""

    low: float
    high: float
    middle: float
    zero: float
    look: str


Cell: TypeAlias = str | Text | Axis | Strip | Interval


class Table(NamedTuple):
    """The first cell of a line is its name. A line of one cell is a heading."""

    header: Sequence[Cell]
    lines: Sequence[Sequence[Cell]]
    best: int | None = None


class Section(NamedTuple):
    """`lead` is what it comes to, and `picture` the source of a chart."""

    title: str
    said: str
    tables: Sequence[Table] = ()
    lead: str = ""
    picture: str = ""


def number(value: float | None, digits: int = 3) -> str:
    return "" if value is None or np.isnan(value) else f"{value:z.{digits}f}"


def between(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def text(words: str, look: str) -> str | Text:
    return words and Text(words, look)


def name(words: str) -> str | Text:
    """Users' text, and other words that may take several lines."""
    return text(words, "name")


def filled(table: Table) -> Table:
    """Without the columns in which no line has anything."""
    columns = zip(*table.lines, strict=True)
    kept = [k for k, cells in enumerate(columns) if any(cells)]
    header, *lines = ([line[k] for k in kept] for line in (table.header, *table.lines))
    return Table(header, lines, table.best)
