"""What it means that a member lacks a case, or does not list a structure."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from topovote._boxes import order_of
from topovote._errors import Option
from topovote._inputs.evidence import Values
from topovote._inputs.shades import full_scale
from topovote.io._blanks import blank
from topovote.io._declared import Reading
from topovote.io._ensemble import Ensemble
from topovote.io._errors import FileError
from topovote.io._image import Array, Image, Segment
from topovote.io._parts import Source, is_absent
from topovote.io._sources.names import Named, unlisted_in

DEFAULT_MIN_MEMBERS = 2
_EMPTY = Values(0, np.inf, 0, has_nan=False, has_fraction=False, labels=(0,))


def _needed(reading: Reading, members: int) -> int:
    return reading.min_members or min(DEFAULT_MIN_MEMBERS, members)


def _too_few(what: str, having: int, needed: int) -> FileError:
    said = f"{having} of the members {'has' if having == 1 else 'have'} {what}"
    advice = ("; see ", Option("min_members", having)) if having else ()
    return FileError(f"only {said}, and a fusion needs {needed}", *advice)


def present(members: Sequence[Source], reading: Reading) -> dict[int, Source]:
    """The members that have the case, by their index, if they are enough."""
    found = {index: each for index, each in enumerate(members) if not is_absent(each)}
    if len(found) < len(members) and reading.missing is None:
        lacking = next(filter(is_absent, members))
        raise FileError(f"missing from {lacking}; say what that means with ", Option("missing"))
    if len(found) < _needed(reading, len(members)):
        raise _too_few("this case", len(found), _needed(reading, len(members)))
    return found


def _vanishing(segment: Segment, lacking: Sequence[Path], members: int) -> FileError:
    return FileError(
        f"{len(lacking)} of {members} members, such as {lacking[0]}, do not list {segment.name!r}, "
        "and would vote it away; use ",
        Option("missing", "abstain"),
        " if they skipped it, ",
        Option("missing", "empty"),
        " if they found none, or ",
        Option("labels"),
        " if they call it something else",
    )


def _is_marked(layer: Array, segment: Segment) -> bool:
    return bool((layer if layer.dtype.kind in "bf" else layer == segment.value).any())


def check_structures(named: Named, paths: Sequence[Path], reading: Reading, total: int) -> None:
    """`paths` are those of the members that are present, out of `total`."""
    count = len(paths)
    for segment in named.segments or ():
        lacking = [k for k, unlisted in enumerate(named.unlisted) if segment in unlisted]
        having, needed = count - len(lacking), _needed(reading, total)
        if reading.missing == "abstain" and having < needed:
            error = _too_few(f"the structure {segment.name!r}", having, needed)
        # Of two members, one can win a tie. That is seen from the result.
        elif reading.missing is None and having <= len(lacking) and count > 2:
            error = _vanishing(segment, [paths[k] for k in lacking], count)
        else:
            continue
        if any(_is_marked(layers[segment.layer], segment) for layers in named.layers[:count]):
            raise error


def refuse_vanished(ensemble: Ensemble, mask: Array) -> None:
    """Of two members, the one that does not list a structure may have voted it away."""
    if ensemble.missing or len(ensemble.unlisted) != 2 or not any(ensemble.unlisted):
        return
    layers = ensemble.grid.layers_of(mask)
    for index, unlisted in enumerate(ensemble.unlisted):
        for segment in unlisted:
            drawn, fused = ensemble.stacks[segment.layer][1 - index], layers[segment.layer]
            if _is_marked(drawn, segment) and not _is_marked(fused, segment):
                raise _vanishing(segment, [ensemble.paths[index]], 2)


def unknown_to_the_truth(named: Named, truth: Image, gap: Array | None) -> Array | None:
    """Adds to its `gap` where members mark a structure that it does not list, and it has none."""
    *members, true = named.layers
    for segment in unlisted_in(named.segments or (), truth):
        layers = (member[segment.layer] for member in members)
        marks = (own > 0 if own.dtype.kind == "f" else own == segment.value for own in layers)
        unknown = np.logical_or.reduce(list(marks)) & ~np.any(true, axis=0)
        gap = unknown if gap is None else gap | unknown
    return gap


def nothing_found(ensemble: Ensemble, members: Sequence[Source]) -> Ensemble:
    """For a case that no member has. `ensemble` has its truth as a member, for the grid's sake."""
    stacks = [[_nothing(stack[0], None)] * len(members) for stack in ensemble.stacks]
    blanks = replace(ensemble, stacks=stacks, values=[_EMPTY] * len(members), unlisted=(), gaps=())
    return replace(blanks, paths=tuple(map(Path, members)), absent=tuple(range(len(members))))


def _nothing(like: Array, class_axis: int | None) -> Array:
    empty = blank(like.shape, like.dtype, order_of(like))
    if class_axis is not None:
        np.moveaxis(empty, class_axis, 0)[0] = full_scale(like.dtype)
    return empty


def with_absent(ensemble: Ensemble, members: Sequence[Source]) -> Ensemble:
    """An ensemble of the members that are present, with the others in their places as blanks."""
    absent = tuple(index for index, member in enumerate(members) if is_absent(member))
    if not absent:
        return ensemble
    places = [index for index in range(len(members) + 1) if index not in absent]

    def spread(own: Sequence[Any], filler: Any) -> list[Any]:
        rest = iter(own)
        return [filler if index in absent else next(rest) for index in range(len(members))]

    silent = np.broadcast_to(True, ensemble.grid.shape) if ensemble.missing == "abstain" else None
    decision = ensemble.decision
    assert decision is not None
    shaded = tuple(places[index] for index in decision.shaded)
    return replace(
        ensemble,
        decision=decision._replace(on=tuple(spread(decision.on, decision.on[0])), shaded=shaded),
        values=spread(ensemble.values, _EMPTY),
        paths=tuple(map(Path, members)),
        stacks=[spread(own, _nothing(own[0], ensemble.class_axis)) for own in ensemble.stacks],
        predictions=tuple(spread(ensemble.predictions, None) if ensemble.predictions else ()),
        gaps=spread(ensemble.gaps, silent),
        unlisted=ensemble.unlisted and spread(ensemble.unlisted, ()),
        resampled=tuple(places[index] for index in ensemble.resampled),
        absent=absent,
    )
