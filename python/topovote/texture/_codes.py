"""From an image to code images, whose histograms describe its textures."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from topovote._core import texture as core
from topovote.texture._options import whole_number

MAX_CHANNELS = 16
_TEXTURE_BINS = (256, 64, 64, 256)
_COLOUR_BINS = 64


@dataclass(frozen=True)
class Codes:
    """Code images, the grey one first. Their histograms are laid end to end."""

    planes: NDArray[np.uint8]
    bins: tuple[int, ...]
    threads: int

    @property
    def grey(self) -> NDArray[np.uint8]:
        return self.planes[0, :, :]

    def histograms(self, starts: NDArray[Any], stops: NDArray[Any]) -> NDArray[np.uint32]:
        """One histogram for each box, given as (row, column) corners and cut at the image edge."""
        boxes = np.ascontiguousarray(np.hstack([starts, stops]), np.int64)
        return core.box_histograms(self.planes, self.bins, boxes, self.threads)

    def shares(self, counts: NDArray[Any]) -> NDArray[np.float32]:
        """Scale histograms so that the part of each code image sums to 1."""
        shares = counts.astype(np.float32)
        shares /= counts[..., : self.bins[0]].sum(axis=-1, keepdims=True).astype(np.float32)
        return shares


def split_channels(image: ArrayLike, channel_axis: int | None) -> list[NDArray[Any]]:
    """The channels that carry information: one, if the image is grey in all but its shape."""
    array = np.asarray(image)
    if array.dtype.kind not in "buif":
        raise ValueError(f"image must hold real numbers, got {array.dtype}")
    if channel_axis is None and array.ndim == 3 and array.shape[-1] <= 4:
        channel_axis = -1
    if array.ndim != (2 if channel_axis is None else 3):
        raise ValueError(
            "image must be 2D, or 3D with its channels last (up to 4) or on channel_axis; "
            f"got shape {array.shape} and channel_axis={channel_axis}"
        )
    if channel_axis is not None:
        whole_number("channel_axis", channel_axis, -3, 2)
    channels = array[None] if channel_axis is None else np.moveaxis(array, channel_axis, 0)
    if not 1 <= len(channels) <= MAX_CHANNELS or min(channels.shape[1:]) < 2:
        raise ValueError(
            f"image must have at least 2 x 2 pixels and 1 to {MAX_CHANNELS} channels, "
            f"got shape {array.shape}"
        )
    if np.ma.is_masked(image) or (array.dtype.kind == "f" and not np.isfinite(array).all()):
        raise ValueError("image holds NaN, infinite or masked values; fill them first")
    varying = [channel for channel in channels if channel.min() != channel.max()]
    if not varying:
        raise ValueError("image is constant, so it has no textures to tell apart")
    return varying[:1] if all(np.array_equal(varying[0], c) for c in varying[1:]) else varying


def _stretch(values: NDArray[Any], bins: int) -> NDArray[np.uint8]:
    """Map the range of `values` onto the bins. Far outliers, such as hot pixels, are clipped."""
    low, high = float(values.min()), float(values.max())
    sample = values[:: 1 + len(values) // 128, :: 1 + values.shape[1] // 128]
    dark, bright = np.quantile(sample.astype(np.float64), [0.002, 0.998]).tolist()
    if bright > dark:
        low, high = max(low, dark - (bright - dark) / 2), min(high, bright + (bright - dark) / 2)

    def to_bins(levels: NDArray[Any]) -> NDArray[np.uint8]:
        # Halved so that no difference overflows. Rounding a little off centre keeps the same
        # picture in the same bins whether it comes as integers or as floats.
        scaled = np.clip(levels, low, high, dtype=np.float64)
        scaled *= 0.5
        scaled -= low / 2
        scaled /= high / 2 - low / 2 or 1.0
        scaled *= bins - 1
        scaled += 0.501
        return np.asarray(scaled, np.uint8)

    table = None
    if values.dtype.kind == "u" and values.itemsize <= 2:
        table = to_bins(np.arange(256**values.itemsize))
    binned = np.empty(values.shape, np.uint8)
    # Bands keep the temporary arrays in the cache.
    band = 1 + 32768 // values.shape[1]
    for top in range(0, len(values), band):
        rows = values[top : top + band]
        binned[top : top + band] = to_bins(rows) if table is None else table.take(rows)
    return binned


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


def grey_codes(channels: list[NDArray[Any]], threads: int) -> Codes:
    """The paper's one code: the grey value. An 8-bit grey image is taken as it is."""
    grey = _brightness(channels)
    plane = grey if grey.dtype == np.uint8 else _stretch(grey, 256)
    return Codes(np.ascontiguousarray(plane[None]), (256,), threads)


def texture_codes(channels: list[NDArray[Any]], threads: int) -> Codes:
    """Grey value, differences at two lags, binary pattern, and each channel's tint."""
    grey = _brightness(channels)
    colours = channels if len(channels) > 1 else []
    planes = np.empty((len(_TEXTURE_BINS) + len(colours), *grey.shape), np.uint8)
    planes[0] = _stretch(grey, 256)
    core.fill_codes(planes, threads)
    for plane, channel in zip(planes[len(_TEXTURE_BINS) :], colours, strict=True):
        plane[...] = _stretch(_tint(channel, grey, len(colours)), _COLOUR_BINS)
    return Codes(planes, _TEXTURE_BINS + (_COLOUR_BINS,) * len(colours), threads)
