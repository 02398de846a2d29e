"""What a process of our own may do to start and end sooner, and a library must not."""

import atexit
import contextlib
import gc
import sys
import traceback
from collections.abc import Iterator


class _WithoutPydicom:
    """nibabel loads pydicom for a header extension that we only copy, which takes 0.1 s."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "pydicom":
            callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
            if "nibabel.nifti1" in callers:
                raise ModuleNotFoundError(name, name=name)


@contextlib.contextmanager
def quick_start() -> Iterator[None]:
    # Python's last search for garbage would take a tenth of a short run.
    atexit.register(gc.freeze)
    sys.meta_path.insert(0, finder := _WithoutPydicom())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
