"""What a label table does to the members of a case, and the numbers that structures get."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from topovote.io._coding import Coded
from topovote.io._errors import FileError
from topovote.io._label_table import Rule
from topovote.io._pieces import Piece
from topovote.io._segments import folded
from topovote.io._sources.structures import Drawing

Rules = Mapping[int | str, Rule]


def renumbered(coded: Coded, rules: Rules, used: set[int]) -> Coded:
    """A plain label map. All rules apply at once, so two labels can change places."""
    moves = {
        source: rule.number
        for source, rule in rules.items()
        if isinstance(source, int) and rule.number is not None
    }
    if not moves:
        return coded
    values = coded.values.view(np.uint8) if coded.values.dtype == bool else coded.values
    if values.dtype.kind == "f" or coded.coding == "colours":
        raise FileError(
            f"{coded.image.path}: holds no numbered labels for the label table to change"
        )
    wanted = np.min_scalar_type(max(moves.values()))
    changed = values.astype(np.promote_types(values.dtype, wanted))
    for source, number in moves.items():
        if (inside := values == source).any():
            np.copyto(changed, number, "unsafe", where=inside)
            used.add(rules[source].line)
    return replace(coded, values=changed)


def _name_of(number: int, own: Piece, table: Sequence[Rule], staying: Sequence[Piece]) -> str:
    """That of a label which the table has only numbered. It is the same in every member."""
    alike = [rule for rule in table if rule.number == number]
    names = [rule.name for rule in alike if rule.name]
    names += [piece.segment.name for piece in staying if piece.segment.value == number]
    is_merged = len({rule.source for rule in alike}) > 1
    return names[0] if names else f"Label_{number}" if is_merged else own.segment.name


def _without_differing_codes(pieces: Sequence[Piece]) -> list[Piece]:
    """What is merged of a liver and a spleen is neither."""
    codes = {(piece.key, piece.segment.fields.get("Tags")) for piece in pieces}
    mixed = {name for name, count in Counter(name for name, _ in codes).items() if count > 1}

    def uncoded(piece: Piece) -> Piece:
        fields = {name: value for name, value in piece.segment.fields.items() if name != "Tags"}
        return piece._replace(segment=replace(piece.segment, fields=fields))

    return [uncoded(piece) if piece.key in mixed else piece for piece in pieces]


def renamed(
    drawing: Drawing, rules: Rules, table: Sequence[Rule], used: set[int]
) -> tuple[Drawing, dict[str, int]]:
    """The structures under their new names, and the numbers that the table gives to those."""

    def rule_of(piece: Piece) -> Rule | None:
        by_number = rules.get(piece.segment.value) if drawing.has_numbers else None
        return rules.get(piece.key, by_number)

    used.update(rule.line for rule in map(rule_of, drawing.pieces) if rule)
    staying = [piece for piece in drawing.pieces if not rule_of(piece)]
    pieces, numbers = [], dict[str, int]()
    for piece in drawing.pieces:
        if not (rule := rule_of(piece)):
            pieces.append(piece)
        elif rule.number != 0:
            # A label that is sent to a number of its file joins the one that is there.
            joined = staying if isinstance(rule.source, int) else []
            name = rule.name or _name_of(rule.number or 0, piece, table, joined)
            pieces.append(piece.called(name, piece.segment.value))
            numbers |= {folded(name): rule.number} if rule.number else {}
    return drawing._replace(pieces=_without_differing_codes(pieces)), numbers


def numbering(
    fixed: Mapping[str, int], wished: Sequence[tuple[str, int]], reserved: set[int]
) -> dict[str, int]:
    """A number for each name: the `fixed` one, or else the first wish, or else a new one."""
    numbers, taken = dict(fixed), {*fixed.values(), *reserved}
    for name, number in wished:
        if name not in numbers and number not in taken:
            numbers[name] = number
            taken.add(number)
    spare = itertools.count(1 + max([0, *taken, *(number for _, number in wished)]))
    return numbers | {name: next(spare) for name in dict(wished) if name not in numbers}
