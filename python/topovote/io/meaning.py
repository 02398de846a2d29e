"""What the files of a run mean: decided once from several cases, then checked in each."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from topovote._kinds import files as kinds
from topovote.io.cases import Case
from topovote.io.ensemble import Ensemble, Meaning
from topovote.io.errors import FileError
from topovote.io.image import Array, PathLike
from topovote.io.masks import Reading
from topovote.io.members import Mapper, load

_SURVEYED_CASES = 4


def _names(ensemble: Ensemble) -> list[str]:
    return [str(path) for path in ensemble.paths]


def _evidence(ensemble: Ensemble) -> kinds.Evidence:
    if ensemble.kind:
        return kinds.Evidence((ensemble.kind,) * len(ensemble.paths))
    members, names = ensemble.stacks[0], _names(ensemble)
    seen = kinds.examine(members, names)
    doubt = seen.doubt
    if not (doubt or seen.is_soft):
        doubt = kinds.faintness(members, names) or kinds.mismatch(members, names, seen.looks)
    return replace(seen, doubt=doubt, firm=kinds.firmness(members, names))


def _description(kind: str, ensemble: Ensemble) -> str:
    if ensemble.model:
        return (
            f"nnU-Net {'region' if ensemble.model.regions_class_order else 'class'} probabilities"
        )
    if ensemble.class_axis is not None:
        return "per-class probabilities"
    if ensemble.segments and kind == "labels":
        return "labels (segments matched by name)"
    if ensemble.style.coding == "colours" and kind == "labels":
        return "labels (one per colour)"
    return "binary masks" if kind == "binary" else kind


def _weight(case: Case) -> int:
    with contextlib.suppress(OSError):
        return sum(path.stat().st_size for path in case.paths)
    return 0


def _by_promise(cases: Sequence[Case]) -> list[Case]:
    """Large files say most. Where size says nothing, the cases are spread over the run."""
    spread = sorted(range(len(cases)), key=lambda index: f"{index:032b}"[::-1])
    order = [cases[index] for index in (*spread[:1], len(cases) - 1, *spread[1:])]
    largest = sorted(order, key=_weight, reverse=True)[: _SURVEYED_CASES // 2]
    return list(dict.fromkeys([*largest, *order]))


def _decide(ensemble: Ensemble, evidence: Sequence[kinds.Evidence], reading: Reading) -> Meaning:
    try:
        kind = reading.kind or (kinds.decide(evidence) if evidence else ensemble.kind)
    except ValueError as error:
        raise FileError(str(error)) from None
    binary = kinds.binary_members(evidence) if kind == "probabilities" else ()
    has_shades = any("graded" in case.looks for case in evidence)
    return Meaning(kind, _description(kind, ensemble), binary, has_shades)


def survey(
    cases: Sequence[Case],
    reading: Reading,
    mapper: Mapper = map,
    *,
    loader: Callable[..., Ensemble] = load,
) -> Meaning | None:
    """Decide what the files mean from several cases. None if no case can be read."""
    complete = [case for case in cases if case.problem is None]
    evidence, telling, size, ensemble = [], 0, 0, None
    for case in _by_promise(complete) if complete else ():
        # A case that cannot be read will fail by name when its turn comes.
        with contextlib.suppress(ValueError, OSError):
            ensemble = loader(case.paths, reading, None, mapper)
            size = max(size, ensemble.nbytes)
            if ensemble.model:
                size *= 4 * ensemble.model.channels
            if reading.is_hard or ensemble.kind == "probabilities":
                break
            evidence.append(_evidence(ensemble))
            telling += not evidence[-1].is_empty
        if telling == _SURVEYED_CASES:
            break
    if ensemble is None or not (evidence or ensemble.kind or reading.kind):
        return None
    return replace(_decide(ensemble, evidence, reading), case_bytes=size)


def _as_probabilities(values: Array, path: Path, is_binary: bool) -> Array:
    if values.dtype.kind in "bf":
        kinds.check_range(values, str(path))
        return values
    is_scaled = values.dtype in (np.uint8, np.uint16)
    if (is_binary or not is_scaled) and kinds.is_binary(values):
        return values != 0  # type: ignore[no-any-return]
    if not is_scaled:
        raise FileError(f"{path}: holds {values.dtype}; probabilities are uint8, uint16 or floats")
    return values


def _check_shades(members: Sequence[Array], names: Sequence[str], meaning: Meaning) -> None:
    """Label maps that are taken for probabilities would fuse to nothing."""
    objection = kinds.firmness(members, names)
    if not (objection or meaning.has_shades):
        looks = kinds.examine(members, names).looks
        if "labels" in looks and "graded" not in looks:
            objection = f"{names[looks.index('labels')]}: holds whole numbers among probabilities"
    if objection:
        raise FileError(f"{objection}; say which with --kind")


def _settle(ensemble: Ensemble, reading: Reading, meaning: Meaning) -> Ensemble:
    kind, members = ensemble.kind or meaning.kind, ensemble.stacks[0]
    if ensemble.model:
        return ensemble
    if kind == "probabilities":
        if ensemble.style.coding == "colours":
            raise FileError(
                f"{ensemble.paths[0]}: holds colours; save probabilities as grey values"
            )
        among_floats = reading.kind is None and not meaning.has_shades
        members = [
            _as_probabilities(values, path, index in meaning.binary_members or among_floats)
            for index, (values, path) in enumerate(zip(members, ensemble.paths, strict=True))
        ]
        if reading.kind is None and ensemble.class_axis is None:
            _check_shades(members, _names(ensemble), meaning)
        return replace(ensemble, kind=kind, stacks=[members])
    for values, path in zip(members, ensemble.paths, strict=True):
        if values.dtype.kind == "f":
            kinds.check_range(values, str(path))
            raise FileError(
                f"{path}: holds fractions, but the files are read as {meaning.description}; "
                "use --kind probabilities"
            )
    if reading.kind is None and not ensemble.kind:
        names = _names(ensemble)
        kind = kinds.confirm(kinds.examine(members, names), kind, names)
    if kind == "binary":
        stacks = [[each if each.dtype == bool else each != 0 for each in members]]
        truth = None if ensemble.truth is None else ensemble.truth != 0
        return replace(ensemble, kind=kind, stacks=stacks, truth=truth)
    return replace(ensemble, kind=kind)


def read_case(
    paths: Sequence[Path],
    reading: Reading,
    meaning: Meaning | None = None,
    *,
    truth: Path | None = None,
    mapper: Mapper = map,
    loader: Callable[..., Ensemble] = load,
) -> Ensemble:
    """The members of one case of a run. Without a `meaning`, this case alone decides it."""
    ensemble = loader(paths, reading, truth, mapper)
    try:
        if meaning is None:
            is_told = reading.is_hard or ensemble.kind
            meaning = _decide(ensemble, [] if is_told else [_evidence(ensemble)], reading)
        ensemble = replace(_settle(ensemble, reading, meaning), meaning=meaning)
    except ValueError as error:
        raise FileError(str(error)) from None
    is_plain = (
        ensemble.kind == "probabilities" and not ensemble.model and ensemble.class_axis is None
    )
    if is_plain and ensemble.truth is not None:
        return replace(ensemble, truth=ensemble.truth != 0)
    return ensemble


def read_members(
    paths: Sequence[PathLike], *, truth: PathLike | None = None, **options: Any
) -> Ensemble:
    """Read one file per member onto the first member's grid, and decide what they mean.

    Args:
        truth: A true mask, to be aligned and coded like the members.
        options: The fields of `Reading`.

    Raises:
        FileError: A file cannot be read, lies on another grid, or its kind cannot be told.
    """
    if isinstance(paths, str) or not paths:
        raise ValueError(f"paths must list one file per member, got {paths!r}")
    files = [Path(path) for path in paths]
    return read_case(files, Reading(**options), truth=None if truth is None else Path(truth))
