"""The members from which release 0.1.0 made the files in this folder."""

from pathlib import Path

import numpy as np

import topovote as tv

NAMES = ("sure", "faint", "lost")
CASES = 6


def case(number, content):
    """The members and the truth. They use no random numbers, which NumPy may change."""
    y, x = np.ogrid[:24, :32]

    def away(shift):
        return np.hypot(y - 11 - number % 3, x - 14 - shift - number % 2)

    if content == "labels":
        shapes = (0, 9), (1, 7), (3, 7), (0, 9)
        maps = [(away(s) < radius) * np.uint8(1) + (away(s) < 4) for s, radius in shapes]
        return maps[:3], maps[3]
    shades = [top / (1 + np.exp(away(s) - 7)) for s, top in ((0, 255), (1, 150), (12, 255))]
    return [np.rint(each).astype("u1") for each in shades], (away(0) < 7) * np.uint8(255)


def write_folders(content):
    for number in range(CASES):
        members, truth = case(number, content)
        for name, pixels in zip((*NAMES, "truth"), (*members, truth), strict=True):
            tv.io.write(Path(name, f"case{number}.npy"), pixels)
