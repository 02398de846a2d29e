"""Fits, cross-validates and chooses."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import ArrayLike

from topovote._blas import serial_blas
from topovote._docstrings import VOTE_PARAMETERS, documented_with
from topovote._errors import AmbiguousError, InputError, Option
from topovote._inputs.kinds import Kind, KindName
from topovote._inputs.members import Array, Masks
from topovote._inputs.truth import Ignore
from topovote._runtime import thread_count
from topovote._tuning.candidates import Fits, fit, list_candidates, settings
from topovote._tuning.cases import CaseError, Cases
from topovote._tuning.fields import Validation, check_names
from topovote._tuning.recipe import Recipe
from topovote._tuning.sampling import Sample, sample
from topovote._tuning.selection import LEAST_GAIN, PLAIN, choose
from topovote._tuning.trials import score_case
from topovote.metrics._intervals import paired_bootstrap

_FOLDS = 5
_CLEAR_DIFFERENCE = 0.1
_FITS_AT_ONCE = 4
_FITTED_PIXELS = 60_000
_SCORED_PIXELS = 1_000_000
_MAX_VOTES = 1 << 23

_PARAMETERS = VOTE_PARAMETERS | {
    "cases": """iterable
        For each of two or more cases, the members as the votes take them, always in one order.
        Cases may differ in shape. They are gone through twice, one at a time, so a sequence may
        load them on demand. Those of an iterator are kept in temporary files meanwhile.""",
    "truths": """iterable of array_like
        One mask or label map per case. The masked pixels of a masked array do not count.""",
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
    names: Sequence[str] | None = None,
    ignore: Ignore = None,
    kind: KindName | None = None,
    class_axis: int | None = None,
    threads: int | None = None,
) -> Recipe:
    """Fit the calibration, weights, method and cutoff with the best mean Jaccard index per case.

    Parameters
    ----------
    $parameters

    Returns
    -------
    Recipe
        Call it on the members of a new case. Its ``gain`` is cross-validated, and where nothing
        beats the arithmetic vote, it is that vote.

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
    with contextlib.ExitStack() as cleanup:
        labelled = Cases(cases, truths, kind, class_axis, ignore, threads, cleanup)
        samples, content = _gather(labelled, names)
        labelled.kind = "labels" if content is Kind.LABELS else labelled.kind
        if content in ("binary", "probabilities"):
            _refuse_inverted(samples)
        count, members = len(samples), len(samples[0].votes)
        folds = min(_FOLDS, count)
        fold_of = np.arange(count) % folds
        fits = _fit_without_folds(samples, fold_of, content, thread_count(threads))
        candidates = list_candidates(content, members)
        size = _affordable(int(np.clip(_SCORED_PIXELS // count, 2000, 30_000)), samples[0])
        scored = []
        for number, case in enumerate(labelled.read()):
            own = [fits[frozenset((number % folds, fold))] for fold in range(folds)]
            scored.append(score_case(case, candidates, own, size))
    if len(scored) != count:
        raise InputError(f"cases gave {count} cases at first, and {len(scored)} the second time")
    unfitted, fitted = map(np.array, zip(*scored, strict=True))

    plain, tuned = unfitted[:, *PLAIN], np.empty(count)
    for fold in range(folds):
        # No fit behind this table has seen the fold, or the case that it is scored on.
        table, held_out = np.hstack([unfitted, fitted[:, fold]]), fold_of == fold
        tuned[held_out] = table[held_out, *choose(table[~held_out], candidates)]
    place, cutoff = choose(np.hstack([unfitted, fitted[np.arange(count), fold_of]]), candidates)
    if (place, cutoff) == PLAIN or np.mean(tuned - plain) <= LEAST_GAIN:
        (place, cutoff), tuned = PLAIN, plain
    gain = paired_bootstrap(tuned, plain)
    scores = [round(float(x), 6) for x in (plain.mean(), tuned.mean(), gain.low, gain.high)]
    options, calibration = settings(candidates[place], cutoff, fits[frozenset()])
    return Recipe(
        members=members,
        names=None if names is None else tuple(names),
        content=content.value,
        kind=labelled.kind,
        class_axis=None if labelled.class_axis is None else int(labelled.class_axis),
        method=candidates[place].vote.method.name,
        options=options,
        calibration=calibration,
        validation=Validation(count, folds, scores[0], scores[1], (scores[2], scores[3])),
    )


def _fit_without_folds(
    samples: Sequence[Sample], fold_of: Array, content: Kind, threads: int
) -> dict[frozenset[int], Fits]:
    """A fit for each way to leave out at most two folds.

    Of two folds, nothing would be left. The one case to choose on is then scored without a fit.
    """
    folds = range(fold_of.max() + 1)
    omitted = [frozenset(each) for n in range(3) for each in itertools.combinations(folds, n)]

    def fit_rest(without: frozenset[int]) -> Fits:
        rest = [each for each, fold in zip(samples, fold_of, strict=True) if fold not in without]
        return fit(rest, content) if rest else Fits()

    with serial_blas(), ThreadPoolExecutor(min(threads, _FITS_AT_ONCE)) as pool:
        return dict(zip(omitted, pool.map(fit_rest, omitted), strict=True))


def _refuse_inverted(samples: Sequence[Sample]) -> None:
    """The best fit to such truths calls everything foreground, and seems to gain a great deal."""
    sides = np.hstack([each.weights * [each.truth, ~each.truth] for each in samples])
    if sides.any(axis=1).all():
        votes = np.hstack([each.votes for each in samples])
        inside, outside = np.einsum("sp,kp->sk", sides / sides.sum(axis=1, keepdims=True), votes)
        if np.mean(outside - inside) > _CLEAR_DIFFERENCE > np.max(inside - outside):
            raise InvertedTruthError(
                "the members mark what the truths call background: one or the other is inverted"
            )


def _affordable(pixels: int, like: Sample) -> int:
    return min(pixels, _MAX_VOTES // int(np.prod(like.votes.shape[:-1])))


def _gather(labelled: Cases, names: Sequence[str] | None) -> tuple[list[Sample], Kind]:
    """A sample of each case, and the kind of them all."""
    try:
        samples, kinds = _sample_each(labelled, names)
    except CaseError as error:
        if labelled.meaning or not isinstance(error.cause, AmbiguousError):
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
    return samples, others.pop() if others else Kind.BINARY


def _sample_each(labelled: Cases, names: Sequence[str] | None) -> tuple[list[Sample], set[Kind]]:
    """Together the samples stay about one size, however many cases come."""
    samples: list[Sample] = []
    kinds: set[Kind] = set()
    for case in labelled.read():
        members = case.voters.members
        if names is not None:
            check_names(names, len(members))
        total = min(_FITTED_PIXELS, _MAX_VOTES // (len(members) * (members.classes or 1)))
        samples.append(sample(case, total // max(len(samples), 2))[0])
        kinds.add(case.voters.kind)
        if len(samples).bit_count() == 1:
            samples = [each.thinned(2 * total // len(samples)) for each in samples]
    if len(samples) < 2:
        raise InputError(f"cross-validation needs at least 2 cases, got {len(samples)}")
    return [each.thinned(total // len(samples)) for each in samples], kinds
