"""A radius as people give it for files, which may be in millimetres."""

import math
import re
from dataclasses import dataclass
from typing import Any

from topovote._errors import InputError, Option, OptionError
from topovote._fusion.options import OPTIONS, PerCase


def numbers(text: str) -> tuple[float, ...]:
    """Numbers from 0 up, with commas between."""
    if not re.fullmatch(r"(?:\s*(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\s*(?:,(?!$)|$))+", text):
        raise OptionError(f"{text!r} is not a list of numbers from 0 up, such as 1,2.5,1")
    values = tuple(map(float, text.split(",")))
    if not all(map(math.isfinite, values)):
        raise OptionError(f"{text!r} holds a number that is too large")
    return values


@dataclass(frozen=True)
class Radius(PerCase):
    """One length, or one per axis, in pixels or millimetres."""

    lengths: tuple[float, ...]
    millimetres: bool = False

    @classmethod
    def of(cls, given: Any) -> "Radius":
        """From what a vote takes, or from text such as ``10,10,2`` or ``5mm``."""
        if isinstance(given, Radius):
            return given
        if not isinstance(given, str):
            pixels = OPTIONS["radius"].check("radius", given)
            return cls(pixels if isinstance(pixels, tuple) else (pixels,))
        millimetres = given.strip().lower().endswith("mm")
        lengths = numbers(given.lower().replace("mm", "") if millimetres else given)
        if not millimetres and not all(length.is_integer() for length in lengths):
            raise OptionError(
                f"{given!r}: pixels are whole numbers; for millimetres write {given}mm"
            )
        return cls(lengths, millimetres)

    def __str__(self) -> str:
        unit = "mm" if self.millimetres else ""
        return ",".join(f"{length:.12g}" for length in self.lengths) + unit

    @property
    def uses_spacing(self) -> bool:
        return self.millimetres

    def pixels(self, ndim: int, spacing: tuple[float, ...] | None) -> tuple[int, ...]:
        lengths = self.lengths * ndim if len(self.lengths) == 1 else self.lengths
        if len(lengths) != ndim:
            counts = f" has {len(lengths)} values, but the masks have {ndim} axes"
            raise InputError(Option("radius"), counts)
        if not self.millimetres:
            return tuple(int(length) for length in lengths)
        if spacing is None or len(spacing) != ndim:
            advice = f"a radius in mm needs {ndim} voxel sizes; give them with "
            raise InputError(advice, Option("spacing"))
        return tuple(int(mm / step + 0.5) for mm, step in zip(lengths, spacing, strict=True))
