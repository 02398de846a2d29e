"""A table that lists the files of a study: `case`, `member`, `path` and perhaps `structure`."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from topovote.io._cases import as_source, numbered
from topovote.io._endings import best_endings, common_start
from topovote.io._errors import FileError
from topovote.io._parts import Part, Parts, Source, file_name, holds_structures
from topovote.io._segments import folded
from topovote.io._sheets import Row, read_sheet

# For each case, what each member that has it lists.
_Listed = dict[str, dict[str, list[Part]]]


def _part(row: Row, folder: Path) -> Part:
    path = folder / row["path"]
    if not os.path.lexists(path):
        path = folder / row["path"].replace("\\", "/")
    structure = row["structure"] or None
    return Part(path, structure, pick=structure)


def _check(row: Row, part: Part, earlier: Sequence[Part]) -> None:
    if part in earlier:
        raise FileError("repeats an earlier line")
    if earlier and not (part.structure and earlier[0].structure):
        raise FileError(
            f"is a second file of {row['member']} for case {row['case']}; say what each holds in "
            "a column named structure"
        )


def _listed(path: Path) -> tuple[list[str], _Listed]:
    """Names are alike whatever their letter case, and keep their first spelling."""
    members: dict[str, str] = {}
    names: dict[str, str] = {}
    listed: _Listed = {}
    for number, row in read_sheet(path, ("case", "member", "path"), ("structure",)):
        try:
            if blank := [column for column in ("case", "member") if not row[column]]:
                raise FileError(f"has no {blank[0]}; fill in every line")
            if file_name(row["case"]) != row["case"]:
                raise FileError(f"the case {row['case']!r} cannot be the name of a file")
            member = members.setdefault(folded(row["member"]), row["member"])
            case = listed.setdefault(names.setdefault(folded(row["case"]), row["case"]), {})
            if row["path"]:
                part = _part(row, path.parent)
                _check(row, part, case.setdefault(member, []))
                case[member].append(part)
        except FileError as error:
            raise error.after(f"{path}: line {number}: ") from None
    return list(members.values()), listed


def _without_member(structures: Sequence[str], member: str) -> list[str]:
    at_an_end = rf"[-_. ]+{re.escape(member)}$|^{re.escape(member)}[-_. ]+"
    return [re.sub(at_an_end, "", name, count=1, flags=re.IGNORECASE) for name in structures]


def _without_raters(members: dict[str, list[Part]]) -> dict[str, list[Part]]:
    """Raters who share a file must name one structure in several ways, such as GTV_a and GTV_b."""
    names = [[part.structure or "" for part in parts] for parts in members.values()]
    if len({part.path for parts in members.values() for part in parts}) > 1 or len(names) < 2:
        return members
    if all(len(own) == 1 and own[0] for own in names):
        start = common_start([own[0] for own in names])
        name = start[: max(map(start.rfind, "-_. "))] if set(start) & set("-_. ") else start
        renamed = [[name if len(name) > 1 else names[0][0]]] * len(names)
    else:
        names = list(map(_without_member, names, members))
        cuts = zip(names, best_endings(names), strict=True)
        renamed = [[name.removesuffix(ending) for name in own] for own, ending in cuts]
    return {
        member: [part._replace(structure=new or None) for part, new in zip(parts, own, strict=True)]
        for (member, parts), own in zip(members.items(), renamed, strict=True)
    }


def _sources(listed: dict[str, list[Part]], members: Sequence[str]) -> list[Source]:
    uses = Counter(part.path for parts in listed.values() for part in parts)
    listed = _without_raters(listed)

    def source(member: str) -> Source:
        parts = listed.get(member)
        if not parts:
            return Parts(Path(member))
        if not parts[0].structure:
            return as_source(parts[0].path)
        are_files = all(uses[p.path] == 1 and not holds_structures(p.path.name) for p in parts)
        return Parts(parts[0].path, tuple(parts), are_files)

    return list(map(source, members))


def read_manifest(path: Path) -> tuple[list[str], dict[str, list[Source]]]:
    """The members in the order in which they appear, and what each has of each case."""
    members, listed = _listed(path)
    return members, numbered({name: _sources(listed[name], members) for name in sorted(listed)})
