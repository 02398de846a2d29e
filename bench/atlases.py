"""Multi-atlas cases, and what ANTs makes of them."""

import os
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from scipy import ndimage

from bench.cases import Array, data_folder

SETS = ("hippocampus", "mouse", "hippocampus_2d", "mouse_2d")
PATCH_RADIUS, SEARCH_RADIUS = 2, 3
# The Python package and the antsJointFusion program have different defaults.
ANTS_SETTINGS: dict[str, dict[str, Any]] = {
    "antspyx": {},
    "program": {"beta": 2, "rho": 0.1, "usecor": True},
}


@dataclass
class Case:
    name: str
    masks: list[Array]
    images: list[Array]
    target: Array
    truth: Array


def cases(name: str) -> Iterator[Case]:
    """The cases of one of SETS."""
    folder = data_folder(f"atlas_{name.removesuffix('_2d')}")
    for truth in sorted((folder / "truth").iterdir()):
        case = Case(
            truth.name.split(".")[0],
            [_read(path) for path in sorted(folder.glob(f"labels/*/{truth.name}"))],
            [_read(path) for path in sorted(folder.glob(f"images/*/{truth.name}"))],
            _read(folder / "target" / truth.name),
            _read(truth),
        )
        yield from _slices(case) if name.endswith("_2d") else [case]


def _read(path: Path) -> Array:
    image: Any = nibabel.load(path)
    return np.asarray(image.dataobj)


def _slices(case: Case) -> Iterator[Case]:
    """Along each axis, the slices at the quartiles of the truth's foreground."""
    for axis, places in enumerate(np.nonzero(case.truth)):
        for at in np.unique(np.percentile(places, [25, 50, 75]).astype(int)):
            yield Case(
                f"{case.name}_{axis}_{at}",
                [mask.take(at, axis) for mask in case.masks],
                [image.take(at, axis) for image in case.images],
                case.target.take(at, axis),
                case.truth.take(at, axis),
            )


def mean_dice(mask: Array, truth: Array) -> float:
    """The mean over the truth's labels."""
    pairs = [(mask == label, truth == label) for label in np.unique(truth[truth != 0])]
    return float(np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in pairs]))


def ants_fusion(case: Case, setting: str, cache: Path) -> tuple[Array, float]:
    """The mask of ANTs and its CPU seconds on one thread, computed only once."""
    path = cache / f"{case.name}_{setting}.npz"
    if not path.exists():
        mask, seconds = _run_ants(case, ANTS_SETTINGS[setting])
        cache.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(path, mask=mask, seconds=seconds)
    with np.load(path) as saved:
        return saved["mask"], float(saved["seconds"])


def _run_ants(case: Case, options: dict[str, Any]) -> tuple[Array, float]:
    os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = "1"
    import ants  # type: ignore[import-untyped]

    def image(array: Array) -> Any:
        return ants.from_numpy(array.astype(np.float32))

    # ANTs works on every pixel of its mask, so it gets a tight one.
    region = ndimage.binary_dilation(np.any(case.masks, axis=0))
    arguments = image(case.target), image(region), [image(a) for a in case.images]
    # Label 0 can never win inside that mask, so the background becomes label 1.
    labels = [image(mask + 1.0) for mask in case.masks]
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        result = ants.joint_label_fusion(
            *arguments,
            label_list=labels,
            rad=PATCH_RADIUS,
            r_search=SEARCH_RADIUS,
            output_prefix=f"{folder}/",
            **options,
        )
        seconds = time.process_time() - start
    return np.maximum(result["segmentation"].numpy() - 1, 0).astype(case.truth.dtype), seconds
