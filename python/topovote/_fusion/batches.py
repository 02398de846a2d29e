"""``batch_axis=``, ``keepdims=``, ``logits=`` and ``kind="multilabel"``, for all public functions.

A function is written for one image. Here it is called on each item, and the results are joined.
"""

import enum
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from topovote._errors import AmbiguousError, InputError, Option
from topovote._fusion.in_memory import check_out
from topovote._inputs.items import Index, Items, sliceable
from topovote._inputs.kinds import (
    Kind,
    KnownMasks,
    are_logits,
    as_known,
    check_logits,
    kind_of_channels,
)
from topovote._inputs.members import (
    Array,
    as_array,
    common_shape,
    is_chunked,
    scaled_weights,
    split,
)
from topovote._inputs.numbers import switch
from topovote._runtime import in_threads, thread_count
from topovote._tensors.boundary import Arguments, Function, takes_tensors

_OF_ITEMS = ("batch_axis", "keepdims", "logits")
# Below this, an item is mostly Python's work, which threads cannot share.
_LEAST_BYTES_IN_THREADS = 1 << 17
# With this much for each thread, the core keeps them all busy on one item.
_BYTES_PER_THREAD = 4 << 20


class Gives(enum.Enum):
    """What a function returns. A batch of results that are no images has the batch axis first."""

    IMAGE = enum.auto()  # or one number
    LAYERS = enum.auto()  # an image for each member, or one number for each
    LABEL_LAYERS = enum.auto()  # labels, and an image for each
    TABLE = enum.auto()  # an array whose shape depends only on the number of members
    RECORD = enum.auto()  # anything else, of which a batch gives a list


def on_masks(gives: Gives) -> Callable[[Function], Function]:
    """A decorator for a public function, whose body then sees none of these options or tensors."""
    return takes_tensors(partial(_call, gives), ("class_axis", *_OF_ITEMS))


def _call(gives: Gives, function: Callable[..., Any], arguments: Arguments) -> Any:
    if _is_one_image(arguments):
        return function(**arguments)
    masks, batch_axis = arguments["masks"], arguments.pop("batch_axis", None)
    logits, keepdims = (switch(name, arguments.pop(name, False)) for name in ("logits", "keepdims"))
    kind, class_axis = as_known(masks, arguments.get("kind"), arguments.get("class_axis"))
    if batch_axis is None and class_axis is None and not logits:
        return function(**arguments)
    logits |= are_logits(masks)
    if logits:
        check_logits(kind)
    members = _Members(masks, arguments.get("weights"))
    items = Items(members.shape, batch_axis, class_axis, kind is Kind.MULTILABEL)
    if "class_axis" in arguments:
        arguments["class_axis"] = items.item_class_axis
    if not (items.split_axes or logits or keepdims):
        return function(**arguments)

    if items.is_multilabel:
        kind = kind_of_channels([member.dtype for member in members.present.values()])
        arguments["kind"] = None if logits else kind
    if logits:
        kind = Kind.PROBABILITIES
    is_lazy = any(map(is_chunked, [*members.present.values(), arguments.get("regions")]))
    out = None if is_lazy else arguments.pop("out", None)
    workers = 1 if is_lazy else _share_threads(arguments, len(items), members.bytes)

    def one(index: Index) -> Any:
        own = arguments | _images_of_item(arguments, items, index)
        if index or logits != are_logits(masks):
            own["masks"] = picked = members.pick(items, index)
            if kind and (logits or type(masks) is KnownMasks):
                own["masks"] = KnownMasks(picked, kind, items.item_class_axis, logits=logits)
        try:
            return function(**own)
        except AmbiguousError as error:
            if not items.is_multilabel:
                raise
            advice = "; with ", Option("kind", "multilabel"), ", give bool, or floats from 0 to 1"
            raise AmbiguousError(*_without_advice(error), *advice) from None

    results = in_threads(items.naming(one), items, workers)
    keeps_channel = keepdims or items.is_multilabel or arguments.get("output") == "probability"
    result = _joined(gives, results, items, keeps_channel, keepdims)
    if out is None:
        return result
    check_out(out, members.present.items(), result.dtype, result.shape)
    out[...] = result
    return out


def _is_one_image(arguments: Arguments) -> bool:
    """Whether it is plain that there are just classes, which spares small calls the work below."""
    masks, axis, kind = arguments["masks"], arguments.get("class_axis"), arguments.get("kind")
    if type(axis) is not int or not arguments.keys().isdisjoint(_OF_ITEMS):
        return False
    first = masks[0] if type(masks) is list and masks else None
    shape = masks.shape[1:] if type(masks) is np.ndarray else getattr(first, "shape", ())
    is_multilabel = isinstance(kind, str) and kind == Kind.MULTILABEL
    return -len(shape) <= axis < len(shape) and shape[axis] > 1 and not is_multilabel


class _Members:
    """The members as arrays that can be sliced. Those of weight 0 are never looked at."""

    def __init__(self, masks: Any, weights: Any) -> None:
        is_lazy_stack = not isinstance(masks, list | tuple) and is_chunked(masks)
        given: Any = sliceable(masks) if is_lazy_stack else split(masks)
        self.total = len(given)
        self.stack = given if type(given) is np.ndarray and given.dtype.kind != "O" else None
        self.present = {k: _member(given[k], k) for k in scaled_weights(weights, self.total)[0]}
        self.shape = common_shape(list(self.present), list(self.present.values()))

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * sum(each.dtype.itemsize for each in self.present.values())

    def pick(self, items: Items, index: Index) -> Any:
        if self.stack is not None:
            return items.pick(self.stack, index, range(-1, len(self.shape)))
        picked = {number: items.pick(member, index) for number, member in self.present.items()}
        return [picked.get(number) for number in range(self.total)]


def _member(member: Any, number: int) -> Any:
    is_array = isinstance(member, np.ndarray) or is_chunked(member)
    return sliceable(member) if is_array else as_array(member, number)


def _share_threads(arguments: Arguments, items: int, size: int) -> int:
    """How many items run side by side. Each is given its part of the threads."""
    cores = thread_count(arguments.get("threads"))
    # The caller's own distance may not be safe in threads.
    if callable(arguments.get("distance")) or not (
        _LEAST_BYTES_IN_THREADS <= size / items < cores * _BYTES_PER_THREAD
    ):
        return 1
    workers = min(cores, items)
    arguments["threads"] = cores // workers
    return workers


def _images_of_item(arguments: Arguments, items: Items, index: Index) -> Arguments:
    names = arguments.keys() & {"regions", "target"}
    own = {name: items.pick_image(arguments[name], index, name) for name in names}
    if np.iterable(images := arguments.get("images")):
        own["images"] = [items.pick_image(image, index, "images") for image in images]
    return own


def _without_advice(error: InputError) -> Sequence[Any]:
    """Up to the semicolon, after which it names kinds that exclude "multilabel"."""
    for place, part in enumerate(error.args):
        if isinstance(part, str) and ";" in part:
            return *error.args[:place], part.partition(";")[0]
    return error.args


def _joined(
    gives: Gives, results: list[Any], items: Items, keeps_channel: bool, keepdims: bool
) -> Any:
    if gives is Gives.LABEL_LAYERS:
        labels, results = _with_common_labels(results)
        return labels, _joined(Gives.LAYERS, results, items, keeps_channel, keepdims)
    layers = int(gives is Gives.LAYERS)
    if gives in (Gives.IMAGE, Gives.LAYERS) and np.ndim(results[0]) > layers:
        return _joined_images(results, items, layers, keeps_channel, keepdims)
    counts = [
        items.shape[a] for a in items.split_axes if a == items.batch_axis or items.is_multilabel
    ]
    if not counts:
        return results[0]
    if gives is not Gives.RECORD:
        return np.stack(results).reshape(*counts, *np.shape(results[0]))
    step = counts[-1]
    return (
        results
        if len(counts) == 1
        else [results[k : k + step] for k in range(0, len(results), step)]
    )


def _joined_images(
    images: list[Any], items: Items, layers: int, keeps_channel: bool, keepdims: bool
) -> Any:
    """With the axes in the members' order, after that of the layers if there are any."""
    first = images[0]
    has_classes = first.ndim - layers > len(items.image_axes)
    stack = np.stack(images) if len(images) > 1 else first[np.newaxis]
    joined = stack.reshape(*items.counts, *first.shape)
    axes = [*items.split_axes, *[-1] * layers]
    axes += items.item_axes if has_classes else items.image_axes
    if items.class_axis is not None and items.class_axis not in axes and keepdims:
        joined, axes = joined[np.newaxis], [items.class_axis, *axes]
    if items.channel_axis is not None and not keeps_channel:
        joined = items.pick(joined, {items.channel_axis: 0}, axes)
        axes.remove(items.channel_axis)
    return joined.transpose(np.argsort(axes).tolist())


def _with_common_labels(results: list[tuple[Array, Any]]) -> tuple[Array, list[Any]]:
    """An item gets a map of zeros for each label that only others hold."""
    if all(np.array_equal(labels, results[0][0]) for labels, _ in results):
        return results[0][0], [maps for _, maps in results]
    common = sorted({label for labels, _ in results for label in labels.tolist()})
    filled = []
    for labels, maps in results:
        own, nothing = dict(zip(labels.tolist(), maps, strict=True)), np.zeros_like(maps[0])
        filled.append(np.stack([own.get(label, nothing) for label in common]))
    return np.array(common, np.uint64 if common[-1] >= 2**63 else np.int64), filled
