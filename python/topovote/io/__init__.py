"""Files to arrays with their geometry, and back."""

from topovote._inputs.kinds import Meaning
from topovote.io._atomic import atomic_write, check_output
from topovote.io._declared import Reading
from topovote.io._ensemble import Ensemble
from topovote.io._errors import FileError
from topovote.io._files import read, write
from topovote.io._image import Image, Segment
from topovote.io._reading import read_case, read_members, survey
from topovote.io._streams import MAX_BYTES
from topovote.io._study import Case, find_cases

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
