"""Draws examples/masks/ and examples/truth.png: seven imperfect tracings of a vessel tree.

Six members follow the tree but for patches of their own, where they give only specks. The seventh
has failed outright. This is where a local vote shines: the right members agree with each other,
and the wrong ones do not.
"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

SIDE = 256
HERE = Path(__file__).parent

Stroke = tuple[np.ndarray, float]  # points (x, y) and a width


def branch(rng: np.random.Generator, start: np.ndarray, angle: float, depth: int) -> list[Stroke]:
    angles = angle + np.cumsum(rng.normal(0, 0.1, 12))
    step = 4.9 * 0.83**depth
    steps = step * np.column_stack([np.cos(angles), np.sin(angles)])
    points = np.vstack([start, start + np.cumsum(steps, axis=0)])
    strokes = [(points, 8 * 0.74**depth)]
    for side in (-1, 1) if depth < 5 else ():
        strokes += branch(rng, points[-1], angles[-1] + side * rng.uniform(0.35, 0.75), depth + 1)
    return strokes


def draw(strokes: list[Stroke], scale: int = 4) -> np.ndarray:
    picture = Image.new("L", (SIDE * scale,) * 2)
    for points, width in strokes:
        line = (points * scale).ravel().tolist()
        ImageDraw.Draw(picture).line(line, 255, round(width * scale), joint="curve")
    return np.asarray(picture.reduce(scale)) > 127


def smooth_noise(rng: np.random.Generator, sigma: float) -> np.ndarray:
    field = ndimage.gaussian_filter(rng.standard_normal((SIDE, SIDE)), sigma, mode="wrap")
    return (field - field.mean()) / field.std()


def tracing(rng: np.random.Generator, tree: list[Stroke]) -> np.ndarray:
    shifts = [0.3 * smooth_noise(rng, 10) for _ in range(2)]
    mask = ndimage.map_coordinates(1.0 * draw(tree), np.mgrid[:SIDE, :SIDE] + shifts, order=1) > 0.5
    trouble = smooth_noise(rng, 20) > 0.45
    return np.where(trouble, smooth_noise(rng, 2.5) > 1.6, mask)


def make(seed: int = 0) -> tuple[list[np.ndarray], np.ndarray]:
    rng = np.random.default_rng(seed)
    tree = branch(rng, np.array([SIDE / 2, SIDE - 8.0]), -np.pi / 2, 0)
    return [*(tracing(rng, tree) for _ in range(6)), smooth_noise(rng, 12) > 0.9], draw(tree)


if __name__ == "__main__":
    members, truth = make()
    (HERE / "masks").mkdir(exist_ok=True)
    for number, member in enumerate(members, 1):
        Image.fromarray(member * np.uint8(255)).save(
            HERE / f"masks/member{number}.png", optimize=True
        )
    Image.fromarray(truth * np.uint8(255)).save(HERE / "truth.png", optimize=True)
