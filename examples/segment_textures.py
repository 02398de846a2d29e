"""Segments a mosaic several times without seeds, matches the runs' labels, and fuses them.

Give a file name to save the mosaic, for trying `topovote segment`.
"""

import sys

import numpy as np
from skimage import data

import topovote as tv


def mosaic() -> tuple[np.ndarray, np.ndarray]:
    """Gravel in a disc, between bricks and grass. The photographs come with scikit-image."""
    rows, columns = np.indices((512, 512))
    truth = np.where(np.hypot(rows - 256, columns - 256) < 140, 3, 1 + (rows > columns))
    return np.choose(truth - 1, [data.brick(), data.grass(), data.gravel()]), truth


if __name__ == "__main__":
    image, truth = mosaic()
    runs = [tv.texture.segment(image, n_classes=3, rng=seed) for seed in range(5)]
    # Each run numbers its classes in its own way.
    matched = [tv.metrics.match_labels(run, runs[0]) for run in runs]
    fused = tv.hybrid_vote(matched, radius=16, kind="labels")
    print("runs: ", *(f"{tv.metrics.weighted_dice(run, truth):.3f}" for run in runs))
    print(f"fused: {tv.metrics.weighted_dice(fused, truth):.3f}")
    if len(sys.argv) > 1:
        tv.io.write(sys.argv[1], image)
