"""The part of a summary that goes by label: agreement, STAPLE's rates, sizes and components."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from topovote._fusion import patterns
from topovote._fusion.method import Engine, Vote
from topovote._fusion.patterns import Histogram
from topovote._fusion.pieces import Extent
from topovote._fusion.raters import Tally, kappa_of, mean_of_known
from topovote._fusion.run import on_engine
from topovote._fusion.staple import StapleModel, rates_of
from topovote._fusion.voters import Voters
from topovote._inputs.kinds import KnownMasks
from topovote._inputs.members import Array

_DIGITS = 6


class Rating(NamedTuple):
    """How the members of one layer agree. One that takes no part has NaN.

    Attributes:
        observed, expected: The disagreement behind kappa, of each label and last of the background.
        pairwise: The Jaccard indices, as ``(labels, n, n)``.
        sensitivity, specificity: STAPLE's, as ``(labels, n)``.
    """

    labels: list[int]
    observed: Array
    expected: Array
    pairwise: Array
    sensitivity: Array
    specificity: Array


class Layer(NamedTuple):
    """What was counted in one layer.

    Attributes:
        names: Of the labels that have one.
        skippers: For a label, the members that have no say on it.
    """

    rating: Rating
    members: Sequence[Extent]
    fused: Extent
    names: dict[int, str]
    skippers: dict[int, list[int]]


def rounded(values: Any) -> Any:
    """For JSON: a number or nested lists, with None for NaN."""
    values = np.round(np.asarray(values, float), _DIGITS)
    return np.where(np.isnan(values), np.array(None), values).tolist()


def millilitres(pixels: int, voxel: float | None) -> float | None:
    return None if voxel is None else float(f"{pixels * voxel:.{_DIGITS}g}")


def rate(members: KnownMasks, staple: Vote, threads: int | None) -> Any:
    """The `Rating`, from one pass, as the one entry of an array that may be lazy."""

    def work(engine: Engine) -> Any:
        rating = patterns.fit(engine, partial(_rating, staple))
        return engine.tell(rating, lambda _, found: found, np.empty(1, object))

    return on_engine(work, staple, members, threads=threads)


def _rating(staple: Vote, voters: Voters, histogram: Histogram) -> Array:
    tally = Tally.of(voters, histogram)
    agreement = tally.agreement()
    rates = rates_of(voters, StapleModel.fit(staple, voters, histogram))
    own = rates.labels != 0 if voters.kind.has_labels else slice(None)
    order = np.argsort(tally.labels == 0, kind="stable")
    boxed = np.empty(1, object)
    boxed[0] = Rating(
        list(map(int, agreement.labels)),
        tally.observed[order],
        tally.expected[order],
        agreement.pairwise,
        *(np.atleast_2d(each.T)[own] for each in (rates.sensitivity, rates.specificity)),
    )
    return boxed


def kappa(layers: Sequence[Layer]) -> float | None:
    """Of all layers together."""
    observed = np.concatenate([layer.rating.observed for layer in layers])
    expected = np.concatenate([layer.rating.expected for layer in layers])
    known = ~np.isnan(expected)
    found: float = rounded(kappa_of(observed[known].sum(), expected[known].sum()))
    return found if known.any() else None


def rows(layers: Sequence[Layer], voxel: float | None) -> list[dict[str, Any]]:
    """One for each label that a member or the result has. Their names differ."""
    found = [row for layer in layers for row in _rows_of(layer, voxel)]
    seen: Counter[str] = Counter()
    for row in found:
        seen[row["label"]] += 1
        if (count := seen[row["label"]]) > 1:
            row["label"] += f" ({count})"
    return found


def _rows_of(layer: Layer, voxel: float | None) -> Iterator[dict[str, Any]]:
    rating, count = layer.rating, len(layer.members)
    places = {label: place for place, label in enumerate(rating.labels)}
    kappas, others = kappa_of(rating.observed, rating.expected), ~np.eye(count, dtype=bool)
    for label in sorted(set(layer.fused.pixels).union(*(own.pixels for own in layer.members))):
        pairs, rates = np.full((count, count), np.nan), np.full((2, count), np.nan)
        if (place := places.get(label)) is not None:
            pairs[others] = rating.pairwise[place][others]
            rates[:] = rating.sensitivity[place], rating.specificity[place]
        skippers = layer.skippers.get(label, [])
        pairs[skippers] = pairs[:, skippers] = rates[:, skippers] = np.nan
        size = layer.fused.pixels[label]
        yield {
            "label": layer.names.get(label, str(label)),
            "value": label,
            "agreement": rounded(mean_of_known(pairs.ravel())),
            "dice": rounded(mean_of_known((2 * pairs / (1 + pairs)).ravel())),
            "kappa": None if place is None else rounded(kappas[place]),
            "size": size,
            "volume_ml": millilitres(size, voxel),
            "components": layer.fused.components[label],
            "members": {
                "agreement": rounded(mean_of_known(pairs)),
                "size": [own.pixels[label] for own in layer.members],
                "volume_ml": [millilitres(own.pixels[label], voxel) for own in layer.members],
                "components": [own.components[label] for own in layer.members],
                "sensitivity": rounded(rates[0]),
                "specificity": rounded(rates[1]),
            },
        }
