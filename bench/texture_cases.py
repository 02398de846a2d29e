"""Mosaics and volumes of textures that all have the same mean and contrast.

Each kind of texture comes in two sets. The rules for joining clusters were fitted on "design",
and "held out" is only measured.
"""

import functools
import itertools
import json
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy import fft, ndimage

import topovote as tv
from bench.cases import data_folder

Shape = tuple[int, ...]
Texture = Callable[[Shape, np.random.Generator], np.ndarray]
Layout = Callable[[Shape, int, np.random.Generator], np.ndarray]


class Case(NamedTuple):
    image: np.ndarray
    truth: np.ndarray  # numbered from 0
    spacing: tuple[float, ...] | None = None

    @property
    def count(self) -> int:
        return int(self.truth.max()) + 1

    def clicks(self, rng: np.random.Generator) -> np.ndarray:
        """Markers of three clicks in the inner half of each region."""
        markers, step = np.zeros_like(self.truth), 4
        coarse = self.truth[(slice(None, None, step),) * self.truth.ndim]
        for label in range(self.count):
            depth = ndimage.distance_transform_edt(coarse == label)
            places = rng.choice(np.argwhere(depth >= depth.max() / 2), 3)
            markers[tuple(places.T * step)] = label + 1
        return markers


def cells(shape: Shape, count: int, rng: np.random.Generator) -> np.ndarray:
    """Voronoi cells of unequal sizes, with wavy borders."""
    centres = rng.random((1, len(shape)))
    while len(centres) < count:
        draws = rng.random((6, len(shape)))
        room = np.linalg.norm(draws[:, None] - centres, axis=2).min(axis=1)
        centres = np.vstack([centres, draws[room.argmax()]])
    axes = np.ix_(*(np.linspace(0, 1, size, dtype=np.float32) for size in shape))
    waves = [0.02 * np.sin(rng.uniform(10, 30) * along + rng.uniform(0, 6)) for along in axes]
    places = [along + waves[axis - 1] for axis, along in enumerate(axes)]
    least, truth = np.full(shape, np.inf, np.float32), np.zeros(shape, np.uint8)
    for label, centre in enumerate(centres.tolist()):
        distance = sum((along - at) ** 2 for along, at in zip(places, centre, strict=True))
        truth[distance < least] = label
        np.minimum(least, distance, out=least)
    return truth


def bands(shape: Shape, count: int, rng: np.random.Generator) -> np.ndarray:
    """Parallel stripes or slabs, in which a texture may come back."""
    places = np.ix_(*(np.linspace(0, 1, size, endpoint=False) for size in shape))
    along = places[rng.integers(len(shape))] * (count + rng.integers(3))
    return np.broadcast_to(along.astype(np.uint8) % count, shape)


def blocks(shape: Shape, count: int, rng: np.random.Generator) -> np.ndarray:
    """A chequerboard, with the textures in turn."""
    across = max(math.ceil(count ** (1 / len(shape))), rng.integers(2, 7 - len(shape)))
    places = np.ix_(*(np.arange(size) * across // size for size in shape))
    return (rng.permutation(across ** len(shape)) % count).reshape([across] * len(shape))[places]


def rings(shape: Shape, count: int, rng: np.random.Generator) -> np.ndarray:
    places = np.ix_(*(np.linspace(-1, 1, size) for size in shape))
    radius = np.sqrt(sum(along**2 for along in places)) / rng.uniform(0.8, 1)
    return np.digitize(radius, np.linspace(0.1, 1, count)[1:] if count > 2 else [0.6][: count - 1])


def islands(shape: Shape, count: int, rng: np.random.Generator) -> np.ndarray:
    """Small discs or balls in a background."""
    truth, places = np.zeros(shape, np.uint8), np.ix_(*(np.linspace(0, 1, size) for size in shape))
    across = 6 // len(shape)
    for label, cell in enumerate(rng.permutation(across ** len(shape))[: count - 1], 1):
        centre = (np.array(np.unravel_index(cell, [across] * len(shape))) + 0.5) / across
        distance = sum((along - at) ** 2 for along, at in zip(places, centre, strict=True))
        truth[distance < (rng.uniform(0.25, 0.46) / across + 0.03 * (len(shape) - 2)) ** 2] = label
    return truth


def pieces(shape: Shape, count: int, rng: np.random.Generator) -> np.ndarray:
    return cells(shape, 3 * count, rng) % count


def compose(
    textures: Sequence[Texture], truth: np.ndarray, rng: np.random.Generator, noise: float = 0
) -> Case:
    image = np.empty(truth.shape, np.float32)
    for label, box in enumerate(ndimage.find_objects(truth + 1)):
        inside = truth[box] == label
        values = textures[label](inside.shape, rng)[inside].astype(np.float32)
        image[box][inside] = 128 + 35 * (values - values.mean()) / values.std()
    if noise:
        image += noise * rng.standard_normal(truth.shape, np.float32)
    return Case(np.rint(image).clip(0, 255).astype(np.uint8), truth)


def _white(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    return rng.standard_normal(shape, np.float32)


def blurred(*sigmas: float) -> Texture:
    return lambda shape, rng: ndimage.gaussian_filter(_white(shape, rng), sigmas, mode="wrap")


def rippled(*frequency: float, width: float = 0.03) -> Texture:
    """Noise whose waves have about these cycles a pixel."""

    def make(shape: Shape, rng: np.random.Generator) -> np.ndarray:
        axes = np.ix_(*(fft.fftfreq(size).astype(np.float32) for size in shape))
        apart = sum((along - peak) ** 2 for along, peak in zip(axes, frequency, strict=True))
        return fft.ifftn(fft.fftn(_white(shape, rng)) * np.exp(-apart / (2 * width**2))).real

    return make


def grating(*frequency: float) -> Texture:
    def make(shape: Shape, rng: np.random.Generator) -> np.ndarray:
        places = np.indices(shape, np.float32, sparse=True)
        phase = sum(along * cycles for along, cycles in zip(places, frequency, strict=True))
        return np.sin(2 * np.pi * phase) + 0.5 * _white(shape, rng)

    return make


def shaped(texture: Texture, curve: Callable[[np.ndarray], np.ndarray]) -> Texture:
    def make(shape: Shape, rng: np.random.Generator) -> np.ndarray:
        values = texture(shape, rng)
        return curve(values / values.std()) + 0.1 * _white(shape, rng)

    return make


def _spots(values: np.ndarray) -> np.ndarray:
    return values > 1


GENERATED = {
    "design": [
        *(blurred(*sigmas) for sigmas in [(0, 0), (0.3, 2.5), (2.5, 0.3), (1.2, 1.2), (3, 3)]),
        *(rippled(*waves) for waves in [(0.1, 0.1), (0.1, -0.1), (0, 0.2), (0.06, 0)]),
        *(grating(*waves) for waves in [(0.125, 0), (0.03, 0.05), (0.04, 0.11)]),
        shaped(blurred(2, 2), np.sign),
        shaped(blurred(4, 4), np.abs),
        shaped(blurred(3, 3), _spots),
        blurred(0.7, 0.7),
    ],
    "held out": [
        *(blurred(*sigmas) for sigmas in [(0.5, 0.5), (0, 1.5), (4, 0.8), (2, 2), (1, 5)]),
        *(rippled(*waves) for waves in [(0.15, 0.07), (0.05, -0.06), (0.25, 0), (0, 0.09)]),
        *(grating(*waves) for waves in [(0, 0.16), (0.09, -0.09)]),
        shaped(blurred(1, 3), np.sign),
        shaped(blurred(2, 2), np.abs),
        shaped(blurred(1.5, 1.5), _spots),
    ],
}

# The two textures of a pair look alike in every slice, and differ only along the first axis.
PAIRS = {
    "design": [
        (blurred(0, 1, 1), blurred(2.5, 1, 1)),
        (blurred(0, 0, 0), blurred(1.5, 0, 0)),
        (rippled(0.1, 0.1, 0.1), rippled(-0.1, 0.1, 0.1)),
        (blurred(1, 0.4, 2.5), blurred(3, 0.4, 2.5)),
        (shaped(blurred(0.5, 2, 2), np.sign), shaped(blurred(2, 2, 2), np.sign)),
    ],
    "held out": [
        (blurred(0.6, 1.5, 1.5), blurred(1.5, 1.5, 1.5)),
        (blurred(0, 2, 0.5), blurred(4, 2, 0.5)),
        (grating(0, 0, 0.14), grating(0.17, 0, 0.14)),
        (rippled(0.05, 0.2, 0, width=0.06), rippled(0.25, 0.2, 0, width=0.06)),
        (shaped(blurred(1, 1, 1), _spots), shaped(blurred(3, 1, 1), _spots)),
    ],
}


def tiled(photograph: np.ndarray, mode: Literal["symmetric", "wrap"] = "symmetric") -> Texture:
    """Any part of the photograph, endlessly mirrored or repeated."""

    def make(shape: Shape, rng: np.random.Generator) -> np.ndarray:
        rows, columns = (
            np.pad(np.arange(side), (0, side + size), mode)[rng.integers(side) :][:size]
            for side, size in zip(photograph.shape, shape, strict=True)
        )
        return photograph[rows][:, columns]

    return make


def _largest_box(image: np.ndarray, region: np.ndarray) -> np.ndarray:
    """Of the region, in steps of 32 pixels and no larger than a Brodatz scan."""
    step = 32
    coarse = region.reshape(len(region) // step, step, -1, step).all(axis=(1, 3))
    sums = np.pad(coarse.cumsum(axis=0).cumsum(axis=1), (1, 0))
    for high, wide in sorted(itertools.product(range(20, 4, -1), repeat=2), key=math.prod)[::-1]:
        rows = sums[high:] - sums[:-high]
        for top, left in np.argwhere(rows[:, wide:] - rows[:, :-wide] == high * wide) * step:
            return image[top : top + high * step, left : left + wide * step]
    raise ValueError("the region is too small")


@functools.cache
def photographs() -> dict[str, list[np.ndarray]]:
    """Cut from the stored mosaics. Every third Brodatz number is held out, with scikit-image's."""
    from skimage import data

    boxes: dict[int, np.ndarray] = {}
    for path in sorted(data_folder("mosaics").glob("*_seeds.json")):
        name = path.name.removesuffix("_seeds.json")
        image, regions = (
            tv.io.read(path.with_name(f"{name}{end}.png")).array for end in ("", "_labels")
        )
        for region, number in enumerate(json.loads(path.read_text())["brodatz"]):
            box = _largest_box(image, regions == region)
            boxes[number] = max(box, boxes.get(number, box), key=np.size)
    held_out = [box for number, box in sorted(boxes.items()) if number % 3 == 0]
    design = [box for number, box in sorted(boxes.items()) if number % 3]
    held_out += [data.brick(), data.grass(), data.gravel()]
    return {"design": design, "held out": held_out}


def mosaics(
    textures: Sequence[Texture],
    side: int,
    counts: Sequence[int],
    noise: float = 0,
    seed: int = 0,
    layout: Layout = cells,
) -> Iterator[Case]:
    for number, count in enumerate(counts):
        rng = np.random.default_rng([seed, side, number])
        chosen = rng.choice(len(textures), count, replace=False)
        truth = layout((side, side), count, rng).astype(np.uint8)
        yield compose([textures[each] for each in chosen], truth, rng, noise)


def volumes(
    kind: str, shape: Shape, counts: Sequence[int], seed: int = 0, layout: Layout = cells
) -> Iterator[Case]:
    for number, count in enumerate(counts):
        rng = np.random.default_rng([seed, *shape, number])
        textures = [each for pair in rng.permutation(5) for each in PAIRS[kind][pair]]
        yield compose(textures[:count], layout(shape, count, rng).astype(np.uint8), rng)
