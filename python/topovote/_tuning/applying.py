"""The consensus vote with a model's corrections, in memory and in chunks."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from topovote._boxes import Box
from topovote._fusion import consensus, sums
from topovote._fusion.in_memory import InMemory
from topovote._fusion.method import Results, Vote
from topovote._fusion.run import run
from topovote._fusion.voters import Product, Voters
from topovote._inputs.kinds import Kind, KnownMasks
from topovote._inputs.members import Array, Members
from topovote._tuning import scene
from topovote._tuning.model import Correction, Outline, chance
from topovote._tuning.scoring import as_rows, change, count_labels

Tallies = list[Counter[int]]


class _Known(NamedTuple):
    """What is known of the whole case. What is None is found in the image that is painted."""

    plain: consensus.Model
    outline: Outline
    areas: Any = None
    is_within_limit: bool | None = None


@dataclass(frozen=True)
class Corrector:
    """`order` gives the place of each of the model's members, and `check` refuses other content."""

    model: Correction
    content: Kind
    order: Sequence[int]
    check: Callable[[Voters], None]

    def fuse(self, engine: Any, vote: Vote, products: Collection[Product]) -> Results:
        if len(engine.outline.members) < engine.outline.members.total:
            # The model needs every member.
            self.check(engine.outline)
            return consensus.fuse(engine, vote, products)
        ndim, limit = len(engine.outline.members.shape), self.model.limit
        # The consensus looks one pixel far, and the model sees only the nearest pixels of it.
        beside, reach = [1] * ndim, [scene.WIDE_RADII[ndim][-1] if limit else 1] * ndim
        in_chunks = not isinstance(engine, InMemory)
        if in_chunks and not vote["radius"]:
            # Blocks are cut thick enough for a vote's radius, so they are cut again for this one.
            vote = Vote(replace(vote.method, options=("radius",)), {"radius": reach[0]})
            reading = engine.reader.declared, engine.reader.class_axis, engine.reader.threads
            masks = engine.blocks.arrays
            if engine.reader.logits:
                masks = KnownMasks(masks, "probabilities", None, logits=True)
            return run(vote, masks, products, *reading, abstain=engine.reader.abstain)
        known = engine.fit(scene.measure, sums.merge, self._weigh)
        if in_chunks:
            known = engine.refit(known, _count_levels, consensus.merge_counts, _with_cuts, beside)
            if limit > 0:
                known = engine.refit(known, _count_areas, _added, _with_areas, beside)
            if 0 < limit < 1:
                known = engine.refit(known, self._count_changes, _added, self._with_verdict, reach)
        results: Results = engine.paint(self._paint, products, known, reach)
        return results

    def _weigh(self, voters: Voters, found: sums.Sums) -> _Known:
        self.check(voters)
        plain, (agreement, empty) = scene.weigh(voters, found)
        return _Known(plain, Outline(agreement[list(self.order)], empty))

    def _disputes(self, voters: Voters, known: _Known, mask: Array, box: Box, floor: float) -> Any:
        """The places, rivals and holders, and leads of those in `box` that lead by over `floor`."""
        given, voters = voters, scene.with_stand_ins(voters, mask)
        if (order := list(self.order)) != sorted(order):
            members = Members([voters.members.arrays[k] for k in order], voters.members.class_axis)
            decision = voters.decision._replace(on=tuple(voters.decision.on[k] for k in order))
            voters = Voters(members, decision, threads=voters.threads)
        table = self.model.table(known.outline, list(known.areas), self.content)
        found = scene.view(voters, mask, box, self.content.is_soft).weigh(*table, floor)
        if given.members.hidden is None:
            return found
        return [each[..., scene.all_speak(given, found[0])] for each in found]

    def _count_changes(self, voters: Voters, known: _Known, box: Box) -> Tallies:
        mask = scene.plain_mask(voters, known.plain)
        return self._tallies(self._disputes(voters, known, mask, box, 0)[1])

    def _tallies(self, pairs: Array) -> Tallies:
        """The pixels that each label gains, and that it loses."""
        return [count_labels(side, self.content.has_labels) for side in pairs]

    def _with_verdict(self, _: Voters, known: _Known, changes: Tallies) -> _Known:
        labels = np.array(sorted(known.areas | changes[0]))
        distance = change(labels, *as_rows(labels, known.areas, *changes))
        return known._replace(is_within_limit=distance <= self.model.limit)

    def _paint(self, voters: Voters, known: _Known, targets: Mapping[Product, Array]) -> None:
        consensus.paint(voters, known.plain, targets)
        if not self.model.limit or known.is_within_limit is False:
            return
        mask = targets["mask"] if "mask" in targets else scene.plain_mask(voters, known.plain)
        if known.areas is None:
            known = known._replace(areas=count_labels(mask, voters.kind.has_labels))
        places, pairs, _ = self._disputes(voters, known, mask, voters.box, 0)
        if known.is_within_limit is None and self.model.limit < 1:
            known = self._with_verdict(voters, known, self._tallies(pairs))
        if known.is_within_limit is False:
            return
        if "probability" in targets:
            for slab in scene.slabs(mask.shape):
                disputes = self._disputes(voters, known, mask, slab, -np.inf)
                _paint_chances(voters, targets["probability"], *disputes)
        if "mask" in targets:
            on = 1 if voters.kind.has_labels else voters.decision.mask_on
            mask.flat[places] = pairs[0] * on


def _paint_chances(voters: Voters, image: Array, places: Array, pairs: Array, leads: Array) -> None:
    """The chance of the foreground, of the label that wins, or of each class."""
    chances, (rivals, holders) = chance(leads), pairs
    if voters.members.class_axis is not None:
        image = np.moveaxis(image, voters.members.class_axis, 0)
        pixels = np.unravel_index(places, voters.members.shape)
        both = np.minimum(image[rivals, *pixels] + image[holders, *pixels], 1)
        image[rivals, *pixels], image[holders, *pixels] = both * chances, both * (1 - chances)
    else:
        is_shown = leads > 0 if voters.kind.has_labels else rivals
        image.flat[places] = np.where(is_shown, chances, 1 - chances)


def _count_levels(voters: Voters, known: _Known, box: Box) -> Array:
    return consensus.count_levels(voters, known.plain, box)


def _with_cuts(voters: Voters, known: _Known, counts: Array) -> _Known:
    return known._replace(plain=consensus.choose_cuts(voters, known.plain, counts))


def _count_areas(voters: Voters, known: _Known, box: Box) -> Tallies:
    return [count_labels(scene.plain_mask(voters, known.plain)[box], voters.kind.has_labels)]


def _with_areas(_: Voters, known: _Known, areas: Tallies) -> _Known:
    return known._replace(areas=areas[0])


def _added(parts: list[Tallies]) -> Tallies:
    return [sum(each, Counter()) for each in zip(*parts, strict=True)]
