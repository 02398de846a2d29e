"""The labels, and the merged regions, that the user asks to have scored."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, TypeAlias

import numpy as np

from topovote._errors import InputError, Option, OptionError
from topovote._pipeline import quality
from topovote._pipeline.evaluation.labelled import Labelled
from topovote._pipeline.progress import log
from topovote.io import Ensemble, FileError
from topovote.io._image import Segment
from topovote.io._segments import folded, is_placeholder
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


def has_truths_numbers(ensemble: Ensemble) -> bool:
    """Whether its labels are numbered as the truth's file has them, and so as in other cases."""
    is_missed = len(ensemble.absent) == len(ensemble.paths)
    return len(ensemble.stacks) == 1 and (is_missed or not ensemble.truth_is_named)


@dataclass(frozen=True)
class Region:
    """One label or several, from text such as ``2``, ``liver`` or ``whole=1,2,4``.

    Attributes:
        numbers: What its names stand for in truths that have none, as other cases have shown.
    """

    name: str
    text: str
    numbers: Mapping[str, list[Place]] = field(default_factory=dict, compare=False)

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
        parts = (place for word in self.words for place in self._places_of(word, ensemble))
        return self._places_of(self.text, ensemble) or list(dict.fromkeys(parts))

    def _places_of(self, word: str, ensemble: Ensemble) -> list[Place]:
        if (own := _places(word, ensemble)) or ensemble.truth_is_named:
            return own
        taken = {each.value for each in named_segments(ensemble) if not is_placeholder(each.name)}
        return [place for place in self.numbers.get(word, ()) if place[1] not in taken]

    def check_known_in(self, ensemble: Ensemble) -> None:
        """A name that is found nowhere would get a perfect score, whatever the truth holds."""
        assert ensemble.truth is not None
        has_names = named_segments(ensemble) or ensemble.model
        if has_names or self._places_of(self.text, ensemble):
            return
        unknown = [word for word in self.words if not self._places_of(word, ensemble)]
        if unknown and ensemble.truth.any():
            raise InputError(
                f"this case's files name no label, so any may be {unknown[0]!r}; give ",
                Option("structure"),
                " its number",
            )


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


def _object_to(region: Region, absent: list[str]) -> None:
    listed = ", ".join(absent)
    # A few cases may well lack one part of a region, but a name that none has is a slip.
    if absent == region.words or not all(word.lstrip("-").isdecimal() for word in absent):
        raise InputError(Option("structure", region.name), f": no member or truth holds {listed}")
    log.warning("No member or truth holds %s, which is part of %s.", listed, region.name)


def checked_regions(regions: Sequence[Region], labelled: Labelled) -> list[Region]:
    """The same with their `numbers`. A mistyped label would get a perfect score, so is refused."""
    absent = {region: region.words for region in regions}
    numbers: dict[str, list[Place]] = {}
    is_any_read = False
    for ensemble in _readable(labelled):
        is_any_read = True
        if has_truths_numbers(ensemble):
            sought = (word for region, words in absent.items() for word in (region.text, *words))
            numbers |= {word: places for word in sought if (places := _places(word, ensemble))}
        absent = {
            region: missing
            for region, words in absent.items()
            if (missing := [word for word in words if not _is_held(word, ensemble)])
            and not _is_held(region.text, ensemble)
        }
        if not absent:
            break
    if is_any_read:
        for region, words in absent.items():
            _object_to(region, words)
    return [replace(region, numbers=numbers) for region in regions]
