"""Files to arrays with their geometry, and back."""

from topovote.io.atomic import atomic_write, check_output
from topovote.io.errors import FileError
from topovote.io.formats import read, write
from topovote.io.image import Image, Segment
from topovote.io.streams import MAX_BYTES

__all__ = [
    "MAX_BYTES",
    "FileError",
    "Image",
    "Segment",
    "atomic_write",
    "check_output",
    "read",
    "write",
]
