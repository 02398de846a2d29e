"""What a member has of a case: one file, several that each hold a structure, or nothing."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

from topovote.io._formats.table import suffix_of


class Part(NamedTuple):
    """One file of a member, or one structure in it.

    Attributes:
        structure: Its name. None takes all that the file names.
        number: Its label, where nothing else gives it one. It is the same in all cases of a run.
        pick: The name to look for, if the file names its structures.
    """

    path: Path
    structure: str | None = None
    number: int = 0
    pick: str | None = None


@dataclass(frozen=True)
class Parts:
    """A member's structures in one case. With no `parts`, the member lacks the case.

    Attributes:
        path: What messages call it.
        are_files: Each structure came as a file of its own, and so leaves as one.
        numbering: The names in all files of the run, in the order of their numbers.
    """

    path: Path
    parts: tuple[Part, ...] = ()
    are_files: bool = False
    numbering: tuple[str, ...] = ()

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__


Source: TypeAlias = Path | Parts


def path_of(source: str | os.PathLike[str]) -> Path:
    """A path stays what it is, as a copy would take its text apart and join it again."""
    return source if isinstance(source, Path) else Path(source)


def is_absent(source: Source) -> bool:
    return isinstance(source, Parts) and not source.parts


def files_of(source: Source) -> tuple[Path, ...]:
    if isinstance(source, Parts):
        return tuple(dict.fromkeys(part.path for part in source.parts))
    return (source,)


def absolute(source: Source) -> Source:
    if isinstance(source, Path):
        return source.absolute()
    parts = tuple(part._replace(path=part.path.absolute()) for part in source.parts)
    return replace(source, parts=parts)


def holds_structures(name: str) -> bool:
    """Whether a file of this name or suffix is made to hold several."""
    suffix = suffix_of(name)
    return not suffix or suffix.startswith(".seg") or suffix.endswith(".dcm")


def case_name(path: Path) -> str:
    return path.name[: len(path.name) - len(suffix_of(path))] or path.name


def structure_name(path: Path) -> str:
    """That of a file in a case's folder, without the case's name in front."""
    return re.sub(rf"^{re.escape(path.parent.name)}[-_. ]+(?=.)", "", case_name(path))


def file_name(name: str) -> str:
    """A structure's name without what would lead out of a folder, or is barred on some system."""
    return re.sub(r'[\x00-\x1f/\\:*?"<>|]|^\.|[. ]$', "_", name) or "_"
