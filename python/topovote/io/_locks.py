"""Lock files, by which runs see that another is alive. The system frees those of a dead run."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            raise BlockingIOError from None

else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[bool]:
    """Makes and holds the file `path`, or raises BlockingIOError if another holds it.

    It gives False on a file system that has no locks, as some clusters mount theirs.
    """
    with open(path, "ab", buffering=0) as file:
        try:
            _lock(file.fileno())
        except BlockingIOError:
            raise
        except OSError:
            has_lock = False
        else:
            has_lock = True
        # Its last holder may have removed the file just after it was opened here.
        if not (path.exists() and os.path.samestat(path.stat(), os.fstat(file.fileno()))):
            raise BlockingIOError
        try:
            yield has_lock
        finally:
            if sys.platform == "win32":
                file.close()
            with contextlib.suppress(OSError):
                path.unlink()
