"""The images behind the masks: those that the joint vote compares, and that a report draws."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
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
from topovote.io._formats.table import DICOM, holds_images, is_dicom
from topovote.io._image import Array, PathLike
from topovote.io._stores import is_folder
from topovote.io._study import Study

# Images and the work on them take about this multiple of the memory of a case without them.
MEMORY_FACTOR = 4


def _own_series(root: Path, name: str) -> Path | None:
    """The subfolder of a case, or its one file of many frames."""
    return next(filter(holds_images, (root / name, root / f"{name}.dcm")), None)


def series_of(name: str, root: Path) -> Path:
    """The DICOM images of one case among many. Another case's may well fit the same grid."""
    if own := _own_series(root, name):
        return own
    raise FileError(f"{root / name}: must hold this case's DICOM images, to write DICOM")


class ImageFolder:
    """A file, a DICOM series, or a folder with one of either for each case."""

    def __init__(self, path: Path, for_one_case: bool) -> None:
        self.path, self._for_one_case = path, for_one_case

    @cached_property
    def _listing(self) -> dict[str, list[Path]]:
        return list_cases(self.path)

    @cached_property
    def _is_dicom(self) -> bool:
        return holds_images(self.path)

    def of_case(self, name: str, members: Sequence[Path]) -> Path:
        """Among DICOM series, `read_scan` finds the one that DICOM members cite."""
        if not is_folder(self.path):
            return self.path
        if self._is_dicom and (own := _own_series(self.path, name)):
            return own
        if self._is_dicom and (self._for_one_case or any(map(is_dicom, members))):
            return self.path
        return pick(name, self.path, self._listing)


class ImageFiles:
    """The images of a run: a file or a folder for each member, and last for the target."""

    def __init__(
        self, member_images: Sequence[PathLike], image: PathLike | None, study: Study
    ) -> None:
        members = study.members
        if isinstance(member_images, str | os.PathLike) or len(member_images) != len(members):
            counts = f" must be given for each of the {len(members)} members, in their order"
            raise OptionError(Option("member_images"), counts)
        if image is None:
            raise OptionError(Option("image"), " must name the image that is to be segmented")
        self.paths = [Path(path) for path in (*member_images, image)]
        for path in self.paths:
            with reading(path):
                path.stat()
            if study.has_folders and not is_folder(path):
                raise FileError(f"{path}: members that are folders need a folder of images")
        self._folders = [ImageFolder(path, not study.has_folders) for path in self.paths]

    def of_case(
        self, name: str, members: Sequence[Path] = (), absent: Collection[int] = ()
    ) -> tuple[Path, ...]:
        """The `members` are drawn on the target, and so say nothing of the other images.

        A member that is `absent` needs no image, and gets the target's.
        """
        *own, target = self._folders
        image = target.of_case(name, members)
        return *(
            image if k in absent else each.of_case(name, ()) for k, each in enumerate(own)
        ), image


def read_scan(ensemble: Ensemble, path: Path, max_bytes: int) -> Image:
    """An image file, or the series in a folder that the members cite, or else its only one."""
    if ensemble.style.image.study and is_folder(path):
        with reading(path):
            cited: Image | None = DICOM.module.read_cited(path, ensemble.style.image, max_bytes)
        if cited:
            return replace(cited, path=path, format=DICOM)
    return read(path, max_bytes=max_bytes)


def planes_of(image: Image) -> list[Array]:
    """The grey values, or the red, green and blue ones."""
    pixels = image.pixels()
    is_rgb = pixels.ndim > image.array.ndim - image.colour
    return list(np.moveaxis(pixels, -1, 0)) if is_rgb else [pixels]


def _read_grey(ensemble: Ensemble, path: Path, max_bytes: int) -> Array:
    image, first = read_scan(ensemble, path, max_bytes), ensemble.grid.first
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
    return ensemble.placed(image, grey.squeeze() if grey.ndim > 3 else grey, linear=True)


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
