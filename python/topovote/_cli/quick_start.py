"""What a process of our own may do to start and end sooner, and a library must not."""

import atexit
import gc
import os
import sys
import traceback


class _WithoutPydicom:
    """nibabel loads pydicom for a header extension that we only copy, which takes 0.1 s."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "pydicom":
            callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
            if "nibabel.nifti1" in callers:
                raise ModuleNotFoundError(name, name=name)


def quick_start() -> None:
    """It must come before NumPy is imported, and be followed by `loaded`."""
    # Else each thread of NumPy's BLAS spins for 0.1 s when it starts, on a core that we need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    # Once glibc has freed so large a block, it keeps the memory of one case for the next.
    bytes(16 << 20)
    # Imports make many objects and no garbage, and the last search would take a tenth of a run.
    gc.disable()
    atexit.register(gc.freeze)
    sys.meta_path.insert(0, _WithoutPydicom())


def loaded() -> None:
    """From here on Python looks for garbage again, but not among what the imports have made."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
