"""Texture segmentation: the options, and the steps of each preset."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from topovote._blas import serial_blas
from topovote._docstrings import documented
from topovote._runtime import thread_count
from topovote.texture import _gaussian, _paper_seeds, _skew
from topovote.texture._clustering import Labels, cluster_patches
from topovote.texture._codes import Codes, grey_codes, split_channels, texture_codes
from topovote.texture._connectedness import FuzzySegmentation, compete
from topovote.texture._embedding import embed
from topovote.texture._markers import MAX_OBJECTS, Seeds, at_most, read_markers
from topovote.texture._options import one_of, real_number, whole_number
from topovote.texture._patches import Patches, cut_patches, default_patch_size
from topovote.texture._sketch import add_context, class_models, interior_seeds, sketch_from_seeds
from topovote.texture._windows import (
    ADAPTIVE_SIDES,
    MAX_SIDE,
    RULES,
    Footprint,
    Shape,
    adapt_side,
    read_footprint,
    read_shape,
    windows_at,
)

_MODEL_SIZE = 61
_CONTEXT = 0.3
_SPATIAL_WEIGHT = 0.5
# Two default affinities at one pixel sum to 1 at most, so objects seldom meet this high.
_DECISIVE = round(0.58 * _skew.LEVELS)
_NO_LIMIT = 2**31 - 1


@dataclass(frozen=True)
class _Job:
    """One call's checked options, with the defaults filled in."""

    codes: Codes
    count: int
    affinity: str
    window: int | str
    shape: Shape
    model_size: int | None
    patch_size: int
    rng: np.random.Generator

    def patches(self) -> Patches:
        return cut_patches(self.codes, self.patch_size)

    def patches_to_cluster(self) -> Patches:
        patches = self.patches()
        if len(patches) < self.count:
            raise ValueError(
                f"n_classes={self.count} needs more than the image's {len(patches)} patches of "
                f"size {self.patch_size}; ask for fewer classes or a smaller patch_size"
            )
        return patches

    def complete(self, classes: Labels | None) -> Labels:
        if classes is None or len(np.unique(classes)) < self.count:
            raise ValueError(f"the image has fewer than n_classes={self.count} kinds of patch")
        return classes

    def sides(self, seeds: Seeds) -> list[int]:
        if isinstance(self.window, int):
            return [self.window] * self.count
        likeness = _skew.LIKENESS if self.affinity == "skew" else _gaussian.LIKENESS
        return [
            adapt_side(self.codes.grey, clicks, self.shape, self.window, likeness)
            for clicks in seeds.places
        ]

    def seen_around(self, clicks: NDArray[np.intp]) -> NDArray[Any]:
        """The pooled squares round the clicks. The more is marked, the less is added round it."""
        assert self.model_size is not None
        reach = max(self.model_size // 2 - math.isqrt(len(clicks)) // 2, 0)
        clicks = at_most(max(64, 16384 // (2 * reach + 1) ** 2), clicks)
        counts: NDArray[Any] = self.codes.histograms(clicks - reach, clicks + reach + 1).sum(axis=0)
        return counts


def _finish(
    affinity: NDArray[np.uint16], seeds: Seeds, footprints: list[Footprint], **options: Any
) -> FuzzySegmentation:
    windows = tuple(max(footprint.shape) for footprint in footprints)
    return compete(affinity, seeds, _skew.LEVELS, windows=windows, **options)


def _run_gaussian(job: _Job, seeds: Seeds) -> FuzzySegmentation:
    footprints = [] if job.affinity == "gaussian" else [job.shape(s) for s in job.sides(seeds)]
    links = _gaussian.gaussian_links(job.codes.grey, seeds, footprints)
    return _finish(links, seeds, footprints, blocks=True)


def _run_paper(
    job: _Job, seeds: Seeds | None, spatial_weight: float, repair: bool
) -> FuzzySegmentation:
    codes, models = job.codes, None
    if seeds is None:
        patches = job.patches_to_cluster()
        with serial_blas():
            found = _paper_seeds.cluster_patches(codes, patches, job.count, spatial_weight, job.rng)
        classes = job.complete(found)
        seeds = _paper_seeds.centroid_seeds(codes.grey.shape, patches, classes, job.rng)
        if repair:
            models = [patches.counts[classes.ravel() == n].sum(axis=0) for n in range(job.count)]
    if job.affinity != "skew":
        return _run_gaussian(job, seeds)
    footprints = [job.shape(side) for side in job.sides(seeds)]
    if job.model_size is not None:
        models = [job.seen_around(clicks) for clicks in seeds.places]
    elif models is None:
        models = [
            _skew.grey_shares(windows_at(codes.grey, at_most(1024, clicks), footprint), footprint)
            for clicks, footprint in zip(seeds.places, footprints, strict=True)
        ]
    return _finish(_skew.paper_affinity(codes, footprints, models), seeds, footprints, blocks=True)


def _sketch(job: _Job, seeds: Seeds | None) -> tuple[Seeds, Labels | None, list[NDArray[Any]]]:
    """The coarse pass over the patches: the seeds, the sketch and each object's models."""
    patches = job.patches_to_cluster() if seeds is None else job.patches()
    with serial_blas():
        embedding = embed(job.codes, patches, job.count, job.rng)
        sketch: Labels | None
        if seeds is None:
            sketch = job.complete(cluster_patches(embedding, job.count, job.rng))
            seeds = interior_seeds(job.codes.grey.shape, patches, sketch)
        else:
            sketch = sketch_from_seeds(embedding, seeds, job.rng)
        if sketch is None or job.affinity != "skew":
            return seeds, None, []
        seen = [job.seen_around(clicks) for clicks in seeds.places]
        return seeds, sketch, class_models(job.codes, patches, sketch, seen, job.rng)


def _run_default(job: _Job, seeds: Seeds | None, context: float) -> FuzzySegmentation:
    codes, shape, sketch = job.codes, job.codes.grey.shape, None
    if seeds is None or (context and job.affinity == "skew" and job.count > 1):
        seeds, sketch, models = _sketch(job, seeds)
    if job.affinity != "skew":
        return _run_gaussian(job, seeds)
    if sketch is None:
        models = [job.seen_around(clicks)[None] for clicks in seeds.places]
    footprint = job.shape(max(job.sides(seeds)))
    # A window changes little over a third of its side, so the pixels between are interpolated.
    stride = max(1, min(footprint.shape) // 3)
    sampled = _skew.contrast(_skew.divergences(codes, footprint, models, stride))
    if sketch is not None:
        add_context(sampled, sketch, context, shape, stride)
    affinity = np.empty((job.count, *shape), np.uint16)
    _skew.quantise(sampled, stride, affinity, codes.threads)
    return _finish(affinity, seeds, [footprint] * job.count, decisive=_DECISIVE)


def _odd_up_to(limit: int, wanted: float) -> int:
    return min(limit, max(3, int(wanted) | 1))


@documented
def fuzzy_segment(
    image: ArrayLike,
    markers: ArrayLike | None = None,
    n_classes: int | None = None,
    *,
    preset: Literal["default", "paper"] = "default",
    affinity: Literal["skew", "gaussian", "adaptive_gaussian"] = "skew",
    window: int | Literal["clicks", "consecutive"] | None = None,
    footprint: ArrayLike | Callable[[int], ArrayLike] | None = None,
    model_size: int | None = None,
    patch_size: int | None = None,
    context: float | None = None,
    spatial_weight: float | None = None,
    repair: bool | None = None,
    channel_axis: int | None = None,
    rng: int | np.random.Generator | None = 0,
    threads: int | None = None,
) -> FuzzySegmentation:
    """Segment an image by texture, and return the memberships, seeds and windows with the labels.

    Options left at None follow the preset and the size of the image. One that has no effect on
    the chosen method is an error.

    Parameters
    ----------
    image : array_like
        2D, of any real dtype and range, with optional channels.
    markers : array_like, optional
        Shaped like one channel: 0 where unlabelled, and an object's label on its clicks or
        scribbles. Each connected piece of an object needs a mark.
    n_classes : int, optional
        In place of `markers`: how many textures to find, 1 to 255.
    preset : {"default", "paper"}
        "paper" follows Neto et al. (arXiv:1710.02754); "default" is more accurate and faster.
    affinity : {"skew", "gaussian", "adaptive_gaussian"}
        Skew divergence of histograms, or Gaussian of grey value and difference, plain or windowed.
    window : int or {"clicks", "consecutive"}, optional
        An odd side up to 63, or a rule that grows it from 3 to 15 until the windows at an object's
        "clicks" agree, or until two "consecutive" sizes do.
    footprint : str, callable or array_like, optional
        "square", "disk", a function from a side to a 2D mask, or one mask in place of `window`.
    model_size : int, optional
        The side of the square round a click from which its texture is learnt.
    patch_size : int, optional
        The side of the patches that are clustered.
    context : float, optional
        Default preset: the weight, 0 to 0.9, of the patches' classes in a pixel's affinity.
    spatial_weight : float, optional
        Paper preset with `n_classes`: the weight of the distance between two patches.
    repair : bool, optional
        Paper preset with `n_classes`: learn each texture from its whole cluster (the default).
    channel_axis : int, optional
        The axis of the channels. A last axis of up to 4 is recognised without it.
    rng : int, numpy.random.Generator or None, default 0
        A seed or generator for the clustering. The default repeats; None does not.
    threads : int, optional
        The most threads to use. The result does not depend on it.

    Returns
    -------
    FuzzySegmentation
        Its ``labels`` are the values in `markers`, or 1 to `n_classes`.

    References
    ----------
    $texture_paper

    Examples
    --------
    >>> import numpy as np
    >>> import topovote as tv
    >>> noise = np.random.default_rng(0).normal(size=(128, 128))
    >>> noise[:, 64:] *= 3
    >>> tv.texture.fuzzy_segment(noise, n_classes=2)
    <FuzzySegmentation of (128, 128) into 2 objects>
    """
    one_of("preset", preset, ("default", "paper"))
    one_of("affinity", affinity, ("skew", "gaussian", "adaptive_gaussian"))
    threads, generator = thread_count(threads), np.random.default_rng(rng)
    channels = split_channels(image, channel_axis)
    shape = channels[0].shape
    if markers is None:
        if n_classes is None:
            raise ValueError("give markers, or n_classes to find the seeds automatically")
        seeds, count = None, whole_number("n_classes", n_classes, 1, MAX_OBJECTS)
    else:
        if np.shape(markers) != shape:
            raise ValueError(
                f"markers must have the image's shape {shape}, got {np.shape(markers)}"
            )
        seeds = read_markers(markers)
        count = len(seeds)
        if n_classes not in (None, count):
            raise ValueError(f"markers hold {count} labels, but n_classes is {n_classes!r}")

    paper, skew, automatic = preset == "paper", affinity == "skew", seeds is None
    for name, value, applies, scope in (
        ("window", window, affinity != "gaussian", "an affinity with a window"),
        ("footprint", footprint, affinity != "gaussian", "an affinity with a window"),
        ("model_size", model_size, skew, "the skew affinity"),
        ("patch_size", patch_size, automatic or (skew and not paper), "a method with patches"),
        ("context", context, skew and not paper, "the default preset's skew affinity"),
        ("spatial_weight", spatial_weight, paper and automatic, "the paper's automatic seeds"),
        ("repair", repair, paper and automatic, "the paper's automatic seeds"),
    ):
        if value is not None and not applies:
            raise ValueError(f"{name} applies only to {scope}")

    repair = automatic and (repair is None or repair)
    region_side = math.sqrt(math.prod(shape) / count)
    if footprint is None or isinstance(footprint, str) or callable(footprint):
        window_shape = read_shape("square" if footprint is None else footprint)
    elif window is None:
        mask = read_footprint(footprint)
        window, window_shape = 1, lambda _: mask
    else:
        raise ValueError("a footprint array fixes the window; give a function of the side instead")
    if isinstance(window, str):
        one_of("window", window, RULES)
    elif window is not None:
        window = whole_number("window", window, 1, MAX_SIDE, odd=True)
    elif paper:
        window = ADAPTIVE_SIDES[-1] if repair else "clicks"
    else:
        window = _odd_up_to(ADAPTIVE_SIDES[-1], region_side / 6)
    if model_size is not None:
        model_size = whole_number("model_size", model_size, 1, _NO_LIMIT, odd=True)
    elif not paper:
        model_size = _odd_up_to(_MODEL_SIZE, region_side / 5)
    if patch_size is not None:
        patch_size = whole_number("patch_size", patch_size, 1, _NO_LIMIT)
    else:
        patch_size = default_patch_size(shape, count)

    codes = (grey_codes if paper else texture_codes)(channels, threads)
    job = _Job(codes, count, affinity, window, window_shape, model_size, patch_size, generator)
    if paper:
        weight = _SPATIAL_WEIGHT if spatial_weight is None else spatial_weight
        return _run_paper(job, seeds, real_number("spatial_weight", weight, 0, 1000), repair)
    weight = _CONTEXT if context is None else context
    return _run_default(job, seeds, real_number("context", weight, 0, 0.9))


@documented
def segment(
    image: ArrayLike, markers: ArrayLike | None = None, n_classes: int | None = None, **options: Any
) -> NDArray[Any]:
    """Label each pixel of an image with its texture.

    Parameters
    ----------
    image : array_like
        2D, of any real dtype and range, with optional channels.
    markers : array_like, optional
        Shaped like one channel: 0 where unlabelled, and an object's label on its clicks or
        scribbles.
    n_classes : int, optional
        In place of `markers`: how many textures to find, 1 to 255.
    **options
        Those of `fuzzy_segment`, which also returns the memberships and the seeds.

    Returns
    -------
    ndarray
        The label of each pixel: one of the values in `markers`, or 1 to `n_classes`.

    References
    ----------
    $texture_paper

    Examples
    --------
    >>> import numpy as np
    >>> import topovote as tv
    >>> noise = np.random.default_rng(0).normal(size=(128, 128))
    >>> noise[:, 64:] *= 3
    >>> labels = tv.texture.segment(noise, n_classes=2)
    >>> bool(labels[64, 10] != labels[64, 110])
    True
    """
    return fuzzy_segment(image, markers, n_classes, **options).labels
