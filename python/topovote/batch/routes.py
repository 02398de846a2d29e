"""Which cases are streamed, and which are read whole. Only headers are read to tell."""

import math
from dataclasses import replace
from importlib.util import find_spec

from topovote.batch.settings import Job, Settings
from topovote.io import FileError
from topovote.io.formats import format_of, open_lazily
from topovote.io.image import Image

# Members that together are no larger are read whole: it is as quick, and needs no --kind.
STREAM_BYTES = 128 << 20


def _size(image: Image) -> int:
    return math.prod(image.array.shape) * image.array.dtype.itemsize


def _obstacle(
    job: Job, settings: Settings, images: list[Image | None], has_report: bool
) -> str | None:
    vote, reading = settings.vote, settings.reading
    for path, image in zip((*job.members, job.regions), images, strict=False):
        if image is None:
            return f"{path} is neither zarr nor a tiled TIFF of plain numbers"
        if images[0] and image.axes != images[0].axes:
            return f"the axes of {path} are in another order"
    for path in job.outputs.values():
        name = format_of(path, writing=True)
        if name != "store" and (name != "tiff" or (images[0] and images[0].axes != "zyx")):
            return f"{path} is not written in chunks, as .zarr is"
    options = {
        "--invert": reading.invert,
        "--report": has_report,
        "--recipe": vote.method == "recipe",
        "--regions objects": vote.objects,
        "--distance hausdorff": vote.options.get("distance") == "hausdorff",
    }
    return next((f"{name} cannot work in chunks" for name, on in options.items() if on), None)


def _streams(job: Job, settings: Settings, has_report: bool) -> bool:
    reading = settings.reading
    first = open_lazily(job.members[0], reading.key)
    if first is None and all(format_of(path) != "store" for path in job.members):
        return False
    images = [first, *(open_lazily(path, reading.key) for path in job.members[1:])]
    members = [image for image in images if image]
    images += [open_lazily(job.regions, None)] if job.regions else []
    largest, obstacle = max(members, key=_size), _obstacle(job, settings, images, has_report)
    if _size(largest) <= reading.max_bytes:
        is_large = sum(map(_size, members)) > STREAM_BYTES
        return is_large and not obstacle and find_spec("dask") is not None
    if obstacle:
        raise FileError(
            f"{largest.path}: is past --max-size, and cannot be streamed, because {obstacle}"
        )
    return True


def route(job: Job, settings: Settings, *, has_report: bool) -> Job:
    try:
        return job if job.problem else replace(job, streams=_streams(job, settings, has_report))
    except FileError as error:
        return replace(job, problem=str(error))
