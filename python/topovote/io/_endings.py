"""Names that match but for a constant ending, such as `_seg` or `_0000`."""

import os
import re
from collections.abc import Collection, Sequence

# One name shows nothing to be constant, so it may lose only what programs are known to add.
_USUAL = re.compile(
    r"([-_. ](0000|seg|segmentation|pred|prediction|mask|labels?|gt|trans))+", re.IGNORECASE
)
_SEPARATOR = re.compile(r"[-_. ]")
# `_1` against `_2` may be two visits or two slices.
_NUMBERED = re.compile(r"[-_. ](?!0000$|0000[-_. ])\d")


def common_start(names: Collection[str]) -> str:
    return os.path.commonprefix(list(names))  # noqa: RUF071  (these are no paths)


def endings(names: Collection[str]) -> list[str]:
    """Those that all `names` have, from none to the longest."""
    shared = common_start([name[::-1] for name in names])[::-1]
    found = [shared[mark.start() :] for mark in _SEPARATOR.finditer(shared)]
    usable = [
        ending
        for ending in reversed(found)
        if ending not in names
        and not _NUMBERED.match(ending)
        and (len(names) > 1 or _USUAL.fullmatch(ending))
    ]
    return ["", *usable]


def without(names: Collection[str], ending: str) -> set[str]:
    return {name.removesuffix(ending) for name in names}


def best_endings(lists: Sequence[Collection[str]]) -> list[str]:
    """What to take from the names of each list, so that most match the first's. Less is better."""
    forms = [{ending: without(names, ending) for ending in endings(names)} for names in lists]
    choices = []
    for own, names in forms[0].items():
        shared = [{e: len(names & theirs) for e, theirs in other.items()} for other in forms[1:]]
        chosen = [max(counts, key=counts.__getitem__) for counts in shared]
        choices.append((sum(max(counts.values()) for counts in shared), [own, *chosen]))
    return max(choices, key=lambda choice: choice[0])[1]
