"""Which label of a case is shown, and where."""

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from topovote._errors import InputError
from topovote._pipeline.evaluation.labels import Place, Region
from topovote._pipeline.report.masks import Masks


class Labels(NamedTuple):
    """What a run says of the labels of a case.

    Attributes:
        of_run: All that it has, in the order in which they get their colours.
        worst_first: Those of this case.
        regions: By name, those that the user has merged or picked.
        name_of: What the files call a label that goes by its number.
    """

    of_run: Sequence[str]
    worst_first: Sequence[str]
    regions: Mapping[str, Region] = {}
    name_of: Callable[[str], str] = str


class Focus(NamedTuple):
    """The place that is shown, and the label for which it was chosen, if there are several."""

    point: tuple[int, ...]
    said: str
    label: str | None
    places: Sequence[Place]


def find_focus(masks: Masks, labels: Labels) -> Focus | None:
    candidates: list[tuple[str | None, Sequence[Place]]] = [(None, ())]
    if labels.worst_first and (labels.regions or len(labels.of_run) > 1):
        name = labels.worst_first[0]
        with contextlib.suppress(InputError):
            if own := labels.regions.get(name, Region(name, name)).places(masks.ensemble):
                candidates.insert(0, (name, own))
    searches = [(masks.errors, "the largest error")] if masks.truth else []
    searches += [(masks.dissenters, "the most disputed place")]
    searches += [(masks.anything, "a place on which all agree")]
    for weights, said in searches:
        for label, places in candidates:
            if point := masks.densest(functools.partial(weights, places=places)):
                label = label and labels.name_of(label)
                return Focus(point, f"{said} of label {label}" if label else said, label, places)
    return None
