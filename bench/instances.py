"""Instance fusion: accuracy on real nuclei, and time and memory beside scikit-image's `label`."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from skimage.measure import label

import topovote as tv
from bench.cases import Array, data_folder
from bench.measure import Line, measure_once, report, side_by_side

_THREE = ["neoanarika", "peter0749_a", "peter0749_resunet"]
_MOST_TIMES_LABEL = 3


def crowded_cells(
    shape: tuple[int, ...] = (4096, 4096), objects: int = 50_000, members: int = 5, seed: int = 0
) -> list[Array]:
    """int32 masks of about `objects` round cells, many of which touch.

    Each member moves and resizes every cell a little, misses 3% of them, splits 3%, merges 3%
    with a neighbour, and gives them ids of its own.
    """
    rng = np.random.default_rng(seed)
    axes = len(shape)
    pitch = (np.prod(shape) / objects) ** (1 / axes)
    grid = np.ceil(np.array(shape) / pitch).astype(int)
    sites = np.indices(tuple(grid)).reshape(axes, -1).T
    count = len(sites)
    centres = (sites + rng.uniform(0.3, 0.7, sites.shape)) * shape / grid
    radii = pitch * rng.uniform(0.3, 0.5, count)
    reach = int(0.6 * pitch) + 1
    offsets = np.indices((2 * reach + 1,) * axes).reshape(axes, -1).T - reach
    # Far offsets are drawn first, so a pixel goes to the nearest cell that covers it.
    offsets = offsets[np.argsort(-np.sum(offsets**2, axis=1), kind="stable")]

    masks = []
    for _ in range(members):
        own_centres = np.rint(centres + rng.normal(0, 0.04 * pitch, sites.shape)).astype(int)
        own_radii = radii * rng.uniform(0.9, 1.1, count)
        ids, spare_ids = rng.permutation(2 * count).reshape(2, count) + 1
        missed, split, merged = rng.random((3, count)) < 0.03
        ids = np.where(merged, np.roll(ids, 1), ids)
        other_halves = np.where(split, spare_ids, ids)
        mask = np.zeros(shape, np.int32)
        for offset in offsets:
            at = own_centres + offset
            drawn = ~missed & (own_radii >= np.linalg.norm(offset))
            drawn &= np.all((at >= 0) & (at < shape), axis=1)
            mask[tuple(at[drawn].T)] = (ids if offset[0] < 0 else other_halves)[drawn]
        masks.append(mask)
    return masks


def _scores(masks: list[Array], truths: list[Array]) -> tuple[float, float]:
    """The means of the object F1 and of the mean precision."""
    f1, precision = (
        float(np.mean(list(map(metric, masks, truths))))
        for metric in (tv.metrics.object_f1, tv.metrics.mean_precision)
    )
    return f1, precision


def _fuse_all(members: list[list[Array]]) -> list[Array]:
    return [tv.consensus_vote(case, kind="instances") for case in zip(*members, strict=True)]


def accuracy() -> Iterator[Line]:
    """The constants were chosen on the images at even places, and the others held out."""
    masks = {
        folder.name: [tv.io.read(path).array for path in sorted(folder.iterdir())]
        for folder in sorted(data_folder("nuclei").iterdir())
    }
    truths = masks.pop("truth")
    alone = {name: _scores(own, truths) for name, own in masks.items()}
    five = [*_THREE, "mariosfourn", "ommmmooooo"]
    for names, target in ((_THREE, 0.47), (five, 0.44), (list(masks), 0.35)):
        fused = measure_once(partial(_fuse_all, [masks[name] for name in names]))
        f1, precision = _scores(fused.result, truths)
        held_out = _scores(fused.result[1::2], truths[1::2])
        members = np.array([alone[name] for name in names])
        yield Line(
            f"nuclei, {len(names)} members: F1 / mean precision",
            fused,
            "average member {:.3f} / {:.3f}, ".format(*members.mean(axis=0))
            + "best {:.3f} / {:.3f}".format(*members.max(axis=0)),
            "{:.3f} / {:.3f}; held out {:.3f} / {:.3f}".format(f1, precision, *held_out),
            f">= {target}",
            precision >= target,
        )


def speed() -> Iterator[Line]:
    for shape in ((4096, 4096), (256, 256, 256)):
        masks = crowded_cells(shape)
        vote = partial(tv.consensus_vote, masks, kind="instances", threads=1)
        ours, theirs = side_by_side(vote, partial(label, masks[0]))
        ratio = ours.seconds / theirs.seconds
        yield Line(
            f"5 members x {shape}, 50,000 objects, one thread",
            ours,
            f"label on one member: {theirs}",
            f"{ratio:.1f}x its time",
            f"<= {_MOST_TIMES_LABEL}x",
            ratio <= _MOST_TIMES_LABEL,
        )


if __name__ == "__main__":
    report({"accuracy": accuracy, "speed": speed}, __doc__)
