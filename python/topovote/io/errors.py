"""One line for whatever goes wrong with a file."""

import contextlib
import errno
import logging
import textwrap
import threading
from collections.abc import Iterator
from pathlib import Path


class FileError(ValueError):
    """A file cannot be read, matched or written. The message names it and the cause."""


def cause(error: BaseException) -> str:
    """What went wrong, on one line."""
    if isinstance(error, MemoryError):
        return "not enough memory"
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "the disk is full (no space left)"
    text = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    return " ".join(text.split()) or type(error).__name__


def _shortened(text: str) -> str:
    return textwrap.shorten(text, 160, placeholder=" ...")


class _Complaints(threading.local):
    """Holds back what libraries log while this thread reads, as some only log a damaged file."""

    errors: list[str] | None = None

    def filter(self, record: logging.LogRecord) -> bool:
        if self.errors is not None and record.levelno >= logging.ERROR:
            self.errors.append(record.getMessage())
        return self.errors is None


_complaints = _Complaints()
for _name in ("tifffile", "nibabel.global", "imagecodecs"):
    logging.getLogger(_name).addFilter(_complaints)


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
        refused = isinstance(error, FileError | MemoryError) or getattr(error, "errno", None)
        # Some decoders quote the bytes that they could not read.
        why = cause(error) if refused else f"truncated or corrupt: {_shortened(cause(error))}"
        raise FileError(f"{path}: {why}") from error
    finally:
        _complaints.errors = outer
