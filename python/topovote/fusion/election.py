"""Scores the members, applies a rule, and makes the product that was asked for."""

import math

import numpy as np

from topovote._core import fusion as core
from topovote._hausdorff import Shapes, hausdorff
from topovote._members import Array, Members
from topovote.fusion import options
from topovote.fusion.ensemble import Ensemble
from topovote.fusion.medoid import total_distances
from topovote.fusion.options import Rule, Scoring
from topovote.fusion.regions import index_regions

Product = core.Product
# Up to here, handing a pair to another thread costs as much as comparing it.
_FEW_PIXELS = 1 << 16


def hold(
    ensemble: Ensemble, scoring: Scoring, rule: Rule, product: Product, out: Array | None = None
) -> Array:
    """The election, on members that are in memory."""
    run = _by_region if scoring.radius is None else _by_window
    result = run(ensemble, scoring, rule, product, out)
    return in_callers_numbering(result, ensemble.members, product)


def count_heads(ensemble: Ensemble, product: Product, out: Array | None = None) -> Array:
    return ensemble.vote(np.array([ensemble.members.weights]), product, out)


def whole_image_sums(ensemble: Ensemble, scoring: Scoring) -> Array:
    """The pairs (i, j) for j = 0, 1, ... and i <= j, where (j, j) is an area; then the pixels."""
    core_scoring = ensemble.core_scoring(scoring, ensemble.pixels)
    sums: Array = core.region_sums(ensemble.core, core_scoring, None, 1, ensemble.threads)[0]
    return sums


def jaccard_matrix(sums: Array) -> Array:
    lower = np.tri(int(np.sqrt(2 * (len(sums) - 1))), dtype=bool)
    both = np.empty(lower.shape)
    both[lower] = both.T[lower] = sums[:-1]
    either = np.add.outer(both.diagonal(), both.diagonal()) - both
    matrix: Array = np.divide(both, either, out=np.ones_like(both), where=either > 0)
    return matrix


def _by_window(
    ensemble: Ensemble, scoring: Scoring, rule: Rule, product: Product, out: Array | None
) -> Array:
    members = ensemble.members
    radius = options.radius_per_axis(scoring.radius, members.shape)
    window = math.prod(min(2 * r + 1, n) for r, n in zip(radius, members.shape, strict=True))
    core_scoring = ensemble.core_scoring(scoring, window)
    kind, value = rule.for_core(len(members))

    def write(to: Array) -> None:
        core.local_vote(
            ensemble.core,
            core_scoring,
            radius,
            kind,
            value,
            members.weights,
            product,
            to,
            ensemble.meaning.mask_on,
            ensemble.threads,
        )

    return ensemble.produce(product, out, write)


def _by_region(
    ensemble: Ensemble, scoring: Scoring, rule: Rule, product: Product, out: Array | None
) -> Array:
    core_scoring = ensemble.core_scoring(scoring, ensemble.pixels)
    regions, count = index_regions(ensemble, scoring.regions)
    sums = core.region_sums(ensemble.core, core_scoring, regions, count, ensemble.threads)
    table = tabulate(ensemble, scoring, rule, product, sums)
    return apply_table(ensemble, table, product, regions, out)


def tabulate(
    ensemble: Ensemble, scoring: Scoring, rule: Rule, product: Product, sums: Array
) -> Array:
    """Per region and member: the score if that is the product, else the share of the vote."""
    members = ensemble.members
    kind, value = rule.for_core(len(members))
    core_scoring = ensemble.core_scoring(scoring, ensemble.pixels)
    scores, areas = core.region_scores(ensemble.core, core_scoring, sums, members.weights)
    if not scoring.is_bounded:
        scores = -_unbounded_distances(ensemble, scoring)[np.newaxis]
    if product is Product.scores:
        return scores
    return core.region_shares(kind, value, members.weights, scores, areas)


def apply_table(
    ensemble: Ensemble,
    table: Array,
    product: Product,
    regions: Array | None = None,
    out: Array | None = None,
) -> Array:
    if product is Product.scores:
        return _per_pixel(table if regions is None else table.astype(np.float32), regions)
    if product is Product.kept:
        return _per_pixel(table > 0, regions)
    if product is Product.winner:
        return _per_pixel(table.argmax(axis=1).astype(np.int16), regions)
    return ensemble.vote(table, product, out, regions)


def _unbounded_distances(ensemble: Ensemble, scoring: Scoring) -> Array:
    from concurrent.futures import ThreadPoolExecutor

    members = ensemble.members
    if callable(scoring.distance):
        hardened = scoring.hard and ensemble.is_soft
        masks = (
            [ensemble.own_labels(k) for k in range(len(members))] if hardened else members.arrays
        )
        return total_distances(masks, scoring.distance, members.weights, members.numbers)
    spacing = options.spacing_per_axis(scoring.spacing, len(members.shape))
    shapes = [Shapes(ensemble.own_labels(k), spacing) for k in range(len(members))]
    with ThreadPoolExecutor(ensemble.threads) as pool:
        mapper = pool.map if ensemble.threads > 1 and ensemble.pixels > _FEW_PIXELS else map
        return total_distances(shapes, hausdorff, members.weights, members.numbers, mapper)


def _per_pixel(per_region: Array, regions: Array | None) -> Array:
    return np.asarray(per_region[0]) if regions is None else per_region.T.take(regions, axis=-1)


def in_callers_numbering(result: Array, members: Members, product: Product) -> Array:
    """Makes room again for the members of weight 0."""
    if len(members) == members.total:
        return result
    if product is Product.winner:
        return np.asarray(np.array(members.numbers, result.dtype)[result])
    if product is Product.scores or product is Product.kept:
        complete = np.zeros((members.total, *result.shape[1:]), result.dtype)
        complete[members.numbers] = result
        return complete
    return result
