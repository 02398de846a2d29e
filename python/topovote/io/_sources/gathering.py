"""Each member of a case as one mask, whatever files it came in and whatever its labels were."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from topovote._errors import Option
from topovote._runtime import in_threads
from topovote.io._coding import Coded
from topovote.io._declared import Reading
from topovote.io._errors import FileError
from topovote.io._label_table import TRUTH, LabelTable
from topovote.io._parts import Parts, Source
from topovote.io._pieces import painted, shared
from topovote.io._segments import folded
from topovote.io._sources import relabel
from topovote.io._sources.names import with_listed_names
from topovote.io._sources.structures import Drawing, drawing_of, read_structures
from topovote.io._structure_files import flattened
from topovote.io._template import Layout


class Gathered(NamedTuple):
    """The members, and then the truth.

    Attributes:
        are_drawn: Some were put together from structures, which must now be matched by name.
    """

    members: list[Coded]
    are_drawn: bool = False
    layout: Layout = Layout()


def _repeats_a_name(coded: Coded) -> bool:
    """DICOM programs give each lesion a segment, all of one name and in no set order."""
    names = [folded(segment.name) for segment in coded.image.segments or ()]
    return coded.image.study is not None and len(set(names)) < len(names)


def _apply(
    table: LabelTable, member: Coded | Drawing, who: int | str, used: set[int]
) -> tuple[Coded | Drawing, dict[str, int]]:
    """Adds the lines of the table that have found their label to those `used`."""
    rules = table.rules_of(who)
    if isinstance(member, Coded):
        member = with_listed_names(member)
        gets_names = any(rule.name for source, rule in rules.items() if isinstance(source, int))
        if member.image.segments is None and not gets_names:
            return relabel.renumbered(member, rules, used), {}
        member = drawing_of(member)
    return relabel.renamed(member, rules, table.rules, used)


def _own_numbers(member: Coded | Drawing) -> list[tuple[str, int]]:
    if isinstance(member, Coded):
        segments = with_listed_names(member).image.segments or ()
        return [(folded(segment.name), segment.value) for segment in segments]
    return [(piece.key, piece.segment.value) for piece in member.pieces if member.has_numbers]


def _check_plain(members: Sequence[Coded | Drawing], ours: dict[str, int]) -> None:
    """`ours` are numbers that no file and no table states, so a plain map cannot share them."""
    for member in members if any(number > 1 for number in ours.values()) else ():
        if isinstance(member, Coded) and with_listed_names(member).image.segments is None:
            raise FileError(
                f"{member.image.path}: has numbers where the others have names, such as "
                f"{min(ours)!r}; say which name is which number with ",
                Option("labels"),
            )


def _check_inverted(drawings: dict[int, Drawing]) -> None:
    """A file of one structure that marks most of the image, but not where another marks it."""
    for index, drawing in drawings.items():
        shape, others = drawing.model.values.shape, drawings.values()
        for piece in drawing.pieces if drawing.on else ():
            if 2 * piece.size <= math.prod(shape):
                continue
            alike = (own for d in others if d.model.values.shape == shape for own in d.pieces)
            for rival in (own for own in alike if own.key == piece.key and own.size < piece.size):
                if 2 * shared(piece, rival) < rival.size:
                    raise FileError(
                        f"{drawing.model.image.path}: its {piece.segment.name!r} is nearly the "
                        "inverse of another member's; see ",
                        Option("invert", (index,)),
                    )


def _as_masks(
    members: Sequence[Coded | Drawing],
    count: int,
    fixed: dict[str, int],
    reserved: set[int],
    order: Sequence[int | str],
) -> Gathered:
    drawings = {k: each for k, each in enumerate(members) if isinstance(each, Drawing)}
    # The truth, which follows `count` members, has no say in their numbers.
    stated = [wish for member in members[:count] for wish in _own_numbers(member)]
    wished = [(p.key, p.segment.value) for drawing in drawings.values() for p in drawing.pieces]
    numbers = relabel.numbering(fixed, stated + wished, reserved)
    ours = {name: numbers[name] for name in numbers.keys() - fixed.keys() - dict(stated).keys()}
    _check_plain(members, ours)
    _check_inverted({k: each for k, each in drawings.items() if k < count})
    pieces = [
        [piece.called(piece.segment.name, numbers[piece.key]) for piece in drawing.pieces]
        for drawing in drawings.values()
    ]
    models = {k: drawing.model for k, drawing in drawings.items()}
    masks = {k: each for k, each in enumerate(members) if isinstance(each, Coded)}
    has_plain = any(each.image.segments is None for each in masks.values())
    made = painted(pieces, [model.values for model in models.values()])
    for (k, model), (segments, layers) in zip(models.items(), made, strict=True):
        if len(layers) > 1 and has_plain and order and layers.dtype.kind != "f":
            # Beside a plain label map, structures lie on each other as the label table says.
            layers = flattened(layers, segments, order, model.image.path)[None]
            segments = tuple(replace(segment, layer=0) for segment in segments)
        values = layers[0] if len(layers) == 1 else layers
        # Where a member has marked one structure, it has spoken, whatever it left open in another.
        missing = None if model.missing is None else model.missing & ~layers.any(axis=0)
        masks[k] = Coded(
            replace(model.image, array=values, segments=segments), values, missing=missing
        )
    on = next((drawing.on for drawing in drawings.values() if drawing.on), 0)
    layout = Layout(are_numbered=numbers.keys() <= fixed.keys(), has_own_numbers=bool(ours), on=on)
    return Gathered([masks[k] for k in sorted(masks)], True, layout)


def gather(
    sources: dict[int | str, Source],
    read: Callable[[int | str, Path], Coded],
    reading: Reading,
    threads: int,
) -> Gathered:
    """`sources` are by the index of their member, or `TRUTH`."""
    files = {who: source for who, source in sources.items() if isinstance(source, Path)}
    found = in_threads(lambda who: read(who, files[who]), list(files), threads)
    repeats = reading.kind != "instances" and any(map(_repeats_a_name, found))
    if len(files) == len(sources) and reading.labels is None and not repeats:
        return Gathered(found)
    whole = dict(zip(files, found, strict=True))
    members: list[Coded | Drawing] = []
    fixed: dict[str, int] = {}
    used: set[int] = set()
    rules = reading.labels.rules if reading.labels else ()
    for who, source in sources.items():
        member: Coded | Drawing
        if isinstance(source, Parts):
            own = replace(reading, kind=None) if who == TRUTH and not reading.is_hard else reading
            member = read_structures(source, partial(read, who), own, threads)
        else:
            member = (
                drawing_of(whole[who]) if repeats and _repeats_a_name(whole[who]) else whole[who]
            )
        if reading.labels and (who == TRUTH or not reading.labels.is_for_the_truth):
            member, numbers = _apply(reading.labels, member, who, used)
            fixed = numbers | fixed
        members.append(member)
    gathered = Gathered([member for member in members if isinstance(member, Coded)])
    if len(gathered.members) < len(members):
        named = {folded(rule.name): rule.number for rule in rules if rule.name and rule.number}
        reserved = {rule.number for rule in rules if rule.number}
        count, order = len(sources.keys() - {TRUTH}), reading.labels.order if reading.labels else ()
        gathered = _as_masks(members, count, named | fixed, reserved, order)
    return gathered._replace(layout=gathered.layout._replace(used_lines=frozenset(used)))
