"""Batches, channels and logits, as loops round a function of one image."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from topovote._tensors.boundary import Arguments, Function, takes_tensors
from topovote.reference._ensemble import Array, hidden_pixels


def looped(gives: str) -> Callable[[Function], Function]:
    """A decorator. The function gives an "image", "layers" of them, a "table" or a "record"."""
    options = ("batch_axis", "class_axis", "keepdims", "logits")
    return takes_tensors(partial(_call, gives), options)


def _call(gives: str, function: Callable[..., Any], arguments: Arguments) -> Any:
    masks, options = arguments["masks"], dict(arguments)
    batch_axis, keepdims = options.pop("batch_axis", None), options.pop("keepdims", False)
    logits = options.pop("logits", False) or getattr(masks, "logits", False)
    class_axis = options.get("class_axis")
    class_axis = getattr(masks, "class_axis", None) if class_axis is None else class_axis
    if batch_axis is None and class_axis is None and not logits:
        return function(**options)
    weights = options.get("weights")
    shape = np.shape(masks[0 if weights is None else int(np.argmax(weights))])
    class_axis = None if class_axis is None else class_axis % len(shape)
    again = partial(_call, gives, function)

    if batch_axis is not None:
        axis = batch_axis % len(shape)
        place = axis - (class_axis is not None and class_axis < axis)
        if class_axis is not None:
            options["class_axis"] = class_axis - (axis < class_axis)
        options |= {"keepdims": keepdims, "logits": logits}
        image_axes = len(shape) - (class_axis is not None)
        results = [
            again(options | _item(options, k, axis, place, image_axes)) for k in range(shape[axis])
        ]
        return _stacked(results, gives, lambda ndim: axis if ndim + 1 == len(shape) else place)

    is_multilabel = options.get("kind") == "multilabel"
    if class_axis is not None and (is_multilabel or shape[class_axis] == 1):
        options |= {"class_axis": None, "logits": logits}
        if is_multilabel:
            options["kind"] = None
        channels = [_slices(masks, c, class_axis) for c in range(shape[class_axis])]
        results = [again(options | {"masks": channel}) for channel in channels]
        is_kept = keepdims or options.get("output") == "probability"
        if is_multilabel or (is_kept and _is_image(results[0], gives)):
            return _stacked(results, gives, lambda _: class_axis)
        return results[0]

    if logits:
        abstain = options.pop("abstain", None)
        options["masks"] = [_probabilities(mask, class_axis, abstain) for mask in masks]
        options |= {"kind": "probabilities", "class_axis": class_axis}
    result = function(**options)
    if keepdims and class_axis is not None and _is_image(result, gives):
        layers = int(gives == "layers")
        if result.ndim - layers < len(shape):
            return np.expand_dims(result, class_axis + layers)
    return result


def _slices(arrays: Any, place: int, axis: int) -> list[Array]:
    return [np.asanyarray(array).take(place, axis) for array in arrays]


def _item(options: Arguments, k: int, axis: int, image_axis: int, image_axes: int) -> Arguments:
    """The arrays of item k. Images without the batch axis are shared."""

    def own(image: Any) -> Any:
        return np.take(image, k, image_axis) if np.ndim(image) == image_axes else image

    item = {name: own(options[name]) for name in options.keys() & {"regions", "target"}}
    if "images" in options:
        item["images"] = list(map(own, options["images"]))
    return item | {"masks": _slices(options["masks"], k, axis)}


def _is_image(result: Any, gives: str) -> bool:
    return gives in ("image", "layers") and np.ndim(result) > (gives == "layers")


def _stacked(results: list[Any], gives: str, place: Callable[[int], int]) -> Any:
    """`place` gives the new axis of an image from its number of axes."""
    if gives == "record":
        return results
    if gives == "labels and layers":
        is_same = all(np.array_equal(own, results[0][0]) for own, _ in results)
        labels = results[0][0] if is_same else np.unique(np.concatenate([r[0] for r in results]))
        maps = [np.stack([shares[own == k].sum(0) for k in labels]) for own, shares in results]
        return labels, _stacked(maps, "layers", place)
    layers = int(gives == "layers")
    is_image = _is_image(results[0], gives) and np.ndim(results[0]) > 1 + layers
    return np.stack(results, place(np.ndim(results[0]) - layers) + layers if is_image else 0)


def _probabilities(mask: Any, class_axis: int | None, abstain: float | None) -> Array:
    """The softmax or the sigmoid, masked where the member abstains."""
    stored = np.asarray(mask)
    if stored.dtype.kind != "f":
        raise ValueError("logits must be floats")
    logits = stored.astype(np.float64)
    # The sigmoid is the softmax against a logit of 0.
    scores = np.stack([logits, np.zeros_like(logits)]) if class_axis is None else logits
    top = scores.max(class_axis or 0, keepdims=True)
    with np.errstate(invalid="ignore", over="ignore"):
        powers = np.exp(np.where(scores == top, 0, scores - top))
    shares = powers / powers.sum(class_axis or 0, keepdims=True)
    shares = (shares[0] if class_axis is None else shares).astype(
        np.promote_types(stored.dtype, "f4")
    )
    hidden = np.expand_dims(
        hidden_pixels(mask, abstain, class_axis), () if class_axis is None else class_axis
    )
    return np.ma.MaskedArray(shares, np.broadcast_to(hidden, shares.shape))
