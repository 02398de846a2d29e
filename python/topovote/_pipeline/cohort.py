"""The cases that stand out among the others of their run. It needs nothing but their figures."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from topovote._fusion.raters import mean_of_known
from topovote._inputs.members import Array

Figures: TypeAlias = Mapping[str, Any]

_WHOLE = "the result"
# Fewer cases than this do not show what is usual.
_FEWEST_CASES = 5
# In robust standard deviations. Few cases, and many labels to look at, each ask for more.
_DEVIATIONS = 3.5
# However alike the cases are, an outlier is at least so far from their median.
_LEAST_DROP, _LEAST_SIZE_RATIO, _LEAST_COMPONENT_RATIO = 0.15, 2.5, 3
# A result is expected if so many cases have it, and no more than this share, or one, lack it.
_HOLDERS, _LACKING = 9, 0.02
# Between camps the Jaccard index is lower by this than within them.
_LEAST_GAP = 0.2


class Remark(NamedTuple):
    case: int
    flag: str
    said: str


def review(cases: Sequence[Figures], members: Sequence[str]) -> list[dict[str, str]]:
    """For each case, its flags and a sentence for each."""
    if not cases:
        return []
    tables: dict[str, dict[int, Figures]] = defaultdict(dict)
    for index, case in enumerate(cases):
        for label in case["labels"]:
            tables[f"label {label['label']}"][index] = label
    labels = tables if len(tables) > 1 else {}
    remarks = [*_outliers(_WHOLE, dict(enumerate(cases)), len(cases), 1)]
    for name, table in labels.items():
        remarks += _outliers(name, table, len(cases), len(labels))
    remarks += _camps(cases, members)

    said: list[dict[str, list[str]]] = [defaultdict(list) for _ in cases]
    for remark in remarks:
        said[remark.case][remark.flag].append(remark.said)
    return [{flag: _sentence(parts) for flag, parts in own.items()} for own in said]


def _sentence(parts: Sequence[str]) -> str:
    more = f" (and {len(parts) - 2} more)" if len(parts) > 2 else ""
    return "; ".join(parts[:2]) + more


def _outliers(name: str, table: Mapping[int, Figures], total: int, tests: int) -> Iterator[Remark]:
    """Empty results would make the others look odd, so only their rarity is judged."""
    filled = {index: row for index, row in table.items() if row["size"]}
    if len(filled) >= _HOLDERS and total - len(filled) <= max(1, _LACKING * total):
        said = f"{name} is empty, which it is not in {len(filled)} of {total} cases"
        yield from (Remark(k, "unusual_size", said) for k in range(total) if k not in filled)

    def far(key: str, scale: Any) -> Iterator[tuple[int, float, float]]:
        """The cases whose figure is far from the median on that scale, with both."""
        values = {index: row[key] for index, row in filled.items() if row[key] is not None}
        if len(values) >= _FEWEST_CASES:
            usual = float(np.median(list(values.values())))
            are_far = _are_far(scale(np.array(list(values.values()), float)), tests)
            yield from ((k, values[k], usual) for k in np.array(list(values))[are_far].tolist())

    for index, own, usual in far("agreement", _log_odds):
        if own <= usual - _LEAST_DROP:
            topic = "" if name == _WHOLE else f" on {name}"
            said = f"the members' agreement{topic} is {own:.2f}, and usually {usual:.2f}"
            yield Remark(index, "unusual_agreement", said)
    in_ml = all(row["volume_ml"] is not None for row in filled.values())
    key, unit, digits = ("volume_ml", "mL", ".4g") if in_ml else ("size", "pixels", ".0f")
    for index, own, usual in far(key, np.log):
        if max(own / usual, usual / own) >= _LEAST_SIZE_RATIO:
            said = f"{name} has {own:{digits}} {unit}, and usually {usual:{digits}}"
            yield Remark(index, "unusual_size", said)
    # A speck or two beside an organ are common, so a count of 1 is given some room.
    for index, own, usual in far("components", np.log):
        if own >= _LEAST_COMPONENT_RATIO * (usual + 1):
            said = f"{name} has {own} components, and usually {usual:g}"
            yield Remark(index, "unusual_components", said)


def _log_odds(shares: Array) -> Array:
    shares = shares.clip(0.005, 0.995)
    return np.asarray(np.log(shares / (1 - shares)))


def _are_far(values: Array, tests: int) -> Array:
    """By the median and the median absolute deviation, which outliers cannot move."""
    deviations = np.abs(values - np.median(values))
    limit = math.sqrt(_DEVIATIONS**2 + 2 * math.log(tests))
    # Few values may lie close together by chance, and among many labels some always do.
    limit *= (1 + 4 / len(values)) * tests ** (1.5 / len(values))
    return np.asarray(deviations > limit * 1.4826 * np.median(deviations))


def _camps(cases: Sequence[Figures], members: Sequence[str]) -> Iterator[Remark]:
    """Members that are alike in most cases, such as two runs of one model, make no news."""
    matrices = np.array([case["pairwise"] for case in cases], float)
    filled = np.ma.masked_invalid(matrices[[bool(case["labels"]) for case in cases]])
    usual = np.ma.median(filled, axis=0).filled(np.nan) if len(filled) >= _FEWEST_CASES else None
    for index, (case, matrix) in enumerate(zip(cases, matrices, strict=True)):
        rated = np.flatnonzero([row["sensitivity"] is not None for row in case["members"]])
        among = np.ix_(rated, rated)
        if (side := _split(matrix[among])) is None:
            continue
        within, between = _means(matrix[among], side)
        habit = (0, 0) if usual is None else _means(usual[among], side)
        if within - between >= np.fmax(habit[0] - habit[1], 0) + _LEAST_GAP:
            one, other = (", ".join(members[k] for k in rated[own]) for own in (side, ~side))
            said = (
                f"the members split into ({one}) and ({other}), with an agreement of "
                f"{within:.2f} within these camps and {between:.2f} between them"
            )
            yield Remark(index, "camps", said)


def _pairs(matrix: Array, side: Array) -> tuple[Array, Array]:
    """The Jaccard indices within the two camps, and those between them."""
    together = np.equal.outer(side, side)
    return matrix[np.triu(together, 1)], matrix[np.triu(~together)]


def _means(matrix: Array, side: Array) -> list[float]:
    return [float(mean_of_known(pairs)) for pairs in _pairs(matrix, side)]


def _split(jaccard: Array) -> Array | None:
    """Who is with the first member, if there are two camps of at least two members and a third.

    All in a camp differ from each other at most half as much as from any in the other.
    """
    if len(jaccard) < 4 or np.isnan(jaccard).any():
        return None
    # If there are camps, the two members that differ most are in different ones.
    one, other = np.unravel_index(jaccard.argmin(), jaccard.shape)
    side: Array = jaccard[one] > jaccard[other]
    if min(side.sum(), (~side).sum()) < max(2, len(side) / 3):
        return None
    within, between = _pairs(jaccard, side)
    return side == side[0] if 2 * (1 - within.min()) <= 1 - between.max() else None
