"""Caret's label table, which TotalSegmentator and Workbench put in a NIfTI extension."""

import functools
import re
from collections.abc import Sequence
from xml.etree import ElementTree

from topovote.io._image import Segment

EXTENSION_CODE = 30
_TABLE = re.compile(rb"<LabelTable>.*?</LabelTable>", re.DOTALL)
_CHANNELS = ("Red", "Green", "Blue")


@functools.lru_cache(maxsize=16)
def parse(content: bytes) -> tuple[Segment, ...]:
    """The labels of an extension, if it has a table. 0 is the background, whatever its name."""
    table = _TABLE.search(content)
    labels = ElementTree.fromstring(table[0].decode(errors="replace")) if table else ()
    segments = []
    for label in labels:
        colour = " ".join(label.get(channel, "0.5") for channel in _CHANNELS)
        if value := int(label.get("Key") or label.get("Index") or 0):
            segments.append(Segment(label.text or f"Label_{value}", 0, value, {"Color": colour}))
    return tuple(segments)


def compose(segments: Sequence[Segment]) -> bytes:
    rows = []
    for segment in segments:
        shares = zip(_CHANNELS, segment.fields.get("Color", "0.5 0.5 0.5").split(), strict=False)
        colour = " ".join(f'{channel}="{float(share)}"' for channel, share in shares)
        name = segment.name.replace("]]>", "]]]]><![CDATA[>")
        rows.append(f'<Label Key="{segment.value}" {colour} Alpha="1"><![CDATA[{name}]]></Label>\n')
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<CaretExtension><VolumeInformation Index="0">'
        f"<LabelTable>\n{''.join(rows)}</LabelTable><VolumeType><![CDATA[Label]]></VolumeType>"
        "</VolumeInformation></CaretExtension>"
    ).encode(errors="replace")
