"""One module per family of formats, each with `read` and `write`, loaded on first use."""

import importlib
import os
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import IO

import numpy as np
from numpy.typing import ArrayLike

from topovote.io import stores
from topovote.io.atomic import Staging, check_output
from topovote.io.errors import FileError, cause, reading
from topovote.io.image import Image, PathLike
from topovote.io.streams import MAX_BYTES

# A suffix stands before any shorter one that it ends with.
FORMATS = {
    **dict.fromkeys((".nii.gz", ".nii"), "nifti"),
    **dict.fromkeys((".seg.nrrd", ".nrrd"), "nrrd"),
    **dict.fromkeys((".ome.tiff", ".ome.tif", ".tiff", ".tif"), "tiff"),
    **dict.fromkeys((".png", ".gif", ".bmp", ".ppm", ".pgm", ".pbm", ".jpg", ".jpeg"), "picture"),
    **dict.fromkeys((".npy", ".npz"), "arrays"),
    **dict.fromkeys((".ome.zarr", ".zarr"), "store"),
    ".mha": "mha",
}
READ_ONLY = (".jpg", ".jpeg")
_AXES = {"nifti": "xyz", "nrrd": "xyz", "mha": "xyz"}
_AXES |= dict.fromkeys(("tiff", "picture", "store"), "zyx")


def suffix_of(path: PathLike) -> str:
    """The known suffix of a file name, in lower case, or an empty string."""
    name = os.fspath(path).lower()
    return next(filter(name.endswith, FORMATS), "")


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")


def format_of(path: PathLike, *, writing: bool = False) -> str:
    suffix = suffix_of(path)
    if not suffix and stores.is_store(Path(path)):
        return "store"
    if not suffix:
        raise FileError(f"{path}: unknown file type; the name must end in {', '.join(FORMATS)}")
    if writing and suffix in READ_ONLY:
        raise FileError(f"{path}: JPEG would change the values; write .png instead")
    return FORMATS[suffix]


def read(path: PathLike, *, max_bytes: int = MAX_BYTES, key: str | None = None) -> Image:
    """Read a file as it is stored.

    Args:
        max_bytes: A file whose header claims more is refused before it is decoded.
        key: The array to take from an npz file or a zarr group that holds several.

    Raises:
        FileError: The file is missing, empty, truncated, corrupt, too large or of unknown type.
    """
    path = Path(path)
    name = format_of(path)
    module = _module(name)
    with reading(path):
        if path.stat().st_size == 0 and name != "store":
            raise FileError("the file is empty")
        options = {"key": key} if name in ("arrays", "store") else {}
        image: Image = module.read(path, max_bytes, **options)
        if not image.array.size:
            raise ValueError("its pixels cannot be found")
        if image.affine is not None and not (
            np.isfinite(image.affine).all() and np.linalg.det(image.affine)
        ):
            raise FileError("its voxel spacing or orientation is zero or not a number")
    return replace(image, path=path, format=name)


def open_lazily(path: Path, key: str | None) -> Image | None:
    """Like `read`, but `array` is read where it is sliced. None if the file does not allow that."""
    name = format_of(path)
    if name not in ("store", "tiff"):
        return None
    with reading(path):
        image = _module(name).open_lazily(path, key)
    return image and replace(image, path=path, format=name)  # type: ignore[no-any-return]


def _adapted(image: Image, name: str) -> Image:
    if _AXES.get(name) == "xyz" and (wider := {"?": "B", "e": "f"}.get(image.array.dtype.char)):
        image = replace(image, array=image.array.astype(wider))
    if name == image.format:
        return image
    image = replace(image, header=None)
    if image.axes and _AXES.get(name, image.axes) != image.axes:
        spatial = image.array.ndim - image.colour
        order = [*reversed(range(spatial)), *range(spatial, image.array.ndim)]
        spacing = image.spacing and image.spacing[::-1]
        image = replace(image, array=image.array.transpose(order), spacing=spacing)
    if image.colour and (_AXES.get(name) == "xyz" or name == "store"):
        raise FileError("this format cannot hold colours")
    return image


def stage(staging: Staging, path: Path, image: Image) -> None:
    """Write `image` under a hidden name, in the format that `path` names."""
    if format_of(path, writing=True) != "store":
        with staging.open(path) as file:
            encode(file, path, image)
        return
    folder = staging.folder(path)
    try:
        _module("store").write(folder, path, _adapted(image, "store"))
    except (OSError, FileError) as error:
        raise FileError(f"{path}: cannot be written: {cause(error)}") from error


def commit(staging: Staging) -> None:
    """Put the staged outputs in place, and list new OME-Zarr labels in their image."""
    labels = [
        path for path, part in staging.parts.items() if stores.is_label(path) and part.is_dir()
    ]
    staging.commit()
    for path in labels:
        _module("store").announce(path)


def save(path: Path, image: Image, overwrite: bool) -> None:
    check_output(path, overwrite=overwrite)
    with Staging() as staging:
        stage(staging, path, image)
        check_output(path, overwrite=overwrite)
        commit(staging)


def encode(file: IO[bytes], path: Path, image: Image) -> None:
    """Write `image` to an open file, in the format that `path` names."""
    name = format_of(path, writing=True)
    if name == "store":
        raise FileError("zarr cannot be written here; choose another file type")
    image = _adapted(image, name)
    try:
        _module(name).write(file, suffix_of(path), image)
    except (OSError, MemoryError):
        raise
    except Exception as error:
        raise FileError(cause(error)) from error


def write(
    path: PathLike, array: ArrayLike, *, like: Image | None = None, overwrite: bool = False
) -> None:
    """Write an array atomically, in the format that `path` names. Values are never changed.

    Args:
        like: Gives its geometry, header, palette and segments. `array` has its axes.
        overwrite: Whether an existing file may be replaced.
    """
    format_of(path, writing=True)
    array = np.asarray(array)
    image = Image(array)
    if like is not None:
        stored = like.array.shape
        if array.shape not in (stored, stored[: len(stored) - like.colour]):
            raise FileError(f"{path}: shape {array.shape} is not that of {like.path}, {stored}")
        colour = like.colour and array.shape == stored
        palette = like.palette if array.dtype.kind in "iu" else None
        image = replace(like, array=array, colour=colour, palette=palette)
    save(Path(path), image, overwrite)
