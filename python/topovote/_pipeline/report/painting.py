"""Pixels for the page: an image in its window, and marks on a clear sheet to lay over it."""

import base64
from collections.abc import Sequence
from io import BytesIO
from typing import NamedTuple, Self

import numpy as np
from PIL import Image, ImageColor

from topovote.io._image import Array

# In Hounsfield units: the highest that each kind of tissue has, and its width and level.
_CT_WINDOWS = (
    (-400, "lung", 1500, -600),
    (250, "soft tissue", 400, 40),
    (np.inf, "bone", 1800, 400),
)
_RIM = "#00000050"
_AIR, _LOWEST_PADDING = -900, -3100


def _source(picture: Image.Image, kind: str, **options: object) -> str:
    """Pillow writes no metadata that it is not given."""
    content = BytesIO()
    picture.save(content, kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


def paler(colour: str) -> str:
    return "#" + "".join(f"{(each + 255) // 2:02x}" for each in ImageColor.getrgb(colour))


class Window(NamedTuple):
    """The values that are shown as black and as white."""

    low: float
    high: float
    said: str

    @classmethod
    def of(cls, channels: Sequence[Array], shown: Array, under_marks: Array) -> Self:
        """An image with air at about -1000 and little below it is taken for a CT."""
        if len(channels) == 3 and channels[0].dtype == np.uint8:
            return cls(0, 255, "")
        values = shown[np.isfinite(shown)].astype(float)
        low, high = np.percentile(values, [0.5, 99.5]) if values.size else (0, 1)
        if len(channels) == 1 and _is_ct(channels[0]):
            typical = np.percentile(np.nan_to_num(under_marks), 75) if under_marks.size else 0
            _, name, width, level = next(each for each in _CT_WINDOWS if typical <= each[0])
            said = f"CT {name} window: width {width}, level {level}"
            return cls(level - width / 2, level + width / 2, said)
        if low == high:
            low, high = values.min(), max(values.max(), values.min() + 1)
        return cls(low, high, f"Image from {low:.4g} (black) to {high:.4g} (white)")

    def source(self, pixels: Array) -> str:
        """`pixels` have their one or three channels last."""
        shares = (np.nan_to_num(pixels.astype(float)) - self.low) / (self.high - self.low)
        shades = np.rint(255 * shares.clip(0, 1)).astype(np.uint8)
        picture = Image.fromarray(shades[..., 0] if shades.shape[-1] == 1 else shades)
        if shades.size < 40_000:
            return _source(picture, "png")
        return _source(picture, "jpeg", quality=92, subsampling=0)


def _is_ct(volume: Array) -> bool:
    sample = volume[tuple(slice(None, None, max(length // 32, 1)) for length in volume.shape)]
    air = np.count_nonzero((sample > -1100) & (sample < _AIR))
    beyond = np.count_nonzero((sample < -1100) & (sample > -1900) | (sample < _LOWEST_PADDING))
    return bool(air > 0.005 * sample.size and air > 4 * beyond)


class Sheet:
    """A clear picture of `size` pixels, for arrays of `shape`. Each voxel keeps its sharp edges.

    `ends` tells, for each axis, at which of its two sides the image itself ends.
    """

    def __init__(self, shape: Sequence[int], size: Sequence[int], ends: Array, line: int) -> None:
        sides = zip(shape, size, strict=True)
        self._rows, self._columns = (((np.arange(n) + 0.5) * m / n).astype(int) for m, n in sides)
        self._pixels: Array = np.zeros(size, np.uint8)
        self._ends, self._line = ends, line
        self._colours = {"#00000000": 0}

    def _enlarged(self, values: Array) -> Array:
        return values.take(self._columns, axis=1).take(self._rows, axis=0)

    def _index(self, colour: str) -> int:
        return self._colours.setdefault(colour, len(self._colours))

    def _painted(self, numbers: Array, colours: Sequence[str]) -> Array:
        """`numbers` count the colours from 1."""
        return self._enlarged(np.array([0, *map(self._index, colours)], np.uint8).take(numbers))

    def fill(self, numbers: Array, colours: Sequence[str]) -> None:
        if numbers.any():
            painted = self._painted(numbers, colours)
            np.copyto(self._pixels, painted, where=painted != 0)

    def outline(
        self, values: Array, numbers: Array, colours: Sequence[str], dashed: bool = False
    ) -> None:
        """A line just inside each area of one value. A dark rim sets it off from bright tissue."""
        if not numbers.any():
            return
        values, step = self._enlarged(values), self._line
        edges: Array = np.zeros(values.shape, bool)
        for own, marks, ends in zip((values, values.T), (edges, edges.T), self._ends, strict=True):
            marks[:step] |= ends[0] & (own[:step] != 0)
            marks[-step:] |= ends[1] & (own[-step:] != 0)
            differs = own[step:] != own[:-step]
            marks[step:] |= differs
            marks[:-step] |= differs
        rows, columns = np.divmod(np.flatnonzero(edges), edges.shape[1])
        found = numbers[self._rows[rows], self._columns[columns]]
        kept = (found != 0) | (self._pixels[rows, columns] == 0)
        if dashed:
            # Bands that slant at an odd angle, so that no straight edge runs along one.
            kept &= (rows * 3 + columns * 5) // (14 * step) % 2 == 0
        indices = np.array([*map(self._index, (_RIM, *colours))], np.uint8)
        self._pixels[rows[kept], columns[kept]] = indices.take(found[kept])

    def hatch(self, where: Array, colour: str) -> None:
        rows, columns = np.arange(len(self._rows))[:, None], np.arange(len(self._columns))
        stripes = (rows + columns) % (8 * self._line) < self._line
        self._pixels[self._enlarged(where) & stripes] = self._index(colour)

    def cross(self, voxel: Sequence[int], colour: str) -> None:
        """Four strokes that point at a voxel, and leave it free."""
        row, column = (
            int(np.searchsorted(own, [index, index + 1]).mean())
            for own, index in zip((self._rows, self._columns), voxel, strict=True)
        )
        near = max(self._pixels.shape) // 36
        for pixels, along, across in ((self._pixels, row, column), (self._pixels.T, column, row)):
            distances = np.abs(np.arange(len(pixels)) - along)
            strokes = (distances >= near) & (distances < 2.5 * near)
            pixels[strokes, max(across - 1, 0) : across + 1] = self._index(colour)

    def source(self) -> str:
        picture = Image.fromarray(self._pixels)
        palette = [ImageColor.getcolor(colour, "RGBA") for colour in self._colours]
        picture.putpalette(np.array(palette, np.uint8).tobytes(), "RGBA")
        return _source(picture, "png", compress_level=4)
