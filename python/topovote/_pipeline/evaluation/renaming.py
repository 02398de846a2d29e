"""One row for each label, though it goes by a name in some cases and by a number in others.

That happens where the member that brings the names has missed a case, or a structure in it.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from topovote._pipeline.evaluation.scoring import Scored
from topovote.io._segments import folded, is_placeholder

Value = TypeVar("Value")


def _is_nameless(label: str) -> bool:
    return label.lstrip("-").isdecimal() or is_placeholder(label)


def _renamed(case: Scored, names: Mapping[str, str]) -> Scored:
    def rekeyed(by_label: dict[str, Value]) -> dict[str, Value]:
        return {names.get(label, label): value for label, value in by_label.items()}

    return replace(
        case,
        scores=[
            {metric: own._replace(by_label=rekeyed(own.by_label)) for metric, own in each.items()}
            for each in case.scores
        ],
        holders=list(map(rekeyed, case.holders)),
        labels=[names.get(label, label) for label in case.labels],
        in_truth=[names.get(label, label) for label in case.in_truth],
    )


def under_one_name(cases: Sequence[Scored]) -> list[Scored]:
    """A number gets the name that its files give it, or the only one that other cases give it."""
    used = {label for case in cases for each in case.holders for label in each}
    by_name = {folded(label): label for label in sorted(used) if not _is_nameless(label)}
    by_number = defaultdict(set)
    for case in cases:
        for label, number in case.numbers.items():
            by_number[number].add(label)

    def name_of(label: str, case: Scored) -> str:
        if label in case.label_names:
            return by_name.get(folded(case.label_names[label]), label)
        others = by_number[case.numbers[label]] if label in case.numbers else {label}
        # Without a name, it is at least called alike in all cases.
        names = {each for each in others if not _is_nameless(each)} or {min(others)}
        return names.pop() if len(names) == 1 else label

    def names_in(case: Scored) -> dict[str, str]:
        own = {label for each in case.holders for label in each}
        names = {label: name_of(label, case) for label in own if _is_nameless(label)}
        return {label: name for label, name in names.items() if name not in own}

    return [_renamed(case, names) if (names := names_in(case)) else case for case in cases]
