"""Fits, cross-validates and chooses."""

import contextlib
import itertools
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import ArrayLike

from topovote._blas import serial_blas
from topovote._kinds import Kind
from topovote._members import Array, Masks
from topovote._runtime import thread_count
from topovote.metrics._inputs import Ignore
from topovote.metrics.intervals import paired_bootstrap
from topovote.tuning.candidates import Fits, fit, list_candidates, settings
from topovote.tuning.cases import Cases, common_content
from topovote.tuning.reading import Content
from topovote.tuning.recipe import Recipe, Validation, check_names
from topovote.tuning.sampling import Sample, sample
from topovote.tuning.selection import LEAST_GAIN, PLAIN, choose
from topovote.tuning.trials import score_case

_FOLDS = 5
_CLEAR_DIFFERENCE = 0.1
_FITS_AT_ONCE = 4
_FITTED_PIXELS = 60_000
_SCORED_PIXELS = 1_000_000
_MAX_VOTES = 1 << 23


def tune(
    cases: Iterable[Masks],
    truths: Iterable[ArrayLike],
    *,
    names: Sequence[str] | None = None,
    ignore: Ignore = None,
    kind: Kind | None = None,
    class_axis: int | None = None,
    threads: int | None = None,
) -> Recipe:
    """The calibration, weights, method and cutoff with the best mean Jaccard index per case.

    The recipe's `gain` is cross-validated. Where nothing beats the arithmetic vote, the recipe is
    that vote.

    Parameters
    ----------
    cases
        For each of two or more cases, the members as the votes take them, always in one order.
        Cases may differ in shape. They are gone through twice, one at a time, so a sequence may
        load them on demand; those of an iterator are kept in temporary files meanwhile.
    truths
        One mask or label map per case. Masked pixels of a masked array do not count.
    names
        What the members are called. The recipe then refuses members of other names.
    ignore
        A value of the truths, or a list of them, whose pixels do not count.
    kind, class_axis, threads
        As for `arithmetic_vote`.
    """
    with contextlib.ExitStack() as cleanup:
        labelled = Cases(cases, truths, class_axis, ignore, threads, cleanup)
        samples, content = _gather(labelled, kind, names)
        kind = "labels" if content == "labels" else kind
        if content in ("binary", "probabilities"):
            _refuse_inverted(samples)
        count, members = len(samples), len(samples[0].votes)
        folds = min(_FOLDS, count)
        fold_of = np.arange(count) % folds
        fits = _fit_without_folds(samples, fold_of, content, thread_count(threads))
        candidates = list_candidates(content, members)
        size = _affordable(int(np.clip(_SCORED_PIXELS // count, 2000, 30_000)), samples[0])
        scored = []
        for number, case in enumerate(labelled.read(kind)):
            own = [fits[frozenset((number % folds, fold))] for fold in range(folds)]
            scored.append(score_case(case, candidates, own, size))
    if len(scored) != count:
        raise ValueError(f"cases gave {count} cases at first, and {len(scored)} the second time")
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
        content=content,
        kind=kind,
        class_axis=None if class_axis is None else int(class_axis),
        method=candidates[place].method,
        options=options,
        calibration=calibration,
        validation=Validation(count, folds, scores[0], scores[1], (scores[2], scores[3])),
    )


def _fit_without_folds(
    samples: Sequence[Sample], fold_of: Array, content: Content, threads: int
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
            raise ValueError(
                "the members mark what the truths call background: one or the other is inverted"
            )


def _affordable(pixels: int, like: Sample) -> int:
    return min(pixels, _MAX_VOTES // int(np.prod(like.votes.shape[:-1])))


def _gather(
    labelled: Cases, kind: Kind | None, names: Sequence[str] | None
) -> tuple[list[Sample], Content]:
    """A sample of each case. Together they stay about one size, however many cases come."""
    samples: list[Sample] = []
    contents: list[Content] = []
    for case in labelled.read(kind):
        members = case.ensemble.members
        if names is not None:
            check_names(names, len(members))
        total = min(_FITTED_PIXELS, _MAX_VOTES // (len(members) * (members.classes or 1)))
        samples.append(sample(case, total // max(len(samples), 2))[0])
        contents.append(case.ensemble.meaning.kind)
        if len(samples).bit_count() == 1:
            samples = [each.thinned(2 * total // len(samples)) for each in samples]
    if len(samples) < 2:
        raise ValueError(f"cross-validation needs at least 2 cases, got {len(samples)}")
    content = common_content(contents)
    if content == "labels" and "binary" in contents:
        return _gather(labelled, "labels", names)
    return [each.thinned(total // len(samples)) for each in samples], content
