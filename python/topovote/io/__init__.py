"""Files to arrays with their geometry, and back."""

from topovote.io.atomic import atomic_write, check_output
from topovote.io.cases import Case, find_cases
from topovote.io.ensemble import Ensemble, Meaning
from topovote.io.errors import FileError
from topovote.io.formats import read, write
from topovote.io.image import Image, Segment
from topovote.io.masks import Reading
from topovote.io.meaning import read_case, read_members, survey
from topovote.io.streams import MAX_BYTES

__all__ = [
    "MAX_BYTES",
    "Case",
    "Ensemble",
    "FileError",
    "Image",
    "Meaning",
    "Reading",
    "Segment",
    "atomic_write",
    "check_output",
    "find_cases",
    "read",
    "read_case",
    "read_members",
    "survey",
    "write",
]
