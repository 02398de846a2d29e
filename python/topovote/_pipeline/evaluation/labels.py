"""The labels, and the merged regions, that the user asks to have scored."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from topovote._errors import InputError, Option, OptionError
from topovote._pipeline import quality
from topovote._pipeline.evaluation.labelled import Labelled
from topovote._pipeline.progress import log
from topovote.io import Ensemble, FileError
from topovote.io._image import Segment
from topovote.io._segments import folded
from topovote.io._sources.names import with_listed_names

# A layer of a mask, and a value in it.
Place: TypeAlias = tuple[int, int]
BACKGROUND = (0, 0)


def named_segments(ensemble: Ensemble) -> tuple[Segment, ...]:
    """Label maps that share one table of names are read by number, and keep it in their files."""
    if ensemble.segments or ensemble.kind == "instances":
        return ensemble.segments or ()
    return with_listed_names(ensemble.style).image.segments or ()


def _places(word: str, ensemble: Ensemble) -> list[Place]:
    """Of a name, a number or a colour. A case need not have every segment."""
    segments = named_segments(ensemble)
    if named := [
        (each.layer, each.value) for each in segments if folded(each.name) == folded(word)
    ]:
        if ensemble.kind != "binary":
            return named
        # A binary mask of several structures is none of them.
        return [(0, 1)] if len(segments) == 1 else []
    if ensemble.model and word in ensemble.model.labels:
        return [(0, value) for value in np.ravel(ensemble.model.labels[word]).tolist()]
    if re.fullmatch("#[0-9a-fA-F]{6}", word) and ensemble.style.coding == "colours":
        return [(0, int(word[1:], 16))]
    if not re.fullmatch("-?[0-9]{1,19}", word):
        return []
    if int(word) and len(ensemble.stacks) > 1:
        raise InputError(
            f"{ensemble.paths[0]}: its segments overlap, so a number could mean several; give ",
            Option("structure"),
            " their names",
        )
    return [(0, int(word))]


class Region(NamedTuple):
    """One label or several, from text such as ``2``, ``liver`` or ``whole=1,2,4``."""

    name: str
    text: str

    @classmethod
    def of(cls, given: str) -> Self:
        name, _, text = (part.strip() for part in given.partition("="))
        region = cls(name, text if "=" in given else name)
        if not name or not all(region.words):
            raise OptionError(f"{given!r} is not a label, such as 2, liver or whole=1,2,4")
        return region

    @property
    def words(self) -> list[str]:
        return [word.strip() for word in self.text.split(",")]

    def places(self, ensemble: Ensemble) -> list[Place]:
        # The name of one segment may hold commas.
        parts = (place for word in self.words for place in _places(word, ensemble))
        return _places(self.text, ensemble) or list(dict.fromkeys(parts))


def _readable(labelled: Labelled) -> Iterator[Ensemble]:
    for case in labelled.cases:
        with contextlib.suppress(FileError):
            yield labelled.read(case)


def _is_held(word: str, ensemble: Ensemble) -> bool:
    assert ensemble.truth is not None
    masks = (ensemble.truth, *quality.own_masks(ensemble, None, None))
    places = _places(word, ensemble)
    layered = map(ensemble.grid.layers_of, masks)
    return any((layers[k] == value).any() for layers in layered for k, value in places)


def check_regions(regions: Sequence[Region], labelled: Labelled) -> None:
    """A mistyped label is in no mask and no truth, and so would get a perfect score."""
    absent = {region: region.words for region in regions}
    is_any_read = False
    for ensemble in _readable(labelled):
        is_any_read = True
        absent = {
            region: missing
            for region, words in absent.items()
            if (missing := [word for word in words if not _is_held(word, ensemble)])
            and not _is_held(region.text, ensemble)
        }
        if not absent:
            return
    for region, words in absent.items() if is_any_read else ():
        listed = ", ".join(words)
        # A few cases may well lack one part of a region, but a name that none has is a slip.
        if words == region.words or not all(word.lstrip("-").isdecimal() for word in words):
            raise InputError(
                Option("structure", region.name), f": no member or truth holds {listed}"
            )
        log.warning("No member or truth holds %s, which is part of %s.", listed, region.name)
