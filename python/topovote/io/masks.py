"""One member's file as a 2D or 3D mask, or as a stack of classes or layers."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from topovote._kinds import files as kinds
from topovote.io import coding, formats, slides
from topovote.io.coding import Coded
from topovote.io.errors import FileError
from topovote.io.image import Image
from topovote.io.streams import MAX_BYTES


@dataclass(frozen=True)
class Reading:
    """What the user says about the files.

    Attributes:
        kind: "binary", "labels" or "probabilities"; None to tell from the content.
        class_axis: The axis of a member that holds one probability per class.
        invert: The indices of the members that draw the object dark on white.
        pad: Whether a member on the same lattice may have another extent; it is 0 beyond its own.
        key: The array to take from npz files that hold several.
        max_bytes: The limit on one decoded file, or one class of an nnU-Net prediction.
    """

    kind: str | None = None
    class_axis: int | None = None
    invert: tuple[int, ...] = ()
    pad: bool = False
    key: str | None = None
    max_bytes: int = MAX_BYTES

    def __post_init__(self) -> None:
        if self.kind not in (None, "binary", "labels", "probabilities"):
            raise ValueError(f"kind must be binary, labels or probabilities, got {self.kind!r}")
        if self.class_axis is not None and (self.is_hard or self.invert):
            raise ValueError(
                "a class axis holds probabilities: it takes no other kind or inversion"
            )

    @property
    def is_hard(self) -> bool:
        return self.kind in ("binary", "labels")


def _check_axes(image: Image, class_axis: int | None) -> None:
    slides.check_axes(image, class_axis)
    axis, shape = image.channel_axis, image.array.shape
    if axis is not None and class_axis not in (axis, axis - len(shape)):
        raise FileError(
            f"{image.path}: is {len(shape)}D, with shape {shape}, and axis {axis} is not space; "
            f"split a series into volumes, or for classes use --class-axis {axis}"
        )


def _spare_axes(shape: tuple[int, ...], ndim: int) -> tuple[int, ...]:
    """Those of length 1, such as a batch's, that stand in the way of having `ndim` axes."""
    return tuple(axis for axis, length in enumerate(shape) if length == 1)[
        : max(len(shape) - ndim, 0)
    ]


def read_classes(path: Path, reading: Reading, axis: int) -> Coded:
    image = formats.read(path, max_bytes=reading.max_bytes, key=reading.key)
    _check_axes(image, axis)
    shape = image.array.shape
    if not -len(shape) <= axis < len(shape):
        raise FileError(f"{path}: shape {shape} has no class axis {axis}")
    values = np.moveaxis(image.array, axis, 0)
    values = values.squeeze(tuple(1 + spare for spare in _spare_axes(values.shape[1:], 3)))
    if values.ndim not in (3, 4):
        raise FileError(f"{path}: shape {shape} is not 2D or 3D with a class axis {axis}")
    if image.spacing and len(image.spacing) == len(shape):
        image = replace(image, spacing=tuple(np.delete(image.spacing, axis).tolist()))
    if values.dtype.kind != "f" and values.max() <= 1:
        values = values.astype(np.float32)
    return Coded(image, values)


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
        "use --kind probabilities, or --kind binary to threshold it"
    )


def read_mask(path: Path, reading: Reading, inverted: bool) -> Coded:
    coded = coding.decode(formats.read(path, max_bytes=reading.max_bytes, key=reading.key))
    _check_axes(coded.image, None)
    values, own_axes = coded.values, list(range(coded.values.ndim))
    if spare := _spare_axes(values.shape, 3 if coded.image.segments is None else 4):
        values, own_axes = values.squeeze(spare), [axis for axis in own_axes if axis not in spare]
        coded = replace(coded, values=values)
    if values.ndim not in ((2, 3) if coded.image.segments is None else (3, 4)):
        raise FileError(
            f"{path}: is {values.ndim}D, with shape {values.shape}, and a mask is 2D or 3D"
            + "; split a series into volumes, or name an axis of classes with --class-axis"
            * (values.ndim > 3)
        )
    may_be_one_hot = reading.kind is None and coded.image.axes != "xyz"
    if (values.dtype.kind == "f" or may_be_one_hot) and (axes := kinds.class_axes(values)):
        axis = own_axes[axes[0]] if spare else axes[0]
        raise FileError(f"{path}: sums to 1 along an axis of classes; use --class-axis {axis}")
    if inverted:
        coded = coding.invert(coded)
    return _unring(coded, reading.kind) if coded.image.lossy else coded
