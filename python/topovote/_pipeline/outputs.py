"""What a job does with a case, whether that is read whole or streamed."""

from dataclasses import replace
from pathlib import Path

from topovote._errors import Option
from topovote._pipeline.case import Fused
from topovote._pipeline.settings import Job, Settings, Waiting
from topovote._runtime import in_threads
from topovote.io import Ensemble, FileError, Image
from topovote.io._atomic import Staging, remove_parts
from topovote.io._files import stage
from topovote.io._formats.table import DICOM, format_of
from topovote.io._pieces import Piece
from topovote.io._sources.structures import files_at_once
from topovote.io._structure_files import file_names


def wait_if_in_doubt(ensemble: Ensemble, job: Job, settings: Settings) -> None:
    # The probability map of a label map that holds one label is not that of a binary mask.
    may_be_labels = ensemble.kind == "binary" and not settings.reading.kind
    depends_on_others = not ensemble.is_final or (may_be_labels and "probability" in job.outputs)
    if settings.may_wait and depends_on_others:
        raise Waiting(ensemble.finding)


def images_to_write(ensemble: Ensemble, fused: Fused, job: Job) -> dict[Path, Image]:
    """The mask comes last, so that where it is in place, all the others are."""
    template = ensemble.template
    if fused.has_tie_label:
        template = replace(template, holds_labels=False)
    files = {p: path for p, path in job.outputs.items() if p not in job.structure_suffixes}
    images = {}
    for product, path in files.items():
        is_probability = product == "probability"
        if is_probability and fused.pieces.get(product) and format_of(path) is DICOM:
            images[path] = template.shares_image(fused.pieces[product], path)
        elif product != "mask":
            images[path] = template.map_image(fused.images[product], path, is_probability)
    if "mask" in files:
        images[files["mask"]] = template.mask_image(fused.images["mask"], files["mask"])
    return images


def _structures_to_write(ensemble: Ensemble, fused: Fused, job: Job) -> dict[Path, Piece]:
    """The files of the outputs that have one for each structure."""
    files: dict[Path, Piece] = {}
    for product, suffix in job.structure_suffixes.items():
        pieces = fused.pieces.get(product)
        if pieces is None and (
            not ensemble.segments or (product != "mask" and ensemble.kind == "labels")
        ):
            raise FileError(
                f"this {product} has no part for each structure; use ", Option("one_file", True)
            )
        if pieces is None:
            pieces = ensemble.template.structures(fused.images[product])
        paths = (job.outputs[product] / name for name in file_names(pieces, suffix))
        files |= zip(paths, pieces, strict=True)
    return files


def stage_structures(
    ensemble: Ensemble, fused: Fused, job: Job, staging: Staging, threads: int
) -> None:
    """Only a few structures are whole images at a time."""
    if pieces := _structures_to_write(ensemble, fused, job):
        template, at_once = ensemble.template, files_at_once(ensemble.stacks[0][0].size, threads)
        remove_parts(pieces)
        in_threads(
            lambda path: stage(staging, path, template.structure_image(pieces[path], path)),
            list(pieces),
            at_once,
        )
