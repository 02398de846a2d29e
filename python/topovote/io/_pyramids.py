"""The levels of a pyramid. Each is every second pixel of the last, so no label is invented."""

from collections.abc import Sequence

TILE = 512


def level_shapes(
    shape: Sequence[int], axes: Sequence[int], count: int | None = None
) -> list[tuple[int, ...]]:
    """Halves `axes` until one tile holds them, or until there are `count` levels."""
    shapes = [tuple(shape)]
    while len(shapes) < count if count else max(shapes[-1][axis] for axis in axes) > TILE:
        shapes.append(tuple(-(-n // 2) if a in axes else n for a, n in enumerate(shapes[-1])))
    return shapes


def halving(larger: Sequence[int], smaller: Sequence[int]) -> tuple[slice, ...]:
    """The index that makes one level from the one before, given their shapes."""
    return tuple(slice(None, None, 1 + (a != b)) for a, b in zip(larger, smaller, strict=True))
