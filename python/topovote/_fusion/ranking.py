"""The methods that score each member by its agreement, and then choose or weigh them by a rule."""

import math
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from topovote._core import fusion as core
from topovote._errors import Option, OptionError
from topovote._fusion import sums
from topovote._fusion.medoid import total_distances, unbounded_distances
from topovote._fusion.method import Engine, Results, Vote
from topovote._fusion.options import DEFAULT_RAMP, DEFAULT_THRESHOLD, PerCase, radius_per_axis
from topovote._fusion.voters import CORE_PRODUCTS, Product, Voters
from topovote._inputs.abstaining import group_pixels
from topovote._inputs.members import Array

_PER_MEMBER: tuple[Product, ...] = ("scores", "kept", "winner")


class Comparison(NamedTuple):
    """The sums of the whole image, and the members' distances if those are unbounded."""

    found: sums.Sums
    distances: Array | None


class Ranking(NamedTuple):
    """One row per region, or one for the whole image, and one column per member."""

    scores: Array
    shares: Array


def rule_of(vote: Vote, members: int) -> tuple[core.Rule, float]:
    """Who votes: so many best, those whose score reaches a value, or all by a power of it."""
    takes = vote.method.options
    if "power" in takes:
        return core.Rule.power, vote["power"]
    if "threshold" not in takes or vote["n_select"]:
        return core.Rule.best, min(vote["n_select"] or 1, members)
    return core.Rule.threshold, members / (vote["threshold"] or DEFAULT_THRESHOLD)


def check(vote: Vote) -> None:
    given, distance = vote.options, vote["distance"]
    for one, other in (("threshold", "n_select"), ("radius", "regions")):
        if one in given and other in given:
            raise OptionError("give ", Option(one), " or ", Option(other), ", not both")
    is_in_mm = isinstance(vote["radius"], PerCase) and vote["radius"].uses_spacing
    if "spacing" in given and distance != "hausdorff" and not is_in_mm:
        hausdorff = Option("distance", "hausdorff")
        raise OptionError(Option("spacing"), " applies to ", hausdorff, " and to a radius in mm")
    if vote["ramp"] not in (None, DEFAULT_RAMP) and (vote["hard"] or not vote.is_bounded):
        raise OptionError(
            Option("ramp"), " has no effect with ", Option("hard"), " or an unbounded distance"
        )
    if not vote.is_bounded and (vote.is_local or rule_of(vote, 1)[0] != core.Rule.best):
        raise OptionError(
            Option("distance", distance),
            " is unbounded, so it serves only the topological vote and ",
            Option("n_select"),
            ", over the whole image",
        )


def fuse(engine: Engine, vote: Vote, products: Collection[Product]) -> Results:
    outline = engine.outline
    if "radius" in vote.options:
        shape = outline.members.shape
        radius = radius_per_axis(vote["radius"], shape)
        window = math.prod([min(2 * r + 1, n) for r, n in zip(radius, shape, strict=True)])
        sums.check_scoring(outline, vote, window)
        return engine.paint(partial(_paint_by_window, vote, radius), products, radius=radius)

    sums.check_scoring(outline, vote, outline.members.pixels)
    compared = engine.fit(partial(sums.measure, vote), sums.merge, partial(_compare, vote))
    paint = partial(_paint_by_region, vote)
    if "regions" in vote.options:
        return engine.paint(paint, products, compared)
    images = [product for product in products if product not in _PER_MEMBER]
    results = engine.paint(paint, images, compared) if images else {}
    for product in products:
        if product in _PER_MEMBER:
            row = np.zeros((1, len(outline.members)))
            like = np.asarray(_per_region(product, Ranking(row, row))[0])
            results[product] = engine.tell(compared, partial(_of_image, vote, product), like)
    return results


def _paint_by_window(
    vote: Vote, radius: list[int], voters: Voters, _: None, targets: Mapping[Product, Array]
) -> None:
    core.local_vote(
        voters.core,
        sums.scoring_of(vote),
        radius,
        *rule_of(vote, len(voters.members)),
        voters.members.weights,
        [(CORE_PRODUCTS[product], target) for product, target in targets.items()],
        voters.decision.mask_on,
        voters.threads,
    )


def _compare(vote: Vote, voters: Voters, found: sums.Sums) -> Comparison:
    return Comparison(found, None if vote.is_bounded else unbounded_distances(voters, vote))


def _rank(
    vote: Vote, voters: Voters, compared: Comparison, rows: Any, speaks: Array | None
) -> Ranking:
    """Among those that `speaks` flags, if given, by these `rows` of the sums."""
    weights, scoring = voters.members.weights, sums.scoring_of(vote)
    scores, areas = core.region_scores(
        voters.core, scoring, compared.found.rows[rows], weights, speaks
    )
    if compared.distances is not None:
        scores = -total_distances(
            compared.distances, np.multiply(weights, [[1]] if speaks is None else speaks)
        )
    shares = core.region_shares(*rule_of(vote, len(weights)), weights, scores, areas, speaks)
    return Ranking(scores, shares)


def _per_region(product: Product, ranking: Ranking) -> Array:
    if product == "scores":
        return ranking.scores
    if product == "kept":
        return ranking.shares > 0
    return np.where(ranking.shares.any(axis=1), ranking.shares.argmax(axis=1), -1).astype(np.int16)


def _of_image(vote: Vote, product: Product, voters: Voters, compared: Comparison) -> Array:
    """Where members abstain, it ranks all that speak anywhere, though no one pixel may."""
    meet, weights = compared.found.meet, voters.members.weights
    if meet is None:
        return np.asarray(_per_region(product, _rank(vote, voters, compared, slice(None), None))[0])
    scores, areas = sums.whole_scores(voters, sums.scoring_of(vote), compared.found)
    present = meet.diagonal()[np.newaxis]
    if compared.distances is not None:
        scale = (present * weights).sum() / np.maximum((meet * weights).sum(axis=1), 1e-300)
        scores = -total_distances(compared.distances, present * weights) * scale
    shares = core.region_shares(*rule_of(vote, len(weights)), weights, scores, areas, present)
    return np.asarray(_per_region(product, Ranking(scores, shares))[0])


def _paint_by_region(
    vote: Vote, voters: Voters, compared: Comparison, targets: Mapping[Product, Array]
) -> None:
    """One vote is held in each part of a region in which the same members speak."""
    members, regions = voters.members, compared.found.regions
    places, rows = (None, slice(None)) if regions is None else regions.look_up(voters)
    speaks = None
    if members.hidden is not None:
        groups, speaks, _ = members.silence
        if places is not None:
            groups, pairs = group_pixels([places, groups], members.memory_order)
            rows, speaks = (
                np.arange(len(compared.found.rows))[rows][pairs[:, 0]],
                speaks[pairs[:, 1]],
            )
        places = groups
    ranking = _rank(vote, voters, compared, rows, speaks)
    for product, target in targets.items():
        if product in _PER_MEMBER:
            assert places is not None
            per_region = _per_region(product, ranking).astype(target.dtype)
            target[...] = per_region.T.take(places, axis=-1)
        else:
            voters.average(ranking.shares, product, places, target)
