"""Inputs for the benchmarks: seeded ones, and real ones from the folder $TOPOVOTE_DATA."""

import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import topovote as tv

Array = NDArray[Any]

# The real ensembles that can be scored, and their kinds. In lidc and cfos the members are raters.
WITH_TRUTH = {
    **dict.fromkeys(("salt", "drive_unets", "drive_published"), "probabilities"),
    **dict.fromkeys(("change_dsifn", "change_levir", "coco_crowd", "dibco"), "binary"),
    **dict.fromkeys(("segthor", "brain_forests", "atlas_hippocampus", "atlas_mouse"), "labels"),
    **dict.fromkeys(("lidc", "cfos"), "binary"),
    "nuclei": "instances",
}


class MissingData(Exception):
    """A benchmark that raises this is skipped."""


def data_folder(name: str) -> Path:
    root = os.environ.get("TOPOVOTE_DATA")
    if not root or not (Path(root) / name).is_dir():
        raise MissingData(f"needs {name} under $TOPOVOTE_DATA")
    return Path(root) / name


def _grey(path: Path) -> Array:
    from PIL import Image

    with Image.open(path) as picture:
        return np.asarray(picture.convert("L"))


@functools.cache
def drive(name: str) -> tuple[Array, Array]:
    """uint8 probabilities (case, member, 584, 565) and bool truths, of a DRIVE ensemble."""
    folder = data_folder(name)
    members = [f for f in sorted(folder.iterdir()) if f.is_dir()]
    members = [f for f in members if f.name not in ("images", "truth")]
    maps = np.array([[_grey(file) for file in sorted(f.iterdir())] for f in members])
    truths = np.array([_grey(file) for file in sorted((folder / "truth").iterdir())])
    return maps.swapaxes(0, 1), truths > 127


@functools.cache
def salt() -> tuple[Array, Array]:
    """uint8 probabilities (1000, 10, 101, 101) and bool truths."""
    folder = data_folder("salt")
    maps = [np.load(file)["maps"] for file in sorted(folder.glob("fold*.npz"))]
    return np.stack(maps, axis=1), np.load(folder / "truth.npz")["maps"]


def labelled(name: str) -> Iterator[tuple[Array, Array]]:
    """The stacked members and the truth of each case. Each rater in turn is the others' truth."""
    if name == "salt":
        maps, truths = salt()
        yield from zip(maps, truths != 0, strict=True)
        return
    root, kind = data_folder(name), WITH_TRUTH[name]
    parent = root / "labels" if name.startswith("atlas") else root
    folders = [each for each in sorted(parent.iterdir()) if each.name not in ("truth", "images")]
    for index, paths in enumerate(zip(*(sorted(each.iterdir()) for each in folders), strict=True)):
        true = sorted((root / "truth").iterdir())[index] if (root / "truth").exists() else None
        read = tv.io.read_members(paths, truth=true, kind=kind)
        masks = np.array(read.masks, {"binary": bool, "labels": np.uint8}.get(kind))
        if read.truth is not None:
            yield masks, np.asarray(read.truth, masks.dtype if kind == "labels" else None)
        else:
            yield from ((np.delete(masks, k, 0), masks[k]) for k in range(len(masks)))


def brats(name: str = "six_algorithms") -> list[Array]:
    """240 x 240 x 155 label maps as stored: Fortran order, mixed dtypes."""
    import nibabel

    files = sorted(data_folder(f"brats/{name}").glob("*.nii.gz"))
    return [np.asanyarray(nibabel.load(file).dataobj) for file in files]


def vessels(side: int = 2048, *, soft: bool = False) -> Array:
    """15 U-Nets on a side x side mosaic of the DRIVE images: bool, or float32 if `soft`."""
    maps, _ = drive("drive_unets")
    height, width = maps.shape[2:]
    mosaic = np.empty((maps.shape[1], side, side), np.float32 if soft else bool)
    corners = [(y, x) for y in range(0, side, height) for x in range(0, side, width)]
    for index, (y, x) in enumerate(corners):
        tile = maps[index % len(maps), :, : side - y, : side - x]
        mosaic[:, y : y + height, x : x + width] = tile / np.float32(255) if soft else tile > 127
    return mosaic


def noise(n: int, shape: tuple[int, ...], *, labels: int = 1, seed: int = 0) -> Array:
    """Coin flips, or uniform draws from 0..labels: no pixel can be skipped."""
    draws = np.random.default_rng(seed).integers(0, labels + 1, (n, *shape), np.uint8)
    return draws.view(bool) if labels == 1 else draws


def blobs(n: int, shape: tuple[int, ...], *, labels: int = 1, seed: int = 0) -> Array:
    """Smooth objects whose outlines differ between members: bool, or uint8 label maps."""
    from scipy.ndimage import gaussian_filter

    rng = np.random.default_rng(seed)

    def field(sigma: float) -> Array:
        smooth = gaussian_filter(rng.standard_normal(shape, np.float32), sigma, mode="wrap")
        return smooth / smooth.std()

    common = field(8)
    masks = np.array([common + 0.1 * field(3) > 0.8 for _ in range(n)])
    if labels == 1:
        return masks
    return masks * (1 + (4 * field(16) % labels).astype(np.uint8) % labels)
