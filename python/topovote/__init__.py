"""Fusion of segmentation masks by topological voting, and texture segmentation."""

import os

import lazy_loader

__version__ = "0.2.0"

# Under these, OpenMP pins the thread that loads it to one core, and all later threads with it.
_PINNING = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY")
if hasattr(os, "sched_getaffinity") and any(map(os.environ.get, _PINNING)):
    _cores = os.sched_getaffinity(0)
    from topovote import _core  # noqa: F401

    os.sched_setaffinity(0, _cores)

# The stub beside this file lists the public names. Each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
