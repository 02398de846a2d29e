"""Where a GeoTIFF lies on the ground: https://docs.ogc.org/is/19-008r4/19-008r4.html."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from topovote.io._image import Array
from topovote.io._lattice import TOLERANCE, corners

_SCALE, _TIE_POINTS, _TRANSFORM, _KEYS = 33550, 33922, 34264, 34735
_TAGS = (_SCALE, _TIE_POINTS, _TRANSFORM, _KEYS, 34736, 34737)
_RASTER_TYPE, _PIXEL_IS_POINT = 1025, 2
_PROJECTED, _GEOGRAPHIC, _USER_DEFINED = 3072, 2048, 32767


@dataclass(frozen=True, eq=False)
class Geo:
    """The tags to write back, the EPSG code if any, and the map from (column, row, 1) to (x, y)."""

    tags: tuple[tuple[Any, ...], ...]
    system: int | None
    transform: Array | None
    size: tuple[int, int]

    @classmethod
    def of(cls, page: Any) -> Self | None:
        found = {code: page.tags[code] for code in _TAGS if code in page.tags}
        if not found:
            return None
        values = {code: tag.value for code, tag in found.items()}
        entries = np.reshape(values.get(_KEYS, ()), (-1, 4))[1:].tolist()
        keys = {key: value for key, location, _, value in entries if not location}
        transform = None
        if _TRANSFORM in values:
            transform = np.reshape(values[_TRANSFORM], (4, 4))[:2, [0, 1, 3]]
        elif _SCALE in values and _TIE_POINTS in values:
            (width, height, *_), (column, row, _, x, y, *_) = values[_SCALE], values[_TIE_POINTS]
            transform = np.array([[width, 0, x - column * width], [0, -height, y + row * height]])
        if transform is not None and keys.get(_RASTER_TYPE) == _PIXEL_IS_POINT:
            transform[:, 2] -= transform[:, :2].sum(axis=1) / 2
        system = keys.get(_PROJECTED, keys.get(_GEOGRAPHIC))
        tags = tuple(
            (
                code,
                tag.dtype,
                tag.count,
                tag.value.encode() if isinstance(tag.value, str) else tag.value,
                True,
            )
            for code, tag in found.items()
        )
        size = page.imagewidth, page.imagelength
        return cls(tags, None if system == _USER_DEFINED else system, transform, size)

    def difference(self, other: Self) -> str | None:
        """Why `other` is not on this grid, if it is not."""
        if self.system and other.system and self.system != other.system:
            return f"the coordinates are EPSG:{other.system} against EPSG:{self.system}"
        if self.transform is None or other.transform is None:
            return None
        error = np.linalg.pinv(self.transform[:, :2]) @ (other.transform - self.transform)
        ends = corners(self.size)[[0, 1, 3]] + [[0.5], [0.5], [0]]
        if np.abs(error[:, :2] @ ends[:2]).max() > TOLERANCE:
            theirs, ours = (
                each.transform[:, :2].T.tolist()
                for each in (other, self)
                if each.transform is not None
            )
            return f"the steps from pixel to pixel are {theirs} against {ours}"
        shift = np.abs(error @ ends).max()
        return f"the origin is shifted by {round(shift, 2):g} pixels" if shift > TOLERANCE else None
