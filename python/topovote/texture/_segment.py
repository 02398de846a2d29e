"""Texture segmentation: the public functions and their options."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from topovote._docstrings import documented
from topovote._errors import InputError, Option
from topovote._inputs.numbers import Spacing, is_integer, must_be
from topovote._runtime import thread_count
from topovote.texture._codes import channels_first, grey_codes, telling_channels, texture_codes
from topovote.texture._connectedness import FuzzySegmentation
from topovote.texture._grid import Grid, read_grid
from topovote.texture._markers import MAX_OBJECTS, Seeds, read_markers
from topovote.texture._options import one_of, real_number, whole_number
from topovote.texture._presets import Job, run_default, run_paper
from topovote.texture._windows import ADAPTIVE_SIDES, MAX_SIDE, RULES, read_footprint, read_shape

_CONTEXT = 0.3
_SPATIAL_WEIGHT = 0.5
_NO_LIMIT = 2**31 - 1


def _read_objects(
    markers: ArrayLike | None, n_classes: int | str | None, grid: Grid
) -> tuple[Seeds | None, int | None]:
    """The seeds and the number of objects, as far as they are given."""
    if markers is not None:
        if np.shape(markers) != grid.whole_shape:
            raise InputError(
                f"markers must have the image's shape {grid.whole_shape}, got {np.shape(markers)}"
            )
        seeds = read_markers(markers).within(grid)
        if n_classes not in (None, len(seeds)):
            raise InputError(
                f"markers hold {len(seeds)} labels, which is not ", Option("n_classes", n_classes)
            )
        return seeds, len(seeds)
    if n_classes is None:
        raise InputError("give markers, or n_classes to find the seeds automatically")
    if isinstance(n_classes, str) and n_classes == "auto":
        return None, None
    if not (is_integer(n_classes) and 1 <= int(n_classes) <= MAX_OBJECTS):
        raise must_be("n_classes", f"an integer from 1 to {MAX_OBJECTS} or 'auto'", n_classes)
    return None, int(n_classes)


@documented
def fuzzy_segment(
    image: ArrayLike,
    markers: ArrayLike | None = None,
    n_classes: int | Literal["auto"] | None = None,
    *,
    mask: ArrayLike | None = None,
    spacing: Spacing = None,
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
    """Segment an image or volume by texture, and return the labels, memberships and seeds.

    Options left at None follow the preset and the size of the image. One that has no effect on
    the chosen method is an error.

    Parameters
    ----------
    image : array_like
        2D or 3D, of any real dtype and range, with optional channels.
    markers : array_like, optional
        Shaped like one channel: 0 where unlabelled, and an object's label on its clicks or
        scribbles. Each connected piece of an object needs a mark.
    n_classes : int or "auto", optional
        In place of `markers`: how many textures to find, 1 to 255, or "auto" to count them.
    mask : array_like, optional
        Shaped like one channel. Only the pixels where it is not 0 are looked at and labelled.
    spacing : float or sequence of float, optional
        The size of a pixel along each axis. Sides then count pixels of the finest axis, and
        cover the same length along the others.
    preset : {"default", "paper"}
        "paper" follows Neto et al. (arXiv:1710.02754); "default" is more accurate and faster.
    affinity : {"skew", "gaussian", "adaptive_gaussian"}
        Skew divergence of histograms, or Gaussian of grey value and difference, plain or windowed.
    window : int or {"clicks", "consecutive"}, optional
        An odd side up to 63, or a rule that grows it from 3 to 15 until the windows at an object's
        "clicks" agree, or until two "consecutive" sizes do.
    footprint : str, callable or array_like, optional
        "square", "disk", a function from a side to a mask, or one mask in place of `window`.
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
        Its ``labels`` are the values in `markers`, or 1 and up; 0 outside the mask.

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
    channels = channels_first(image, channel_axis)
    grid = read_grid(channels.shape[1:], spacing, mask)
    seeds, count = _read_objects(markers, n_classes, grid)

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
            raise InputError(Option(name), f" applies only to {scope}")
    if paper and count is None:
        raise InputError(Option("n_classes", "auto"), " applies only to the default preset")

    repair = automatic and (repair is None or repair)
    if footprint is None or isinstance(footprint, str) or callable(footprint):
        window_shape = read_shape("square" if footprint is None else footprint, grid)
    elif window is None:
        fixed = read_footprint(footprint, grid)
        window, window_shape = 1, lambda _: fixed
    else:
        raise InputError("a footprint array fixes the window; give a function of the side instead")
    if isinstance(window, str):
        one_of("window", window, RULES)
    elif window is not None:
        window = whole_number("window", window, 1, MAX_SIDE, odd=True)
    elif paper:
        window = ADAPTIVE_SIDES[-1] if repair else "clicks"
    if model_size is not None:
        model_size = whole_number("model_size", model_size, 1, _NO_LIMIT, odd=True)
    if patch_size is not None:
        patch_size = whole_number("patch_size", patch_size, 1, _NO_LIMIT)

    codes = (grey_codes if paper else texture_codes)(
        telling_channels(channels, grid), grid, threads
    )
    job = Job(codes, count, affinity, window, window_shape, model_size, patch_size, generator)
    if paper:
        weight = _SPATIAL_WEIGHT if spatial_weight is None else spatial_weight
        return run_paper(job, seeds, real_number("spatial_weight", weight, 0, 1000), repair)
    weight = _CONTEXT if context is None else context
    return run_default(job, seeds, real_number("context", weight, 0, 0.9))


@documented
def segment(
    image: ArrayLike,
    markers: ArrayLike | None = None,
    n_classes: int | Literal["auto"] | None = None,
    **options: Any,
) -> NDArray[Any]:
    """Label each pixel of an image or volume with its texture.

    Parameters
    ----------
    image : array_like
        2D or 3D, of any real dtype and range, with optional channels.
    markers : array_like, optional
        Shaped like one channel: 0 where unlabelled, and an object's label on its clicks or
        scribbles.
    n_classes : int or "auto", optional
        In place of `markers`: how many textures to find, 1 to 255, or "auto" to count them.
    **options
        Those of `fuzzy_segment`, such as `mask` and `spacing`. That function also returns the
        memberships and the seeds.

    Returns
    -------
    ndarray
        The label of each pixel: one of the values in `markers`, or 1 and up; 0 outside the mask.

    References
    ----------
    $texture_paper

    Examples
    --------
    >>> import numpy as np
    >>> import topovote as tv
    >>> noise = np.random.default_rng(0).normal(size=(128, 128))
    >>> noise[:, 64:] *= 3
    >>> labels = tv.texture.segment(noise, n_classes="auto")
    >>> int(labels.max()), bool(labels[64, 10] != labels[64, 110])
    (2, True)
    """
    return fuzzy_segment(image, markers, n_classes, **options).labels
