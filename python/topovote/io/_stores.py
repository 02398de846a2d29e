"""A zarr store is a folder that counts as one file."""

import os
import shutil
from pathlib import Path


def is_node(path: Path) -> bool:
    """Whether a zarr array or group is there."""
    return any(os.path.isfile(path / name) for name in ("zarr.json", ".zarray", ".zgroup"))


def is_label(path: Path) -> bool:
    """Whether `path` lies where an OME-Zarr image keeps its labels."""
    parent = path.absolute().parent
    return parent.name == "labels" and (is_node(parent) or is_node(parent.parent))


def is_store(path: Path) -> bool:
    return path.suffix.lower() == ".zarr" or is_node(path) or is_label(path)


def is_folder(path: Path) -> bool:
    """Whether it is a folder of cases."""
    return path.is_dir() and not is_store(path)


def remove(path: Path) -> None:
    """Deletes a file or a store, if it is there; of a link, only the link."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
