"""What `topovote segment` reads and writes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from topovote._cli.seed_table import read_seed_table, seed_table
from topovote._errors import Option
from topovote.io import FileError, Image, check_output, read
from topovote.io._atomic import Staging
from topovote.io._coding import WHITE, Coded, decode
from topovote.io._encoding import holding
from topovote.io._files import encode
from topovote.io._formats.table import format_of
from topovote.io._geometry import align
from topovote.io._image import Array
from topovote.texture import FuzzySegmentation
from topovote.texture._codes import channels_first, grey_codes, telling_channels
from topovote.texture._grid import Grid

_TABLES = (".csv", ".tsv", ".txt")


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in _TABLES


@dataclass(frozen=True)
class Picture:
    """An image or volume: `pixels` end in an axis of channels, and `stored_shape` is the file's."""

    file: Image
    pixels: Array
    stored_shape: tuple[int, ...]
    by_index: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape[:-1]

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """That of a volume, if its file states it."""
        spacing = self.file.spacing or ()
        return spacing if len(spacing) == len(self.shape) == 3 and not self.by_index else None

    def like(self, values: Array) -> Image:
        return replace(self.file.geometry(), array=values.reshape(self.stored_shape))

    def placed(self, image: Image, values: Array) -> Array:
        """Markers or a mask, turned and padded to fit."""
        if values.ndim not in (2, 3):
            raise FileError(f"{image.path}: has shape {values.shape}, not {self.shape}")
        home = self.pixels[..., 0].reshape(self.stored_shape)
        files = [self.file, image]
        try:
            grid, (_, placement) = align(files, [home, values], pad=False, by_index=self.by_index)
        except FileError as error:
            if error.option != "resample":
                raise
            advice = (
                "resample it, or if only a header is wrong, use ",
                Option("ignore_geometry", True),
            )
            raise FileError(
                f"{image.path}: not on the grid of {self.file.path}; ", *advice
            ) from None
        if grid.shape != home.shape:
            raise FileError(f"{image.path}: reaches outside {self.file.path}")
        return grid.place(values, placement).reshape(self.shape)


def _unasked_channel_axis(file: Image, pixels: Array, by_index: bool) -> int | None:
    """A short last axis holds channels, unless the file says that it is space."""
    may_be_channels = file.axes is None or file.channel_axis == pixels.ndim - 1
    if may_be_channels and pixels.ndim > 2 and pixels.shape[-1] <= 4:
        return -1
    if file.channel_axis is not None and pixels.shape[file.channel_axis] > 1 and not by_index:
        slices = ", or for slices ", Option("ignore_geometry", True)
        raise FileError(
            f"{file.path}: has shape {pixels.shape}, and axis {file.channel_axis} is not space; "
            "for channels use ",
            Option("channel_axis", file.channel_axis),
            *(slices if pixels.ndim == 3 else ()),
        )
    return None


def read_picture(path: Path, channel_axis: int | None, by_index: bool) -> Picture:
    file = read(path)
    pixels = file.pixels()
    has_colours = pixels.ndim > file.array.ndim - file.colour
    if channel_axis is None:
        channel_axis = -1 if has_colours else _unasked_channel_axis(file, pixels, by_index)
    pixels = pixels[..., None] if channel_axis is None else np.moveaxis(pixels, channel_axis, -1)
    sides = [side for side in pixels.shape[:-1] if side != 1]
    if len(sides) not in (2, 3):
        raise FileError(
            f"{path}: has shape {file.array.shape}, which is neither 2D nor 3D; "
            "if one axis holds channels, name it with ",
            Option("channel_axis"),
        )
    if channel_axis is not None and not has_colours:
        # What a file says of its place no longer holds once an axis of space is gone.
        is_declared = channel_axis % pixels.ndim == file.channel_axis
        plain = Image(file.array, path, axes=file.axes)
        file = replace(file, channel_axis=None) if is_declared else plain
    return Picture(file, pixels.reshape(*sides, -1), pixels.shape[:-1], by_index)


def _decoded(path: Path) -> Coded:
    coded = decode(read(path))
    if coded.image.lossy:
        raise FileError(f"{path}: JPEG has blurred its values; save them as .png")
    return coded


def read_mask(path: Path, picture: Picture) -> Array:
    coded = _decoded(path)
    return picture.placed(coded.image, coded.values != 0)


def read_markers(path: Path, picture: Picture) -> Array:
    """A seed table or a marker image. Painted colours become labels 1 and up, by rising RGB."""
    if _is_table(path):
        markers: Array = read_seed_table(path, picture.shape, picture.file.axes)
        return holding(markers, np.dtype(np.uint8))
    coded = _decoded(path)
    markers = coded.values
    if coded.coding == "colours":
        is_paper = np.count_nonzero(markers == WHITE) > markers.size / 2
        markers = np.where(is_paper & (markers == WHITE), 0, markers)
        markers = np.searchsorted(np.union1d(markers, [0]), markers)
    markers = picture.placed(coded.image, markers)
    if np.count_nonzero(markers) > 0.99 * markers.size:
        raise FileError(f"{path}: leaves nothing to segment; unlabelled pixels must be 0 (black)")
    return holding(markers, np.dtype(np.uint8))


def check_outputs(outputs: Mapping[str, Path], inputs: list[Path], overwrite: bool) -> None:
    if len({path.resolve() for path in outputs.values()}) < len(outputs):
        raise FileError("two outputs have the same name")
    for role, path in outputs.items():
        if role != "seeds" or not _is_table(path):
            target = format_of(path, writing=True)
            if role == "overlay" and not target.colours:
                raise FileError(f"{path}: the overlay is a picture; write .png or .tif")
        check_output(path, inputs, overwrite=overwrite)


def _overlay(picture: Picture, result: FuzzySegmentation) -> Image:
    """The image tinted by object, with white borders and the seeds in full colour."""
    hues = np.arange(len(result.label_values))[:, None] * 0.618 + [0, 1 / 3, 2 / 3]
    colours = np.vstack([(0, 0, 0), 128 + 127 * np.cos(2 * np.pi * hues)]).astype(np.uint8)
    tint = colours[np.searchsorted(result.label_values, result.labels, "right")]
    pixels = np.nan_to_num(picture.pixels, posinf=0, neginf=0)  # they may lie outside the mask
    grid = Grid.plain(picture.shape)
    grey = grey_codes(telling_channels(channels_first(pixels, -1), grid), grid, 1).grey
    shown = (grey - grey // 3)[..., None] + tint // 3
    in_slice = [0, 1] if picture.file.axes == "xyz" else [grey.ndim - 2, grey.ndim - 1]
    for axis in in_slice:
        labels = np.moveaxis(result.labels, axis, 0)
        np.moveaxis(shown, axis, 0)[1:][labels[1:] != labels[:-1]] = 255
    seeds = np.argwhere(result.markers)
    for offset in np.argwhere(np.ones((5, 5))) - 2:
        around = seeds + offset @ np.eye(grey.ndim, dtype=int)[in_slice]
        shown[tuple(np.clip(around, 0, np.subtract(picture.shape, 1)).T)] = tint[tuple(seeds.T)]
    return Image(shown, axes=picture.file.axes, colour=True)


def write_outputs(outputs: Mapping[str, Path], picture: Picture, result: FuzzySegmentation) -> None:
    """All files are complete before the first is put in place."""
    with Staging() as staging:
        for role, path in outputs.items():
            with staging.open(path) as file:
                if role == "overlay":
                    encode(file, path, _overlay(picture, result))
                elif role == "membership":
                    strength: Array = result.strength.astype(np.float32)
                    if not format_of(path).fractions:
                        strength = np.rint(255 * strength).astype(np.uint8)
                    encode(file, path, picture.like(strength))
                elif role == "seeds" and _is_table(path):
                    file.write(seed_table(result.markers, picture.file.axes))
                else:
                    values = result.markers if role == "seeds" else result.labels
                    encode(file, path, picture.like(values))
        staging.commit()
