"""Maps of how the members' votes are spread: their uncertainty, and each label's share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from topovote._core import quality as core
from topovote._docstrings import documented
from topovote._errors import InputError, Option
from topovote._fusion import patterns
from topovote._fusion.batches import Gives, on_masks
from topovote._fusion.method import Engine, Vote
from topovote._fusion.patterns import Histogram
from topovote._fusion.run import given_vote, on_engine
from topovote._fusion.staple import labels_in
from topovote._fusion.table import ARITHMETIC
from topovote._fusion.voters import Product, Voters
from topovote._inputs.kinds import Kind, KindName
from topovote._inputs.members import AnyArray, Array, Masks
from topovote._inputs.numbers import is_integer, must_be

MeasureName: TypeAlias = Literal["entropy", "mutual_information", "variance"]
MEASURES: tuple[MeasureName, ...] = get_args(MeasureName)


@documented
@on_masks(Gives.IMAGE)
def uncertainty(
    masks: Masks,
    *,
    measure: MeasureName = "entropy",
    out: AnyArray | None = None,
    kind: KindName | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
    keepdims: bool = False,
    weights: ArrayLike | None = None,
    abstain: float | None = None,
    threads: int | None = None,
) -> AnyArray:
    """Map how unsure the members are of each pixel.

    Each member gives each class a probability, which in a hard mask is 0 or 1. The entropy is that
    of their mean. The mutual information is what is left of it without the members' mean own
    entropy, so it shows only where they differ. The variance is that of the members' probability of
    the foreground; of several classes, it is half the sum of theirs, the background's included.

    $lazy

    Parameters
    ----------
    $parameters

    Returns
    -------
    ndarray
        The map, as float32. Entropy and mutual information are in bits.

    Raises
    ------
    $refusal

    Examples
    --------
    $example
    >>> tv.uncertainty(masks).round(2)
    array([[1.  , 0.81, 1.  , 0.81]], dtype=float32)
    """
    vote = given_vote(ARITHMETIC, locals())
    reading: dict[str, Any] = {"kind": kind, "class_axis": class_axis, "abstain": abstain}
    return map_of(checked_measure(measure), vote, masks, out=out, threads=threads, **reading)


@documented
@on_masks(Gives.LABEL_LAYERS)
def label_shares(
    masks: Masks,
    labels: Sequence[int] | None = None,
    *,
    kind: KindName | None = None,
    weights: ArrayLike | None = None,
    abstain: float | None = None,
    batch_axis: int | None = None,
    threads: int | None = None,
) -> tuple[AnyArray, AnyArray]:
    """Map the share of the members that give each pixel each label.

    $lazy
    Without `labels`, such members are first read once to find them.

    Parameters
    ----------
    $parameters

    Returns
    -------
    labels : ndarray
        The label of each map.
    shares : ndarray
        The maps, as float32 ``(labels, *shape)``.

    Raises
    ------
    $refusal

    Examples
    --------
    >>> import topovote as tv
    >>> labels, shares = tv.label_shares([[[0, 2, 7]], [[0, 2, 2]]], kind="labels")
    >>> labels
    array([0, 2, 7])
    >>> shares[1]
    array([[0. , 1. , 0.5]], dtype=float32)
    """
    work = partial(_shares, None if labels is None else _checked_labels(labels))
    return on_engine(
        work, given_vote(ARITHMETIC, locals()), masks, kind, None, threads, abstain=abstain
    )


def checked_measure(measure: Any, name: str = "measure") -> MeasureName:
    if not isinstance(measure, str) or measure not in MEASURES:
        raise must_be(name, f"one of {', '.join(MEASURES)}", measure)
    return measure


def _checked_labels(labels: Any) -> list[int]:
    listed = list(labels) if np.iterable(labels) else []
    if not listed or not all(map(is_integer, listed)) or len(set(listed)) < len(listed):
        raise must_be("labels", "a list of distinct whole numbers", labels)
    ends = int(min(listed)), int(max(listed))
    if not (-(2**63) <= ends[0] <= ends[1] < 2**63 or 0 <= ends[0] <= ends[1] < 2**64):
        raise must_be("labels", "numbers that fit one integer dtype", labels)
    return [int(label) for label in listed]


def map_of(
    measure: MeasureName, vote: Vote, masks: Masks, is_one_class: bool = False, **reading: Any
) -> Array:
    """If the masks are the probabilities of one class of several, it is that class's part."""

    def work(engine: Engine) -> Array:
        paint = partial(_paint_uncertainty, measure, is_one_class)
        image: Array = engine.paint(paint, ["uncertainty"])["uncertainty"]
        return image

    return on_engine(work, vote, masks, **reading)


def _paint_uncertainty(
    measure: str, is_one_class: bool, voters: Voters, _: None, targets: Mapping[Product, Array]
) -> None:
    how, target = getattr(core.Uncertainty, measure), targets["uncertainty"]
    core.uncertainty(voters.core, voters.members.weights, how, is_one_class, target, voters.threads)


def _shares(labels: list[int] | None, engine: Engine) -> tuple[Array, Array]:
    if engine.outline.kind.is_soft:
        raise InputError(
            f"{engine.outline.kind.description} hold no labels to share out; their mean is the "
            "arithmetic vote with ",
            Option("output", "probability"),
        )
    if labels is None:
        labels = engine.tell(patterns.fit(engine, _labels_held), lambda _, held: held, None)
    painted = engine.paint(partial(_paint_shares, labels), ["shares"], layers=len(labels))
    return np.array(labels, np.uint64 if max(labels) >= 2**63 else np.int64), painted["shares"]


def _labels_held(voters: Voters, histogram: Histogram) -> list[int]:
    held = labels_in(histogram).astype(voters.decision.row_dtype).tolist()
    if voters.kind is Kind.BINARY:
        held = [label * voters.decision.mask_on for label in held]
    return sorted({0, *held})


def _paint_shares(
    labels: Sequence[int], voters: Voters, _: None, targets: Mapping[Product, Array]
) -> None:
    decision, target = voters.decision, targets["shares"]
    if voters.kind is Kind.BINARY:
        bits = [{0: 0, decision.mask_on: 1}.get(label) for label in labels]
    else:
        limits = np.iinfo(decision.row_dtype)
        fits = range(limits.min, limits.max + 1)
        bits = [label % 2**limits.bits if label in fits else None for label in labels]
    core.label_shares(voters.core, voters.members.weights, bits, target, voters.threads)
