"""The codes and colour of a segment, between DICOM and the fields that 3D Slicer gives it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from highdicom.color import CIELabColor
from highdicom.sr import CodedConcept
from pydicom import Dataset

from topovote.io._errors import FileError
from topovote.io._formats.dicom.datasets import first, text
from topovote.io._image import Segment

_CONTEXTS = (
    "Segmentation category and type - DICOM master list",
    "Anatomic codes - DICOM master list",
)
_TERMINOLOGY, _ROLE = "TerminologyEntry", "DICOM.RTROIInterpretedType"
_LONGEST = 64
TISSUE = "SCT^85756007^Tissue"


class Terms(NamedTuple):
    """Each code is "scheme^value^meaning", or empty. `role` is what an RTSTRUCT calls the type."""

    category: str = ""
    type: str = ""
    type_modifier: str = ""
    region: str = ""
    region_modifier: str = ""
    role: str = ""

    @classmethod
    def read(cls, item: Dataset, type_keyword: str) -> "Terms":
        kind, region = first(item, type_keyword), first(item, "AnatomicRegionSequence")
        codes = (
            first(item, "SegmentedPropertyCategoryCodeSequence"),
            kind,
            first(kind, "SegmentedPropertyTypeModifierCodeSequence"),
            region,
            first(region, "AnatomicRegionModifierSequence"),
        )
        return cls._make([*map(_code_text, codes), _plain(text(item, "RTROIInterpretedType"))])

    @classmethod
    def of(cls, segment: Segment) -> "Terms":
        tags = dict(tag.partition(":")[::2] for tag in segment.fields.get("Tags", "").split("|"))
        parts = [*tags.get(_TERMINOLOGY, "").split("~"), *[""] * 7]
        codes = [parts[index] for index in (1, 2, 3, 5, 6)]
        whole = [code if re.fullmatch(r"[^^]+\^[^^]+\^.+", code) else "" for code in codes]
        return cls._make([*whole, tags.get(_ROLE, "")])

    def write(self, item: Dataset, type_keyword: str) -> None:
        for keyword, code, modifier_keyword, modifier in (
            ("SegmentedPropertyCategoryCodeSequence", self.category, "", ""),
            (type_keyword, self.type, "SegmentedPropertyTypeModifierCodeSequence", self[2]),
            ("AnatomicRegionSequence", self.region, "AnatomicRegionModifierSequence", self[4]),
        ):
            if code:
                setattr(item, keyword, [concept := code_item(code)])
                if modifier:
                    setattr(concept, modifier_keyword, [code_item(modifier)])

    def fields(self, rgb: Sequence[float] | None) -> dict[str, str]:
        """Those of a `Segment`. `rgb` is from 0 to 255."""
        codes = [code or "^^" for code in self[:5]]
        entry = "~".join([_CONTEXTS[0], *codes[:3], _CONTEXTS[1], *codes[3:]])
        tags = {_TERMINOLOGY: entry if any(self[:5]) else "", _ROLE: self.role}
        fields = {"Tags": "".join(f"{name}:{value}|" for name, value in tags.items() if value)}
        if rgb is not None:
            fields["Color"] = " ".join(f"{each / 255:.6g}" for each in rgb)
        return {name: value for name, value in fields.items() if value}


def _plain(words: str) -> str:
    """Without the signs that separate Slicer's tags."""
    return re.sub(r"[~^|]", " ", words)


def _code_text(item: Dataset) -> str:
    value = text(item, "CodeValue") or text(item, "LongCodeValue") or text(item, "URNCodeValue")
    parts = text(item, "CodingSchemeDesignator"), value, text(item, "CodeMeaning") or value
    return "^".join(map(_plain, parts)) if all(parts) else ""


def code_item(code: str) -> Dataset:
    scheme, value, meaning = code.replace("\\", "/").split("^", 2)
    return CodedConcept(value, scheme, meaning[:_LONGEST])


def name_of(segment: Segment) -> str:
    """A backslash would make two values of it."""
    name = " ".join(segment.name.replace("\\", "/").split()).encode(errors="replace").decode()
    if len(name) > _LONGEST:
        raise FileError(f"DICOM holds names of {_LONGEST} characters; shorten {segment.name!r}")
    return name or f"Label_{segment.value}"


def rgb_of(segment: Segment) -> list[int] | None:
    try:
        shares = np.array(segment.fields["Color"].split(), float).reshape(3)
    except (KeyError, ValueError):
        return None
    return [round(255 * share) for share in np.nan_to_num(shares).clip(0, 1).tolist()]


def lab_of(segment: Segment) -> list[int] | None:
    rgb = rgb_of(segment)
    return rgb and list(CIELabColor.from_rgb(*rgb).value)


def from_lab(stored: object) -> Sequence[float] | None:
    if not (isinstance(stored, Sequence) and len(stored) == 3):
        return None
    return CIELabColor.from_dicom_value(list(stored)).to_rgb(clip=True)
