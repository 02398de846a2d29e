"""The rows of the matrix: seeded ensembles of every kind."""

import functools
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.cases import Array

SMALL_PIXELS = 128 * 128
LARGE_VALUES = 24_000_000  # members x pixels, so that all large rows take about as long to read
CLASSES = 4
VOID = 255
_DECLARED: dict[str, dict[str, Any]] = {
    "classes": {"class_axis": 0},
    "class logits": {"class_axis": 0, "logits": True},
    "logits": {"logits": True},
    "multilabel": {"class_axis": 0, "kind": "multilabel"},
    "uint8 probabilities": {"kind": "probabilities"},
    "instances": {"kind": "instances"},
    "abstaining": {"abstain": VOID},
}


@dataclass(frozen=True)
class Input:
    pattern: str  # threads (thin curves), blobs or noise
    kind: str
    axes: int
    members: int
    size: str

    def __str__(self) -> str:
        return f"{self.size} {self.axes}D {self.pattern}, {self.members} x {self.kind}"

    @property
    def options(self) -> dict[str, Any]:
        if self.kind in _DECLARED:
            return _DECLARED[self.kind]
        return {"kind": "labels"} if self.pattern == "noise" and "labels" in self.kind else {}

    def make(self) -> Array:
        large = LARGE_VALUES // self.members // (CLASSES if "class_axis" in self.options else 1)
        pixels = SMALL_PIXELS if self.size == "small" else large
        shape = (round(pixels ** (1 / self.axes)),) * self.axes
        logits = _logits(self.pattern, shape, self.members)
        if self.kind == "bool":
            return logits > 0
        if self.kind == "0/255":
            return (logits > 0) * np.uint8(255)
        if "labels" in self.kind:
            count, dtype = (100, np.uint8) if self.kind == "100 labels" else (3, np.int64)
            ids = 2 * np.abs(_smooth(shape, 20, seed=1)) + np.abs(logits) * (
                self.pattern == "noise"
            )
            return (logits > 0) * (1 + (ids * count / 4).astype(dtype) % count)
        if self.kind == "instances":
            from scipy import ndimage

            return np.array([ndimage.label(own > 0)[0] for own in logits])
        if self.kind == "abstaining":
            masks = (logits > 0).astype(np.uint8)
            masks[::3, : shape[0] // 4] = VOID
            return masks
        if "class_axis" in self.options:
            turned = [np.roll(logits, 7 * c, axis=-1) for c in range(1, CLASSES)]
            logits = np.stack([np.zeros_like(logits), *turned], axis=1)
        if "logits" in self.options:
            return logits
        odds = np.exp(logits.clip(-30, 30))
        if self.kind == "classes":
            return odds / odds.sum(axis=1, keepdims=True)
        probabilities = odds / (1 + odds)
        return np.uint8(255 * probabilities + 0.5) if "uint8" in self.kind else probabilities


def _smooth(shape: tuple[int, ...], sigma: float, seed: int) -> Array:
    from scipy import fft, ndimage

    spectrum = fft.rfftn(np.random.default_rng(seed).standard_normal(shape, np.float32))
    field = fft.irfftn(
        ndimage.fourier_gaussian(spectrum, min(sigma, shape[0] / 8), shape[-1]), shape
    )
    return (field - field.mean()) / field.std()


@functools.lru_cache(maxsize=2)
def _logits(pattern: str, shape: tuple[int, ...], members: int) -> Array:
    rng = np.random.default_rng(0)
    if pattern == "noise":
        return 2 * rng.standard_normal((members, *shape), np.float32)
    common, error = _smooth(shape, 16, seed=2), _smooth(shape, 3, seed=3)
    axes = tuple(range(len(shape)))
    errors = np.array([np.roll(error, rng.integers(0, shape), axes) for _ in range(members)])
    if pattern == "threads":
        return 60 * (0.07 - np.abs(common + 0.015 * errors))
    return 20 * (common + 0.05 * errors - 0.8)


KINDS = ("bool", "0/255", "100 labels", "int64 labels", "float32", *_DECLARED)
INPUTS = [
    Input(pattern, kind, axes, members, size)
    for size, axes, pattern, members, kind in itertools.product(
        ("small", "large"), (2, 3), ("threads", "blobs", "noise"), (3, 15, 100), KINDS
    )
]
