"""The steps of each preset, from code images to the competition."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from topovote._blas import serial_blas
from topovote._errors import InputError, Option
from topovote.texture import _gaussian, _paper_seeds, _skew
from topovote.texture._clustering import cluster_patches
from topovote.texture._codes import Codes
from topovote.texture._connectedness import FuzzySegmentation, compete
from topovote.texture._counting import find_classes
from topovote.texture._embedding import embed
from topovote.texture._markers import Seeds, at_most
from topovote.texture._patches import Labels, Patches, cut_patches, default_patch_size
from topovote.texture._sketch import (
    Sketch,
    add_context,
    class_models,
    interior_seeds,
    sketch_from_seeds,
)
from topovote.texture._team import Team, team_of
from topovote.texture._windows import MAX_SIDE, Footprint, Shape, adapt_side, windows_at

# By the number of dimensions: how many default windows fit across an object of average size, and
# their least and most pixels. Then the same for the squares round a click.
_WINDOWS = {2: (6, 3**2, 15**2), 3: (8, 5**3, 15**3)}
_MODELS = {2: (5, 3**2, 61**2), 3: (4, 5**3, 21**3)}
# Two default affinities at one pixel sum to 1 at most, so objects seldom meet this high.
_DECISIVE = tuple(round(level * _skew.LEVELS) for level in (0.58, 0.66, 0.78))


@dataclass(frozen=True)
class Job:
    """One call's checked options. A count or a size that is None follows from the image."""

    codes: Codes
    count: int | None
    affinity: str
    window: int | str | None
    shape: Shape
    model_size: int | None
    patch_size: int | None
    rng: np.random.Generator

    def patches(self, *, to_cluster: bool) -> Patches:
        size = self.patch_size or default_patch_size(self.codes.grid, self.count)
        patches = cut_patches(self.codes, size)
        if to_cluster and len(patches) < (self.count or 1):
            raise InputError(
                Option("n_classes", self.count),
                f" needs more than the image's {len(patches)} patches of size {size}; "
                "ask for fewer classes or a smaller ",
                Option("patch_size"),
            )
        return patches

    def complete(self, classes: Labels) -> Labels:
        if len(np.unique(classes)) < (self.count or 1):
            raise InputError(
                "the image has fewer kinds of patch than ", Option("n_classes", self.count)
            )
        return classes

    def _default_side(self, seeds: Seeds, rules: dict[int, tuple[int, int, int]]) -> int:
        grid = self.codes.grid
        across, least, most = rules[grid.dimensions]
        pixels = grid.pixels / len(seeds) / across**grid.dimensions
        return max(3, int(grid.side_holding(min(max(pixels, least), most))) | 1)

    def sides(self, seeds: Seeds) -> list[int]:
        window = self.window or min(self._default_side(seeds, _WINDOWS), MAX_SIDE)
        if isinstance(window, int):
            return [window] * len(seeds)
        likeness = _skew.LIKENESS if self.affinity == "skew" else _gaussian.LIKENESS
        return [
            adapt_side(self.codes.grey, clicks, self.shape, window, likeness)
            for clicks in seeds.places
        ]

    def seen_around(self, seeds: Seeds) -> list[NDArray[Any]]:
        """Each object's pooled squares round its clicks. The more is marked, the less is added."""
        grid, starts, stops = self.codes.grid, [], []
        side = self.model_size or self._default_side(seeds, _MODELS)
        for clicks in seeds.places:
            added = side // 2 - int(grid.side_holding(len(clicks))) // 2
            reach = ((max(added, 0) + 0.5) / np.array(grid.steps)).astype(np.intp)
            used = at_most(max(64, int(16384 / np.prod(2.0 * reach + 1))), clicks)
            starts.append(used - reach)
            stops.append(used + reach + 1)
        counts = self.codes.histograms(np.vstack(starts), np.vstack(stops))
        ends = np.cumsum([len(own) for own in starts])
        return [own.sum(axis=0) for own in np.split(counts, ends[:-1])]

    def finish(
        self, affinity: NDArray[np.uint16], seeds: Seeds, footprints: list[Footprint], **how: Any
    ) -> FuzzySegmentation:
        windows = tuple(max(footprint.shape) for footprint in footprints)
        return compete(affinity, seeds, _skew.LEVELS, self.codes.grid, windows=windows, **how)


def _run_gaussian(job: Job, seeds: Seeds) -> FuzzySegmentation:
    footprints = [] if job.affinity == "gaussian" else [job.shape(s) for s in job.sides(seeds)]
    links = _gaussian.gaussian_links(job.codes.grey, seeds, footprints)
    return job.finish(links, seeds, footprints, blocks=True)


def run_paper(
    job: Job, seeds: Seeds | None, spatial_weight: float, repair: bool
) -> FuzzySegmentation:
    codes, models = job.codes, None
    if seeds is None:
        assert job.count is not None
        patches = job.patches(to_cluster=True)
        with serial_blas():
            found = _paper_seeds.cluster_patches(codes, patches, job.count, spatial_weight, job.rng)
        classes = job.complete(found)
        seeds = _paper_seeds.centroid_seeds(codes.grid, patches, classes, job.rng)
        if repair:
            models = [patches.counts[classes == n].sum(axis=0) for n in range(job.count)]
    if job.affinity != "skew":
        return _run_gaussian(job, seeds)
    footprints = [job.shape(side) for side in job.sides(seeds)]
    if job.model_size is not None:
        models = job.seen_around(seeds)
    elif models is None:
        models = [
            _skew.grey_shares(windows_at(codes.grey, at_most(1024, clicks), footprint), footprint)
            for clicks, footprint in zip(seeds.places, footprints, strict=True)
        ]
    affinity = _skew.paper_affinity(codes, footprints, models)
    return job.finish(affinity, seeds, footprints, blocks=True)


def _sketch(job: Job, seeds: Seeds | None, team: Team) -> tuple[Seeds, Sketch | None]:
    """The coarse pass over the patches, which finds the seeds or starts from them."""
    patches = job.patches(to_cluster=seeds is None)
    embedding = None
    if job.count != 1:
        embedding = embed(job.codes, patches, job.count or 1, job.rng, team)
    if seeds is not None:
        return seeds, sketch_from_seeds(embedding, seeds, job.rng, team) if embedding else None
    if embedding is None:
        classes = np.zeros(len(patches), np.intp)
    elif job.count is None:
        classes = find_classes(job.codes, embedding, job.rng, team)
    else:
        classes = cluster_patches(embedding, job.count, job.rng, team)
    sketch = Sketch(patches, job.complete(classes))
    return interior_seeds(job.codes.grid.shape, sketch), sketch


def run_default(job: Job, seeds: Seeds | None, context: float) -> FuzzySegmentation:
    codes, sketch, skew = job.codes, None, job.affinity == "skew"
    with team_of(codes.threads) as team:
        if seeds is None or (context and skew and len(seeds) > 1):
            seeds, sketch = _sketch(job, seeds, team)
        seen = job.seen_around(seeds) if skew else []
        models = [own[None] for own in seen]
        if skew and sketch is not None:
            models = class_models(codes, sketch, seen, job.rng, team)
    if not skew:
        return _run_gaussian(job, seeds)
    footprint = job.shape(max(job.sides(seeds)))
    # A window changes little over a third of its side, so the pixels between are interpolated.
    strides = [max(1, round(extent / 3)) for extent in footprint.shape]
    sampled = _skew.contrast(_skew.divergences(codes, footprint, models, strides), codes.threads)
    if sketch is not None:
        add_context(sampled, strides, sketch, context, codes)
    affinity = np.empty((len(seeds), *codes.grid.shape), np.uint16)
    _skew.quantise(sampled, strides, affinity, codes.threads)
    footprints = [footprint] * len(seeds)
    return job.finish(affinity, seeds, footprints, decisive=_DECISIVE, threads=codes.threads)
