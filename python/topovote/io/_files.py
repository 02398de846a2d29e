"""Reading and writing one file, in whichever format its name says."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import ArrayLike

from topovote.io import _stores as stores
from topovote.io._atomic import Staging, check_output, writing
from topovote.io._errors import FileError, as_error, reading
from topovote.io._formats.table import DICOM, ZARR, Format, format_of, suffix_of
from topovote.io._image import Image, PathLike, spacing_of
from topovote.io._parts import path_of
from topovote.io._streams import MAX_BYTES


def read(
    path: PathLike,
    *,
    max_bytes: int = MAX_BYTES,
    key: str | None = None,
    series: PathLike | None = None,
) -> Image:
    """Read one file as it is stored.

    Parameters
    ----------
    path : str or path-like
        The file, whose suffix names its format, or the folder of a DICOM series.
    max_bytes : int, default 4 GiB
        A file whose header claims more values than this is refused before it is decoded.
    key : str, optional
        The array to take from an npz file or a zarr group that holds several.
    series : str or path-like, optional
        A folder with the DICOM images that the mask belongs to. An RTSTRUCT needs them, and so
        does a mask of another format that is to be written as DICOM.

    Returns
    -------
    Image
        The pixels, with the geometry, palette and segments that the file states.

    Raises
    ------
    FileError
        If the file is missing, empty, truncated, corrupt, too large or of unknown type.

    Examples
    --------
    >>> import topovote as tv
    >>> tv.io.write("mask.png", [[0, 255], [255, 0]])
    >>> tv.io.read("mask.png").array.shape
    (2, 2)
    """
    path, series = path_of(path), None if series is None else Path(series)
    source = format_of(path)
    own = {"key": key} if source.keys else {"series": series} if source is DICOM else {}
    with reading(path):
        if path.stat().st_size == 0 and not (source.is_folder or path.is_dir()):
            raise FileError("the file is empty")
        image: Image = source.module.read(path, max_bytes, **own)
        if not image.array.size:
            raise ValueError("its pixels cannot be found")
        if image.affine is not None and not (
            np.isfinite(image.affine).all() and np.linalg.det(image.affine)
        ):
            raise FileError("its voxel spacing or orientation is zero or not a number")
    return replace(image, path=path, format=source, series=series)


def open_lazily(path: Path, key: str | None) -> Image | None:
    """Like `read`, but `array` is read where it is sliced. None if the file does not allow that."""
    source = format_of(path)
    if not source.chunks:
        return None
    with reading(path):
        image: Image | None = source.module.open_lazily(path, key)
    return image and replace(image, path=path, format=source)


def adapted(image: Image, target: Format) -> Image:
    """`image` in the axes and dtypes of another format, and without a foreign header."""
    if not target.any_dtype and (wider := {"?": "B", "e": "f"}.get(image.array.dtype.char)):
        image = replace(image, array=image.array.astype(wider))
    if target is image.format:
        return image
    image = replace(image, header=None, origin=image.corner)
    if image.axes and target.axes not in (None, image.axes):
        spatial = image.array.ndim - image.colour
        order = [*reversed(range(spatial)), *range(spatial, image.array.ndim)]
        image = replace(
            image,
            array=image.array.transpose(order),
            spacing=image.spacing and image.spacing[::-1],
            partial_spacing=image.partial_spacing and image.partial_spacing[::-1],
            origin=image.origin and image.origin[::-1],
            affine=None,
            missing=None,
            channel_axis=None if image.channel_axis is None else order.index(image.channel_axis),
        )
    if target.axes == "xyz" and image.affine is None and (image.origin or image.partial_spacing):
        affine = image.placement()
        image = replace(image, affine=affine, spacing=spacing_of(affine, len(image.steps)))
    if image.colour and target.axes and not target.colours:
        raise FileError("this format cannot hold colours")
    return image


def stage(staging: Staging, path: Path, image: Image) -> None:
    """Write `image` under a hidden name, in the format that `path` names."""
    target = format_of(path, writing=True)
    if target.is_folder:
        folder = staging.folder(path)
        with writing(path):
            target.module.write(folder, path, adapted(image, target))
    else:
        with staging.open(path) as file:
            encode(file, path, image)


def commit(staging: Staging) -> None:
    """Put the staged outputs in place, and list new OME-Zarr labels in their image."""
    labels = [
        path for path, part in staging.parts.items() if stores.is_label(path) and part.is_dir()
    ]
    staging.commit()
    for path in labels:
        ZARR.module.announce(path)


def save(path: Path, image: Image, overwrite: bool) -> None:
    check_output(path, overwrite=overwrite)
    with Staging() as staging:
        stage(staging, path, image)
        check_output(path, overwrite=overwrite)
        commit(staging)


def encode(file: IO[bytes], path: Path, image: Image) -> None:
    """Write `image` to an open file, in the format that `path` names."""
    target = format_of(path, writing=True)
    if target.is_folder:
        raise FileError("zarr cannot be written here; choose another file type")
    image = adapted(image, target)
    try:
        target.module.write(file, suffix_of(path), image)
    except (OSError, MemoryError):
        raise
    except Exception as error:
        raise as_error(error) from error


def write(
    path: PathLike, array: ArrayLike, *, like: Image | None = None, overwrite: bool = False
) -> None:
    """Write an array, so that the file appears whole or not at all. Values are never changed.

    Parameters
    ----------
    path : str or path-like
        The file. Its suffix names its format.
    array : array_like
        The pixels, with the axes of `like` if that is given.
    like : Image, optional
        Gives the geometry, header, palette and segments. ``image.geometry()`` leaves out the last
        two.
    overwrite : bool, default False
        Whether an existing file may be replaced.

    Returns
    -------
    None

    Raises
    ------
    FileError
        If the file exists, cannot be written, or its format cannot hold the values.

    Examples
    --------
    >>> import topovote as tv
    >>> tv.io.write("mask.png", [[0, 255], [255, 0]])
    >>> image = tv.io.read("mask.png")
    >>> tv.io.write("mask.tif", image.array, like=image)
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
