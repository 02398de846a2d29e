"""The images behind the masks: those that the joint vote compares, and that a report draws."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from topovote._errors import Option, OptionError
from topovote._fusion.method import Images
from topovote._runtime import in_threads, thread_count
from topovote.io import Ensemble, FileError, Image, read
from topovote.io._cases import list_cases, pick
from topovote.io._errors import reading
from topovote.io._image import Array, PathLike
from topovote.io._stores import is_folder

# Images and the work on them take about this multiple of the memory of a case without them.
MEMORY_FACTOR = 4


class ImageFiles:
    """The images of a run: a file or a folder for each member, and last for the target."""

    def __init__(
        self, member_images: Sequence[PathLike], image: PathLike | None, members: Sequence[Path]
    ) -> None:
        if isinstance(member_images, str | os.PathLike) or len(member_images) != len(members):
            counts = f" must be given for each of the {len(members)} members, in their order"
            raise OptionError(Option("member_images"), counts)
        if image is None:
            raise OptionError(Option("image"), " must name the image that is to be segmented")
        self.paths = [Path(path) for path in (*member_images, image)]
        for path in self.paths:
            with reading(path):
                path.stat()
            if is_folder(members[0]) and not is_folder(path):
                raise FileError(f"{path}: members that are folders need a folder of images")

    @cached_property
    def _listings(self) -> dict[Path, dict[str, list[Path]]]:
        return {path: list_cases(path) for path in self.paths if is_folder(path)}

    def of_case(self, name: str) -> tuple[Path, ...]:
        listed = self._listings
        return tuple(pick(name, p, listed[p]) if p in listed else p for p in self.paths)


def planes_of(image: Image) -> list[Array]:
    """The grey values, or the red, green and blue ones."""
    pixels = image.pixels()
    is_rgb = pixels.ndim > image.array.ndim - image.colour
    return list(np.moveaxis(pixels, -1, 0)) if is_rgb else [pixels]


def _read_grey(ensemble: Ensemble, path: Path, max_bytes: int) -> Array:
    image, first = read(path, max_bytes=max_bytes), ensemble.grid.first
    planes = planes_of(image)
    grey: Any = planes[0] if len(planes) == 1 else np.mean(planes, axis=0, dtype=np.float32)
    has_channels = image.channel_axis is not None and not ensemble.grid.by_index
    if has_channels or grey.dtype.kind not in "buif":
        raise FileError(f"{path}: must hold one real number for each pixel")
    # Masks settle this doubt by their overlap, which says nothing of an image.
    shape = grey.squeeze().shape
    is_by_shape = ensemble.grid.by_index or first.affine is None or image.affine is None
    if is_by_shape and (first.axes == "xyz") != (image.axes == "xyz") and shape == shape[::-1]:
        raise FileError(
            f"{path}: cannot tell whether its axes are those of {first.path} or their reverse; "
            "save both in one format"
        )
    return ensemble.placed(image, grey.squeeze() if grey.ndim > 3 else grey)


def read_images(
    ensemble: Ensemble, paths: Sequence[Path], max_bytes: int, threads: int | None
) -> Images | None:
    """The files of `ImageFiles.of_case` on the members' grid. Colours become their mean."""
    if not paths:
        return None
    *of_members, target = in_threads(
        lambda path: _read_grey(ensemble, path, max_bytes), paths, thread_count(threads)
    )
    return Images(of_members, target)
