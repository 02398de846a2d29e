"""The command behind a report, and messages about its files, without the folders they lie in."""

import contextlib
import contextvars
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

_typed: contextvars.ContextVar[str | None] = contextvars.ContextVar("typed", default=None)
_WORD_START = r"""(?<![^\s'"(=])"""
# The folders of any other absolute path, such as one that a library names.
_ANY_FOLDERS = re.compile(_WORD_START + r"(?:[A-Za-z]:)?[/\\](?:[^\s/\\]*[/\\])+")


@contextlib.contextmanager
def typed_as(command: str) -> Iterator[None]:
    """Within this block, reports show `command`."""
    token = _typed.set(command)
    try:
        yield
    finally:
        _typed.reset(token)


def typed() -> str | None:
    return _typed.get()


def last_parts(paths: Sequence[str | os.PathLike[str]]) -> list[str]:
    """The name of each, with as few of its folders as tell them apart."""
    parts, depth = [Path(os.path.abspath(path)).parts[1:] for path in paths], 1
    while len({each[-depth:] for each in parts}) < len(set(parts)):
        depth += 1
    return ["/".join(each[-depth:]) for each in parts]


def _spellings(path: Path) -> set[Path]:
    return {path, path.absolute(), Path(os.path.abspath(path)), Path(os.path.realpath(path))}


def without_folders(text: str, named: Sequence[Path], files: Iterable[Path]) -> str:
    """What lies in one of the `named` paths keeps its last parts, and other `files` their name."""
    short = {
        spelling: name
        for path, name in zip(named, last_parts(named), strict=True)
        for spelling in _spellings(path)
        if spelling.name
    }
    folders = {up for path in {*named, *files} for each in _spellings(path) for up in each.parents}
    changes = {str(path): name for path, name in short.items()} | {
        f"{folder}{os.sep}": ""
        for folder in folders
        if folder.name and short.keys().isdisjoint([folder, *folder.parents])
    }
    if changes:
        known = "|".join(map(re.escape, sorted(changes, key=len, reverse=True)))
        text = re.sub(f"{_WORD_START}(?:{known})", lambda found: changes[found[0]], text)
    return _ANY_FOLDERS.sub("", text)
