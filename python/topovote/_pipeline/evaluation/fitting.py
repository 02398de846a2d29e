"""`topovote.tune` on files, read one case at a time."""

import numpy as np

from topovote._errors import Option
from topovote._pipeline.case import refuse_unnumbered
from topovote._pipeline.evaluation.labelled import Labelled
from topovote._pipeline.progress import Progress
from topovote._tuning.cases import CaseError, refuse_instances
from topovote._tuning.recipe import Recipe
from topovote._tuning.scoring import Metric
from topovote._tuning.search import InvertedTruthError, tune
from topovote.io import Case, Ensemble, FileError
from topovote.io._image import Array


def _check(ensemble: Ensemble, kind: str) -> None:
    path = ensemble.paths[0]
    if ensemble.model and ensemble.model.regions_class_order:
        raise FileError(
            f"{path}: overlapping regions cannot be tuned; use ", Option("kind", "labels")
        )
    refuse_unnumbered(ensemble)
    if ensemble.kind != kind:
        raise FileError(
            f"{path}: holds {ensemble.kind}, unlike other cases; say which with ", Option("kind")
        )


def fit(labelled: Labelled, metric: Metric, threads: int) -> Recipe:
    cases = labelled.cases
    refuse_instances(labelled.reading.kind)
    labelled.announce()
    if problems := [f"{case.name}: {case.problem}" for case in cases if case.problem]:
        more = f" (and {len(problems) - 1} more)" if len(problems) > 1 else ""
        raise FileError(problems[0] + more)
    first = labelled.read(cases[0], threads)
    kind = labelled.meaning.kind if labelled.meaning else first.kind
    class_axis = first.options["class_axis"]
    del first
    progress = Progress(len(cases))
    # A truth is read with its members, and waits here for the moment until it is asked for.
    truths: dict[str, Array] = {}

    def members_of(case: Case) -> list[Array]:
        ensemble = labelled.read(case, threads)
        ignored = ensemble.ignored
        _check(ensemble, kind)
        truths[case.name] = np.ma.MaskedArray(ensemble.truth, False if ignored is None else ignored)
        progress.step(case.name, "read")
        if class_axis == ensemble.options["class_axis"]:
            return ensemble.masks
        return [np.moveaxis(m, ensemble.options["class_axis"], class_axis) for m in ensemble.masks]

    try:
        return tune(
            map(members_of, cases),
            (truths.pop(case.name) for case in cases),
            metric=metric,
            names=labelled.study.names,
            kind=kind,  # type: ignore[arg-type]
            class_axis=class_axis,
            threads=threads,
        )
    except CaseError as error:
        case = cases[error.case]
        raise FileError(f"{case.name}: ", *error.cause.naming(case.paths).args) from None
    except InvertedTruthError as error:
        advice = "; see ", Option("invert_truth", True), " and ", Option("invert", True)
        raise FileError(*error.args, *advice) from None
