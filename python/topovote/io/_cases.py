"""Which files of the members make up each case."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from topovote.io._errors import FileError, reading
from topovote.io._formats.table import BY_SUFFIX, DETACHED, suffix_of
from topovote.io._image import PathLike
from topovote.io._sources.nnunet import find_model, model_of
from topovote.io._stores import is_folder


@dataclass(frozen=True)
class Case:
    """One image of a run. `find_cases` makes it.

    Attributes
    ----------
    name : str
        The name of its files, without their suffix.
    paths : tuple of Path
        One file for each member that has it.
    problem : str or None
        What stands in the way of reading it, such as a member that lacks it.
    """

    name: str
    paths: tuple[Path, ...]
    problem: str | None = None


def case_name(path: Path) -> str:
    return path.name[: len(path.name) - len(suffix_of(path))] or path.name


def list_cases(folder: Path) -> dict[str, list[Path]]:
    """The files of a folder by case, without hidden files and those of unknown type."""
    files = defaultdict(list)
    with reading(folder), os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            suffix = "" if entry.name.startswith(".") else suffix_of(entry.name)
            if suffix and entry.is_dir() == BY_SUFFIX[suffix].is_folder:
                files[case_name(Path(entry.name))].append(folder / entry.name)
    if not files:
        raise FileError(f"{folder}: holds no mask files")
    return dict(files)


def pick(name: str, folder: Path, files: dict[str, list[Path]]) -> Path:
    """The one file of a case in a folder."""
    found = files.get(name, [])
    if not found:
        raise FileError(f"missing from {folder}")
    if len(found) > 1:
        raise FileError(f"{' and '.join(map(str, found))} have one case name; keep one of them")
    return found[0]


def _is_npz(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


def find_cases(members: Sequence[PathLike], *, probabilities: bool = True) -> list[Case]:
    """Match the files of member folders by name. Members that are files make one case.

    Parameters
    ----------
    members : sequence of str or path-like
        One folder, or one file, for each member.
    probabilities : bool, default True
        Whether to take the npz files of nnU-Net folders, if all have them, and not their label
        files.

    Returns
    -------
    list of Case
        In the order of their names.

    Examples
    --------
    >>> import topovote as tv
    >>> for path in ("a/first.png", "b/first.png", "b/second.png"):
    ...     tv.io.write(path, [[0, 255], [255, 0]])
    >>> [(case.name, case.problem) for case in tv.io.find_cases(["a", "b"])]
    [('first', None), ('second', 'missing from a')]
    """
    paths = [Path(member) for member in members]
    for path in paths:
        with reading(path):
            path.stat()
    folders = [path for path in paths if is_folder(path)]
    if not folders:
        return [Case(case_name(paths[0]), tuple(paths))]
    if len(folders) < len(paths):
        file = next(path for path in paths if path not in folders)
        raise FileError(f"{file}: is a file, but {folders[0]} is a folder; give one or the other")
    listings = [list_cases(folder) for folder in folders]
    names = sorted(set().union(*listings))
    is_nnunet = [
        any(_is_npz(path) for found in files.values() for path in found)
        and find_model(folder) is not None
        for folder, files in zip(folders, listings, strict=True)
    ]
    wanted = probabilities and all(is_nnunet)
    for files, has_both in zip(listings, is_nnunet, strict=True):
        for found in files.values() if has_both else ():
            found[:] = [path for path in found if _is_npz(path) == wanted]
    cases = []
    for name in names:
        picked, problems = [], []
        for folder, files in zip(folders, listings, strict=True):
            try:
                picked.append(pick(name, folder, files))
            except FileError as error:
                problems.append(f"{name}.npz is {error}" if wanted else str(error))
        cases.append(Case(name, tuple(picked), "; ".join(problems) or None))
    return cases


def sources(path: Path) -> tuple[Path, ...]:
    """Every file that is read for the member `path`, the one with the geometry first."""
    if (suffix := suffix_of(path)) in DETACHED:
        # A damaged header is reported when its case is read.
        with contextlib.suppress(FileError), reading(path):
            return path, BY_SUFFIX[suffix].module.voxel_file(path)
    model = model_of(path)
    return (path,) if model is None else (model.label_file(path), path, *model.files)
