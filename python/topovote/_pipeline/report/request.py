"""What the user asks of a report. It is checked before any work, without the plotting libraries."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from topovote._errors import Option, OptionError
from topovote._inputs.numbers import integer
from topovote._pipeline.images import ImageFolder
from topovote.io._formats.table import holds_images
from topovote.io._image import PathLike

DEFAULT_WORST = 5


@dataclass(frozen=True)
class Request:
    """`image` is a file, a DICOM series, or a folder with one of either for each case."""

    path: Path
    image: Path | None
    worst: int
    max_bytes: int
    for_folders: bool

    def image_of(self, name: str, members: Sequence[Path]) -> Path | None:
        return self.image and ImageFolder(self.image, not self.for_folders).of_case(name, members)


def report_request(
    path: PathLike | None,
    image: PathLike | None,
    worst: int | None,
    max_bytes: int,
    for_folders: bool,
    is_image_fused: bool,
) -> Request | None:
    if image is not None and not Path(image).exists():
        raise OptionError(Option("image"), f" names {image}, which does not exist")
    if path is None:
        is_spare = image is not None and not (is_image_fused or holds_images(Path(image)))
        if is_spare or worst is not None:
            others = " (unless it names DICOM images) and ", Option("worst")
            raise OptionError(Option("image"), *others, " apply to ", Option("report"))
        return None
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise OptionError("the name of a ", Option("report"), " must end in .html")
    if image is not None and for_folders and not Path(image).is_dir():
        raise OptionError("members that are folders need a folder for ", Option("image"))
    drawn = DEFAULT_WORST if worst is None else integer("worst", worst, 0)
    return Request(
        Path(path), None if image is None else Path(image), drawn, max_bytes, for_folders
    )
