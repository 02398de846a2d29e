"""The outputs of a case that are there already: which are ours, and which are current."""

import os
from pathlib import Path

from topovote._errors import Option
from topovote._pipeline import records
from topovote._pipeline.records import Record
from topovote._pipeline.settings import Job, Settings
from topovote.io import FileError, check_output
from topovote.io import _stores as stores
from topovote.io._atomic import Staging


def recorded_files(job: Job, record: Record | None) -> dict[str, Path]:
    """The outputs by their keys in a record. Which structures have files only a record can say."""
    files: dict[str, Path] = {
        p: f for p, f in job.outputs.items() if p not in job.structure_suffixes
    }
    for product in job.structure_suffixes:
        keys = [key for key in (record.outputs if record else ()) if key.startswith(f"{product}/")]
        files |= {key: job.outputs[product] / Path(key).name for key in keys}
    return files


def staged_files(job: Job, staging: Staging) -> dict[str, Path]:
    folders = {job.outputs[product]: product for product in job.structure_suffixes}
    inside = (path for path in staging.parts if path.parent in folders)
    return recorded_files(job, None) | {
        f"{folders[path.parent]}/{path.name}": path for path in inside
    }


def clear_the_way(job: Job, settings: Settings, record: Record | None, made_from: str) -> bool:
    """Deal with outputs that exist. True if they are all there and up to date."""
    outputs = recorded_files(job, record)
    present = {product: path for product, path in outputs.items() if os.path.lexists(path)}
    ours = {product for product, path in present.items() if record and record.made(product, path)}
    is_current = record is not None and record.made_from == made_from
    for product, path in present.items():
        if product in ours and not (is_current or settings.resume or settings.overwrite):
            raise FileError(
                f"{path}: already exists, made from other inputs or options or by another release "
                "(redo such results with ",
                Option("resume", True),
                ", or all with ",
                Option("overwrite", True),
                ")",
            )
        # The mask is put in place last, so without a record only it shows that a run finished.
        if product not in ours and (job.record or product == "mask"):
            check_output(path, overwrite=settings.overwrite)
    if not is_current:
        # If this case now fails, its old result must neither pass for a new one nor be lost.
        for path in (present[product] for product in ours):
            stores.remove(records.set_aside_as(path))
            os.replace(path, records.set_aside_as(path))
    has_all = ours == outputs.keys() and {key.split("/")[0] for key in ours} == job.outputs.keys()
    return is_current and has_all and not settings.overwrite
