"""From the files of a case to an `Ensemble` whose kind is decided."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from topovote._errors import AmbiguousError, InputError, Option
from topovote._inputs.kinds import Kind, Meaning, declared_kind
from topovote._inputs.looking import examine
from topovote._inputs.members import Members
from topovote._inputs.runs import Finding, meaning_of
from topovote._inputs.shades import is_scaled
from topovote._inputs.truth import Ignore, blanked, coded_like, ignored_pixels
from topovote._runtime import in_threads, thread_count
from topovote.io._cases import as_source, numbered
from topovote.io._declared import Reading
from topovote.io._ensemble import Ensemble
from topovote.io._errors import FileError, members_called
from topovote.io._image import PathLike
from topovote.io._parts import Parts, Source, is_absent, path_of
from topovote.io._sources.absence import nothing_found, with_absent
from topovote.io._sources.files import load
from topovote.io._study import Case, member_names


def _with_truth(
    ensemble: Ensemble, reading: Reading, ignore: Ignore, invert: bool, threads: int
) -> Ensemble:
    """The truth without the pixels to ignore, and coded as a fused mask is."""
    truth = ensemble.truth
    assert truth is not None
    ignored = None if ignore is None or not np.size(ignore) else ignored_pixels(truth, ignore)
    if ensemble.ignored is not None:
        ignored = ensemble.ignored if ignored is None else ignored | ensemble.ignored
    truth = blanked(truth, ignored)
    if len(ensemble.stacks) == 1:
        kind = Kind.LABELS if ensemble.model else Kind(ensemble.kind)
        members, classes = ensemble.stacks[0], None
        if ensemble.class_axis is not None:
            members, kind, classes = [], Kind.CLASSES, members[0].shape[ensemble.class_axis]
        # Segments were matched by name, and instances have ids of their own.
        is_matched = kind is Kind.INSTANCES or (ensemble.truth_is_named and kind is Kind.LABELS)
        declared = Kind.LABELS if is_matched else None
        declared = declared or declared_kind(reading.kind)
        truth = coded_like(members, kind, truth, classes, declared, threads)
    if invert:
        if truth.dtype != bool:
            raise InputError("the truth is read as a label map, which cannot be inverted")
        truth = blanked(~truth, ignored)
    return replace(ensemble, truth=truth, ignored=ignored)


def _for_a_stand_in(reading: Reading, meaning: Meaning | None) -> Reading:
    """How to read the truth as a member, in a case that no member has."""
    plain = replace(reading, logits=False, invert=(), abstain=None, min_members=1)
    if reading.kind == "multilabel":
        return plain
    kind = meaning.kind if meaning else reading.kind
    if kind == "probabilities":
        has_labels = meaning.has_labels if meaning else reading.class_axis is not None
        kind = "labels" if has_labels else "binary"
    return replace(plain, kind=kind, class_axis=None)


def _of_those_present(
    sources: Sequence[Source],
    reading: Reading,
    meaning: Meaning | None,
    truth: Source | None,
    threads: int,
) -> Ensemble:
    """The members that are present, read as what they are found to be."""
    present = [index for index, source in enumerate(sources) if not is_absent(source)]
    if meaning and len(present) < len(sources):
        places = (place for place, index in enumerate(present) if index in meaning.shaded)
        meaning = replace(meaning, shaded=frozenset(places))
    ensemble = load(sources, reading, truth, threads)
    with members_called(ensemble.paths):
        # The label files of nnU-Net stand for its probabilities, which are checked as they stream.
        declared = Kind.LABELS if ensemble.model else declared_kind(ensemble.kind or reading.kind)
        members = Members(ensemble.speaking(0), ensemble.class_axis, stay=True)
        found = examine(members, declared, threads, meaning, from_files=True)
        ensemble = ensemble.read_as(*found)
        if declared is None and ensemble.kind == "probabilities":
            # Whole numbers were resampled as labels, as only now are they known to be none.
            moved = (k for k in ensemble.resampled if k < len(ensemble.paths))
            if shaded := [k for k in moved if is_scaled(ensemble.stacks[0][k].dtype)]:
                ensemble = load(sources, reading, truth, threads, shaded).read_as(*found)
    if ensemble.style.coding == "colours" and ensemble.kind == "probabilities":
        raise FileError(f"{ensemble.paths[0]}: holds colours; save probabilities as grey values")
    return ensemble


def _sources(paths: Sequence[PathLike]) -> list[Source]:
    """Those that `find_cases` made have their numbers, which hold for the whole run."""
    sources = [path if isinstance(path, Parts) else as_source(path_of(path)) for path in paths]
    return (
        sources if any(isinstance(path, Parts) for path in paths) else numbered({"": sources})[""]
    )


def read_case(
    paths: Sequence[PathLike],
    reading: Reading,
    meaning: Meaning | None = None,
    *,
    truth: PathLike | None = None,
    ignore: Ignore = None,
    invert_truth: bool = False,
    threads: int | None = None,
) -> Ensemble:
    """Read the members of one case of a run onto the first member's grid.

    Parameters
    ----------
    paths : sequence of str or path-like
        For each member, one file, or a folder with one file for each structure.
    reading : Reading
        What you declare about the files.
    meaning : Meaning, optional
        What `survey` found in the other cases. It settles this case if that is in doubt.
    truth : str or path-like, optional
        A true mask, which is aligned and coded like the members.
    ignore : int or sequence of int, optional
        Values of the truth whose pixels do not count.
    invert_truth : bool, default False
        Whether the truth draws its object dark on white.
    threads : int, optional
        The most threads to use; by default, as many as the process may.

    Returns
    -------
    Ensemble
        The members, ready for a vote.

    Raises
    ------
    FileError
        If a file cannot be read or lies on another grid, or if the kind cannot be told.

    Examples
    --------
    >>> import topovote as tv
    >>> for member in "ab":
    ...     tv.io.write(f"{member}/first.png", [[0, 255], [255, 0]])
    >>> cases, reading = tv.io.find_cases(["a", "b"]), tv.io.Reading()
    >>> tv.io.read_case(cases[0].paths, reading, tv.io.survey(cases, reading)).kind
    'binary'
    """
    cores = thread_count(threads)
    sources = _sources([*paths, *([] if truth is None else [truth])])
    true_file = None if truth is None else sources.pop()
    if reading.labels and not reading.labels.knows_members:
        files = list(map(path_of, paths))
        called = list(zip(member_names(files), map(str, files), strict=True))
        reading = replace(reading, labels=reading.labels.for_members(called))
    if true_file is None:
        return with_absent(_of_those_present(sources, reading, meaning, None, cores), sources)
    is_unseen = reading.missing == "empty" and all(map(is_absent, sources))
    if is_unseen:
        reading = _for_a_stand_in(reading, meaning)
    ensemble = _of_those_present(
        [true_file] if is_unseen else sources, reading, meaning, true_file, cores
    )
    try:
        with members_called(ensemble.paths):
            ensemble = _with_truth(ensemble, reading, ignore, invert_truth, cores)
    except FileError as error:
        raise error.after(f"{true_file}: ") from None
    return (nothing_found if is_unseen else with_absent)(ensemble, sources)


def survey(
    cases: Sequence[Case], reading: Reading, *, threads: int | None = None
) -> Meaning | None:
    """Read every case of a run, and find what the clear ones show.

    Parameters
    ----------
    cases : sequence of Case
        As `find_cases` gives them. Those that cannot be read are passed over.
    reading : Reading
        What you declare about the files.
    threads : int, optional
        How many cases to read at a time; by default, one for each core.

    Returns
    -------
    Meaning or None
        What to give `read_case`, so that doubtful cases are read as the others are. None if no
        case is clear.

    Examples
    --------
    >>> import topovote as tv
    >>> for member in "ab":
    ...     tv.io.write(f"{member}/first.png", [[0, 255], [255, 0]])
    >>> tv.io.survey(tv.io.find_cases(["a", "b"]), tv.io.Reading()).description
    'binary masks'
    """

    def look_at(case: Case) -> list[Finding | None]:
        try:
            return [] if case.problem else [read_case(case.paths, reading, threads=1).finding]
        except FileError as error:
            return [None] if isinstance(error, AmbiguousError) else []

    return meaning_of(itertools.chain(*in_threads(look_at, cases, thread_count(threads))))


def read_members(
    paths: Sequence[PathLike],
    *,
    truth: PathLike | None = None,
    ignore: Ignore = None,
    **options: Any,
) -> Ensemble:
    """Read one file per member onto the first member's grid, and decide what they mean.

    Parameters
    ----------
    paths : sequence of str or path-like
        For each member, one file, or a folder with one file for each structure.
    truth : str or path-like, optional
        A true mask, which is aligned and coded like the members.
    ignore : int or sequence of int, optional
        Values of the truth whose pixels do not count.
    **options
        The fields of `Reading`, such as ``kind``, ``resample``, ``abstain`` and ``labels``.

    Returns
    -------
    Ensemble
        Its ``masks`` are what a vote takes, and its ``write`` saves the result.

    Raises
    ------
    FileError
        If a file cannot be read or lies on another grid, or if the kind cannot be told.

    Examples
    --------
    >>> import topovote as tv
    >>> for name in ("a.png", "b.png", "c.png"):
    ...     tv.io.write(name, [[0, 255], [255, 0]])
    >>> ensemble = tv.io.read_members(["a.png", "b.png", "c.png"])
    >>> ensemble.write("fused.png", tv.hybrid_vote(ensemble.masks))
    """
    if isinstance(paths, str) or not paths:
        raise InputError(Option("paths"), f" must list one file per member, got {paths!r}")
    return read_case(paths, Reading(**options), truth=truth, ignore=ignore)
