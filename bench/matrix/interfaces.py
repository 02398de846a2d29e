"""The ways to call a feature. Each has its own "one pass": read all members, and make one image."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

import topovote as tv
from bench.cases import Array
from bench.matrix.features import OF_PROBABILITIES

Call = Callable[[], object]
# What the command writes beside a vote, in place of these functions.
_OUTPUTS = {
    "disagreement": ("--disagreement", "map.npy"),
    "uncertainty": ("--uncertainty", "map.npy"),
    "label_shares": ("--shares", "labels"),
    "rater_agreement": ("--summary", "summary.json"),
}


def images_of(masks: Array) -> tuple[Array, Array]:
    """For the joint vote: each member's mask with noise, and the first's again as the target."""
    noise = np.random.default_rng(0).random((len(masks) + 1, *masks.shape[1:]), np.float32)
    return noise[1:] + (masks > 0), noise[0] + (masks[0] > 0)


class Python:
    def __init__(self, masks: Array, folder: Path) -> None:
        self.stored = masks
        self.masks: Any = masks

    def one_pass(self) -> object:
        return self.stored.view(np.uint8).max(axis=0)

    def call(self, function: str, options: dict[str, Any]) -> Call | None:
        if function.startswith("metrics."):
            mask, truth = self.masks[:2]
            truth = truth >= 0.5 if function.endswith(OF_PROBABILITIES) else truth
            return partial(attrgetter(function)(tv), mask, truth, **options)
        if function == "joint_vote":
            return partial(tv.joint_vote, self.masks, *images_of(self.stored), **options)
        return partial(getattr(tv, function), self.masks, **options)


class Tensors(Python):
    def __init__(self, masks: Array, folder: Path) -> None:
        import torch

        self.stored, self.masks = masks, torch.from_numpy(masks)


class Dask:
    def __init__(self, masks: Array, folder: Path) -> None:
        import dask.array

        # Halves of the last two axes: four chunks a member.
        chunks = (*masks.shape[1:-2], *(-(-extent // 2) for extent in masks.shape[-2:]))
        self.members = [dask.array.from_array(mask, chunks, name=False) for mask in masks]
        # In chunks, an integer dtype does not tell binary masks from label maps.
        integers = {"kind": "binary" if masks.max() in (1, 255) else "labels"}
        self.told = integers if masks.dtype.kind in "iu" else {}

    def one_pass(self) -> object:
        import dask.array

        return dask.array.stack(self.members).max(axis=0).compute()

    def call(self, function: str, options: dict[str, Any]) -> Call | None:
        import dask

        needs_memory = {"hausdorff", "objects", "instances"} & set(map(str, options.values()))
        if needs_memory or function.startswith(("metrics.", "joint")):
            return None
        return lambda: dask.compute(getattr(tv, function)(self.members, **self.told | options))


class CommandLine:
    def __init__(self, masks: Array, folder: Path) -> None:
        self.folder = folder
        self.paths = [str(folder / f"member{k}.npy") for k in range(len(masks))]
        for path, mask in zip(self.paths, masks, strict=True):
            np.save(path, mask)

    def one_pass(self) -> object:
        script = (
            "import sys, numpy as n; n.save(sys.argv[1], n.max([*map(n.load, sys.argv[2:])], 0))"
        )
        return self._run("-c", script, str(self.folder / "max.npy"), *self.paths)

    def call(self, function: str, options: dict[str, Any]) -> Call | None:
        if function in ("agreement", "winner"):
            return None
        words = ["fuse", *self.paths, "-o", str(self.folder / "out.npy"), "--overwrite"]
        if function.startswith("metrics."):
            metric = function.removeprefix("metrics.")
            if metric in OF_PROBABILITIES:
                return None
            words = ["evaluate", self.paths[0], "--truth", self.paths[1], "--metric", metric]
        elif function in _OUTPUTS:
            flag, name = _OUTPUTS[function]
            words += ["--method", "arithmetic", flag, str(self.folder / name)]
        else:
            words += ["--method", function.removesuffix("_vote")]
        if function == "joint_vote":
            words += ["--image", self.paths[0], *(f"--member-image={each}" for each in self.paths)]
        for name, value in options.items():
            if name == "output":
                name, value = "probability", self.folder / "shares.npy"
            flag = "--" + {"measure": "uncertainty-measure"}.get(name, name).replace("_", "-")
            words += [flag] if value is True else [flag, str(value)]
        return partial(self._run, "-m", "topovote", *words)

    @staticmethod
    def _run(*words: str) -> object:
        return subprocess.run([sys.executable, *words], check=True, capture_output=True)


INTERFACES = {"python": Python, "tensors": Tensors, "dask": Dask, "command": CommandLine}
