"""Which cases are streamed, and which are read whole. Only headers are read to tell."""

import math
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from topovote._errors import Option, Part
from topovote._pipeline.settings import Job, Settings
from topovote.io import FileError, Image
from topovote.io._files import open_lazily
from topovote.io._formats.table import format_of

# Members that together are no larger are read whole, which is as quick.
STREAM_BYTES = 128 << 20


def _size(image: Image) -> int:
    return math.prod(image.array.shape) * image.array.dtype.itemsize


def _obstacle(
    job: Job, settings: Settings, images: list[Image | None], has_report: bool
) -> tuple[Part, ...]:
    axes = images[0].axes if images[0] else None
    for path, image in zip((*job.members, job.regions), images, strict=False):
        if image is None:
            return (f"{path} is neither zarr nor a tiled TIFF of plain numbers",)
        is_series = image.has_frames and settings.reading.class_axis is None
        if is_series and not settings.reading.ignore_geometry:
            return f"{path} is a series; split it, or for classes use ", Option("class_axis", 0)
        if image.axes != axes:
            return (f"the axes of {path} are in another order",)
    if "shares" in job.outputs:
        return Option("shares"), " cannot work in chunks"
    for path in job.outputs.values():
        target = format_of(path, writing=True)
        if not target.chunks or not (target.is_folder or target.axes == axes):
            return (f"{path} is not written in chunks, as .zarr is",)
    option = settings.vote.needs_memory
    if settings.reading.kind in ("instances", "multilabel"):
        option = Option("kind", settings.reading.kind)
    if settings.reading.resample:
        option = Option("resample")
    if settings.reading.invert or has_report:
        option = Option("report" if has_report else "invert")
    return (option, " cannot work in chunks") if option else ()


def _streams(job: Job, settings: Settings, has_report: bool) -> bool:
    reading = settings.reading
    if reading.labels or not all(isinstance(each, Path) for each in job.sources):
        return False
    first = open_lazily(job.members[0], reading.key)
    if first is None and not any(format_of(path).is_folder for path in job.members):
        return False
    images = [first, *(open_lazily(path, reading.key) for path in job.members[1:])]
    members = [image for image in images if image]
    images += [open_lazily(job.regions, None)] if job.regions else []
    largest, obstacle = max(members, key=_size), _obstacle(job, settings, images, has_report)
    if _size(largest) <= reading.max_bytes:
        is_large = sum(map(_size, members)) > STREAM_BYTES
        return is_large and not obstacle and find_spec("dask") is not None
    if obstacle:
        limit = f"{largest.path}: is past ", Option("max_bytes")
        raise FileError(*limit, ", and cannot be streamed, because ", *obstacle)
    return True


def route(job: Job, settings: Settings, *, has_report: bool) -> Job:
    try:
        return job if job.problem else replace(job, streams=_streams(job, settings, has_report))
    except FileError as error:
        return replace(job, problem=error)
