"""What a job does with a case, whether that is read whole or streamed."""

from pathlib import Path

from topovote._pipeline.case import Fused
from topovote._pipeline.settings import Job, Settings, Waiting
from topovote.io import Ensemble, Image


def wait_if_in_doubt(ensemble: Ensemble, job: Job, settings: Settings) -> None:
    # The probability map of a label map that holds one label is not that of a binary mask.
    may_be_labels = ensemble.kind == "binary" and not settings.reading.kind
    depends_on_others = not ensemble.is_final or (may_be_labels and "probability" in job.outputs)
    if settings.may_wait and depends_on_others:
        raise Waiting(ensemble.finding)


def images_to_write(ensemble: Ensemble, fused: Fused, job: Job) -> dict[Path, Image]:
    """The mask comes last, so that where it is in place, all the others are."""
    maps = {
        path: ensemble.map_image(fused.images[product], path)
        for product, path in job.outputs.items()
        if product != "mask"
    }
    path = job.outputs["mask"]
    return maps | {path: ensemble.mask_image(fused.images["mask"], path)}
