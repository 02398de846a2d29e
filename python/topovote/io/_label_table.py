"""A table that renames, renumbers and merges labels: `from`, `to`, perhaps `member` and `name`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from topovote.io._errors import FileError
from topovote.io._segments import folded
from topovote.io._sheets import Row, read_sheet

TRUTH = "truth"
_NO_NUMBER = ("nan", "na", "n/a", "null", "none", "inf", "-inf", "-")
_LARGEST = 2**32 - 1


class Rule(NamedTuple):
    """One row. A label without a `number` or a `name` keeps its own, and number 0 removes it.

    Attributes:
        member: A name, and an index once the members are known. Empty stands for all.
        source: A number, or a name as `folded` gives it.
    """

    line: int
    member: str | int
    source: int | str
    number: int | None
    name: str | None


def _number_or_name(text: str) -> int | str:
    if text.lower() == "background":
        return 0
    if text.lower() in _NO_NUMBER:
        raise FileError(f"{text!r} is no label; a to of 0 removes one")
    if not re.fullmatch(r"[-+(]?[\d\s.,'/:%)-]*\d[\d\s.,'/:%)-]*([eE][-+]?\d+)?", text):
        return text
    # Three zeros after a mark may be thousands.
    whole = re.fullmatch(r"\+?(\d+)([.,](0|00|0000+)?)?([eE]\+0+)?", text)
    if not whole or int(whole[1]) > _LARGEST:
        raise FileError(f"{text!r} is neither a name nor a plain whole number, such as 12")
    return int(whole[1])


def _rule(line: int, row: Row) -> Rule:
    if not row["from"] or not (row["to"] or row["name"]):
        raise FileError("needs a label in both from and to; a to of 0 removes the label")
    source, target = _number_or_name(row["from"]), _number_or_name(row["to"])
    if source == 0:
        if target != 0:
            raise FileError("0 is the background, and cannot become a label")
        return Rule(line, folded(row["member"]), 0, 0, None)
    if isinstance(target, str) and target and row["name"]:
        raise FileError("has a name in both to and name")
    return Rule(
        line,
        folded(row["member"]),
        folded(source) if isinstance(source, str) else source,
        target if isinstance(target, int) else None,
        row["name"] or (target if isinstance(target, str) else None),
    )


def _check(rule: Rule, earlier: Sequence[Rule]) -> None:
    for other in earlier:
        is_same_label = (other.member, other.source) == (rule.member, rule.source)
        are_whole = rule.name and other.name and rule.number and other.number
        has_same_name = folded(rule.name or "") == folded(other.name or "")
        has_same_number = rule.number == other.number
        if (is_same_label and not (has_same_name and has_same_number)) or (
            are_whole and has_same_name != has_same_number
        ):
            raise FileError(f"contradicts line {other.line}")


@dataclass(frozen=True)
class LabelTable:
    path: Path
    rules: tuple[Rule, ...]

    @classmethod
    def read(cls, path: Path) -> "LabelTable":
        rules: list[Rule] = []
        for line, row in read_sheet(path, ("from", "to"), ("member", "name")):
            try:
                rule = _rule(line, row)
                _check(rule, rules)
            except FileError as error:
                raise error.after(f"{path}: line {line}: ") from None
            rules.append(rule)
        return cls(path, tuple(rule for rule in rules if rule.source != 0))

    @property
    def is_for_the_truth(self) -> bool:
        return all(rule.member == TRUTH for rule in self.rules)

    @property
    def knows_members(self) -> bool:
        return all(
            rule.member in ("", TRUTH) or isinstance(rule.member, int) for rule in self.rules
        )

    def for_members(self, names: Sequence[Sequence[str]]) -> "LabelTable":
        """With indices for members. `names` are the ways to call each, the shortest first."""
        indices: dict[str | int, str | int] = {"": "", TRUTH: TRUTH}
        indices |= {str(index + 1): index for index in range(len(names))}
        indices |= {folded(name): index for index, own in enumerate(names) for name in own}
        rules = []
        for rule in self.rules:
            called = rule.member if isinstance(rule.member, int) else rule.member.rstrip("/\\")
            if isinstance(called, str) and called not in indices:
                raise FileError(
                    f"{self.path}: line {rule.line}: no member is called {rule.member!r}; they "
                    f"are {', '.join(own[0] for own in names)}"
                )
            rules.append(rule._replace(member=indices.get(called, called)))
        return replace(self, rules=tuple(rules))

    def rules_of(self, member: int | str) -> dict[int | str, Rule]:
        """By their source. A member's own row stands in for one that is for all."""
        for_all = {rule.source: rule for rule in self.rules if rule.member == ""}
        return for_all | {rule.source: rule for rule in self.rules if rule.member == member}

    @property
    def order(self) -> tuple[int | str, ...]:
        """The numbers or names that the rows give, in the order of the rows."""
        return tuple(rule.number or folded(rule.name or "") for rule in self.rules)

    @property
    def content(self) -> list[tuple[object, ...]]:
        """What it says, however it was saved."""
        return [tuple(rule[1:]) for rule in self.rules]
