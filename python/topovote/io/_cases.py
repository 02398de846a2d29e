"""The cases in one folder: a file each, or a subfolder each."""

import contextlib
import itertools
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from topovote.io._endings import endings
from topovote.io._errors import FileError, reading
from topovote.io._formats.table import BY_SUFFIX, DETACHED, is_dicom, is_mask_file, suffix_of
from topovote.io._parts import Part, Parts, Source, case_name, files_of, structure_name
from topovote.io._segments import folded
from topovote.io._sources.nnunet import model_of
from topovote.io._stores import is_folder

# Where TotalSegmentator's data set keeps the structures of a case, beside its scan.
_STRUCTURES = "segmentations"
# The files of a folder by case. The subfolder of a case stands for its files if it has several.
Listing = dict[str, list[Path]]


def without_ending(files: Listing, ending: str) -> Listing:
    return {name.removesuffix(ending): found for name, found in files.items()}


def _entries(folder: Path) -> tuple[list[Path], list[Path]]:
    """Its mask files and its subfolders, without the hidden ones."""
    files, folders = [], []
    with reading(folder), os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            if entry.name.startswith((".", "__MACOSX")):
                continue
            if is_mask_file(folder / entry.name):
                files.append(folder / entry.name)
            elif entry.is_dir():
                folders.append(folder / entry.name)
    return files, folders


def _files_of_case(folder: Path) -> list[Path]:
    files, folders = _entries(folder)
    if folder / _STRUCTURES in folders:
        return _entries(folder / _STRUCTURES)[0]
    # TotalSegmentator can leave a picture of its result beside it.
    return [path for path in files if not path.match("preview*.png")]


def list_cases(folder: Path) -> Listing:
    """Subfolders are cases only where no file is."""
    files, folders = _entries(folder)
    found = defaultdict(list)
    for path in files:
        found[case_name(path)].append(path)
    for path in () if files else folders:
        if inside := _files_of_case(path):
            found[path.name].append(inside[0] if len(inside) == 1 else path)
    if not found:
        raise FileError(f"{folder}: holds no mask files")
    return dict(found)


def pick(name: str, folder: Path, files: Listing) -> Path:
    """The one file or subfolder of a case, whose name may differ by a constant ending."""
    found = files.get(name)
    if found is None:
        both = itertools.product(endings([name]), endings(files))
        others = (files.get(name.removesuffix(own) + ending) for own, ending in both)
        found = next(filter(None, others), None)
    if not found:
        raise FileError(f"missing from {folder}")
    if len(found) > 1:
        raise FileError(f"{' and '.join(map(str, found))} have one case name; keep one of them")
    return found[0]


def _by_structure(path: Path, files: Sequence[Path]) -> Parts:
    """A DICOM file names its structures itself."""
    parts = tuple(Part(file, None if is_dicom(file) else structure_name(file)) for file in files)
    return Parts(path, parts, are_files=all(part.structure for part in parts))


def as_source(path: Path) -> Source:
    """A folder is that of one case, with a file for each structure."""
    if not is_folder(path):
        return path
    if not (files := _files_of_case(path)):
        raise FileError(f"{path}: holds no mask files")
    return _by_structure(path, files)


def structures_in(sources: Iterable[Source]) -> set[str]:
    parts = (part for source in sources if isinstance(source, Parts) for part in source.parts)
    return {folded(part.structure) for part in parts if part.structure}


def alone_among(source: Source, folder: Path, structures: Collection[str]) -> Source:
    """The only file in a case's subfolder is a structure, if other cases have one of its name."""
    is_alone = isinstance(source, Path) and source.parent != folder and not is_dicom(source)
    if isinstance(source, Path) and is_alone and folded(structure_name(source)) in structures:
        return _by_structure(source.parent, [source])
    return source


def numbered(cases: Mapping[str, Sequence[Source]]) -> dict[str, list[Source]]:
    """Gives each structure one number in all cases, by the order of the names."""
    names = sorted(structures_in(source for sources in cases.values() for source in sources))
    numbers = {name: number for number, name in enumerate(names, 1)}

    def with_numbers(source: Source) -> Source:
        if isinstance(source, Path):
            return source
        parts = (p._replace(number=numbers.get(folded(p.structure or ""), 0)) for p in source.parts)
        return replace(source, parts=tuple(parts))

    return {name: list(map(with_numbers, sources)) for name, sources in cases.items()}


def _files_behind(path: Path) -> tuple[Path, ...]:
    if (suffix := suffix_of(path)) in DETACHED:
        # A damaged header is reported when its case is read.
        with contextlib.suppress(FileError), reading(path):
            return path, BY_SUFFIX[suffix].module.voxel_file(path)
    model = model_of(path)
    return (path,) if model is None else (model.label_file(path), path, *model.files)


def sources(member: Source) -> tuple[Path, ...]:
    """Every file that is read for a member, the one with the geometry first."""
    return tuple(file for path in files_of(member) for file in _files_behind(path))
