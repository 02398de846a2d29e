"""What members and labels are called in tables, reports and recipes."""

import os
from collections.abc import Sequence
from pathlib import Path

from topovote.io import Ensemble
from topovote.io._cases import case_name
from topovote.io._stores import is_folder


def member_names(members: Sequence[Path]) -> list[str]:
    """The last parts of the paths that tell the members apart.

    `unet/val`, `unet/test/case1.png` and `out/unet.png` are each "unet" beside their like, so a
    member keeps its name from the labelled cases to new ones.
    """
    paths = [Path(os.path.abspath(member)) for member in members]
    parts = [(*p.parts[1:-1], p.name if is_folder(p) else case_name(p)) for p in paths]
    if len(set(parts)) < len(set(paths)):
        parts = [path.parts[1:] for path in paths]
    distinct = len(set(parts))
    while distinct > 1 and len({each[-1] for each in parts}) == 1 and min(map(len, parts)) > 1:
        parts = [each[:-1] for each in parts]
    depth = 1
    while len({each[-depth:] for each in parts}) < distinct:
        depth += 1
    names = ["/".join(each[-depth:]) for each in parts]
    repeats = [names[:index].count(name) for index, name in enumerate(names)]
    return [f"{name} ({n + 1})" if n else name for name, n in zip(names, repeats, strict=True)]


def label_name(ensemble: Ensemble, label: int, layer: int = 0) -> str:
    """The name of a segment, the colour of a colour-coded class, or else the number."""
    for segment in ensemble.segments or ():
        if (segment.layer, segment.value) == (layer, label):
            return segment.name
    return f"#{label:06x}" if ensemble.style.coding == "colours" else str(label)
