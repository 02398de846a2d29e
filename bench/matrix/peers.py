"""The quickest other way to a cell's result, where there is one."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

from bench import baselines
from bench.cases import Array
from bench.matrix.features import LOCAL
from bench.matrix.inputs import VOID, Input


def _label_voting(masks: Array) -> Callable[[], object]:
    import SimpleITK

    images = [SimpleITK.GetImageFromArray(mask.astype(np.uint8)) for mask in masks]
    return partial(SimpleITK.LabelVoting, images)


def _mean(masks: Array, kind: str) -> Callable[[], object]:
    if "labels" in kind:
        return _label_voting(masks)
    if kind == "logits":
        return lambda: (1 / (1 + np.exp(-masks))).mean(axis=0) >= 0.5
    if kind == "class logits":
        return lambda: special.softmax(masks, axis=1).mean(axis=0).argmax(axis=0)
    if kind == "abstaining":
        count = partial(np.sum, axis=0, dtype=np.uint8)
        return lambda: 2 * count(masks == 1) >= count(masks != VOID)
    if kind == "classes":
        return lambda: masks.mean(axis=0).argmax(axis=0)
    if masks.dtype == np.uint8:
        return lambda: masks.sum(axis=0, dtype=np.uint16) >= (255 * len(masks) + 1) // 2
    return partial(baselines.numpy_majority if kind == "bool" else baselines.numpy_mean, masks)


def _entropy(masks: Array) -> Array:
    mean = masks.mean(axis=0, dtype=np.float32).clip(1e-7, 1 - 1e-7)
    return -mean * np.log2(mean) - (1 - mean) * np.log2(1 - mean)


def _dice(mask: Array, truth: Array) -> object:
    if mask.dtype == bool:
        return (
            2 * np.count_nonzero(mask & truth) / (np.count_nonzero(mask) + np.count_nonzero(truth))
        )
    both, *sizes = (
        np.bincount(each.ravel(), minlength=256) for each in (mask[mask == truth], mask, truth)
    )
    return 2 * both / np.maximum(sum(sizes), 1)


def peer(row: Input, feature: str, masks: Array) -> Callable[[], object] | None:
    if feature == "mean":
        return _mean(masks, row.kind)
    if feature == "entropy" and row.kind in ("bool", "float32"):
        return partial(_entropy, masks)
    if feature == "variance" and row.kind in ("bool", "float32"):
        return partial(masks.var, axis=0, dtype=np.float32)
    if feature == "dice":
        return partial(_dice, *masks[:2])
    if feature == "brier_score":
        truth = masks[1] >= 0.5
        return lambda: np.square(masks[0] - truth).mean()
    if feature == "mean p" and "labels" not in row.kind and "logits" not in row.kind:
        return partial(masks.mean, axis=0, dtype=np.float32)
    if feature == "topo" and row.kind == "bool":
        whole_words = masks.reshape(len(masks), -1)[:, : masks[0].size // 64 * 64]
        return partial(baselines.packbits_topological, whole_words)
    if row.axes == 2 and (feature, row.kind) == ("topo r", "bool"):
        return partial(baselines.opencv_topological, masks, **LOCAL)
    if row.axes == 2 and (feature, row.kind) == ("hybrid r", "float32"):
        return partial(baselines.opencv_hybrid, masks, **LOCAL)
    return None
