"""The masks of one case as they are compared and drawn, and the place where they differ most."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from scipy.ndimage import gaussian_filter

from topovote._fusion.method import Vote
from topovote._pipeline import quality
from topovote._pipeline.evaluation.labels import Place
from topovote._pipeline.report.view import View
from topovote.io import Ensemble
from topovote.io._image import Array
from topovote.metrics._objects import Matches

Layers: TypeAlias = Sequence[Array]
# An index that picks one slice of a volume, or a part of one.
Cut: TypeAlias = tuple[Any, ...]

_SAMPLES_PER_SLICE = 2000
_SAMPLES = 200_000
_CELLS = 40


def _numbered_like(mask: Array, model: Array) -> Array:
    """Gives each object the id of the one in `model` that it matches, or else a new id."""
    matches, ids = Matches.of(mask, model), np.union1d(mask, mask.dtype.type(0))
    numbers = (np.arange(len(ids)) + int(model.max()) + 1) * (ids != 0)
    numbers[np.searchsorted(ids, matches.found_ids)] = matches.true_ids
    return np.take(numbers.astype(np.min_scalar_type(numbers.max())), np.searchsorted(ids, mask))


def _any(masks: Iterator[Array]) -> Array:
    return functools.reduce(np.logical_or, masks)


def marked(layers: Layers, cut: Cut, places: Sequence[Place] = ()) -> Array:
    """Where any of `places` is, or else any structure."""
    if places:
        return _any(layers[layer][cut] == value for layer, value in places)
    return _any(layer[cut] != 0 for layer in layers)


def compared(layers: Layers, cut: Cut, places: Sequence[Place]) -> list[Array]:
    """The labels of each layer, or only whether a pixel is in one of `places`."""
    return [marked(layers, cut, places)] if places else [layer[cut] for layer in layers]


@dataclass(frozen=True)
class Masks:
    """Each is a list of layers, turned by `view`. Instances that match have one id."""

    ensemble: Ensemble
    view: View
    fused: Layers
    members: Sequence[Layers]
    truth: Layers
    ignored: Layers

    @classmethod
    def of(cls, ensemble: Ensemble, fused: Array, vote: Vote, view: View) -> Self:
        layers = range(len(ensemble.stacks))
        stacks = [quality.hard_members(ensemble, layer, vote, None) for layer in layers]
        members: Any = zip(*stacks, strict=True)
        truth = ensemble.truth
        if ensemble.kind == "instances":
            members = ([_numbered_like(own, fused)] for (own,) in members)
            truth = None if truth is None else _numbered_like(truth, fused)

        def turned(mask: Array | None) -> Layers:
            return [] if mask is None else list(map(view.turned, ensemble.grid.layers_of(mask)))

        members = [list(map(view.turned, own)) for own in members]
        return cls(ensemble, view, turned(fused), members, turned(truth), turned(ensemble.ignored))

    def is_silent(self, member: int) -> bool:
        return self.ensemble.missing == "abstain" and member in self.ensemble.absent

    @functools.cached_property
    def _skipped(self) -> list[list[Place]]:
        segments = self.ensemble.segments or ()
        return [
            [(each.layer, each.value) for each in segments if self.ensemble.skips(member, each)]
            for member in range(len(self.members))
        ]

    def gap(self, member: int, cut: Cut) -> Array | None:
        gap = self.ensemble.gaps[member] if self.ensemble.gaps else None
        return None if gap is None else self.view.turned(gap)[cut]

    def _dissent(self, member: int, cut: Cut, places: Sequence[Place], fused: Layers) -> Array:
        """A member cannot miss a structure on which it has no say."""
        own = self.members[member]
        differs = list(map(np.not_equal, compared(own, cut, places), fused))
        for layer, value in self._skipped[member]:
            if not places or (layer, value) in places:
                excused = (self.fused[layer][cut] == value) & (own[layer][cut] == 0)
                differs[0 if places else layer] &= ~excused
        gap = self.gap(member, cut)
        return _any(iter(differs)) if gap is None else _any(iter(differs)) & ~gap

    def dissenters(self, cut: Cut, places: Sequence[Place] = ()) -> Array:
        """How many members differ from the result."""
        fused = compared(self.fused, cut, places)
        count = np.zeros_like(fused[0], np.min_scalar_type(len(self.members)))
        for member in range(len(self.members)):
            if not self.is_silent(member):
                count += self._dissent(member, cut, places, fused)
        return count

    def errors(self, cut: Cut, places: Sequence[Place] = ()) -> Array:
        """Where the result differs from the truth, and that counts."""
        found, true = (compared(each, cut, places) for each in (self.fused, self.truth))
        wrong = _any(map(np.not_equal, found, true))
        return wrong & ~marked(self.ignored, cut) if self.ignored else wrong

    def anything(self, cut: Cut, places: Sequence[Place] = ()) -> Array:
        """Where any mask has a mark."""
        masks = filter(None, (self.fused, self.truth, *self.members))
        return _any(marked(layers, cut, places) for layers in masks)

    def densest(self, weights: Callable[[Cut], Array]) -> tuple[int, ...] | None:
        """A voxel with some weight, in the thick of it. No whole volume is made on the way."""
        points, masses = self._samples(weights)
        if not len(points):
            return None
        places = (points - points.min(axis=0)) * self.view.proportions
        side = max(places.max() / _CELLS, self.view.proportions.min())
        cells = (places / side).astype(int)
        density = np.zeros(cells.max(axis=0) + 1)
        np.add.at(density, tuple(cells.T), masses)
        # What lies in another frame is not near.
        reach = (0 if self.view.has_frames else 1.5, 1.5, 1.5)
        own = gaussian_filter(density, reach, mode="constant")[tuple(cells.T)]
        best = np.flatnonzero(own >= 0.95 * own.max())
        near = best[np.abs(cells[best] - cells[own.argmax()]).max(axis=1) <= 2]
        offsets = np.linalg.norm(places[near] - places[near].mean(axis=0), axis=1)
        return tuple(points[near[offsets.argmin()]].tolist())

    def _samples(self, weights: Callable[[Cut], Array]) -> tuple[Array, Array]:
        """Some voxels of each slice, with the weight that each stands for."""
        strides = np.abs(self.fused[0].strides) * (np.array(self.view.shape) > 1)
        axis = int(np.argmin(self.view.shape) if 1 in self.view.shape else strides.argmax())
        most = max(_SAMPLES_PER_SLICE, _SAMPLES // self.view.shape[axis])
        points, masses = [np.empty((0, 3), int)], [np.empty(0)]
        for index in range(self.view.shape[axis]):
            own = weights((*[slice(None)] * axis, index))
            if own.any():
                found = np.flatnonzero(own != 0)
                step = -(-len(found) // most)
                rows, columns = np.divmod(found[::step], own.shape[1])
                points.append(np.insert(np.stack([rows, columns], 1), axis, index, axis=1))
                masses.append(own[rows, columns] * float(step))
        return np.concatenate(points), np.concatenate(masses)
