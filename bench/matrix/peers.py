"""The quickest other way to a cell's result, where there is one."""

from collections.abc import Callable
from functools import partial

import numpy as np

from bench import baselines
from bench.cases import Array
from bench.matrix.features import LOCAL
from bench.matrix.inputs import Input


def _label_voting(masks: Array) -> Callable[[], object]:
    import SimpleITK

    images = [SimpleITK.GetImageFromArray(mask.astype(np.uint8)) for mask in masks]
    return partial(SimpleITK.LabelVoting, images)


def _mean(masks: Array, kind: str) -> Callable[[], object]:
    if "labels" in kind:
        return _label_voting(masks)
    if kind == "classes":
        return lambda: masks.mean(axis=0).argmax(axis=0)
    if masks.dtype == np.uint8:
        return lambda: masks.sum(axis=0, dtype=np.uint16) >= (255 * len(masks) + 1) // 2
    return partial(baselines.numpy_majority if kind == "bool" else baselines.numpy_mean, masks)


def peer(row: Input, feature: str, masks: Array) -> Callable[[], object] | None:
    if feature == "mean":
        return _mean(masks, row.kind)
    if feature == "mean p" and "labels" not in row.kind:
        return partial(masks.mean, axis=0, dtype=np.float32)
    if feature == "topo" and row.kind == "bool":
        whole_words = masks.reshape(len(masks), -1)[:, : masks[0].size // 64 * 64]
        return partial(baselines.packbits_topological, whole_words)
    if row.axes == 2 and (feature, row.kind) == ("topo r", "bool"):
        return partial(baselines.opencv_topological, masks, **LOCAL)
    if row.axes == 2 and (feature, row.kind) == ("hybrid r", "float32"):
        return partial(baselines.opencv_hybrid, masks, **LOCAL)
    return None
