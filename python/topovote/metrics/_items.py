"""``batch_axis=``, ``logits=`` and ``kind="multilabel"``, for all metrics."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from topovote._errors import InputError, Option, OptionError
from topovote._inputs.items import Index, Items
from topovote._inputs.kinds import Kind, check_logits, declared_kind
from topovote._inputs.members import Array, Members, as_array
from topovote._inputs.numbers import switch
from topovote._tensors.boundary import Arguments, takes_tensors


def _call(metric: Callable[..., Any], arguments: Arguments) -> Any:
    batch_axis, class_axis = arguments.pop("batch_axis", None), arguments.get("class_axis")
    logits = switch("logits", arguments.pop("logits", False))
    if batch_axis is None and class_axis is None and not logits:
        return metric(**arguments)
    kind = declared_kind(arguments.get("kind"))
    mask, truth = (_array(arguments[name], name) for name in ("mask", "truth"))
    items = Items(mask.shape, batch_axis, class_axis, kind is Kind.MULTILABEL)
    truth, truth_axes = _fitted(truth, items)
    if "class_axis" in arguments:
        arguments["class_axis"] = items.item_class_axis
    if logits:
        check_logits(kind)
    if logits or items.is_multilabel:
        arguments["kind"] = "probabilities" if mask.dtype.kind == "f" else None
    per_channel = items.is_multilabel and arguments.pop("per_label", False)
    if items.is_multilabel and arguments.get("labels") is not None:
        raise OptionError(Option("labels"), " does not go with ", Option("kind", "multilabel"))

    def one(index: Index) -> Any:
        own = items.pick(mask, index)
        if logits:
            own = _probabilities(own, items.item_class_axis)
        return metric(**arguments | {"mask": own, "truth": items.pick(truth, index, truth_axes)})

    scores = list(map(items.naming(one), items))
    has_names = "names" in arguments
    if items.is_multilabel:
        count, join = items.counts[-1], _by_channel if per_channel else _mean
        scores = [
            _joined(scores[start : start + count], join, has_names)
            for start in range(0, len(scores), count)
        ]
    return scores[0] if batch_axis is None else _joined(scores, _by_item, has_names)


on_pairs = takes_tensors(_call, ("batch_axis", "class_axis", "logits"))


def _array(given: Any, name: str) -> Array:
    try:
        return given if isinstance(given, np.ndarray) else as_array(given, 0)
    except InputError as error:
        raise error.naming([name]) from None


def _probabilities(logits: Array, class_axis: int | None) -> Array:
    if np.ma.is_masked(logits):
        return logits  # which every metric refuses
    try:
        return Members([logits], class_axis, logits=True).arrays[0]
    except InputError as error:
        raise error.naming(["mask"]) from None


def _fitted(truth: Array, items: Items) -> tuple[Array, list[int]]:
    """The truth, and which of the mask's axes it has. It may keep a class axis, or be one-hot."""
    axes, axis = list(range(len(items.shape))), items.class_axis
    if axis is not None and not items.is_multilabel:
        axes.remove(axis)
        if truth.ndim == len(items.shape) and truth.shape[axis] == 1:
            truth = truth.squeeze(axis)
        elif truth.shape == items.shape:
            truth = _labels_of_one_hot(truth, axis)
    if truth.shape != tuple(items.shape[each] for each in axes):
        raise InputError(f"truth has shape {truth.shape}, but mask has shape {items.shape}")
    return truth, axes


def _labels_of_one_hot(truth: Array, axis: int) -> Array:
    values, hidden = np.asarray(truth), np.ma.getmaskarray(truth).any(axis)
    if not (hidden | ((np.count_nonzero(values, axis) == 1) & (values.max(axis) == 1))).all():
        advice = "; channels that overlap need ", Option("kind", "multilabel")
        raise InputError("truth is not one-hot along ", Option("class_axis"), *advice)
    labels: Array = values.argmax(axis)
    return np.ma.MaskedArray(labels, hidden) if hidden.any() else labels


def _joined(scores: Sequence[Any], join: Callable[[Sequence[Any]], Any], has_names: bool) -> Any:
    """With `has_names`, each is a dict of several metrics."""
    if not has_names:
        return join(scores)
    return {name: join([each[name] for each in scores]) for name in scores[0]}


def _mean(scores: Sequence[float]) -> float:
    return sum(scores) / len(scores)


def _by_channel(scores: Sequence[float]) -> dict[int, float]:
    return dict(enumerate(scores))


def _by_item(scores: Sequence[Any]) -> Any:
    return list(scores) if isinstance(scores[0], Mapping) else np.array(scores)
