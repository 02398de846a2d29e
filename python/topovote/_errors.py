"""Errors about the user's input.

A message is made of text, members and options. Python callers read ``member 2`` and
``kind='binary'``, where the command line shows a file name and ``--kind binary``.
"""

import contextlib
import contextvars
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self, TypeAlias


class Member(NamedTuple):
    """A member in a message, by its place among those that the caller gave."""

    number: int


class Option(NamedTuple):
    """An option in a message, by its Python name, perhaps with the value to give it."""

    name: str
    value: Any = None


Part: TypeAlias = str | Member | Option


def _as_keyword(option: Option) -> str:
    return option.name if option.value is None else f"{option.name}={option.value!r}"


_spelling: contextvars.ContextVar[Callable[[Option], str]] = contextvars.ContextVar(
    "spelling", default=_as_keyword
)


@contextlib.contextmanager
def options_spelled_by(spell: Callable[[Option], str]) -> Iterator[None]:
    """Within this block, messages show each option as `spell` gives it."""
    token = _spelling.set(spell)
    try:
        yield
    finally:
        _spelling.reset(token)


class InputError(ValueError):
    """The masks, files or options cannot be used as they were given.

    Attributes
    ----------
    member : int or None
        The index of the member at fault, if one is.
    option : str or None
        The name of the option that is wrong, or that would settle the matter.

    Examples
    --------
    >>> import topovote as tv
    >>> try:
    ...     tv.arithmetic_vote([[[0.2, 0.9]], [[0.1, float("nan")]]])
    ... except tv.InputError as error:
    ...     print(error.member, error)
    1 member 1 holds NaN; if it has no say there, give abstain=nan
    """

    def __init__(self, *parts: Part) -> None:
        super().__init__(*parts)
        self.member = next((part.number for part in parts if isinstance(part, Member)), None)
        self.option = next((part.name for part in parts if isinstance(part, Option)), None)

    def __str__(self) -> str:
        return "".join(map(_spelled, self.args))

    def naming(self, members: Sequence[object]) -> Self:
        """This error, with each member called by its entry in `members`."""
        self.args = tuple(
            str(members[part.number]) if isinstance(part, Member) else part for part in self.args
        )
        return self

    def after(self, *parts: Part) -> Self:
        """This error, with `parts` in front, such as the place where it arose."""
        self.args = (*parts, *self.args)
        return self


class OptionError(InputError):
    """An option is wrong whatever the pixels are."""


class AmbiguousError(InputError):
    """The values could mean several things. An option, or the other cases of a run, can tell."""


def _spelled(part: Part) -> str:
    if isinstance(part, Member):
        return f"member {part.number}"
    return _spelling.get()(part) if isinstance(part, Option) else part
