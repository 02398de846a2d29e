"""One line for whatever goes wrong with a file."""

import contextlib
import errno
import logging
import textwrap
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from topovote._errors import AmbiguousError, InputError

# Some of these libraries only log that a file is damaged.
_DECODERS = ("tifffile", "nibabel.global", "imagecodecs")


class FileError(InputError):
    """A file cannot be read, matched or written. The message names it and the cause.

    Examples
    --------
    >>> import topovote as tv
    >>> try:
    ...     tv.io.read("nowhere.png")
    ... except tv.io.FileError as error:
    ...     print(error)
    nowhere.png: No such file or directory
    """


class AmbiguousFileError(FileError, AmbiguousError):
    """The files of a case could mean several things."""


def as_error(error: BaseException) -> FileError:
    """What went wrong, on one line. It keeps no frames, and so none of their arrays."""
    if isinstance(error, InputError):
        copy = (AmbiguousFileError if isinstance(error, AmbiguousError) else FileError)(*error.args)
        copy.member = error.member
        return copy
    if isinstance(error, MemoryError):
        return FileError("not enough memory")
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return FileError("the disk is full (no space left)")
    text = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    return FileError(" ".join(text.split()) or type(error).__name__)


@contextlib.contextmanager
def members_called(paths: Sequence[Path]) -> Iterator[None]:
    """Within this block, errors call each member by its file."""
    try:
        yield
    except InputError as error:
        raise as_error(error).naming(paths) from None


class _Complaints(threading.local):
    """Holds back what the decoders log while this thread reads."""

    errors: list[str] | None = None

    def filter(self, record: logging.LogRecord) -> bool:
        if self.errors is not None and record.levelno >= logging.ERROR:
            self.errors.append(record.getMessage())
        return self.errors is None


_complaints = _Complaints()
for _decoder in _DECODERS:
    logging.getLogger(_decoder).addFilter(_complaints)


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn any failure of a decoder into a FileError that names `path`."""
    outer, errors = _complaints.errors, list[str]()
    _complaints.errors = errors
    try:
        yield
        if errors:
            raise ValueError(errors[0])
    except Exception as error:
        if isinstance(error, FileError | MemoryError) or getattr(error, "errno", None):
            raise as_error(error).after(f"{path}: ") from error
        # Some decoders quote the bytes that they could not read.
        why = textwrap.shorten(str(as_error(error)), 160, placeholder=" ...")
        raise FileError(f"{path}: truncated or corrupt: {why}") from error
    finally:
        _complaints.errors = outer
