"""Samples the cases, fits, cross-validates and judges."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from topovote._blas import serial_blas
from topovote._docstrings import VOTE_PARAMETERS, documented_with
from topovote._errors import AmbiguousError, InputError, Option
from topovote._fusion.table import CONSENSUS
from topovote._inputs.kinds import Kind, KindName
from topovote._inputs.members import Masks
from topovote._inputs.numbers import must_be
from topovote._inputs.truth import Ignore
from topovote._runtime import in_threads, thread_count
from topovote._tuning.cases import CaseError, Cases
from topovote._tuning.evidence import judge, try_out
from topovote._tuning.fitting import fit
from topovote._tuning.model import Correction, feature_counts
from topovote._tuning.recipe import Recipe
from topovote._tuning.recipe_file import Validation, check_names
from topovote._tuning.sampling import Sample, sample
from topovote._tuning.scoring import BALANCE, Metric

_FOLDS = 5
# Two or three cases can all mislead alike, so their model changes only what it is sure of.
_MARGIN_PER_MISSING_FOLD = 0.4
_PIXELS_PER_CASE = 20_000
_LEAST_PIXELS_PER_CASE = 64
_FITTED_PIXELS = 30_000
_KEPT_VALUES = 1 << 25
_MOST_CASES = 2048
_CLEAR_DIFFERENCE = 0.1

_PARAMETERS = VOTE_PARAMETERS | {
    "cases": """iterable
        For each of two or more cases, the members as the votes take them, always in one order.
        Cases may differ in shape. They are read one at a time, so a sequence may load them on
        demand. Without `kind`, those of an iterator are kept in temporary files, as a doubt of
        their kind takes another pass.""",
    "truths": """iterable of array_like
        One mask or label map per case. The masked pixels of a masked array do not count.""",
    "metric": """{"jaccard", "dice"}, default "jaccard"
        The score whose mean over the cases is fitted and reported.""",
    "kind": """{"binary", "labels", "probabilities"}, optional
        What the values mean, as for the votes.""",
    "names": """sequence of str, optional
        What the members are called. The recipe then refuses members of other names.""",
    "ignore": """int or sequence of int, optional
        Values of the truths whose pixels do not count.""",
}


class InvertedTruthError(InputError):
    """The members mark what the truths call background."""


@documented_with(_PARAMETERS)
def tune(
    cases: Iterable[Masks],
    truths: Iterable[ArrayLike],
    *,
    metric: Metric = "jaccard",
    names: Sequence[str] | None = None,
    ignore: Ignore = None,
    kind: KindName | None = None,
    abstain: float | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    threads: int | None = None,
) -> Recipe:
    """Fit a correction of the consensus vote, and keep it if it gains on held-out cases.

    Parameters
    ----------
    $parameters

    Returns
    -------
    Recipe
        Call it on the members of a new case. Its ``gain`` is cross-validated, and without evidence
        of one it is the consensus vote.

    Raises
    ------
    $refusal

    Examples
    --------
    >>> import numpy as np
    >>> import topovote as tv
    >>> truths = [np.tri(32, k=shift, dtype=bool) for shift in range(6)]
    >>> cases = [[0.6 * truth, 0.3 * truth, 0.2 * truth] for truth in truths]
    >>> recipe = tv.tune(cases, truths)
    >>> tv.metrics.jaccard(recipe(cases[0]), truths[0])
    1.0
    """
    if not isinstance(metric, str) or metric not in BALANCE:
        raise must_be("metric", "'jaccard' or 'dice'", metric)
    with contextlib.ExitStack() as cleanup:
        labelled = Cases(cases, truths, kind, class_axis, ignore, threads, cleanup, abstain, logits)
        samples, content = _gather(labelled, names)
    if not content.has_labels:
        _refuse_inverted(samples)
    model, validation = choose(samples, metric, thread_count(threads))
    return Recipe(
        members=samples[0].features.members.shape[1],
        names=None if names is None else tuple(names),
        content=content.value,
        kind="labels" if content is Kind.LABELS else labelled.kind,
        class_axis=None if labelled.class_axis is None else int(labelled.class_axis),
        method=CONSENSUS.name,
        options={},
        calibration=model,
        validation=validation,
        metric=metric,
    )


def choose(
    samples: Sequence[Sample], metric: Metric, threads: int
) -> tuple[Correction | None, Validation]:
    """The model, if the cases that it was not fitted on speak for it."""
    count, folds = len(samples), min(_FOLDS, len(samples))
    fitted = [s.thinned(max(_FITTED_PIXELS // count, _LEAST_PIXELS_PER_CASE)) for s in samples]

    def fit_without(fold: int) -> Correction:
        rest = [each for k, each in enumerate(fitted) if k % folds != fold]
        return fit(rest, metric, _MARGIN_PER_MISSING_FOLD * (_FOLDS - folds))

    # BLAS threads would change the rounding, and with it the last digits of the weights.
    with serial_blas():
        *partial, model = in_threads(fit_without, range(folds + 1), threads)
        outcomes = [try_out(partial[k % folds], each, metric) for k, each in enumerate(samples)]
    plain = round(float(np.mean([each.consensus for each in outcomes])), 6)
    if (verdict := judge(outcomes)) is None:
        return None, Validation(count, folds, plain, plain, (0.0, 0.0))
    scores = plain + verdict.gains.mean(), *verdict.interval()
    tuned, low, high = (round(float(score), 6) for score in scores)
    model = dataclasses.replace(model, limit=verdict.limit, adds_labels=verdict.adds_labels)
    return model, Validation(count, folds, plain, tuned, (low, high))


def _refuse_inverted(samples: Sequence[Sample]) -> None:
    """The best fit to such truths calls everything foreground, and seems to gain a great deal."""
    true, found, shared = sum(each.counts.sum(axis=1) for each in samples)  # type: ignore[misc]
    background = sum(each.pixels for each in samples) - true
    if true and background and (found - shared) / background - shared / true > _CLEAR_DIFFERENCE:
        raise InvertedTruthError(
            "the members mark what the truths call background: one or the other is inverted"
        )


def _gather(labelled: Cases, names: Sequence[str] | None) -> tuple[list[Sample], Kind]:
    """A sample of each case, and the kind of them all."""
    try:
        samples, kinds = _sample_each(labelled, names)
    except CaseError as error:
        is_doubt = labelled.may_be_in_doubt and isinstance(error.cause, AmbiguousError)
        if labelled.meaning or not is_doubt:
            raise
        kinds = set(Kind)
    # A case of label maps or probabilities can look binary, or be in doubt, by chance.
    if Kind.LABELS in kinds and len(kinds) > 1 and not labelled.meaning:
        labelled.survey()
        return _gather(labelled, names)
    others = kinds - {Kind.BINARY}
    if len(others) > 1:
        raise InputError(
            "some cases are label maps and others probabilities; give ", Option("kind")
        )
    if others == {Kind.LABELS} and Kind.BINARY in kinds:
        labelled.kind = "labels"
        return _gather(labelled, names)
    content = others.pop() if others else Kind.BINARY
    for k, each in enumerate(samples):
        members = each.features.members[: feature_counts(content)[1]]
        samples[k] = each._replace(features=each.features._replace(members=members))
    return samples, content


def _sample_each(labelled: Cases, names: Sequence[str] | None) -> tuple[list[Sample], set[Kind]]:
    """Of thousands of cases, evenly spaced ones. Together the samples stay about one size."""
    samples: list[Sample] = []
    kinds: set[Kind] = set()
    spacing = 1
    for number, case in enumerate(labelled.read()):
        members = len(case.voters.members)
        if names is not None:
            check_names(names, members)
        kinds.add(case.voters.kind)
        if number % spacing:
            continue
        shared, of_member = feature_counts(Kind.PROBABILITIES)
        room = 1 << len(samples).bit_length()
        affordable = _KEPT_VALUES // (shared + of_member * members) // room
        size = max(min(affordable, _PIXELS_PER_CASE), _LEAST_PIXELS_PER_CASE)
        if len(samples) == room // 2:
            for k, each in enumerate(samples):
                samples[k] = each.thinned(size)
        samples.append(sample(case, size))
        if len(samples) == _MOST_CASES:
            samples, spacing = samples[::2], 2 * spacing
    if len(samples) < 2:
        raise InputError(f"cross-validation needs at least 2 cases, got {len(samples)}")
    return samples, kinds
