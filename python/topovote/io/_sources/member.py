"""One member's file as a 2D or 3D mask, or as a stack of classes or layers."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from topovote._errors import Option
from topovote._inputs.shades import full_scale
from topovote.io import _coding as coding
from topovote.io import _files as files
from topovote.io import _places as places
from topovote.io._coding import Coded
from topovote.io._declared import Reading
from topovote.io._errors import FileError
from topovote.io._image import Array, Image
from topovote.io._sources.channels import from_logits


def check_key(images: Sequence[Image], reading: Reading) -> None:
    if reading.key is not None and not any(image.keyed for image in images):
        raise FileError(
            f"{images[0].path}: no member holds arrays or labels by name, so ",
            Option("key", reading.key),
            " chooses nothing",
        )


def _spare_axes(shape: tuple[int, ...], ndim: int) -> tuple[int, ...]:
    """Those of length 1, such as a batch's, that stand in the way of having `ndim` axes."""
    return tuple(axis for axis, length in enumerate(shape) if length == 1)[
        : max(len(shape) - ndim, 0)
    ]


def _read(path: Path, reading: Reading) -> Image:
    image = files.read(path, max_bytes=reading.max_bytes, key=reading.key, series=reading.series)
    if image.study and image.segments is None:
        raise FileError(f"{path}: is a DICOM image, and a mask in DICOM is a SEG or an RTSTRUCT")
    return image


def _from_logits(path: Path, values: Array, class_axis: int | None) -> Array:
    try:
        return from_logits(values, class_axis)
    except FileError as error:
        raise error.after(f"{path}: ") from None


def _missing(image: Image, reading: Reading) -> Array | None:
    """Where the file says that it has no value, or holds the value that abstains."""
    abstained = None if reading.abstain is None else coding.equal_to(image, reading.abstain)
    return coding.either(coding.declared_missing(image), abstained)


def _decoded(image: Image, reading: Reading) -> Coded:
    if not reading.logits:
        return coding.decode(image, reading.abstain)
    missing = _missing(image, reading)
    logits = image.array if missing is None else np.where(missing, -np.inf, image.array)
    return Coded(image, _from_logits(image.path, logits, None), missing=missing)


def read_classes(path: Path, reading: Reading, axis: int) -> Coded:
    image = _read(path, reading)
    places.check_axes(image, axis)
    shape = image.array.shape
    if not -len(shape) <= axis < len(shape):
        raise FileError(f"{path}: shape {shape} has no class axis {axis}")
    missing = _missing(image, reading)
    values = np.moveaxis(image.array, axis, 0)
    if missing is not None:
        missing = np.asarray(np.broadcast_to(missing, shape).any(axis=axis))
        values = np.where(missing, values.dtype.type(0), values)
    values = values.squeeze(tuple(1 + spare for spare in _spare_axes(values.shape[1:], 3)))
    if values.ndim not in (3, 4):
        raise FileError(f"{path}: shape {shape} is not 2D or 3D with a class axis {axis}")
    if image.spacing and len(image.spacing) == len(shape):
        image = replace(image, spacing=tuple(np.delete(image.spacing, axis).tolist()))
    elif len(image.steps) == len(shape):
        # A stack without a size in z, whose pages are the classes.
        steps = tuple(np.delete(image.steps, axis).tolist())
        image = replace(image, spacing=steps if all(steps) else None, partial_spacing=steps)
    are_apart = reading.kind == "multilabel" or len(values) == 1
    if reading.logits:
        values = _from_logits(path, values, None if are_apart else 0)
    if values.dtype.kind != "f" and values.max() <= 1 and not are_apart:
        values = values.astype(np.float32)
    if missing is not None:
        missing = missing.reshape(values.shape[1:])
        values[:, missing] = 0
        values[0][missing] = 0 if are_apart else full_scale(values.dtype)
    return Coded(image, values, missing=missing)


def _unring(coded: Coded, kind: str | None) -> Coded:
    """JPEG leaves ripples round black and white, which only a threshold removes."""
    values = coded.values
    on = values >= 128
    blurred = np.count_nonzero((values >= 80) & (values < 176))
    edges = np.count_nonzero(on[..., 1:] != on[..., :-1])
    if kind == "binary" or (
        kind is None and blurred <= edges / 8 and (on.any() or not values.any())
    ):
        return replace(coded, values=on.view(np.uint8) * np.uint8(255))
    if kind == "probabilities":
        return coded
    raise FileError(
        f"{coded.image.path}: this JPEG is not black and white, and JPEG does not keep labels; "
        "use ",
        Option("kind", "probabilities"),
        ", or ",
        Option("kind", "binary"),
        " to threshold it",
    )


def _class_axes(values: Array) -> list[int]:
    """The outer axes of a 3D array along which it sums to 1 everywhere."""
    axes = []
    for axis in (0, -1) if values.ndim == 3 else ():
        stack = np.moveaxis(values, axis, 0)
        if 1 < len(stack) < min(stack.shape[1:]) and all(
            np.abs(part.sum(axis=0, dtype=np.float32) - 1).max() < 0.01
            for part in (stack[:, :1, :1], stack)
        ):
            axes.append(axis)
    return axes


def read_mask(path: Path, reading: Reading, inverted: bool) -> Coded:
    coded = _decoded(_read(path, reading), reading)
    if not coded.image.has_frames:
        places.check_axes(coded.image, None, reading.ignore_geometry)
    if coded.values.dtype.kind == "f" and not coded.image.cropped:
        # A map may have inherited the label table of another file's header.
        coded = replace(coded, image=replace(coded.image, segments=None))
    is_layered = coded.image.cropped
    values, own_axes = coded.values, list(range(coded.values.ndim))
    if spare := _spare_axes(values.shape, 4 if is_layered else 3):
        values, own_axes = values.squeeze(spare), [axis for axis in own_axes if axis not in spare]
        coded = replace(coded, values=values)
    if values.ndim not in ((2, 3, 4) if is_layered else (2, 3)):
        shape = f"{path}: is {values.ndim}D, with shape {values.shape}, and a mask is 2D or 3D"
        if values.ndim < 2:
            raise FileError(shape)
        advice = "; split a series into volumes, or name an axis of classes with "
        raise FileError(shape, advice, Option("class_axis"))
    may_be_one_hot = reading.kind is None and coded.image.axes != "xyz"
    if (values.dtype.kind == "f" or may_be_one_hot) and (axes := _class_axes(values)):
        axis = own_axes[axes[0]] if spare else axes[0]
        raise FileError(
            f"{path}: sums to 1 along an axis of classes; use ", Option("class_axis", axis)
        )
    if values.ndim == 4 and coded.missing is not None:
        coded = replace(coded, missing=np.logical_or.reduce(coded.missing.reshape(values.shape)))
    if inverted and is_layered:
        raise FileError(f"{path}: holds named structures, which cannot be inverted")
    if inverted:
        coded = coding.invert(coded)
        if coded.missing is not None:
            coded = replace(coded, values=coded.values * ~coded.missing.reshape(values.shape))
    return _unring(coded, reading.kind) if coded.image.lossy else coded
