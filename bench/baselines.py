"""What a careful user would write without topovote."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import cv2
import numpy as np

from bench.cases import Array

_FLOAT32_TIE = 1e-5


def _opencv_scores(masses: Array | list[Array], radius: int) -> tuple[Array, Array]:
    """Local scores and areas, from one box filter per pair and one per member.

    With x = sum |a - b|, 1 - J is 2x / (area_a + area_b + x). No loop allocates, and the
    pairs are shared among the cores, because a box filter by itself leaves most of them idle.
    """

    def box(image: Array, out: Array) -> None:
        size = (2 * radius + 1,) * 2
        cv2.boxFilter(image, cv2.CV_32F, size, out, normalize=False, borderType=cv2.BORDER_CONSTANT)

    n, shape = len(masses), masses[0].shape
    areas = np.empty((n, *shape), np.float32)
    scores = np.full((n, *shape), n, np.float32)
    locks = [threading.Lock() for _ in range(n)]
    pairs, cores = list(combinations(range(n), 2)), cv2.getNumThreads()

    def measure(k: int) -> None:
        box(masses[k], areas[k])
        areas[k] += 1e-20  # so that empty against empty is 0 / tiny, with no test per pair

    def compare(core: int) -> None:
        difference = np.empty_like(masses[0])
        x, total = np.empty((2, *shape), np.float32)
        for i, k in pairs[core * len(pairs) // cores : (core + 1) * len(pairs) // cores]:
            box(cv2.absdiff(masses[i], masses[k], difference), x)
            cv2.add(cv2.add(areas[i], areas[k], total), x, total)
            cv2.divide(x, total, x, scale=2)
            for member in (i, k):
                with locks[member]:
                    scores[member] -= x

    with ThreadPoolExecutor(cores) as pool:
        list(pool.map(measure, range(n)))
        list(pool.map(compare, range(cores)))
    return scores, areas


def opencv_topological(masks: Array, radius: int) -> Array:
    """The local topological vote of bool masks."""
    scores, areas = _opencv_scores(masks.view(np.uint8), radius)
    bar = scores.max(axis=0) - _FLOAT32_TIE
    best = np.zeros_like(bar)
    for score, rank, mask in zip(scores, areas, masks, strict=True):
        rank *= 2  # the area breaks ties first; the value at the pixel is the lowest bit
        rank += mask
        np.maximum(best, rank, out=best, where=score >= bar)
    return (best.astype(np.int32) & 1).astype(bool)


def opencv_hybrid(probabilities: Array, radius: int) -> Array:
    """The local hybrid vote of float32 probabilities, at threshold 2."""
    # Saturating to 16 bits clips and rounds the ramp in one pass.
    gain = 65535 / 0.6
    masses = [cv2.addWeighted(p, gain, p, 0, -0.2 * gain, dtype=cv2.CV_16U) for p in probabilities]
    scores, _ = _opencv_scores(masses, radius)
    voters = scores >= len(scores) / 2 - _FLOAT32_TIE
    voters |= ~voters.any(axis=0)
    return probabilities.sum(axis=0, where=voters) >= 0.5 * voters.sum(axis=0, dtype=np.uint8)


def packbits_topological(masks: Array) -> Array:
    """The whole-image topological vote of bool masks whose size is a multiple of 64."""
    n = len(masks)
    words = np.packbits(masks.reshape(n, -1), axis=1).view(np.uint64)
    overlap = np.empty((n, n))
    for k in range(n):
        counts = np.bitwise_count(words[k] & words[k:]).sum(axis=1, dtype=np.uint32)
        overlap[k, k:] = overlap[k:, k] = counts
    union = overlap.diagonal() + overlap.diagonal()[:, None] - overlap
    jaccard = np.divide(overlap, union, out=np.ones((n, n)), where=union > 0)
    return masks[jaccard.sum(axis=0).argmax()].copy()


def numpy_majority(masks: Array) -> Array:
    return masks.view(np.uint8).sum(axis=0, dtype=np.uint8) >= (len(masks) + 1) // 2


def numpy_mean(probabilities: Array) -> Array:
    return probabilities.mean(axis=0) >= 0.5
