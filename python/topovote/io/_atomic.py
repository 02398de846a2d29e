"""Files appear whole or not at all."""

import contextlib
import os
import re
import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Self

from topovote._errors import Option
from topovote.io import _stores as stores
from topovote.io._errors import FileError, as_error
from topovote.io._formats.table import holds_images
from topovote.io._image import PathLike
from topovote.io._locks import locked

_PART = ".topovote-part"
_LOCK = ".topovote-lock"
# A `Path` keeps one slash of the two. A single letter is a drive.
_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+:[/\\]")
# Leaves room for the rest of a temporary name within the usual 255 bytes.
_NAME_CHARACTERS = 50


class Staging:
    """Files written under hidden names, which `commit` puts in place. The rest are removed."""

    def __init__(self, are_locked: bool = True) -> None:
        self._are_locked = are_locked
        self.parts: dict[Path, Path] = {}
        self._scratch: list[Path] = []
        self._locks = contextlib.ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()

    def discard(self) -> None:
        for part in (*self.parts.values(), *self._scratch):
            stores.remove(part)
        self.parts.clear()
        self._scratch.clear()
        self._locks.close()

    def _part(self, path: Path, is_locked: bool = True) -> Path:
        """A hidden name beside `path`, with a lock that keeps other runs from clearing it away."""
        refuse_url(path)
        part = path.with_name(f".{path.name[:_NAME_CHARACTERS]}.{secrets.token_hex(6)}{_PART}")
        path.parent.mkdir(parents=True, exist_ok=True)
        if is_locked and self._are_locked:
            self._locks.enter_context(locked(part.with_suffix(_LOCK)))
        return part

    @contextlib.contextmanager
    def open(self, path: Path, *, is_record: bool = False) -> Iterator[IO[bytes]]:
        """The file is on the disk, and would outlast a power cut, before it is renamed.

        A record needs neither that nor a lock: a damaged one vouches for nothing, and only the run
        that has claimed its folder writes it.
        """
        with writing(path):
            if path in self.parts:
                raise FileError("two outputs would go to this one file")
            part = self._part(path, is_locked=not is_record)
            with open(part, "x+b") as file:
                self.parts[path] = part
                yield file
                file.flush()
                if not is_record:
                    os.fsync(file.fileno())

    def folder(self, path: Path, *, is_scratch: bool = False) -> Path:
        """An empty folder that will become the store `path`, or only helps to make `path`."""
        with writing(path):
            part = self._part(path)
            part.mkdir()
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
                    self._scratch.append(self._part(path))
                    os.replace(path, self._scratch[-1])
                os.replace(self.parts[path], path)
            del self.parts[path]


def refuse_url(path: PathLike) -> None:
    if _URL.match(os.fspath(path)):
        raise FileError(f"{path}: is a URL; give a path on a local or mounted disk")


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
    refuse_url(path)
    if not os.path.lexists(path):
        return
    if os.path.exists(path):
        if any(os.path.exists(source) and os.path.samefile(path, source) for source in inputs):
            raise FileError(f"{path}: is an input, and inputs are never overwritten")
        if not (os.path.isfile(path) or stores.is_node(Path(path))):
            raise FileError(f"{path}: exists and is not a file or a zarr store")
        if holds_images(Path(path)):
            raise FileError(f"{path}: is a DICOM image, and those are never overwritten")
    if not overwrite:
        raise FileError(f"{path}: already exists (replace it with ", Option("overwrite", True), ")")


def remove_parts(paths: Iterable[Path]) -> None:
    """Delete what a killed process left of its attempts to write `paths`."""
    names = defaultdict(set)
    for path in paths:
        names[path.parent].add(path.name[:_NAME_CHARACTERS])
    for folder, wanted in names.items():
        for left in folder.glob(".*.topovote-*"):
            if left.suffix in (_PART, _LOCK) and left.name[1:].rsplit(".", 2)[0] in wanted:
                with contextlib.suppress(OSError), locked(left.with_suffix(_LOCK)) as is_dead:
                    if is_dead:
                        stores.remove(left.with_suffix(_PART))


@contextlib.contextmanager
def claimed(folders: Iterable[Path]) -> Iterator[None]:
    """Keeps other runs on folders out of these, which would else end as a mixture of both."""
    with contextlib.ExitStack() as stack:
        for folder in {path.resolve(): path for path in folders}.values():
            refuse_url(folder)
            with writing(folder):
                if not folder.exists():
                    folder.mkdir(parents=True, exist_ok=True)
                    stack.callback(_remove_if_empty, folder)
                try:
                    stack.enter_context(locked(folder / _LOCK))
                except BlockingIOError:
                    raise FileError("another run of topovote is writing there") from None
        yield


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()
