"""The maps of a case that need no vote: its uncertainty, and each label's share."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from topovote._errors import InputError, Option
from topovote._fusion.method import Vote
from topovote._fusion.table import ARITHMETIC
from topovote._fusion.uncertainty import MeasureName, map_of
from topovote._inputs.kinds import KnownMasks
from topovote._inputs.members import Array
from topovote._pipeline import quality, structures
from topovote._pipeline.names import label_name
from topovote.io import Ensemble, Segment
from topovote.io._image import distinct
from topovote.io._pieces import Piece


def _mean(vote: Vote) -> Vote:
    return Vote(ARITHMETIC).changed(weights=vote["weights"])


def uncertainty(ensemble: Ensemble, vote: Vote, measure: MeasureName, threads: int | None) -> Any:
    """Where structures overlap, it is the greatest of theirs."""
    mapped = functools.partial(map_of, measure, _mean(vote), threads=threads)
    if ensemble.model and not ensemble.model.has_regions:
        # Each class adds its part, so only one is held at a time.
        return _joined(np.add, (mapped(each, is_one_class=True) for each in _classes(ensemble)))
    maps = map(mapped, ensemble.layers())
    return np.stack(list(maps)) if ensemble.has_frames else _joined(np.maximum, maps)


def _classes(ensemble: Ensemble) -> Iterator[KnownMasks]:
    for channels in zip(*map(ensemble.channels, range(len(ensemble.paths))), strict=True):
        yield KnownMasks(ensemble.speaking(0, channels), "probabilities", None)


def _joined(join: np.ufunc, maps: Iterator[Array]) -> Array:
    total = next(maps)
    for each in maps:
        join(total, each, out=total)
    return total


def shares(ensemble: Ensemble, vote: Vote, threads: int | None) -> list[Piece]:
    """For each label but the background, the share of the members that give it."""
    if ensemble.kind == "instances":
        raise InputError(Option("shares"), " needs labels that mean the same in every member")
    hard = quality.hardened(ensemble, threads, vote)
    segments = []
    for layer, stack in enumerate(hard.stacks):
        named = [each for each in hard.segments or () if each.layer == layer]
        if hard.kind == "binary":
            segments.append(
                replace(named[0], value=1) if len(named) == 1 else Segment("1", layer, 1)
            )
            continue
        held = {int(value) for member in stack for value in distinct(member)}
        unnamed = sorted(held - {0, *(each.value for each in named)})
        segments += [
            *named,
            *(Segment(label_name(ensemble, each), layer, each) for each in unnamed),
        ]
    labelled = replace(hard, segments=tuple(segments))
    return structures.fuse(labelled, _mean(vote), ["probability"], threads)["probability"]
