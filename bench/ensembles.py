"""Small ensembles of 3 or 4 members with labelled cases, drawn from the real data.

Each family has two parts, which share no case: "design" is for working on `tune`, and "check" is
for measuring it afterwards.
"""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import ndimage

from bench import cases
from bench.cases import Array

Case = tuple[Array, Array]
Random = np.random.Generator
PARTS = ("design", "check")
_MOST_CASES = 50


def _volume(path: Path) -> Array:
    import nibabel

    return np.asanyarray(nibabel.load(path).dataobj).astype(np.uint8)


@functools.cache
def _raters(name: str) -> list[Array]:
    """Per case, the bool masks of all raters."""
    folders = sorted(cases.data_folder(name).iterdir())
    read = _volume if name == "lidc" else lambda path: cases._grey(path)[::2, ::2] > 127
    files = zip(*(sorted(folder.iterdir()) for folder in folders), strict=True)
    return [np.array([read(path) != 0 for path in case]) for case in files]


@functools.cache
def _slices() -> list[Array]:
    """Six algorithms' label maps of each third slice through a glioma."""
    maps = np.array([each.astype(np.uint8) for each in cases.brats()])[:, 40:200, 40:200]
    return [each for each in np.moveaxis(maps, 3, 0)[::3] if each.any(axis=(1, 2)).all()]


def _some(pool: list, part: str, rng: Random) -> list:
    own = pool[PARTS.index(part) :: 2]
    return [own[k] for k in rng.permutation(len(own))[:_MOST_CASES]]


def _cropped(masks: Array, truth: Array, rng: Random) -> Case:
    sides = [int(n * rng.uniform(0.6, 1)) for n in truth.shape]
    starts = [rng.integers(n - side + 1) for n, side in zip(truth.shape, sides, strict=True)]
    box = tuple(slice(start, start + side) for start, side in zip(starts, sides, strict=True))
    return masks[:, *box].copy(), truth[box].copy()


def _models(name: str, part: str, rng: Random) -> list[Case]:
    maps, truths = cases.salt() if name == "salt" else cases.drive(name)
    members = rng.choice(maps.shape[1], rng.integers(3, 5), replace=False)
    usable = [k for k, truth in enumerate(truths) if truth.mean() > 0.02]
    return [_cropped(maps[k, members], truths[k], rng) for k in _some(usable, part, rng)]


def _one_as_truth(pool: list[Array], part: str, rng: Random) -> list[Case]:
    truth, *members = rng.permutation(len(pool[0]))[: rng.integers(4, 6)]
    return [(masks[members], masks[truth]) for masks in _some(pool, part, rng)]


def _blurred(drawn: list[Case], rng: Random) -> list[Case]:
    sigmas = rng.uniform(0.7, 2, len(drawn[0][0]))
    return [
        (np.array([*map(ndimage.gaussian_filter, masks * np.uint8(255), sigmas)]), truth)
        for masks, truth in drawn
    ]


def _distorted(drawn: list[Case], rng: Random) -> list[Case]:
    """Each member gets a gamma, and may be made binary, compressed, or given a floor or border."""
    for member in range(len(drawn[0][0])):
        curve, fault = np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.7)), rng.integers(5)
        if fault == 0:
            curve = curve > rng.uniform(0.2, 0.8)
        low = rng.uniform(0.1, 0.45) if fault in (1, 2) else 0
        high = rng.uniform(0.55, 0.8) if fault in (2, 3) else 1
        table = np.rint(255 * (low + (high - low) * curve)).astype(np.uint8)
        for masks, _ in drawn:
            masks[member] = table[masks[member]]
            if fault == 4:
                masks[member, :2] = masks[member, :, :2] = 255
    return drawn


# For each family, the members' kind and a way to draw its cases.
FAMILIES: dict[str, tuple[str, Callable[[str, Random], list[Case]]]] = {
    "published": ("probabilities", functools.partial(_models, "drive_published")),
    "published, distorted": (
        "probabilities",
        lambda part, rng: _distorted(_models("drive_published", part, rng), rng),
    ),
    "U-Nets, distorted": (
        "probabilities",
        lambda part, rng: _distorted(_models("drive_unets", part, rng), rng),
    ),
    "salt, distorted": (
        "probabilities",
        lambda part, rng: _distorted(_models("salt", part, rng), rng),
    ),
    "cfos, distorted": (
        "probabilities",
        lambda part, rng: _distorted(_blurred(_one_as_truth(_raters("cfos"), part, rng), rng), rng),
    ),
    "lidc, distorted": (
        "probabilities",
        lambda part, rng: _distorted(_blurred(_one_as_truth(_raters("lidc"), part, rng), rng), rng),
    ),
    "U-Nets": ("probabilities", functools.partial(_models, "drive_unets")),
    "salt": ("probabilities", functools.partial(_models, "salt")),
    "cfos": ("binary", lambda part, rng: _one_as_truth(_raters("cfos"), part, rng)),
    "lidc": ("binary", lambda part, rng: _one_as_truth(_raters("lidc"), part, rng)),
    "glioma": ("labels", lambda part, rng: _one_as_truth(_slices(), part, rng)),
}


def draw(family: str, part: str, trial: int) -> tuple[list[Case], list[Case]]:
    """Cases to tune on (2, 3, 5 or up to 15, by turns), and cases to score."""
    rng = np.random.default_rng([list(FAMILIES).index(family), PARTS.index(part), trial])
    drawn = FAMILIES[family][1](part, rng)
    count = min((2, 3, 5, 15)[trial % 4], len(drawn) // 2)
    return drawn[:count], drawn[count:]
