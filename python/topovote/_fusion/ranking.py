"""The methods that score each member by its agreement, and then choose or weigh them by a rule."""

import math
from collections.abc import Collection, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from topovote._core import fusion as core
from topovote._errors import Option, OptionError
from topovote._fusion import sums
from topovote._fusion.medoid import unbounded_distances
from topovote._fusion.method import Engine, Results, Vote
from topovote._fusion.options import DEFAULT_RAMP, DEFAULT_THRESHOLD, PerCase, radius_per_axis
from topovote._fusion.regions import Index
from topovote._fusion.voters import CORE_PRODUCTS, Product, Voters
from topovote._inputs.members import Array

_PER_MEMBER: tuple[Product, ...] = ("scores", "kept", "winner")


class Ranking(NamedTuple):
    """One row per region, or one for the whole image, and one column per member."""

    regions: Index | None
    scores: Array
    shares: Array


def rule_of(vote: Vote, members: int) -> tuple[core.Rule, float]:
    """Who votes: so many best, those whose score reaches a value, or all by a power of it."""
    takes = vote.method.options
    if "power" in takes:
        return core.Rule.power, vote["power"]
    if "threshold" not in takes or vote["n_select"]:
        return core.Rule.best, vote["n_select"] or 1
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
    ranking = engine.fit(partial(sums.measure, vote), sums.merge, partial(rank, vote))
    if "regions" in vote.options:
        return engine.paint(_paint_by_ranking, products, ranking)
    images = [product for product in products if product not in _PER_MEMBER]
    results = engine.paint(_paint_by_ranking, images, ranking) if images else {}
    for product in products:
        if product in _PER_MEMBER:
            row = np.zeros((1, len(outline.members)))
            like = _of_image(product, outline, Ranking(None, row, row))
            results[product] = engine.tell(ranking, partial(_of_image, product), like)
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


def rank(vote: Vote, voters: Voters, found: sums.Sums) -> Ranking:
    weights = voters.members.weights
    scores, areas = core.region_scores(voters.core, sums.scoring_of(vote), found.rows, weights)
    if not vote.is_bounded:
        scores = -unbounded_distances(voters, vote)[np.newaxis]
    shares = core.region_shares(*rule_of(vote, len(weights)), weights, scores, areas)
    return Ranking(found.regions, scores, shares)


def _per_region(product: Product, ranking: Ranking) -> Array:
    if product == "scores":
        return ranking.scores
    if product == "kept":
        return ranking.shares > 0
    return np.asarray(ranking.shares.argmax(axis=1), np.int16)


def _of_image(product: Product, _: Voters, ranking: Ranking) -> Array:
    return np.asarray(_per_region(product, ranking)[0])


def _paint_by_ranking(voters: Voters, ranking: Ranking, targets: Mapping[Product, Array]) -> None:
    places = None
    if ranking.regions is not None:
        places, rows = ranking.regions.look_up(voters)
        ranking = Ranking(None, ranking.scores[rows], ranking.shares[rows])
    for product, target in targets.items():
        if product in _PER_MEMBER:
            assert places is not None
            per_region = _per_region(product, ranking).astype(target.dtype)
            target[...] = per_region.T.take(places, axis=-1)
        else:
            voters.average(ranking.shares, product, places, target)
