"""From one number per pixel back to the pixels of a mask file."""

from dataclasses import replace

import numpy as np

from topovote.io._coding import Coded, flipped, unpack, used_entries
from topovote.io._image import Array, Image


def _to_palette(values: Array, coded: Coded, palette: Array) -> tuple[Array, Array] | None:
    """Indices and a palette, grown if need be, that show `values`; None if it cannot hold them."""
    if coded.table is None:
        return (values, palette) if values.max() < 256**coded.image.array.itemsize else None
    wanted = np.unique(values)
    new = wanted[~np.isin(wanted, coded.table)]
    table = np.append(coded.table, new)
    if len(table) > 256 or (coded.coding == "numbers" and wanted[-1] > 255):
        return None
    added = unpack(new.astype(np.uint32) * (1 if coded.coding == "colours" else 0x010101))
    # Of the entries that stand for one number, that which the file itself uses comes first.
    preference = 1 + np.isin(np.arange(len(table)), used_entries(coded.image))
    entries = ((table == wanted[:, None]) * preference).argmax(axis=1).astype(np.uint8)
    return entries[np.searchsorted(wanted, values)], np.vstack([palette, added])


def holding(values: Array, dtype: np.dtype[np.generic]) -> Array:
    """`values` as `dtype`, if that changes none of them."""
    if values.dtype == dtype:
        return values
    cast = values.astype(dtype)
    return cast if np.can_cast(values.dtype, dtype) or np.array_equal(cast, values) else values


def encode(values: Array, coded: Coded, pictorial: bool) -> Image:
    """An image that shows `values` as the file of `coded` would. Only pictures take colours."""
    like = coded.image
    plain = replace(like, colour=False, palette=None)
    if coded.background:
        values = flipped(values, coded.coding, coded.background)
    if pictorial and like.palette is not None and (fit := _to_palette(values, coded, like.palette)):
        return replace(like, array=holding(fit[0], like.array.dtype), palette=fit[1])
    if pictorial and coded.coding == "colours":
        shown = unpack(values)
    else:
        values = holding(values, like.array.dtype)
        if not (pictorial and like.colour and values.dtype == like.array.dtype) or like.lossy:
            return replace(plain, array=values)
        shown = np.stack([values] * (1 if like.array.shape[-1] == 2 else 3), axis=-1)
    if like.colour and like.array.shape[-1] == shown.shape[-1] + 1:
        opaque = like.array[..., -1].max() or 255
        shown = np.concatenate([shown, np.full_like(shown[..., :1], opaque)], axis=-1)
        if coded.ink is not None:
            shown[values != 0] = coded.ink
        if coded.blank is not None:
            shown[values == 0] = coded.blank
        if coded.in_alpha:
            shown[..., -1] = values
    return replace(plain, array=shown, colour=True)
