"""`topovote.tune` on files, read one case at a time."""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from topovote.evaluation.labelled import Labelled
from topovote.io import Case, Ensemble, FileError
from topovote.io.image import Array
from topovote.tuning import Recipe, tune


class _OnDemand:
    """One thing of each case. Unlike an iterator it can be gone through again."""

    def __init__(self, cases: Sequence[Case], get: Callable[[Case], Any]) -> None:
        self.cases, self.get = cases, get

    def __iter__(self) -> Iterator[Any]:
        return map(self.get, self.cases)


def _check(ensemble: Ensemble, kind: str) -> None:
    path = ensemble.paths[0]
    if ensemble.model and ensemble.model.regions_class_order:
        raise FileError(f"{path}: overlapping regions cannot be tuned; use --kind labels")
    if ensemble.segments and len(ensemble.segments) > 1:
        raise FileError(
            f"{path}: a recipe knows labels by number, and segments are matched by name; export "
            "label maps, or use --kind binary"
        )
    if ensemble.kind != kind:
        raise FileError(f"{path}: holds {ensemble.kind}, unlike other cases; say which with --kind")


def fit(
    labelled: Labelled, names: Sequence[str], threads: int, on_read: Callable[[str], None]
) -> Recipe:
    cases = labelled.cases
    if problems := [f"{case.name}: {case.problem}" for case in cases if case.problem]:
        raise FileError(problems[0] + f" (and {len(problems) - 1} more)" * (len(problems) > 1))
    first = labelled.read(cases[0])[0]
    kind = labelled.meaning.kind if labelled.meaning else first.kind
    class_axis = first.options["class_axis"]
    del first
    # A truth is read with its members, and waits here for the moment until it is asked for.
    truths: dict[str, Array] = {}

    def members_of(case: Case) -> list[Array]:
        ensemble, ignored = labelled.read(case, pool.map)
        _check(ensemble, kind)
        truths[case.name] = np.ma.MaskedArray(ensemble.truth, False if ignored is None else ignored)
        on_read(case.name)
        if class_axis == ensemble.options["class_axis"]:
            return ensemble.masks
        return [np.moveaxis(m, ensemble.options["class_axis"], class_axis) for m in ensemble.masks]

    with ThreadPoolExecutor(threads) as pool:
        try:
            return tune(
                _OnDemand(cases, members_of),
                _OnDemand(cases, lambda case: truths.pop(case.name)),
                names=names,
                kind=kind,  # type: ignore[arg-type]
                class_axis=class_axis,
                threads=threads,
            )
        except ValueError as error:
            named = re.sub(r"^case (\d+)(?=:)", lambda m: cases[int(m[1])].name, str(error))
            named += "; see --invert-truth and --invert" * named.endswith("is inverted")
            raise FileError(named) from None
