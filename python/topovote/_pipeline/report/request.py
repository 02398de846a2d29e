"""What the user asks of a report. It is checked before any work, without the plotting libraries."""

from dataclasses import dataclass
from pathlib import Path

from topovote._errors import Option, OptionError
from topovote._inputs.numbers import integer
from topovote.io._image import PathLike

DEFAULT_WORST = 5


@dataclass(frozen=True)
class Request:
    """`image` is a file, or a folder with one per case."""

    path: Path
    image: Path | None
    worst: int
    max_bytes: int


def report_request(
    path: PathLike | None,
    image: PathLike | None,
    worst: int | None,
    max_bytes: int,
    for_folders: bool,
    is_image_fused: bool,
) -> Request | None:
    if path is None:
        if (image is not None and not is_image_fused) or worst is not None:
            raise OptionError(
                Option("image"), " and ", Option("worst"), " apply to ", Option("report")
            )
        return None
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise OptionError("the name of a ", Option("report"), " must end in .html")
    if image is not None and not Path(image).exists():
        raise OptionError(Option("image"), f" names {image}, which does not exist")
    if image is not None and for_folders and not Path(image).is_dir():
        raise OptionError("members that are folders need a folder for ", Option("image"))
    drawn = DEFAULT_WORST if worst is None else integer("worst", worst, 0)
    return Request(Path(path), None if image is None else Path(image), drawn, max_bytes)
