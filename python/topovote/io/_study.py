"""Which files of the members make up each case."""

import itertools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from topovote._errors import Option, OptionError
from topovote.io._cases import (
    Listing,
    alone_among,
    as_source,
    list_cases,
    numbered,
    pick,
    structures_in,
    without_ending,
)
from topovote.io._endings import best_endings
from topovote.io._errors import FileError, reading
from topovote.io._formats.table import is_dicom
from topovote.io._image import PathLike
from topovote.io._manifest import read_manifest
from topovote.io._parts import Parts, Source, case_name, is_absent
from topovote.io._segments import folded
from topovote.io._sources.nnunet import find_model
from topovote.io._stores import is_folder


@dataclass(frozen=True)
class Case:
    """One image of a run. `find_cases` makes it.

    Attributes
    ----------
    name : str
        The name of its files without their suffix, or that of its subfolders.
    paths : tuple of path-like
        What `read_case` takes: one entry for each member that has it. An entry that is no `Path`
        stands for the files of several structures, or for a member that may be missing.
    problem : str or None
        What stands in the way of reading it, such as a member that lacks it.
    """

    name: str
    paths: tuple[Source, ...]
    problem: str | None = None


@dataclass(frozen=True)
class Study:
    """The members of a run, and their cases.

    Attributes:
        members: As the user gave them: paths, or the names in a manifest.
        names: What they are called in tables, reports and recipes.
        has_folders: Whether outputs, truths and images are folders of cases.
    """

    members: list[str]
    names: list[str]
    cases: list[Case]
    has_folders: bool
    manifest: Path | None = None

    @property
    def inputs(self) -> list[Path]:
        """What the user has named, and no output may be."""
        return [self.manifest] if self.manifest else list(map(Path, self.members))


def member_names(members: Sequence[Path]) -> list[str]:
    """The last parts of the paths that tell the members apart.

    `unet/val`, `unet/test/case1.png` and `out/unet.png` are each "unet" beside their like, so a
    member keeps its name from the labelled cases to new ones.
    """
    paths = [Path(os.path.abspath(member)) for member in members]
    parts = [(*p.parts[1:-1], p.name if is_folder(p) else case_name(p)) for p in paths]
    if len(set(parts)) < len(set(paths)):
        parts = [path.parts[1:] for path in paths]
    distinct = len(set(parts))
    while distinct > 1 and len({each[-1] for each in parts}) == 1 and min(map(len, parts)) > 1:
        parts = [each[:-1] for each in parts]
    depth = 1
    while len({each[-depth:] for each in parts}) < distinct:
        depth += 1
    names = ["/".join(each[-depth:]) for each in parts]
    repeats = [names[:index].count(name) for index, name in enumerate(names)]
    return [f"{name} ({n + 1})" if n else name for name, n in zip(names, repeats, strict=True)]


def _is_npz(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


def _listings(folders: Sequence[Path], probabilities: bool) -> tuple[list[Listing], bool]:
    """The cases of each folder under common names, and whether they are nnU-Net's npz files."""
    listings = list(map(list_cases, folders))
    is_nnunet = [
        any(_is_npz(path) for found in files.values() for path in found)
        and find_model(folder) is not None
        for folder, files in zip(folders, listings, strict=True)
    ]
    wanted = probabilities and all(is_nnunet)
    for files, has_both in zip(listings, is_nnunet, strict=True):
        for found in files.values() if has_both else ():
            found[:] = [path for path in found if _is_npz(path) == wanted]
    return list(map(without_ending, listings, best_endings(listings))), wanted


def _lone_names(sources: Sequence[Source], folders: Sequence[Path]) -> dict[int, str]:
    """For each member whose folder of this case holds one file, what that is called."""
    pairs = enumerate(zip(sources, folders, strict=False))
    lone = {k: own for k, (own, folder) in pairs if isinstance(own, Path) and own.parent != folder}
    names = {k: folded(case_name(path)) for k, path in lone.items() if not is_dicom(path)}
    return {
        k: name for k, name in names.items() if not name.startswith(folded(lone[k].parent.name))
    }


def _refuse_other_structures(
    cases: dict[str, list[Source]], folders: Sequence[Path], faults: dict[str, list[str]]
) -> None:
    """Two members that elsewhere call their one file alike mean something by its name."""
    if structures_in(source for sources in cases.values() for source in sources):
        return
    names = {name: _lone_names(cases[name], folders) for name in cases if not faults[name]}
    pairs = {name: list(itertools.combinations(own, 2)) for name, own in names.items()}
    alike = {(a, b) for name, own in names.items() for a, b in pairs[name] if own[a] == own[b]}
    for name, own in names.items():
        for a, b in [(a, b) for a, b in pairs[name] if (a, b) in alike and own[a] != own[b]][:1]:
            faults[name].append(
                f"{cases[name][a]} and {cases[name][b]} seem to be different structures; if they "
                "are the same, give them one name"
            )


def _drop_endings(cases: Sequence[list[Source]]) -> None:
    """Those that keep one member's structures from matching another's, such as `_seg`."""
    named = {
        member: {
            part.structure
            for each in own
            if isinstance(each, Parts)
            for part in each.parts
            if part.structure
        }
        for member, own in enumerate(zip(*cases, strict=True))
    }
    named = {member: names for member, names in named.items() if names}
    chosen = best_endings(list(named.values())) if named else []
    for sources, (member, ending) in itertools.product(cases, zip(named, chosen, strict=True)):
        if ending and isinstance(own := sources[member], Parts):
            parts = (
                p._replace(structure=p.structure and p.structure.removesuffix(ending))
                for p in own.parts
            )
            sources[member] = replace(own, parts=tuple(parts))


def _in_folders(
    folders: Sequence[Path], probabilities: bool
) -> tuple[dict[str, list[Source]], dict[str, list[str]]]:
    """What each member has of each case, and the faults of each case."""
    listings, are_npz = _listings(folders, probabilities)
    cases: dict[str, list[Source]] = {name: [] for name in sorted(set().union(*listings))}
    faults: dict[str, list[str]] = {name: [] for name in cases}
    for folder, files in zip(folders, listings, strict=True):
        for name, sources in cases.items():
            try:
                has_it = name in files
                sources.append(as_source(pick(name, folder, files)) if has_it else Parts(folder))
            except FileError as error:
                faults[name].append(f"{name}.npz is {error}" if are_npz else str(error))
    _refuse_other_structures(cases, folders, faults)
    _drop_endings([sources for name, sources in cases.items() if not faults[name]])
    if structures := structures_in(source for sources in cases.values() for source in sources):
        for name, sources in cases.items():
            if not faults[name]:
                sources[:] = map(alone_among, sources, folders, [structures] * len(folders))
    return numbered(cases), faults


def as_cases(
    found: Mapping[str, Sequence[Source]], faults: Mapping[str, list[str]], allow_missing: bool
) -> list[Case]:
    cases = []
    for name, sources in found.items():
        problems = faults.get(name, [])
        if not allow_missing:
            problems = [f"missing from {each}" for each in sources if is_absent(each)] + problems
            sources = [each for each in sources if not is_absent(each)]
        cases.append(Case(name, tuple(sources), "; ".join(problems) or None))
    return cases


def find_study(
    members: Sequence[PathLike],
    manifest: PathLike | None = None,
    *,
    probabilities: bool = True,
    allow_missing: bool = False,
) -> Study:
    if isinstance(members, str | os.PathLike) or bool(len(members)) == (manifest is not None):
        raise OptionError(
            "name one file or folder for each member, or in their place a ", Option("manifest")
        )
    if manifest is not None:
        names, found = read_manifest(Path(manifest))
        return Study(names, names, as_cases(found, {}, allow_missing), True, Path(manifest))
    paths = [Path(member) for member in members]
    for path in paths:
        with reading(path):
            path.stat()
    folders = [path for path in paths if is_folder(path)]
    if not folders:
        cases = [Case(case_name(paths[0]), tuple(paths))]
    elif len(folders) < len(paths):
        file = next(path for path in paths if path not in folders)
        raise FileError(f"{file}: is a file, but {folders[0]} is a folder; give one or the other")
    else:
        cases = as_cases(*_in_folders(folders, probabilities), allow_missing)
    return Study(list(map(str, paths)), member_names(paths), cases, bool(folders))


def find_cases(
    members: Sequence[PathLike] = (),
    *,
    manifest: PathLike | None = None,
    probabilities: bool = True,
    allow_missing: bool = False,
) -> list[Case]:
    """Match the cases of member folders by name. Members that are files make one case.

    Parameters
    ----------
    members : sequence of str or path-like
        One folder, or one file, for each member.
    manifest : str or path-like, optional
        In place of `members`, a CSV file with the columns ``case``, ``member``, ``path`` and
        perhaps ``structure``.
    probabilities : bool, default True
        Whether to take the npz files of nnU-Net folders, if all have them, and not their label
        files.
    allow_missing : bool, default False
        Whether a member may lack a case. `Reading.missing` then says what that means.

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
    found = find_study(members, manifest, probabilities=probabilities, allow_missing=allow_missing)
    return found.cases
