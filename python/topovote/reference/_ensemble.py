"""What the members are, and what their values mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Masks = Array | Sequence[ArrayLike]

_ON_VALUES = (1, 255, 65535)
_OVERSHOOT = 2**-7


@dataclass(frozen=True)
class Ensemble:
    """The members that have a weight and speak somewhere, stacked along the first axis."""

    kind: str  # "binary", "labels", "probabilities" or "classes"
    values: Array  # bool, integer or float64 (n, *shape); classes are float64 (n, C, *shape)
    speaks: Array  # (n, *shape); elsewhere a member holds the background
    weights: Array  # of mean 1
    present: Array  # which members of the caller's list these are
    given: list[Any]
    cutoff: float
    class_axis: int | None
    foreground: Any  # what a binary result holds where it is set
    probability_dtype: type

    @cached_property
    def labels(self) -> Array:
        """Each member's own decision at each pixel."""
        if self.kind == "classes":
            return last_true(self.values == self.values.max(axis=1, keepdims=True), axis=1)
        return self.values >= self.cutoff if self.kind == "probabilities" else self.values

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[2 if self.kind == "classes" else 1 :]

    @cached_property
    def meet(self) -> Array:
        """For each two members, whether both speak at some pixel."""
        return np.array([[(a & b).any() for a in self.speaks] for b in self.speaks])

    def differ(self, voting: Array) -> Array:
        """Where the labels of the members that are `voting` are not all the same."""
        own, voting = self.labels, np.broadcast_to(voting, self.labels.shape)
        highest = own.max(axis=0, where=voting, initial=own.min())
        return np.asarray(np.any(voting & (own != highest), axis=0))

    def per_pixel(self, per_member: Array) -> Array:
        """(n,) as (n, 1, ..., 1), which broadcasts over the image."""
        return per_member.reshape((-1,) + (1,) * len(self.shape))

    def in_callers_order(self, per_member: Array) -> Array:
        """Puts zeros back for the members that take no part."""
        everyone = np.zeros((len(self.present), *per_member.shape[1:]), per_member.dtype)
        everyone[self.present] = per_member
        return everyone


def last_true(flags: Array, axis: int) -> Array:
    return np.asarray(flags.shape[axis] - 1 - np.flip(flags, axis).argmax(axis))


def read(
    masks: Masks,
    kind: str | None,
    class_axis: int | None,
    weights: ArrayLike | None,
    cutoff: float,
    abstain: float | None,
) -> Ensemble:
    # The masks of `topovote.io` remember how they were read.
    kind = kind or getattr(masks, "kind", None)
    class_axis = getattr(masks, "class_axis", None) if class_axis is None else class_axis
    priors = np.ones(len(masks)) if weights is None else np.asarray(weights, np.float64)
    if priors.shape != (len(masks),) or not (np.all(priors >= 0) and 0 < priors.sum() < np.inf):
        raise ValueError("need at least one member, and weights that are >= 0 and not all 0")
    if kind not in (None, "binary", "labels", "probabilities"):
        raise ValueError(f"unknown kind {kind!r}")
    found = {
        k: _spoken(masks[k], abstain, class_axis, bool(kind))
        for k in np.flatnonzero(priors).tolist()
    }
    found = {k: each for k, each in found.items() if each[1].any()} or found
    present = np.isin(np.arange(len(masks)), list(found))
    members, speaks = map(list, zip(*found.values(), strict=True))

    foreground: Any = np.True_
    probability_dtype: type = np.float32
    meaning = "classes" if class_axis is not None else kind or _kind_of(members)
    if meaning == "binary":
        values = np.stack(members) != 0
    elif meaning == "labels":
        values = _label_values(members)
        on = None if kind else _on_value(values)
        if on is not None:
            meaning, foreground, values = "binary", values.dtype.type(on), values != 0
    else:
        values = _probability_values(members, scale_integers=bool(kind))
        if any(m.dtype.kind == "f" and m.itemsize >= 8 for m in members):
            probability_dtype = np.float64
        if class_axis is not None:
            values = np.moveaxis(values, class_axis + (class_axis >= 0), 1)
    if not 0 < cutoff <= 1 or (cutoff != 0.5 and meaning in ("labels", "classes")):
        raise ValueError(f"cutoff={cutoff} does not apply to {meaning}")
    return Ensemble(
        kind=meaning,
        values=values,
        speaks=np.stack(speaks),
        weights=priors[present] / priors[present].mean(),
        present=present,
        given=members,
        cutoff=float(cutoff),
        class_axis=class_axis,
        foreground=foreground,
        probability_dtype=probability_dtype,
    )


def _stored(mask: Any) -> Array:
    member = np.asarray(mask)
    return member.view(np.uint8) != 0 if member.dtype == bool else member


def hidden_pixels(mask: Any, abstain: float | None, class_axis: int | None) -> Array:
    """Where a member abstains."""
    member = _stored(mask)
    classes = member[None] if class_axis is None else np.moveaxis(member, class_axis, 0)
    hidden: Any = np.ma.getmaskarray(mask).any(axis=() if class_axis is None else class_axis)
    if abstain is not None:
        hidden |= np.isnan(classes).any(0) if np.isnan(abstain) else (classes == abstain).all(0)
    return np.asarray(hidden)


def _spoken(
    mask: Any, abstain: float | None, class_axis: int | None, is_scaled: bool
) -> tuple[Array, Array]:
    """A member with the background where it abstains, and where it does not."""
    member, hidden = _stored(mask).copy(), hidden_pixels(mask, abstain, class_axis)
    classes = member[None] if class_axis is None else np.moveaxis(member, class_axis, 0)
    classes[:, hidden] = 0
    if class_axis is not None:
        is_scaled &= member.dtype.kind == "u"
        classes[0, hidden] = np.iinfo(member.dtype).max if is_scaled else 1
    return member, ~hidden


def _kind_of(members: list[Array]) -> str:
    if all(m.dtype == bool for m in members):
        return "binary"
    floats = [m for m in members if m.dtype.kind == "f"]
    others = [m for m in members if m.dtype.kind != "f"]
    if floats and all(m.max() <= 1 + _OVERSHOOT for m in floats) and _on_value(others) is not None:
        return "probabilities"
    return "labels"


def _on_value(members: Array | list[Array]) -> int | None:
    """The first non-zero value if every member is a binary mask, or else None."""
    found = []
    for member in members:
        set_values = member[member != 0]
        if set_values.size:
            if int(set_values[0]) not in _ON_VALUES or np.any(set_values != set_values[0]):
                return None
            found.append(int(set_values[0]))
    return found[0] if found else 1


def _label_values(members: list[Array]) -> Array:
    floats = [m for m in members if m.dtype.kind == "f"]
    if not all(np.all(np.isfinite(m) & (m == np.rint(m))) for m in floats):
        raise ValueError("float members must be whole-number labels, or probabilities in [0, 1]")
    dtypes = [m.dtype for m in members if m.dtype.kind != "f"]
    dtype = np.result_type(*dtypes, *([_smallest_integer_dtype(floats)] if floats else []))
    if dtype.kind == "f":  # how NumPy promotes uint64 with a signed integer
        dtype = np.dtype(np.uint64 if min(m.min() for m in members) >= 0 else np.int64)
        if max(int(m.max()) for m in members) > np.iinfo(dtype).max:
            raise ValueError("no integer dtype holds every label")
    return np.stack([m.astype(np.uint8 if dtype.kind == "b" else dtype) for m in members])


def _smallest_integer_dtype(members: list[Array]) -> np.dtype[Any]:
    low, high = min(int(m.min()) for m in members), max(int(m.max()) for m in members)
    for name in ("u1", "i1", "u2", "i2", "u4", "i4", "i8", "u8"):
        if np.iinfo(name).min <= low and high <= np.iinfo(name).max:
            return np.dtype(name)
    raise ValueError("no integer dtype holds every label")


def _probability_values(members: list[Array], scale_integers: bool) -> Array:
    def as_float(member: Array) -> Array:
        if member.dtype.kind not in "iu":
            return member
        return np.asarray(member / np.iinfo(member.dtype).max if scale_integers else member != 0)

    values = np.stack([as_float(m) for m in members], dtype=np.float64)
    if not (values.min() >= -_OVERSHOOT and values.max() <= 1 + _OVERSHOOT):
        raise ValueError("probabilities must lie in [0, 1]")
    return values.clip(0, 1)
