"""Closed contours to pixels and back. Points are (column, row), with pixel centres at integers."""

from collections.abc import Iterator, Sequence

import contourpy
import numpy as np

from topovote.io._formats.dicom.layers import Patch
from topovote.io._image import Array

# So that the rounding in a file does not decide about a centre that lies on a contour.
_DECIMALS = 4


def fill(points: Array, counts: Array, levels: Array, shape: Sequence[int]) -> list[Patch]:
    """The pixels whose centres lie inside an odd number of contours.

    `points` are those of all contours, which have so many `counts` and lie at these `levels`.
    A centre on a contour counts at its first row and its last column, as in plastimatch.
    """
    columns, rows = shape[:2]
    ends = np.cumsum(counts)
    following = np.arange(1, len(points) + 1)
    following[ends - 1] = ends - counts
    x, y = points.round(_DECIMALS).T
    # Each edge crosses the rows from its lower end up to, but without, its upper one.
    above = np.ceil(y).clip(0, rows).astype(np.int64)
    crossed = np.abs(above[following] - above)
    edge = np.repeat(np.arange(len(points)), crossed)
    if not edge.size:
        return []
    lowest = np.minimum(above, above[following])
    row = np.arange(len(edge)) - (np.cumsum(crossed) - crossed - lowest)[edge]
    # From the lower end, so that both sides of a keyhole's channel give the same numbers.
    rises = y[edge] < y[following[edge]]
    low, high = np.where(rises, edge, following[edge]), np.where(rises, following[edge], edge)
    at = x[low] + (row - y[low]) * (x[high] - x[low]) / (y[high] - y[low])
    column = np.floor(at.round(_DECIMALS) + 1).clip(0, columns).astype(np.int64)
    level = np.repeat(levels, counts)[edge]
    order = np.argsort(level, kind="stable")
    starts = np.flatnonzero(np.diff(level[order])) + 1
    return [_runs(int(level[own[0]]), row[own], column[own]) for own in np.split(order, starts)]


def _runs(level: int, row: Array, column: Array) -> Patch:
    """In reading order, each crossing starts or ends a run of pixels."""
    top, left = int(row.min()), int(column.min())
    height, width = int(row.max()) + 1 - top, int(column.max()) - left
    turns = np.sort((row - top) * width + column - left)
    lengths = np.diff(turns, prepend=0, append=height * width)
    inside = np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(height, width)
    return (level, slice(top, top + height), slice(left, left + width)), inside


def trace(inside: Array) -> Iterator[Array]:
    """The corners of the contours that run along the edges of the marked pixels.

    They enclose the very area of the pixels, and stay half a pixel clear of every centre.
    """
    framed = np.zeros((inside.shape[0] + 2, inside.shape[1] + 2))
    framed[1:-1, 1:-1] = inside
    generator = contourpy.contour_generator(z=framed, line_type="Separate", corner_mask=False)
    for line in generator.lines(0.5):
        # The line joins the middles of pixel edges, and so cuts each corner at a slant.
        middles = np.asarray(line)
        slants = np.flatnonzero((middles[1:] != middles[:-1]).all(axis=1))
        before, after = middles[slants], middles[slants + 1]
        yield np.where(before % 1 != 0, before, after) - 1
