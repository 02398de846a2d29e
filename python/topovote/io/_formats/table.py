"""The table of formats: what each is called, and what it can hold."""

import importlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from topovote.io import _stores as stores
from topovote.io._errors import FileError
from topovote.io._formats.dicom_classes import MASKS, class_of


@dataclass(frozen=True, eq=False)
class Format:
    """A family of files. The module of its `name`, loaded on first use, has `read` and `write`.

    Attributes:
        suffixes: In lower case. One stands before any shorter one that it ends with.
        axes: The order of its arrays' axes. None where they are as they were saved.
        for_maps: The suffix to use for a map of shares, where a file's own could not hold one.
        colours: It holds palettes and RGB, and is looked at, so a mask in it is 0 and 255.
        fractions: It holds floats.
        any_dtype: It holds bool and half precision too.
        classes: It holds an axis of classes or layers beside those of space.
        segments: It holds named segments that may overlap.
        names: It holds a name for each label.
        chunks: It can be read and written a piece at a time; its module has `open_lazily`.
        keys: It may hold several arrays, of which its `read` takes the `key`.
        is_folder: One file of it is a folder.
    """

    name: str
    suffixes: tuple[str, ...]
    axes: Literal["xyz", "zyx"] | None
    for_maps: Mapping[str, str] = field(default_factory=dict)
    colours: bool = False
    fractions: bool = True
    any_dtype: bool = False
    classes: bool = True
    segments: bool = False
    names: bool = False
    chunks: bool = False
    keys: bool = False
    is_folder: bool = False

    @property
    def module(self) -> Any:
        return importlib.import_module(f"{__package__}.{self.name}")

    def __reduce__(self) -> tuple[Any, tuple[str]]:
        """Formats are compared by identity, also on another worker."""
        return format_of, (self.suffixes[0],)


NUMPY = Format("arrays", (".npy", ".npz"), None, any_dtype=True, keys=True)
ZARR = Format(
    "store", (".ome.zarr", ".zarr"), "zyx", any_dtype=True, chunks=True, keys=True, is_folder=True
)
DICOM = Format(
    "dicom",
    (".seg.dcm", ".rt.dcm", ".dcm"),
    "xyz",
    {".rt.dcm": ".seg.dcm"},
    segments=True,
    names=True,
)
FORMATS = (
    Format("nifti", (".nii.gz", ".nii", ".mgz", ".mgh"), "xyz", names=True),
    Format(
        "nrrd",
        (".seg.nrrd", ".nrrd", ".seg.nhdr", ".nhdr"),
        "xyz",
        {".seg.nrrd": ".nrrd"},
        segments=True,
        names=True,
    ),
    Format(
        "tiff",
        (".ome.tiff", ".ome.tif", ".tiff", ".tif"),
        "zyx",
        colours=True,
        any_dtype=True,
        chunks=True,
    ),
    Format(
        "picture",
        (".png", ".gif", ".bmp", ".ppm", ".pgm", ".pbm", ".jpg", ".jpeg"),
        "zyx",
        {".pbm": ".pgm"},
        colours=True,
        fractions=False,
        any_dtype=True,
        classes=False,
    ),
    NUMPY,
    ZARR,
    Format("mha", (".mha", ".mhd"), "xyz", classes=False),
    DICOM,
)
BY_SUFFIX = {suffix: each for each in FORMATS for suffix in each.suffixes}
# A suffix that is never written, and the one that is written in its place.
READ_ONLY = {".jpg": ".png", ".jpeg": ".png", ".mgz": ".nii.gz", ".mgh": ".nii.gz"}
# These headers keep their voxels in another file, which their module's `voxel_file` finds.
DETACHED = {".mhd": ".mha", ".nhdr": ".nrrd", ".seg.nhdr": ".seg.nrrd"}
READ_ONLY |= DETACHED
# nnU-Net keeps these beside each case.
_NEVER_DICOM = (".json", ".pkl")


def suffix_of(path: str | os.PathLike[str]) -> str:
    """The known suffix of a file name, in lower case, or an empty string."""
    name = os.fspath(path).lower()
    return next(filter(name.endswith, BY_SUFFIX), "")


def _dicom_class(path: Path) -> str | None:
    """DICOM is told by its content, as its files often have no suffix, or any."""
    is_other = BY_SUFFIX.get(suffix_of(path), DICOM) is not DICOM or path.suffix in _NEVER_DICOM
    return None if is_other else class_of(path)


def is_dicom(path: Path) -> bool:
    """Whether it is a DICOM file, or is named as one."""
    return BY_SUFFIX.get(suffix_of(path)) is DICOM or _dicom_class(path) is not None


def is_mask_file(path: Path) -> bool:
    """Whether an entry of a folder may be a member, which the slices of a scan are not."""
    if sop_class := _dicom_class(path):
        return sop_class in MASKS
    known = BY_SUFFIX.get(suffix_of(path))
    return known is not None and path.is_dir() == known.is_folder


def holds_images(path: Path) -> bool:
    """Whether it is a DICOM file other than a mask, or a folder with one at any depth."""
    for folder, below, names in os.walk(path, followlinks=True):
        if stores.is_node(Path(folder)):
            below.clear()
        elif any(_dicom_class(Path(folder, name)) not in (None, *MASKS) for name in names):
            return True
    return _dicom_class(path) not in (None, *MASKS)


def format_of(path: str | os.PathLike[str], *, writing: bool = False) -> Format:
    suffix = suffix_of(path)
    if not suffix and stores.is_store(Path(path)):
        return ZARR
    if not (suffix or writing) and (is_dicom(Path(path)) or holds_images(Path(path))):
        return DICOM
    if not suffix:
        raise FileError(f"{path}: unknown file type; the name must end in {', '.join(BY_SUFFIX)}")
    if writing and suffix in READ_ONLY:
        why = "JPEG would change the values" if ".jp" in suffix else f"{suffix} is only read"
        raise FileError(f"{path}: {why}; write {READ_ONLY[suffix]} instead")
    return BY_SUFFIX[suffix]
