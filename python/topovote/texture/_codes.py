"""From an image to code images, whose histograms describe its textures."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from topovote._core import texture as core
from topovote._errors import InputError, Option
from topovote.texture._grid import Grid
from topovote.texture._options import whole_number

MAX_CHANNELS = 16
# Of the differences at the near and the far lag, and of the binary pattern.
_SECTION_BINS = (64, 64, 256)
_LAGS = (1, 3, 2)
_COLOUR_BINS = 64
_NATIVE = tuple(map(np.dtype, ("u1", "u2", "i2", "i4", "f4", "f8")))


@dataclass(frozen=True)
class Codes:
    """Code images, the grey one first. Their histograms are laid end to end."""

    planes: NDArray[np.uint8]
    bins: tuple[int, ...]
    grid: Grid
    threads: int

    @cached_property
    def grey(self) -> NDArray[np.uint8]:
        """Outside the mask, each pixel repeats the nearest one inside."""
        grey: NDArray[np.uint8] = self.planes[0]
        if self.grid.mask is None:
            return grey
        from scipy.ndimage import distance_transform_edt

        nearest = distance_transform_edt(
            ~self.grid.mask, self.grid.steps, return_distances=False, return_indices=True
        )
        return np.asarray(grey[tuple(nearest)])

    def histograms(self, starts: NDArray[Any], stops: NDArray[Any]) -> NDArray[np.uint32]:
        """One histogram for each box, given by two corners, of its pixels in image and mask."""
        boxes = np.ascontiguousarray(np.hstack([starts, stops]), np.int64)
        return core.box_histograms(self.planes, self.bins, self.grid.mask, boxes, self.threads)

    def shares(self, counts: NDArray[Any]) -> NDArray[np.float32]:
        """Scale histograms so that the part of each code image sums to 1."""
        shares = counts.astype(np.float32)
        shares /= counts[..., : self.bins[0]].sum(axis=-1, keepdims=True).astype(np.float32)
        return shares

    def unsigned_differences(self, counts: NDArray[Any]) -> NDArray[np.float32]:
        """The shares of the differences by their size alone, which a mirror image has too."""
        sections = math.comb(self.grid.dimensions, 2)
        own = counts[:, self.bins[0] :][:, : sections * sum(_SECTION_BINS)]
        pairs = own.reshape(len(counts), sections, -1)[..., :128].reshape(len(counts), -1, 8, 8)
        halved = pairs[:, :, :4] + pairs[:, :, :3:-1]
        sizes = (halved[..., :4] + halved[..., :3:-1]).reshape(len(counts), -1)
        return np.asarray(sizes / sizes.sum(axis=1, keepdims=True), np.float32)


def channels_first(image: ArrayLike, channel_axis: int | None) -> NDArray[Any]:
    """`(channels, *shape)`, still masked if the image is."""
    array = image if isinstance(image, np.ma.MaskedArray) else np.asarray(image)
    if array.dtype.kind not in "buif":
        raise InputError(f"image must hold real numbers, got {array.dtype}")
    if channel_axis is None and array.ndim > 2 and array.shape[-1] <= 4:
        channel_axis = -1
    if array.ndim - (channel_axis is not None) not in (2, 3):
        raise InputError(
            "image must be 2D or 3D, with any channels last (up to 4) or on ",
            Option("channel_axis"),
            f"; got shape {array.shape}",
        )
    if channel_axis is not None:
        whole_number("channel_axis", channel_axis, -array.ndim, array.ndim - 1)
    channels = array[None] if channel_axis is None else np.moveaxis(array, channel_axis, 0)
    if not array.size or len(channels) > MAX_CHANNELS or sorted(channels.shape[1:])[-2] < 2:
        raise InputError(
            f"image must have at least 2 x 2 pixels and 1 to {MAX_CHANNELS} channels, "
            f"got shape {array.shape}"
        )
    return channels


def telling_channels(channels: NDArray[Any], grid: Grid) -> list[NDArray[Any]]:
    """The box of the channels that carry information: one, if the image is grey in all but shape.

    All pixels outside the mask get the value of one inside, so that they cannot matter.
    """
    boxed = channels[:, *grid.box]
    counted = True if grid.mask is None else grid.mask
    gaps = np.ma.is_masked(boxed) and np.any(np.ma.getmask(boxed) & counted)
    varying = []
    for channel in np.asarray(boxed):
        if grid.mask is not None:
            channel = np.where(grid.mask, channel, channel.flat[grid.mask.argmax()])
        low, high = channel.min(), channel.max()
        if gaps or not (math.isfinite(low) and math.isfinite(high)):
            raise InputError(
                "image holds NaN, infinite or masked values; fill them, or leave them out with ",
                Option("mask"),
            )
        if low != high:
            varying.append(channel)
    if not varying:
        raise InputError("image is constant, so it has no textures to tell apart")
    return varying[:1] if all(np.array_equal(varying[0], c) for c in varying[1:]) else varying


def _sample(values: NDArray[Any], grid: Grid) -> NDArray[np.float64]:
    """Some thousands of the pixels in the mask."""
    along = 128 ** (2 / grid.dimensions) * (values.size / grid.pixels) ** (1 / grid.dimensions)
    every = tuple(slice(None, None, 1 + int(size / along)) for size in values.shape)
    if grid.mask is None:
        return values[every].astype(np.float64)
    inside = values[every][grid.mask[every]]
    return np.asarray(inside if inside.size > 1000 else values[grid.mask], np.float64)


def _stretch(
    values: NDArray[Any], bins: int, grid: Grid, out: NDArray[np.uint8], threads: int
) -> None:
    """Map the range of `values` onto the bins. Far outliers, such as hot pixels, are clipped."""
    low, high = float(values.min()), float(values.max())
    dark, bright = np.quantile(_sample(values, grid), [0.002, 0.998]).tolist()
    if bright > dark:
        low, high = max(low, dark - (bright - dark) / 2), min(high, bright + (bright - dark) / 2)
    dtype = next((native for native in _NATIVE if np.can_cast(values.dtype, native)), np.float64)
    core.stretch(np.require(values, dtype, ("C", "A")), low, high, bins, out, threads)


def _brightness(channels: list[NDArray[Any]]) -> NDArray[Any]:
    """The mean of the channels; of 8-bit ones the sum, which is quicker to stretch."""
    if len(channels) == 1:
        return channels[0]
    if channels[0].dtype == np.uint8:
        return np.asarray(sum(channel.astype(np.uint16) for channel in channels))
    return np.asarray(sum(channel / np.float64(len(channels)) for channel in channels))


def _tint(channel: NDArray[Any], brightness: NDArray[Any], count: int) -> NDArray[Any]:
    """The channel's excess over the mean of all `count`, up to a scale and an offset."""
    if channel.dtype == np.uint8:
        return np.asarray((channel + np.uint16(255)) * count - brightness)
    return np.asarray(channel / 2 - brightness / 2)


def grey_codes(channels: list[NDArray[Any]], grid: Grid, threads: int) -> Codes:
    """The paper's one code: the grey value. An 8-bit grey image is taken as it is."""
    grey, planes = _brightness(channels), np.empty((1, *grid.shape), np.uint8)
    if grey.dtype == np.uint8:
        planes[0] = grey
    else:
        _stretch(grey, 256, grid, planes[0], threads)
    return Codes(planes, (256,), grid, threads)


def texture_codes(channels: list[NDArray[Any]], grid: Grid, threads: int) -> Codes:
    """Grey value, then differences and a binary pattern for each pair of axes, then the tints."""
    grey = _brightness(channels)
    colours = channels if len(channels) > 1 else []
    bins = (256, *_SECTION_BINS * math.comb(grid.dimensions, 2))
    planes = np.empty((len(bins) + len(colours), *grey.shape), np.uint8)
    _stretch(grey, 256, grid, planes[0], threads)
    lags = [[max(1, round(lag / step)) for lag in _LAGS] for step in grid.steps]
    core.fill_codes(planes, grid.mask, lags, threads)
    for plane, channel in zip(planes[len(bins) :], colours, strict=True):
        _stretch(_tint(channel, grey, len(colours)), _COLOUR_BINS, grid, plane, threads)
    return Codes(planes, bins + (_COLOUR_BINS,) * len(colours), grid, threads)
