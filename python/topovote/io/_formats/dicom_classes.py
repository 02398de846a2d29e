"""What a DICOM file holds, by its first bytes. This needs no DICOM library."""

import re
from pathlib import Path

SEGMENTATION = "1.2.840.10008.5.1.4.1.1.66.4"
LABEL_MAP = "1.2.840.10008.5.1.4.1.1.66.7"
STRUCTURE_SET = "1.2.840.10008.5.1.4.1.1.481.3"
MASKS = (SEGMENTATION, LABEL_MAP, STRUCTURE_SET)
# The SOP class in the file's own header, or in the data set of a file that has none.
_CLASS = re.compile(rb"(?:\x02\x00\x02\x00|\x08\x00\x16\x00)(?:UI.|.\x00\x00)\x00([\d.]+)", re.S)


def class_of(path: Path) -> str | None:
    """The SOP class. It is empty if the file is DICOM but does not say, and None if it is not."""
    try:
        if not path.is_file():
            return None
        with open(path, "rb") as file:
            head = file.read(1024)
    except OSError:
        return None
    has_prefix = head[128:132] == b"DICM"
    if found := _CLASS.search(head, 132 if has_prefix else 0):
        is_whole = found.end() < len(head)
        if is_whole and (has_prefix or head[:2] in (b"\x02\x00", b"\x08\x00")):
            return found[1].decode()
    return "" if has_prefix else None
