"""From the pixels of a mask file to one number per pixel."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from topovote._core import pictures
from topovote.io._errors import FileError
from topovote.io._image import Array, Image, distinct, is_grey

WHITE = 0xFFFFFF
# How far from grey a palette may be that was meant as black and white.
_TINT = 8
_NOISE = 1e-6
# What matplotlib's imsave makes of 0, unless it is given another colour map.
_VIRIDIS_ZERO = 0x440154


@dataclass(frozen=True, eq=False)
class Coded:
    """The numbers of a mask, and how its file showed them.

    Attributes:
        coding: The numbers are plain, indices into a palette of colours, or colours as 0xRRGGBB.
        table: The number that each palette entry stands for, unless that is its index.
        blank: The stored pixel for background, in a picture with transparency.
        ink: The stored pixel for foreground, where the mask is all in the transparency.
        background: The stored number for background, if it is not 0.
        in_alpha: The numbers are the opacity.
        on_white: The numbers are indices, and the palette shows their background as white.
        missing: The pixels of which the file has no data. They are 0 in `values`.
    """

    image: Image
    values: Array
    coding: Literal["numbers", "indices", "colours"] = "numbers"
    table: Array | None = None
    blank: Array | None = None
    ink: Array | None = None
    background: int = 0
    in_alpha: bool = False
    on_white: bool = False
    missing: Array | None = None


def pack(colours: Array) -> Array:
    packed = colours[..., 0].astype(np.uint32)
    for channel in (1, 2):
        packed <<= 8
        packed |= colours[..., channel]
    return packed


def unpack(packed: Array) -> Array:
    return np.stack([(packed >> shift).astype(np.uint8) for shift in (16, 8, 0)], axis=-1)


def used_entries(image: Image) -> Array:
    return distinct(image.array)


def _through(coded: Coded, table: Array, coding: Literal["numbers", "colours"]) -> Coded:
    values = np.take(table, coded.image.array, mode="clip")
    return replace(coded, values=values, coding=coding, table=table)


def _greys(palette: Array) -> Array:
    grey = palette[:, 1]
    if is_grey(palette):
        return grey
    return np.where(grey >= 255 - _TINT, np.uint8(255), grey * (grey > _TINT))


def shown_colours(image: Image) -> Array:
    """The colour of each palette entry, with black for those that show background."""
    assert image.palette is not None
    colours = pack(image.palette)
    colours[colours == _VIRIDIS_ZERO] = 0
    if image.opacity is None:
        return colours
    used = used_entries(image).clip(max=np.uint8(min(len(colours), 256) - 1))
    inks = colours[used[image.opacity[used] > 0]]
    if len(inks) < len(used) and not inks.any():
        # Black on nothing.
        return image.opacity * np.uint32(0x010101)
    if len(inks) > 1 and not inks.all():
        # Black is the background, and a class such as "void" is hidden.
        return colours
    return colours * (image.opacity > 0)


def as_colours(coded: Coded) -> Coded:
    """A palette or grey picture by the colours that it shows."""
    if coded.coding == "colours":
        return coded
    if coded.image.palette is not None and not coded.background:
        shown = _through(coded, shown_colours(coded.image), "colours")
        if not coded.on_white:
            return shown
        white = int(shown_colours(coded.image)[0])
        return replace(shown, values=flipped(shown.values, "colours", white), background=white)
    values = coded.values.astype(np.uint32) * np.uint32(0x010101)
    return replace(coded, values=values, coding="colours", background=coded.background and WHITE)


def by_greys(coded: Coded) -> Coded:
    """A palette picture by the grey values that it shows."""
    return _through(coded, _greys(unpack(shown_colours(coded.image))), "numbers")


def _is_on_white(image: Image, colours: Array) -> bool:
    """Whether index 0 is a background that is shown white, as ImageJ and QuPath may show it."""
    if image.opacity is not None or unpack(colours[:1]).min() < 255 - _TINT:
        return False
    used = used_entries(image)
    # An encoder that fits a palette to a white object may put that first too. It leaves no entry
    # unused, but for black ones that pad the table, and its background is black.
    if np.delete(colours, used[used < len(colours)]).any():
        return True
    if len(used) == 1:
        return len(colours) == 2
    border = np.concatenate([image.array[..., [0, -1]], image.array[..., [0, -1], :]], axis=None)
    has_black = unpack(colours.take(used, mode="clip")).max(axis=1).min() <= _TINT
    return bool(not has_black or 2 * np.count_nonzero(border) < border.size)


def _merges_classes(image: Image, colours: Array) -> bool:
    """Whether it shows two indices alike, as only a palette for display would."""
    lit = colours[colours > 0]
    if colours[0] or image.opacity is not None or len(np.unique(lit)) == len(lit):
        return False
    shown = colours.take(used_entries(image), mode="clip")
    return len(np.unique(shown)) < len(shown)


def _from_palette(image: Image, palette: Array) -> Coded:
    coded, colours = Coded(image, image.array, "indices"), shown_colours(image)
    if _is_on_white(image, colours):
        return replace(coded, on_white=True)
    if is_grey(palette, _TINT):
        return coded if _merges_classes(image, colours) else by_greys(coded)
    used = used_entries(image)
    # A palette made to fit one picture puts black anywhere, and its indices mean nothing.
    black = used[np.take(colours, used, mode="clip") == 0]
    is_fitted = np.count_nonzero(colours) <= len(used) or image.opacity is not None
    return as_colours(coded) if is_fitted and colours[0] and black.size else coded


def _grey_of(colours: Array, is_lossy: bool) -> Array | None:
    if colours.dtype == np.uint8 and colours.flags.c_contiguous and not is_lossy:
        grey = np.empty(colours.shape[:-1], np.uint8)
        return grey if pictures.take_grey(colours, grey) else None
    tolerance = 4 * _TINT if is_lossy else 0
    return np.ascontiguousarray(colours[..., 1]) if is_grey(colours, tolerance) else None


def _from_channels(image: Image) -> Coded:
    stored = image.array
    shown = stored[..., :3] if stored.shape[-1] > 2 else stored[..., [0, 0, 0]]
    blank = None
    if stored.shape[-1] in (2, 4):
        alpha = stored[..., -1]
        low, high = alpha.min(), alpha.max()
        if low != high and np.array_equal(alpha, stored[..., 0]) and is_grey(shown):
            return Coded(image, alpha.copy(), in_alpha=True)
        # Alpha that is 0 throughout was never set, unless nothing else is there either.
        if low == 0 and (high > 0 or (shown == shown.flat[0]).all()):
            blank = stored[np.unravel_index(alpha.argmin(), alpha.shape)]
            ink = stored[np.unravel_index(alpha.argmax(), alpha.shape)]
            if is_grey(ink[:3] if len(ink) > 2 else ink[[0, 0, 0]]) and (
                (shown[alpha > 0] == ink[0]).all() and ink[0] in (0, 255, 65535)
            ):
                graded = np.count_nonzero(alpha) != np.count_nonzero(alpha == high)
                values = alpha.copy() if graded else (alpha > 0).astype(np.uint8) * 255
                return Coded(image, values, blank=blank, ink=ink if high else None, in_alpha=graded)
            shown = shown * (alpha > high // 2)[..., None]
    if (grey := _grey_of(shown, image.lossy)) is not None:
        return Coded(image, grey, blank=blank)
    if image.lossy or shown.dtype != np.uint8:
        how = "JPEG has blurred its colours" if image.lossy else "its colours have over 8 bits"
        raise FileError(f"{image.path}: not a mask of colour-coded classes: {how}")
    colours = pack(shown)
    if colours.all() and _VIRIDIS_ZERO in colours:
        values = flipped(colours, "colours", _VIRIDIS_ZERO)
        return Coded(image, values, "colours", background=_VIRIDIS_ZERO)
    return Coded(image, colours, "colours", blank=blank)


def _whole_numbers(values: Array, low: float) -> Array:
    """Floats as integers, or bool, if they are whole, or were before a writer rescaled them."""
    high = float(values.max())
    if not -(2.0**53) < low <= high < 2.0**53:
        return values
    # Rescaling and resampling leave probabilities a rounding error outside their range.
    if -_NOISE <= low < 0 or 1 < high <= 1 + _NOISE:
        values = values.clip(0 if low >= -_NOISE else low, 1 if high <= 1 + _NOISE else high)
        low, high = float(values.min()), float(values.max())
    # Probabilities give themselves away in a sample.
    sample = values.ravel("K")[::101]
    if high <= 1 and (sample != np.rint(sample)).any():
        return values
    dtype = np.result_type(np.min_scalar_type(round(low)), np.min_scalar_type(round(high)))
    dtype = np.dtype(bool) if (round(low), round(high)) in ((0, 0), (0, 1), (1, 1)) else dtype
    whole = values.astype(dtype)
    if np.array_equal(whole, values):
        return whole
    stored = np.unique(values)
    meant = np.rint(stored)
    # Squeezing labels into 8 bits moves each by up to half a step.
    slack = min(high / 500, 0.45) if high > 1.5 else 1e-4
    error = np.abs(stored - meant).max()
    if (error <= slack and len(np.unique(meant)) == len(stored)) or (
        high > 1.5 and error <= _NOISE * high
    ):
        return np.rint(values).astype(dtype)
    return values


def _numbers(image: Image) -> Coded:
    if image.palette is not None:
        return _from_palette(image, image.palette)
    coded = _from_channels(image) if image.colour else Coded(image, image.array)
    values = coded.values
    if values.dtype.kind != "f":
        return coded
    if not np.isnan(low := float(values.min())):
        return replace(coded, values=_whole_numbers(values, low))
    if image.tiled:
        # It may be streamed, when its values are not known ahead, and must be read alike then.
        return coded
    # Among whole numbers NaN marks what is left out. Among probabilities it is a fault.
    missing = np.isnan(values)
    blanked = np.where(missing, 0, values)
    whole = _whole_numbers(blanked, float(blanked.min()))
    if whole.dtype.kind == "f" or missing.all():
        return coded
    return replace(coded, values=whole, missing=missing)


def equal_to(image: Image, value: float) -> Array:
    """The pixels that are stored as `value`, which may be NaN. Alpha does not count."""
    marked: Array = np.isnan(image.array) if np.isnan(value) else image.array == value
    if not image.colour:
        return marked
    return np.asarray(marked[..., : 3 if marked.shape[-1] > 2 else 1].all(axis=-1))


def either(first: Array | None, second: Array | None) -> Array | None:
    """The pixels of both, or None if there are none."""
    both = second if first is None else first if second is None else first | second
    return both if both is not None and both.any() else None


def declared_missing(image: Image) -> Array | None:
    """The pixels that the file declares to hold no data. A no-data value of 0 is background."""
    return either(image.missing, equal_to(image, image.no_data) if image.no_data else None)


def decode(image: Image, abstain: float | None = None) -> Coded:
    """The numbers of a mask. Pixels that are stored as `abstain` count as without data."""
    abstained = None if abstain is None else either(None, equal_to(image, abstain))
    if (missing := either(declared_missing(image), abstained)) is None:
        coded = _numbers(image)
    else:
        blanked = image.array.copy(order="K")
        blanked[missing] = 0
        coded = _numbers(replace(image, array=blanked))
        coded = replace(coded, missing=either(coded.missing, missing))
    if coded.missing is not None and coded.values.dtype.kind != "f":
        rest = coded.values[~coded.missing]
        if rest.size and rest.min() == rest.max() != 0:
            # The file marks the object alone, so all else is background.
            return replace(coded, missing=abstained)
    return coded


def flipped(values: Array, coding: str, background: int) -> Array:
    """Swaps `background` with 0. It is its own inverse."""
    if values.dtype == bool:
        return ~values
    if coding == "colours":
        return np.where(
            (values == 0) | (values == background), values ^ np.uint32(background), values
        )
    return background - values


def invert(coded: Coded) -> Coded:
    """A mask that is drawn dark on white."""
    palette = coded.image.palette
    if coded.on_white:
        return coded
    if coded.background:
        raise FileError(f"{coded.image.path}: cannot be inverted: it has no white")
    if palette is not None and coded.coding == "indices":
        in_grey = is_grey(np.take(palette, used_entries(coded.image), axis=0, mode="clip"), _TINT)
        coded = by_greys(coded) if in_grey else as_colours(coded)
    high = coded.values.max()
    if coded.coding == "colours":
        background = WHITE
    elif coded.values.dtype.kind in "bf" or high == 1 or (high == 0 and coded.image.axes != "zyx"):
        background = 1
    else:
        background = 65535 if coded.values.dtype == np.uint16 and not 0 < high <= 255 else 255
        if not high <= background <= np.iinfo(coded.values.dtype).max:
            raise FileError(f"{coded.image.path}: cannot be inverted: it has no white")
    values = flipped(coded.values, coded.coding, background)
    return replace(coded, values=values, background=background)
