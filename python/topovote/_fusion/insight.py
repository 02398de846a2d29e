"""The public views into a vote: how the members agree, who wins and who is dropped."""

from __future__ import annotations

from functools import partial

from numpy.typing import ArrayLike

from topovote._docstrings import documented
from topovote._fusion.batches import Gives, on_masks
from topovote._fusion.options import (
    DEFAULT_ALPHA,
    DEFAULT_CUTOFF,
    DEFAULT_RAMP,
    DEFAULT_RECONSIDER,
    DEFAULT_TOLERANCE,
    Distance,
    Radius,
    Ramp,
    Regions,
)
from topovote._fusion.run import given_vote, jaccard_matrix, on_engine, run_public
from topovote._fusion.simple import last_shares
from topovote._fusion.staple import StapleRates, rates
from topovote._fusion.table import (
    ARITHMETIC,
    CONSENSUS,
    HYBRID,
    SIMPLE,
    STAPLE,
    TOPOLOGICAL,
    WEIGHTED,
)
from topovote._inputs.kinds import KindName
from topovote._inputs.members import AnyArray, Masks, is_chunked
from topovote._inputs.numbers import Spacing


@documented
@on_masks(Gives.TABLE)
def pairwise_jaccard(
    masks: Masks,
    *,
    ramp: Ramp = DEFAULT_RAMP,
    hard: bool = False,
    kind: KindName | None = None,
    abstain: float | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
    cutoff: float = DEFAULT_CUTOFF,
    threads: int | None = None,
) -> AnyArray:
    """Compare each member with each other over the whole image.

    $lazy

    Parameters
    ----------
    $parameters

    Returns
    -------
    ndarray
        The ``(n, n)`` matrix of Jaccard indices, in which empty against empty is 1. It is NaN
        for two members that speak at no common pixel.

    Raises
    ------
    $refusal

    Examples
    --------
    $example
    >>> tv.pairwise_jaccard(masks)[0].round(2)
    array([1.  , 0.67, 0.33, 0.  ])
    """
    return jaccard_matrix(
        given_vote(WEIGHTED, locals()), masks, kind, class_axis, threads, abstain=abstain
    )


@documented
@on_masks(Gives.LAYERS)
def agreement(
    masks: Masks,
    radius: Radius = None,
    *,
    distance: Distance = "jaccard",
    ramp: Ramp = DEFAULT_RAMP,
    hard: bool = False,
    regions: Regions = None,
    spacing: Spacing = None,
    kind: KindName | None = None,
    abstain: float | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
    keepdims: bool = False,
    weights: ArrayLike | None = None,
    cutoff: float = DEFAULT_CUTOFF,
    threads: int | None = None,
) -> AnyArray:
    """Score each member by how well it agrees with all the others.

    $scores
    $lazy

    Parameters
    ----------
    $parameters

    Returns
    -------
    ndarray
        The scores: float64 ``(n,)``, or float32 ``(n, *shape)`` with a radius or regions. A member
        of weight 0 scores 0.

    Raises
    ------
    $refusal

    References
    ----------
    $paper

    Examples
    --------
    $example
    >>> tv.agreement(masks).round(2)
    array([2.  , 2.33, 2.  , 1.  ])
    """
    return run_public(WEIGHTED, locals(), "scores")


@documented
@on_masks(Gives.IMAGE)
def winner(
    masks: Masks,
    radius: Radius = None,
    *,
    distance: Distance = "jaccard",
    ramp: Ramp = DEFAULT_RAMP,
    hard: bool = False,
    regions: Regions = None,
    spacing: Spacing = None,
    kind: KindName | None = None,
    abstain: float | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
    keepdims: bool = False,
    weights: ArrayLike | None = None,
    cutoff: float = DEFAULT_CUTOFF,
    threads: int | None = None,
) -> int | AnyArray:
    """Find the member that `topological_vote` takes.

    $lazy

    Parameters
    ----------
    $parameters

    Returns
    -------
    int or ndarray
        Its index, or with a radius or regions an int16 map of indices. It is -1 where all abstain.

    Raises
    ------
    $refusal

    Examples
    --------
    $example
    >>> tv.winner(masks)
    1
    """
    winners = run_public(TOPOLOGICAL, locals(), "winner")
    return winners if winners.ndim or is_chunked(winners) else int(winners)


@documented
@on_masks(Gives.LAYERS)
def kept(
    masks: Masks,
    radius: Radius = None,
    *,
    threshold: float | None = None,
    n_select: int | None = None,
    distance: Distance = "jaccard",
    ramp: Ramp = DEFAULT_RAMP,
    hard: bool = False,
    regions: Regions = None,
    spacing: Spacing = None,
    kind: KindName | None = None,
    abstain: float | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
    keepdims: bool = False,
    weights: ArrayLike | None = None,
    cutoff: float = DEFAULT_CUTOFF,
    threads: int | None = None,
) -> AnyArray:
    """Tell which members take part in `hybrid_vote`.

    $lazy

    Parameters
    ----------
    $parameters

    Returns
    -------
    ndarray
        True for a member that votes: ``(n,)``, or ``(n, *shape)`` with a radius or regions.

    Raises
    ------
    $refusal

    Examples
    --------
    $example
    >>> tv.kept(masks)
    array([ True,  True,  True, False])
    """
    return run_public(HYBRID, locals(), "kept")


@documented
@on_masks(Gives.IMAGE)
def disagreement(
    masks: Masks,
    *,
    out: AnyArray | None = None,
    kind: KindName | None = None,
    abstain: float | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
    keepdims: bool = False,
    weights: ArrayLike | None = None,
    cutoff: float = DEFAULT_CUTOFF,
    threads: int | None = None,
) -> AnyArray:
    """Map how much the members disagree.

    $lazy

    Parameters
    ----------
    $parameters

    Returns
    -------
    ndarray
        At each pixel, as float32, the share of the members whose own label is not the plurality's.

    Raises
    ------
    $refusal

    Examples
    --------
    $example
    >>> tv.disagreement(masks)
    array([[0.5 , 0.25, 0.5 , 0.25]], dtype=float32)
    """
    return run_public(ARITHMETIC, locals(), "disagreement")


@documented
@on_masks(Gives.RECORD)
def staple_rates(
    masks: Masks,
    *,
    tolerance: float = DEFAULT_TOLERANCE,
    max_iterations: int | None = None,
    kind: KindName | None = None,
    abstain: float | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
    weights: ArrayLike | None = None,
    cutoff: float = DEFAULT_CUTOFF,
    threads: int | None = None,
) -> StapleRates:
    """Estimate each member's sensitivity, specificity and confusion matrix, as `staple` does.

    Parameters
    ----------
    $parameters

    Returns
    -------
    StapleRates
        The rates. They are computed at once, also for Dask and zarr arrays.

    Raises
    ------
    $refusal

    References
    ----------
    $staple_paper

    Examples
    --------
    $example
    >>> tv.staple_rates(masks).sensitivity.round(2)
    array([0.67, 1.  , 0.67, 0.  ])
    """
    vote = given_vote(STAPLE, locals())
    return on_engine(
        partial(rates, vote=vote), vote, masks, kind, class_axis, threads, abstain=abstain
    )


@documented
@on_masks(Gives.TABLE)
def simple_weights(
    masks: Masks,
    *,
    alpha: float = DEFAULT_ALPHA,
    reconsider: int = DEFAULT_RECONSIDER,
    kind: KindName | None = None,
    abstain: float | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
    weights: ArrayLike | None = None,
    cutoff: float = DEFAULT_CUTOFF,
    threads: int | None = None,
) -> AnyArray:
    """Give each member's share of the last round of `simple`.

    Parameters
    ----------
    $parameters

    Returns
    -------
    ndarray
        The n shares, which sum to 1. A member that was dropped has 0.

    Raises
    ------
    $refusal

    References
    ----------
    $simple_paper

    Examples
    --------
    $example
    >>> tv.simple_weights(masks).round(2)
    array([0.31, 0.38, 0.31, 0.  ])
    """
    vote = given_vote(SIMPLE, locals())
    return on_engine(
        partial(last_shares, vote=vote), vote, masks, kind, class_axis, threads, abstain=abstain
    )


@documented
@on_masks(Gives.RECORD)
def object_support(
    masks: Masks,
    *,
    abstain: float | None = None,
    batch_axis: int | None = None,
    weights: ArrayLike | None = None,
    threads: int | None = None,
) -> AnyArray:
    """Tell how many of the members drew each object of a consensus of instance masks.

    A member that misses an object, or merges it with another, does not support it.

    Parameters
    ----------
    $parameters

    Returns
    -------
    ndarray
        Entry i is the share of the members' weight behind the object with id ``i + 1`` in
        ``consensus_vote(masks, kind="instances")``.

    Raises
    ------
    $refusal

    Examples
    --------
    >>> import topovote as tv
    >>> tv.object_support([[[5, 5, 0, 2]], [[9, 9, 0, 0]]])
    array([1. , 0.5])
    """
    return run_public(CONSENSUS, locals() | {"kind": "instances"}, "support")
