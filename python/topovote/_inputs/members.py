"""The user's masks as a checked list of arrays, read where they lie."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from topovote._core import fusion as core
from topovote._errors import InputError, Member, Option
from topovote._inputs import abstaining
from topovote._inputs.kinds import are_logits
from topovote._inputs.numbers import is_integer
from topovote._tensors.libraries import to_numpy

Array: TypeAlias = NDArray[Any]
# An array of the library that the caller uses.
AnyArray: TypeAlias = Any
Masks: TypeAlias = ArrayLike | Iterable[ArrayLike]


class Members:
    """The members that take part, with their weights scaled to mean 1.

    `numbers` are their places among the `total` that the caller gave, and `shape` is that of the
    image, without a class axis.

    Members abstain under their masks and at the value `abstain`, and the core reads the background
    there, whatever is `stored`. `hidden` is None if none does, and else has those pixels, or None,
    for each. One that abstains everywhere takes no part, unless the members must `stay`, as those
    of a chunk must. They then have a list in `hidden` if any could have abstained. With that list
    comes their `silence`.

    If `logits` are `stored`, the core reads their softmax or sigmoid.
    """

    silence: abstaining.Silence

    def __init__(
        self,
        masks: Masks,
        class_axis: int | None = None,
        weights: ArrayLike | None = None,
        abstain: float | None = None,
        stay: bool = False,
        logits: bool = False,
    ) -> None:
        self.logits = logits or are_logits(masks)
        given: Any = split(masks)
        self.total = len(given)
        self.numbers, self.weights = scaled_weights(weights, self.total)
        is_stack = type(given) is np.ndarray and given.dtype.kind != "O" and given.ndim > 1
        if is_stack:
            # One check serves a whole stack, which counts in calls on small images.
            layers = list(as_array(given, self.numbers[0]))
            self.stored = layers if weights is None else [layers[k] for k in self.numbers]
            self.member_shape = given.shape[1:]
        else:
            self.stored = [as_array(given[number], number) for number in self.numbers]
            self.member_shape = common_shape(self.numbers, self.stored)
        self.class_axis = None if class_axis is None else self._checked_axis(class_axis)
        self.shape: tuple[int, ...] = self.member_shape
        self.classes: int | None = None
        if (axis := self.class_axis) is not None:
            self.shape, self.classes = self.shape[:axis] + self.shape[axis + 1 :], self.shape[axis]
        if len(self.shape) not in (2, 3):
            raise InputError(
                Member(self.numbers[0]),
                f" has shape {self.member_shape}, but masks must be 2D or "
                "3D: pass an array (n, *shape) or a sequence of n arrays, with ",
                Option("class_axis"),
                " for an axis of classes or channels, and ",
                Option("batch_axis"),
                " for a batch",
            )
        self.pixels = math.prod(self.shape)
        if max(self.shape) > core.MAX_EXTENT:
            raise InputError(f"shape {self.shape} is past the limit of {core.MAX_EXTENT} per axis")
        self.hidden: list[Array | None] | None = None
        are_plain = is_stack or set(map(type, given)) == {np.ndarray}
        if abstain is not None or (not are_plain and any(map(abstaining.is_masked, given))):
            self._hide(given, weights, abstaining.checked_value(abstain), stay)
        self.dtypes = tuple([array.dtype for array in self.stored])
        if self.logits:
            self._check_logits()
        self.core = core.Members(self.stored, self.class_axis, self.logits)
        if self.hidden is not None:
            self.silence = abstaining.Silence.of(self.hidden, self.shape, self.memory_order)
            self.core.silence(self.silence.groups, self.silence.speaks)

    def _check_logits(self) -> None:
        for number, dtype in zip(self.numbers, self.dtypes, strict=True):
            if dtype.kind != "f":
                refusal = f" has dtype {dtype}, but ", Option("logits"), " needs floats"
                raise InputError(Member(number), *refusal)

    def _hide(self, given: Any, weights: Any, abstain: float | None, stay: bool) -> None:
        found = {
            number: (
                array,
                abstaining.hidden_pixels(given[number], array, abstain, self.class_axis),
            )
            for number, array in self.numbered
        }
        present = [k for k, (_, hidden) in found.items() if not abstaining.is_everywhere(hidden)]
        if not stay and 0 < len(present) < len(found):
            priors = np.zeros(self.total)
            priors[present] = 1 if weights is None else np.asarray(weights, np.float64)[present]
            self.numbers, self.weights = scaled_weights(priors, self.total)
        kept = [found[number] for number in self.numbers]
        self.stored = [array for array, _ in kept]
        if stay or any(hidden is not None for _, hidden in kept):
            self.hidden = [hidden for _, hidden in kept]

    @cached_property
    def arrays(self) -> list[Array]:
        """The members, as copies with the background where they abstain, or for logits."""
        if self.logits:
            return self.core.probabilities(1)
        return [
            array if hidden is None else abstaining.with_background(array, hidden, self.class_axis)
            for array, hidden in zip(self.stored, self.hidden or [None] * len(self), strict=True)
        ]

    @property
    def memory_order(self) -> list[int]:
        """The image's axes, from the one that varies slowest in memory."""
        strides = self.core.empty(np.dtype(bool), None, 0).strides
        return sorted(range(len(strides)), key=lambda axis: -strides[axis])

    @property
    def masked(self) -> list[Array]:
        """What is `stored`, as masked arrays if any member may abstain."""
        if self.hidden is None:
            return self.stored
        axes = () if self.class_axis is None else self.class_axis
        masks = [np.False_ if each is None else np.expand_dims(each, axes) for each in self.hidden]
        return list(map(abstaining.with_mask, self.stored, masks))

    @property
    def numbered(self) -> Iterable[tuple[int, Array]]:
        return zip(self.numbers, self.stored, strict=True)

    def __len__(self) -> int:
        return len(self.stored)

    def _checked_axis(self, class_axis: int) -> int:
        shape = self.member_shape
        axis = checked_axis("class_axis", class_axis, shape) or 0
        if not 2 <= shape[axis] <= core.MAX_CLASSES:
            raise InputError(
                Option("class_axis", class_axis),
                f" of a member of shape {shape} has length {shape[axis]}, "
                f"but there must be 2 to {core.MAX_CLASSES} classes, background included",
            )
        return axis


def common_shape(numbers: Sequence[int], members: Sequence[Any]) -> tuple[int, ...]:
    shape: tuple[int, ...] = members[0].shape
    for number, member in zip(numbers, members, strict=True):
        if member.shape != shape:
            raise InputError(
                Member(number),
                f" has shape {member.shape}, but ",
                Member(numbers[0]),
                f" has shape {shape}",
            )
    return shape


def checked_axis(name: str, axis: Any, shape: tuple[int, ...]) -> int | None:
    if axis is None:
        return None
    if not is_integer(axis) or not -len(shape) <= axis < len(shape):
        raise InputError(
            Option(name), f" counts the axes of one member, whose shape is {shape}; got {axis!r}"
        )
    return int(axis) % len(shape)


def is_chunked(array: object) -> bool:
    """Whether this is a zarr array, or one that Dask computes. Neither library is imported."""
    if type(array) is np.ndarray:
        return False
    if hasattr(array, "__dask_graph__"):
        return array.__dask_graph__() is not None
    return any(base.__module__.startswith("zarr.") for base in type(array).__mro__)


def find_chunks(masks: Any) -> tuple[Any, bool]:
    """The masks, as a list if they came from an iterator, and whether any of them is chunked."""
    if not isinstance(masks, list | tuple):
        if hasattr(masks, "__array__"):
            return masks, is_chunked(masks)
        masks = split(masks)
    return masks, any(map(is_chunked, masks))


def split(masks: Any) -> Sequence[Any] | Array:
    """The masks as something with one entry per member."""
    if isinstance(masks, str | bytes | Mapping):
        raise InputError(f"masks must be an array or a sequence of arrays, got {type(masks)}")
    if isinstance(masks, list | tuple | np.ndarray):
        given = masks
    elif hasattr(masks, "__array__") or hasattr(masks, "__dlpack__"):
        given = as_array(masks, 0)
    else:
        enough = core.MAX_MEMBERS + 1
        given = list(islice(masks, enough)) if isinstance(masks, Iterable) else np.asarray(masks)
    if isinstance(given, np.ndarray) and given.ndim == 0:
        raise InputError(f"masks must be an array or a sequence of arrays, got {masks!r}")
    if len(given) == 0:
        raise InputError("masks has no members")
    if len(given) > core.MAX_MEMBERS:
        raise InputError(f"masks has more members than the limit of {core.MAX_MEMBERS}")
    return given


def as_array(member: Any, number: int) -> Array:
    if type(member) is not np.ndarray:
        if is_chunked(member):
            raise InputError(
                Member(number),
                " is a Dask or zarr array, and this function cannot work in "
                "chunks; if the masks fit in memory, load them with np.asarray",
            )
        try:
            member = np.asarray(to_numpy(member))
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(Member(number), f" cannot be read as an array: {error}") from error
    if member.dtype.kind not in "buif" or member.itemsize > 8:
        raise InputError(
            Member(number),
            f" has dtype {member.dtype}; masks are bool, integer or float of at most 64 bits",
        )
    array: Array = member
    return array


def scaled_weights(weights: ArrayLike | None, count: int) -> tuple[list[int], list[float]]:
    """The members whose weight is not 0, and their weights, scaled to mean 1."""
    if weights is None:
        return list(range(count)), [1.0] * count
    try:
        values = np.asarray(weights, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(Option("weights"), f" must be numbers, got {weights!r}") from error
    if values.shape != (count,):
        raise InputError(
            Option("weights"), f" must be {count} numbers, one per member; got {weights!r}"
        )
    is_allowed = np.isfinite(values) & (values >= 0)
    if not is_allowed.all():
        number = int(is_allowed.argmin())
        raise InputError(
            Option("weights"),
            " must be finite and not negative, but ",
            Member(number),
            f" has {values[number]}",
        )
    if not values.any():
        raise InputError(Option("weights"), " are all 0, which leaves no members")
    values = values / values.max()
    numbers = np.flatnonzero(values)
    return numbers.tolist(), (values[numbers] / values[numbers].mean()).tolist()
