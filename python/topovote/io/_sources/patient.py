"""What the DICOM files of a case must have in common, and what a DICOM result takes from them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from topovote.io._coding import Coded


def of_one_study(
    members: Sequence[Coded], files: Mapping[Path, Any], max_bytes: int
) -> list[Coded]:
    """Refuses files of several patients, and gives every member the study of all.

    `files` has the study of each DICOM file that went into the members, the first member's first.
    """
    if not files:
        return list(members)
    from topovote.io._formats.dicom import datasets, seg_grid, study

    with datasets.discreetly():
        study.check_together(list(files.items()))
    common = study.joined(list(files.values()))
    step = seg_grid.common_step([member.image for member in members if member.image.study])

    def joined(member: Coded) -> Coded:
        own, gaps = member.image, member.missing
        if own.study and not own.study.knows_step:
            image = seg_grid.on_step(replace(own, array=member.values), step, max_bytes)
            if gaps is not None:
                gaps = seg_grid.on_step(replace(own, array=gaps), step, max_bytes).array
            member = Coded(image, image.array, missing=gaps)
        return replace(member, image=replace(member.image, study=common))

    return list(map(joined, members))
