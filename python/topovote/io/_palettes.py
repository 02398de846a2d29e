"""One meaning for the numbers of members that code their classes in different ways."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from topovote._errors import Option
from topovote._inputs.shades import MANY_VALUES
from topovote.io._coding import WHITE, Coded, as_colours, by_greys, shown_colours, used_entries
from topovote.io._errors import FileError
from topovote.io._image import Array, distinct


def is_two_valued(values: Array) -> bool:
    return np.count_nonzero(values) in (0, np.count_nonzero(values == values.max()))


def _indices_agree(first: Coded, other: Coded, stated: bool) -> bool:
    """Whether equal indices mean equal classes. If not, equal colours do."""
    ours, theirs = shown_colours(first.image), shown_colours(other.image)
    own, used = used_entries(first.image), used_entries(other.image)
    shown = np.take(theirs, used, mode="clip")
    if used[-1] < len(ours) and np.array_equal(ours[used], shown):
        return True
    known = np.isin(shown[used > 0], ours[1:])
    if known.all():
        return not known.size
    # A palette with colours to spare is a fixed table, in which the index is the class.
    if np.count_nonzero(ours) > len(own) or np.count_nonzero(theirs) > len(used):
        return True
    if known.any() or (stated and len(used) <= 2):
        return False
    if np.array_equal(own, used) and len(used) > 2:
        return True
    if stated or own[-1] == 0:
        return False
    raise FileError(
        f"{other.image.path}: shares no colour with {first.image.path}; use ",
        Option("kind", "binary"),
        " if both show one class, or ",
        Option("kind", "labels"),
        " if each colour is a class",
    )


def _is_shown(coded: Coded) -> bool:
    """Whether its numbers are greys in a file that could as well have held colours."""
    in_colour = coded.image.colour or coded.image.palette is not None
    return in_colour and coded.values.dtype == np.uint8


def _show_the_greys(indexed: Sequence[Coded], members: Sequence[Coded]) -> bool:
    """Whether palette pictures show the numbers of the grey members, and their indices do not."""
    greys = [m.values for m in members if m.coding == "numbers" and m.values.dtype == np.uint8]
    if not (indexed and greys) or any(member.on_white for member in indexed):
        return False
    used = [used_entries(member.image) for member in indexed]
    shown = np.concatenate(
        [
            shown_colours(m.image).take(own, mode="clip")
            for m, own in zip(indexed, used, strict=True)
        ]
    )
    if (shown % 0x010101).any():
        return False
    held = np.unique(np.concatenate([distinct(values) for values in greys]))
    by_index, by_grey = (np.isin(held, each).sum() for each in (np.concatenate(used), shown & 255))
    return bool(by_grey > by_index)


def _by_index_if_it_fits(member: Coded, members: Sequence[Coded]) -> Coded:
    """A palette of greys is for display if the plain members hold its indices, and no more."""
    if member.table is None or member.coding != "numbers" or member.background:
        return member
    if len(np.unique(member.table)) > MANY_VALUES:
        return member
    used = used_entries(member.image)
    greys = member.table.take(used, mode="clip")
    if len(used) <= 2 or greys[0] or np.array_equal(greys, used):
        return member
    plain = [distinct(each.values) for each in members if each.image.palette is None]
    held = np.unique(np.concatenate([[0], *plain]))
    if len(held) <= MANY_VALUES and np.isin(used, held).sum() > np.isin(greys, held).sum():
        return replace(member, values=member.image.array, table=None, coding="indices")
    return member


def match_colours(members: Sequence[Coded], stated: bool) -> tuple[list[Coded], bool]:
    """The members in one coding, and whether only "on" and "off" can be matched between them."""
    members = [_by_index_if_it_fits(member, members) for member in members]
    indexed = [member for member in members if member.coding == "indices"]
    if all(member.coding != "colours" for member in members):
        if _show_the_greys(indexed, members):
            return [by_greys(m) if m.coding == "indices" else m for m in members], False
        # An RGB copy of a palette picture is grey throughout if its classes happen to be.
        by_grey = indexed and any(
            np.isin(
                np.setdiff1d(as_colours(member).values, [0, WHITE]), shown_colours(indexed[0].image)
            ).any()
            for member in members
            if member.coding == "numbers" and member.image.colour and _is_shown(member)
        )
        if not by_grey and all(_indices_agree(indexed[0], m, stated) for m in indexed[1:]):
            return list(members), False
    plain = [m for m in members if m.coding == "numbers" and not _is_shown(m) and m.values.any()]
    if not plain:
        return [as_colours(member) for member in members], False
    if all(is_two_valued(member.values) for member in members):
        return list(members), True
    coloured = next(member for member in members if member.coding != "numbers")
    raise FileError(
        f"{plain[0].image.path}: its numbers cannot be matched with the colours of "
        f"{coloured.image.path}; save both in one way, or use ",
        Option("kind", "binary"),
    )
