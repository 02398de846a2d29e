"""The grid of patches on which seeds are found."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from topovote.texture._codes import Codes

MAX_PATCHES = 1 << 17


@dataclass(frozen=True)
class Patches:
    """Near-square patches that cover the image, in row order."""

    shape: tuple[int, int]
    centres: NDArray[np.intp]
    counts: NDArray[np.uint32]

    def __len__(self) -> int:
        return len(self.centres)


def default_patch_size(shape: tuple[int, ...], n_classes: int) -> int:
    """About 64 patches a side; fewer in a small image, but enough for each class."""
    side = math.sqrt(math.prod(shape))
    roomy = min(math.sqrt(side) / 2, side / math.sqrt(100 * n_classes))
    return max(2, round(max(side / 64, roomy)), math.ceil(max(shape) / 4096))


def cut_patches(codes: Codes, size: int) -> Patches:
    height, width = codes.grey.shape
    shape = max(1, height // size), max(1, width // size)
    if math.prod(shape) > MAX_PATCHES:
        raise ValueError(
            f"patch_size={size} gives {math.prod(shape)} patches; the limit is {MAX_PATCHES}"
        )
    places = np.indices(shape).reshape(2, -1).T
    starts, stops = (corner * (height, width) // shape for corner in (places, places + 1))
    return Patches(shape, (starts + stops) // 2, codes.histograms(starts, stops))


def neighbourhood_sum(grid: NDArray[Any], centre: int = 1) -> NDArray[Any]:
    """Sum over 3 x 3 patches, with weights (1, centre, 1) along each of the last two axes."""
    for _ in range(2):
        total = grid * centre
        total[..., 1:] += grid[..., :-1]
        total[..., :-1] += grid[..., 1:]
        total[..., 0] += grid[..., 0]
        total[..., -1] += grid[..., -1]
        grid = total.swapaxes(-1, -2)
    return grid
