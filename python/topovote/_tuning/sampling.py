"""A few disputed pixels that stand for a labelled case."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from topovote._inputs.members import Array
from topovote._tuning import scene
from topovote._tuning.cases import LabelledCase
from topovote._tuning.model import Features
from topovote._tuning.scoring import as_rows, count_labels

_STRENGTHS_PER_LEVEL = 32
_LABEL_GROUPS = 1024


class Sample(NamedTuple):
    """The consensus's exact counts, and a sample of the pixels where a model can change them.

    Attributes:
        pixels: How many count in the whole case.
        labels: Those of the case, in rising order and with the background.
        counts: ``(3, labels)``: the pixels of the truth, of the consensus, and of both.
        pairs: ``(2, pixels)``: the places in `labels` of each pixel's rival and holder.
        is_true: ``(2, pixels)``: whether those are the truth.
        weights: How many pixels each stands for.
    """

    pixels: int
    labels: Array
    counts: Array
    pairs: Array
    is_true: Array
    weights: Array
    strata: Array
    features: Features

    def thinned(self, size: int) -> "Sample":
        if len(self.weights) <= size:
            return self
        kept, weights = _draw(self.strata, self.weights, size)
        return self._replace(
            pairs=self.pairs[:, kept],
            is_true=self.is_true[:, kept],
            weights=weights,
            strata=self.strata[kept],
            features=Features(*(part[..., kept] for part in self.features)),
        )


def sample(case: LabelledCase, size: int) -> Sample:
    """At most about `size` pixels. Binary masks also get the features of probabilities."""
    voters, truth, ignored = case
    kind, weighed = voters.kind, scene.weigh(voters, scene.measure(voters))
    mask, is_soft = scene.plain_mask(voters, weighed.plain), kind != "labels"
    tallies: list[Counter[int]] = [Counter(), Counter(), Counter()]
    parts, seen = [], scene.with_stand_ins(voters, mask)
    for slab in scene.slabs(mask.shape):
        true, held = truth[slab], mask[slab] if kind.has_labels else mask[slab] != 0
        places, pairs, strengths = scene.view(seen, mask, slab, is_soft).find()
        # Sorted, so that the order of the members' memory has no say in the draw.
        counted = np.argsort(places, kind="stable")
        counted = counted[scene.all_speak(voters, places[counted])]
        if ignored is not None:
            true, held = true[~ignored[slab]], held[~ignored[slab]]
            counted = counted[~ignored.flat[places[counted]]]
        for tally, values in zip(tallies, (true, held, true[true == held]), strict=True):
            tally.update(count_labels(values, kind.has_labels))
        places, pairs = places[counted], pairs[:, counted]
        is_true = pairs == truth.flat[places].astype(np.int64)
        strata = _strata(pairs, is_true, strengths[counted])
        kept, weights = _draw(strata, np.ones(len(strata)), size)
        parts.append((places[kept], pairs[:, kept], is_true[:, kept], strata[kept], weights))
    *columns, strata, weights = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
    kept, weights = _draw(strata, weights, size)
    places, pairs, is_true = (each[..., kept] for each in columns)

    described = scene.view(seen, mask, voters.box, is_soft).describe(places)
    is_new = ~np.isin(pairs[0], [0, *count_labels(mask, kind.has_labels)])
    features = Features.of(described, pairs[0], is_new, weighed.outline, kind)
    labels = np.union1d(pairs, [0, *tallies[0], *tallies[1], *range(voters.members.classes or 0)])
    pixels = mask.size - (0 if ignored is None else int(np.count_nonzero(ignored)))
    counts, pairs = as_rows(labels, *tallies), labels.searchsorted(pairs)
    return Sample(pixels, labels, counts, pairs, is_true, weights, strata[kept], features)


def _strata(pairs: Array, is_true: Array, strengths: Array) -> Array:
    """Groups the pixels by their labels, by which of them is true, and by the rival's support."""
    rivals, holders = pairs % _LABEL_GROUPS
    group = (rivals * _LABEL_GROUPS + holders) * 3 + is_true[0] + 2 * is_true[1]
    return np.asarray((group * 256 + strengths.astype(np.int64)) // _STRENGTHS_PER_LEVEL)


def _draw(strata: Array, weights: Array, size: int) -> tuple[Array, Array]:
    """The places of about `size` pixels, and their new weights.

    A stratum's part grows with the root of its weight, so rare situations are seen well.
    """
    if len(strata) <= size:
        return np.arange(len(strata)), weights
    order = np.argsort(strata, kind="stable")
    weights, ordered = weights[order], strata[order]
    groups = np.cumsum(np.diff(ordered, prepend=ordered[0]) != 0)
    totals = np.bincount(groups, weights)
    chances = weights / np.sqrt(totals)[groups]
    # What the small strata cannot use goes to the large ones.
    falling = np.sort(chances)[::-1]
    scales = (size - np.arange(size)) / np.cumsum(falling[::-1])[::-1][:size]
    chances = np.minimum(chances * scales.max(), 1)
    is_sure = chances == 1
    ends = np.cumsum(np.where(is_sure, 0, chances))
    # One pick from each stretch of chance 1 spreads the picks evenly over strata and image.
    stretches = int(ends[-1])
    picks = np.arange(stretches) + np.random.default_rng(0).random(stretches)
    kept, times = np.unique(
        np.concatenate([np.flatnonzero(is_sure), ends.searchsorted(picks, "right")]),
        return_counts=True,
    )
    raised = times * weights[kept] / chances[kept]
    # Exact totals for a stratum that was not certain to get a pick would bias it downwards.
    own = groups[kept]
    is_covered = np.bincount(groups, chances)[own] >= 2
    raised *= np.where(is_covered, totals[own] / np.bincount(own, raised)[own], 1)
    return order[kept], raised
