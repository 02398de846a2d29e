"""The ways to call a feature. Each has its own "one pass": read all members, and make one image."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import topovote as tv
from bench.cases import Array

Call = Callable[[], object]


class Python:
    def __init__(self, masks: Array, folder: Path) -> None:
        self.masks = masks

    def one_pass(self) -> object:
        return self.masks.view(np.uint8).max(axis=0)

    def call(self, function: str, options: dict[str, Any]) -> Call | None:
        return partial(getattr(tv, function), self.masks, **options)


class Dask:
    def __init__(self, masks: Array, folder: Path) -> None:
        import dask.array

        # Halves of the last two axes: four chunks a member.
        chunks = (*masks.shape[1:-2], *(-(-extent // 2) for extent in masks.shape[-2:]))
        self.members = [dask.array.from_array(mask, chunks, name=False) for mask in masks]
        # In chunks, an integer dtype does not tell binary masks from label maps.
        integers = {"kind": "binary" if masks.max() == 255 else "labels"}
        self.told = integers if masks.dtype.kind in "iu" else {}

    def one_pass(self) -> object:
        import dask.array

        return dask.array.stack(self.members).max(axis=0).compute()

    def call(self, function: str, options: dict[str, Any]) -> Call | None:
        if options.get("distance") == "hausdorff" or "regions" in options:
            return None
        return lambda: getattr(tv, function)(self.members, **self.told | options).compute()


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
        if function in ("agreement", "winner", "disagreement"):
            return None
        words = ["--method", function.removesuffix("_vote"), "-o", str(self.folder / "out.npy")]
        for name, value in options.items():
            if name == "output":
                name, value = "probability", self.folder / "shares.npy"
            words += [f"--{name.replace('_', '-')}", str(value)]
        return partial(self._run, "-m", "topovote", "fuse", *self.paths, *words, "--overwrite")

    @staticmethod
    def _run(*words: str) -> object:
        return subprocess.run([sys.executable, *words], check=True, capture_output=True)


INTERFACES = {"python": Python, "dask": Dask, "command": CommandLine}
