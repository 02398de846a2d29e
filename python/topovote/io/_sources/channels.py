"""Members that hold logits, and channels that each take a vote of their own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from topovote._boxes import order_of
from topovote._errors import Option
from topovote._inputs.members import Members
from topovote._inputs.shades import full_scale, is_scaled
from topovote.io._coding import Coded
from topovote.io._errors import FileError
from topovote.io._image import Array, Segment
from topovote.io._palettes import is_two_valued


def from_logits(logits: Array, class_axis: int | None) -> Array:
    """The probabilities that a vote on these logits would see, bit for bit."""
    if logits.dtype.kind != "f":
        raise FileError(
            f"holds {logits.dtype} values, but ", Option("logits", True), " needs floats"
        )
    if np.isnan(logits.min()):
        raise FileError("holds NaN; if that means no say, use ", Option("abstain", "nan"))
    if class_axis is not None and logits.shape[class_axis] > 1:
        return Members([logits], class_axis, logits=True).arrays[0]
    # A sigmoid takes each value alone, so any number of axes can be read as rows.
    order = order_of(logits)
    rows = logits.reshape(len(logits), -1, order=order)
    shares: Array = Members([rows], logits=True).arrays[0].reshape(logits.shape, order=order)
    return shares


def _as_shares(coded: Coded) -> Array:
    """Bool for masks, and floats for probabilities."""
    values = coded.values
    if values.dtype.kind in "bf":
        return values
    if values.min() >= 0 and is_two_valued(values):
        return np.not_equal(values, 0)
    if not (is_scaled(values.dtype) and 2 * int(values.max()) > full_scale(values.dtype)):
        raise FileError(
            f"{coded.image.path}: its channels hold several low numbers, where ",
            Option("kind", "multilabel"),
            " takes masks or probabilities; save them as 0 and 1, or as floats",
        )
    return values / np.float32(full_scale(values.dtype))


def as_layers(members: Sequence[Coded], count: int) -> list[Coded]:
    """Each channel as a segment in a layer of its own. After `count` members comes the truth."""
    first, layered = members[0], []
    for index, member in enumerate(members):
        values = _as_shares(member)
        if len(values) != len(first.values):
            raise FileError(
                f"{member.image.path}: has {len(values)} channels, but {first.image.path} has "
                f"{len(first.values)}"
            )
        if index == count:
            if ((values > 0) & (values < 1)).any():
                raise FileError(f"{member.image.path}: is a truth, but holds fractions")
            values = values != 0
        segments = tuple(Segment(f"Channel_{k}", k, 1) for k in range(len(values)))
        image = replace(member.image, segments=segments, cropped=False)
        layered.append(
            replace(member, image=image, values=values if len(values) > 1 else values[0])
        )
    return layered
