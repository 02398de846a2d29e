"""Files appear whole or not at all."""

import contextlib
import os
import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Self

from topovote._errors import Option
from topovote.io import _stores as stores
from topovote.io._errors import FileError, as_error
from topovote.io._image import PathLike

_PART = ".topovote-part"
# Leaves room for the rest of a temporary name within the usual 255 bytes.
_NAME_CHARACTERS = 50


class Staging:
    """Files written under hidden names, which `commit` puts in place. The rest are removed."""

    def __init__(self) -> None:
        self.parts: dict[Path, Path] = {}
        self._scratch: list[Path] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()

    def discard(self) -> None:
        for part in (*self.parts.values(), *self._scratch):
            stores.remove(part)
        self.parts.clear()
        self._scratch.clear()

    @contextlib.contextmanager
    def open(self, path: Path, *, durable: bool = True) -> Iterator[IO[bytes]]:
        """A durable file is on the disk, and would outlast a power cut, before it is renamed."""
        part = _part(path)
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with open(part, "x+b") as file:
                self.parts[path] = part
                yield file
                file.flush()
                if durable:
                    os.fsync(file.fileno())

    def folder(self, path: Path, *, is_scratch: bool = False) -> Path:
        """An empty folder that will become the store `path`, or only helps to make `path`."""
        part = _part(path)
        with writing(path):
            part.mkdir(parents=True)
        if is_scratch:
            self._scratch.append(part)
        else:
            self.parts[path] = part
        return part

    def commit(self) -> None:
        """Rename the files, in the order in which they were written."""
        for path in list(self.parts):
            with writing(path):
                if self.parts[path].is_dir() and os.path.lexists(path):
                    # A folder cannot be renamed over another.
                    self._scratch.append(_part(path))
                    os.replace(path, self._scratch[-1])
                os.replace(self.parts[path], path)
            del self.parts[path]


def _part(path: Path) -> Path:
    return path.with_name(f".{path.name[:_NAME_CHARACTERS]}.{secrets.token_hex(6)}{_PART}")


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, FileError) as error:
        raise as_error(error).after(f"{path}: cannot be written: ") from error


@contextlib.contextmanager
def atomic_write(path: PathLike, *, overwrite: bool = False) -> Iterator[IO[bytes]]:
    """Open a binary file that appears at `path` only if the block ends without an error.

    Parameters
    ----------
    path : str or path-like
        The file. Missing folders are made.
    overwrite : bool, default False
        Whether an existing file may be replaced.

    Returns
    -------
    context manager
        It gives the open file.

    Examples
    --------
    >>> import topovote as tv
    >>> with tv.io.atomic_write("notes.txt") as file:
    ...     file.write(b"whole")
    5
    """
    check_output(path, overwrite=overwrite)
    with Staging() as staging:
        with staging.open(Path(path)) as file:
            yield file
        check_output(path, overwrite=overwrite)
        staging.commit()


def check_output(path: PathLike, inputs: Iterable[PathLike] = (), *, overwrite: bool) -> None:
    """Refuse to replace an input, under any of its names, or another file unless asked to.

    Parameters
    ----------
    path : str or path-like
        The file that is to be written.
    inputs : iterable of str or path-like, optional
        Files that must never be replaced.
    overwrite : bool
        Whether any other existing file may be.

    Returns
    -------
    None

    Raises
    ------
    FileError
        If `path` must not be written.

    Examples
    --------
    >>> import topovote as tv
    >>> tv.io.check_output("new.png", ["a.png", "b.png"], overwrite=False)
    """
    if not os.path.lexists(path):
        return
    if os.path.exists(path):
        if any(os.path.exists(source) and os.path.samefile(path, source) for source in inputs):
            raise FileError(f"{path}: is an input, and inputs are never overwritten")
        if not (os.path.isfile(path) or stores.is_node(Path(path))):
            raise FileError(f"{path}: exists and is not a file or a zarr store")
    if not overwrite:
        raise FileError(f"{path}: already exists (replace it with ", Option("overwrite", True), ")")


def remove_parts(paths: Iterable[Path]) -> None:
    """Delete what a killed process left of its attempts to write `paths`."""
    names = defaultdict(set)
    for path in paths:
        names[path.parent].add(path.name[:_NAME_CHARACTERS])
    for folder, wanted in names.items():
        for part in folder.glob(f".*{_PART}"):
            if part.name[1:].rsplit(".", 2)[0] in wanted:
                stores.remove(part)
