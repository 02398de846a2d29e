"""Fusion of segmentation masks by topological voting, and texture segmentation."""

import lazy_loader

__version__ = "0.2.0"

# The stub beside this file lists the public names. Each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
