"""The consensus vote: for each label, the level set that agrees best with the members.

One pass weighs the members, a second counts each label's pixels by their level, which scores every
level set, and a third paints.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from topovote._boxes import Box
from topovote._core import consensus
from topovote._core import fusion as core
from topovote._fusion import instances, sums
from topovote._fusion.in_memory import InMemory
from topovote._fusion.method import Engine, Results, Vote
from topovote._fusion.voters import CORE_PRODUCTS, Product, Voters
from topovote._inputs.kinds import Kind
from topovote._inputs.members import Array

# Members are compared by their own labels, so a ramp plays no part.
_SCORING = core.Scoring(core.Distance.jaccard, 0.0, 1.0, True)


class Model(NamedTuple):
    """The members' scores and whole-number weights, and rows of a label and its cut.

    Without `cuts`, the core finds them in the image that it paints, which saves it a pass.
    """

    scores: Array
    weights: list[int]
    cuts: Array | None = None


def fuse(engine: Engine, vote: Vote, products: Collection[Product]) -> Results:
    outline = engine.outline
    if outline.kind is Kind.INSTANCES:
        return instances.fuse(engine, products)
    model = weigh(engine)
    results: Results = {}
    if "kept" in products:
        results["kept"] = np.ones(len(outline.members), bool)
    if "scores" in products:
        like = np.zeros(len(outline.members))
        results["scores"] = engine.tell(model, lambda _, found: found.scores, like)
    images = [product for product in products if product not in results]
    if not images:
        return results
    # The support of a hard label depends on the pixels beside it.
    radius = [0 if outline.kind.is_soft else 1] * len(outline.members.shape)
    if {"mask", "probability"} <= set(images) or not isinstance(engine, InMemory):
        model = engine.refit(model, count_levels, merge_counts, choose_cuts, radius)
    return results | engine.paint(paint, images, model, radius)


def weigh(engine: Engine) -> Model:
    """The model without its cuts. In chunks it is lazy."""
    model: Model = engine.fit(_measure, sums.merge, _weigh)
    return model


def _measure(voters: Voters) -> sums.Sums:
    return sums.of_regions(voters, _SCORING, None)


def _weigh(voters: Voters, found: sums.Sums) -> Model:
    priors, is_soft = voters.members.weights, voters.kind.is_soft
    scores = sums.whole_scores(voters, _SCORING, found)[0][0]
    return Model(scores, consensus.member_weights(found.rows[0], priors, is_soft, found.meet))


def count_levels(voters: Voters, model: Model, inner: Box) -> Array:
    before = [part.start for part in inner]
    after = [extent - part.stop for part, extent in zip(inner, voters.members.shape, strict=True)]
    return consensus.count_levels(voters.core, model.weights, before, after, voters.threads)


def merge_counts(parts: list[Array]) -> Array:
    return consensus.merge_counts(np.concatenate(parts))


def choose_cuts(voters: Voters, model: Model, counts: Array) -> Model:
    return model._replace(cuts=consensus.choose_cuts(counts, model.weights, voters.kind.is_soft))


def paint(voters: Voters, model: Model, targets: Mapping[Product, Array]) -> None:
    on, threads = voters.decision.mask_on, voters.threads
    for name, target in targets.items():
        product = CORE_PRODUCTS[name]
        if name == "tied":
            voters.average(np.array([model.weights], np.float64), name, into=target)
        elif model.cuts is None:
            consensus.vote(voters.core, model.weights, product, target, on, threads)
        else:
            consensus.paint(voters.core, model.weights, model.cuts, product, target, on, threads)
