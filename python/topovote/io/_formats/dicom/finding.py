"""The image series under a folder. Each header is read once, for as long as its folder stays."""

import contextlib
import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path

from pydicom import Dataset, uid
from pydicom.filereader import read_partial

from topovote.io._errors import FileError
from topovote.io._formats.dicom import datasets
from topovote.io._formats.dicom.series import Series, Slice, slices_of
from topovote.io._formats.dicom_classes import class_of
from topovote.io._stores import is_store

_LAST_GROUP = 0x0028


@dataclass
class _Folder:
    """What lies directly in a folder. `slices` and `frames` of reference are by series."""

    real_path: Path
    stamp: tuple[int, ...]
    folders: list[Path] = field(default_factory=list)
    slices: dict[str, list[Slice]] = field(default_factory=lambda: defaultdict(list))
    frames: dict[str, str] = field(default_factory=dict)
    images: set[str] = field(default_factory=set)
    damaged: list[Path] = field(default_factory=list)
    stamps: dict[Path, tuple[int, ...]] = field(default_factory=dict)

    @property
    def has_changed(self) -> bool:
        """A file that is written anew in place leaves no trace on its folder."""
        return any(_stamp(path) != stamp for path, stamp in self.stamps.items())


_known: dict[tuple[str, Path], _Folder] = {}
_lock = threading.Lock()


def _stamp(path: Path) -> tuple[int, ...]:
    with contextlib.suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino, status.st_mtime_ns, status.st_size
    return ()


def _geometry(path: Path) -> Dataset:
    with open(path, "rb") as file:
        dataset = read_partial(file, lambda tag, *_: tag.group > _LAST_GROUP, force=True)
    return datasets.header(path) if "NumberOfFrames" in dataset else dataset


def _add(folder: _Folder, path: Path) -> None:
    sop_class = class_of(path)
    if sop_class is None or (sop_class and "Image Storage" not in uid.UID(sop_class).name):
        return
    folder.stamps[path] = _stamp(path)
    try:
        with datasets.discreetly():
            dataset = _geometry(path)
            if "BitsAllocated" not in dataset:
                raise FileError(datasets.DAMAGED)
            series = datasets.text(dataset, "SeriesInstanceUID")
            for each in slices_of(dataset, path):
                folder.slices[series].append(each)
                folder.images.add(each.reference.uid)
            folder.frames[series] = datasets.text(dataset, "FrameOfReferenceUID")
    except (FileError, OSError):
        folder.damaged.append(path)


def _listed(path: Path, again: bool) -> _Folder:
    key, stamp = (os.path.abspath(path), path), _stamp(path)
    folder = _known.get(key)
    if folder is None or folder.stamp != stamp or (again and folder.has_changed):
        folder = _Folder(path.resolve(), stamp)
        for entry in sorted(path.iterdir()) if path.is_dir() else [path]:
            if entry.name.startswith(".") and entry != path:
                continue
            if not entry.is_dir():
                _add(folder, entry)
            elif not is_store(entry):
                folder.folders.append(entry)
        _known[key] = folder
    return folder


def _folders(root: Path, images: Set[str] = frozenset()) -> list[_Folder]:
    """All under `root`. Those that hold any of `images`, or all without any, are checked anew."""
    found: dict[Path, _Folder] = {}
    waiting = [root]
    with _lock:
        while waiting:
            # A folder that may not be listed, or a link that leads in a circle, holds nothing.
            with contextlib.suppress(PermissionError):
                folder = _listed(path := waiting.pop(), again=False)
                if not (images and images.isdisjoint(folder.images)):
                    folder = _listed(path, again=True)
                if found.setdefault(folder.real_path, folder) is folder:
                    waiting += folder.folders
    return list(found.values())


def _stacks(folders: Sequence[_Folder], series: str) -> list[list[Slice]]:
    """A series by its planes, as a localiser may be in it. Copies of an image count once."""
    slices = {each.reference: each for folder in folders for each in folder.slices.get(series, ())}
    stacks: list[list[Slice]] = []
    for each in slices.values():
        stack = next((own for own in stacks if own[0].plane.is_like(each.plane)), None)
        if stack is None:
            stacks.append(stack := [])
        stack.append(each)
    return stacks


def _refuse_damage(folders: Sequence[_Folder]) -> None:
    for folder in folders:
        for path in folder.damaged:
            raise FileError(f"{path}: {datasets.DAMAGED}")


def _series(
    folders: Sequence[_Folder], name: str, stack: Sequence[Slice], is_whole: bool
) -> Series:
    """`is_whole` says that all images which are known to belong to it are there."""
    try:
        series = Series.of(name, stack)
    except FileError as error:
        raise error.after(f"{stack[0].path.parent}: ") from None
    if not (is_whole and series.is_even):
        _refuse_damage([folder for folder in folders if name in folder.slices])
    return series


def cited_series(root: Path, images: Set[str]) -> tuple[Series | None, int]:
    """The series under `root` that has most of `images`, and how many of them are nowhere."""
    folders = _folders(root, images)
    holders = [folder for folder in folders if not images.isdisjoint(folder.images)]
    names = {
        name
        for folder in holders
        for name, slices in folder.slices.items()
        if any(each.reference.uid in images for each in slices)
    }
    absent = len(set(images).difference(*(folder.images for folder in holders)))
    stacks = [(name, stack) for name in sorted(names) for stack in _stacks(folders, name)]
    if not stacks:
        return None, absent
    name, stack = max(stacks, key=lambda it: sum(each.reference.uid in images for each in it[1]))
    stack.sort(key=lambda each: each.reference.uid not in images)
    return _series(folders, name, stack, not absent), absent


def all_series(root: Path, frames: Set[str] | None = None) -> Iterator[Series]:
    """Every series under `root`, or those in some `frames` of reference, without localisers."""
    folders = _folders(root)
    names = {
        name
        for folder in folders
        for name in folder.slices
        if frames is None or folder.frames[name] in frames
    }
    if not names:
        _refuse_damage(folders)
    for name in sorted(names):
        yield _series(folders, name, max(_stacks(folders, name), key=len), is_whole=False)


def only_series(root: Path) -> Series:
    if root.is_file() and _folders(root)[0].damaged:
        raise FileError(datasets.DAMAGED)
    found = list(all_series(root))
    if len(found) > 1:
        raise FileError(f"holds {len(found)} DICOM series; name the folder of one")
    if not found:
        raise FileError("holds no SEG, no RTSTRUCT and no DICOM images with a position")
    return found[0]
