"""What `topovote segment` reads and writes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from topovote._cli.seed_table import read_seed_table, seed_table
from topovote.io import FileError, Image, check_output, read
from topovote.io._atomic import Staging
from topovote.io._coding import WHITE, decode
from topovote.io._encoding import holding
from topovote.io._files import encode
from topovote.io._formats.table import format_of
from topovote.io._geometry import align
from topovote.io._image import Array
from topovote.texture import FuzzySegmentation
from topovote.texture._codes import grey_codes, split_channels

_TABLES = (".csv", ".tsv", ".txt")


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in _TABLES


@dataclass(frozen=True)
class Picture:
    """A 2D image: `pixels` are (rows, columns, channels), and `stored_shape` is the file's."""

    file: Image
    pixels: Array
    stored_shape: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape[:2]

    def like(self, values: Array) -> Image:
        return replace(self.file.geometry(), array=values.reshape(self.stored_shape))


def read_picture(path: Path, channel_axis: int | None) -> Picture:
    file = read(path)
    pixels = file.pixels()
    has_colours = pixels.ndim > file.array.ndim - file.colour
    if has_colours or (file.axes is None and pixels.ndim == 3 and pixels.shape[-1] <= 4):
        channel_axis = -1 if channel_axis is None else channel_axis
    pixels = pixels[..., None] if channel_axis is None else np.moveaxis(pixels, channel_axis, -1)
    sides = [side for side in pixels.shape[:-1] if side != 1]
    if len(sides) != 2:
        raise FileError(
            f"{path}: has shape {file.array.shape}, and only 2D images can be segmented; "
            "if one axis holds channels, name it with --channel-axis"
        )
    if channel_axis is not None and not has_colours:
        file = Image(file.array, path, axes=file.axes)
    return Picture(file, pixels.reshape(*sides, -1), pixels.shape[:-1])


def read_markers(path: Path, picture: Picture) -> Array:
    """A seed table or a marker image. Painted colours become labels 1 and up, by rising RGB."""
    if _is_table(path):
        markers: Array = read_seed_table(path, picture.shape)
        return holding(markers, np.dtype(np.uint8))
    coded = decode(read(path))
    if coded.image.lossy:
        raise FileError(f"{path}: JPEG has blurred the markers; save them as .png")
    markers = coded.values
    if coded.coding == "colours":
        is_paper = np.count_nonzero(markers == WHITE) > markers.size / 2
        markers = np.where(is_paper & (markers == WHITE), 0, markers)
        markers = np.searchsorted(np.union1d(markers, [0]), markers)
    if markers.ndim not in (2, 3):
        raise FileError(f"{path}: has shape {markers.shape}, but the image has {picture.shape}")
    home = picture.pixels[..., 0].reshape(picture.stored_shape)
    grid, (_, placement) = align([picture.file, coded.image], [home, markers], pad=False)
    if grid.shape != home.shape:
        raise FileError(f"{path}: reaches outside {picture.file.path}")
    markers = grid.place(markers, placement).reshape(picture.shape)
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
    colours = (128 + 127 * np.cos(2 * np.pi * hues)).astype(np.uint8)
    tint = colours[np.searchsorted(result.label_values, result.labels)]
    grey = grey_codes(split_channels(picture.pixels, -1), 1).grey
    shown = (grey - grey // 3)[..., None] + tint // 3
    shown[1:][result.labels[1:] != result.labels[:-1]] = 255
    shown[:, 1:][result.labels[:, 1:] != result.labels[:, :-1]] = 255
    seeds = np.argwhere(result.markers)
    for offset in np.argwhere(np.ones((5, 5))) - 2:
        around = np.clip(seeds + offset, 0, np.subtract(picture.shape, 1))
        shown[tuple(around.T)] = tint[tuple(seeds.T)]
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
                    file.write(seed_table(result.markers))
                else:
                    values = result.markers if role == "seeds" else result.labels
                    encode(file, path, picture.like(values))
        staging.commit()
