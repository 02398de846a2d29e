"""The public votes."""

from __future__ import annotations

from collections.abc import Sequence

from numpy.typing import ArrayLike

from topovote._docstrings import documented
from topovote._fusion.batches import Gives, on_masks
from topovote._fusion.options import (
    DEFAULT_ALPHA,
    DEFAULT_CUTOFF,
    DEFAULT_PATCH_RADIUS,
    DEFAULT_POWER,
    DEFAULT_RAMP,
    DEFAULT_RECONSIDER,
    DEFAULT_SEARCH_RADIUS,
    DEFAULT_TIES,
    DEFAULT_TOLERANCE,
    Distance,
    Output,
    Radius,
    Ramp,
    Regions,
    Ties,
)
from topovote._fusion.run import run_public
from topovote._fusion.table import (
    ARITHMETIC,
    CONSENSUS,
    HYBRID,
    JOINT,
    SIMPLE,
    STAPLE,
    TOPOLOGICAL,
    WEIGHTED,
)
from topovote._inputs.kinds import KindName
from topovote._inputs.members import AnyArray, Masks
from topovote._inputs.numbers import Spacing


@documented
@on_masks(Gives.IMAGE)
def consensus_vote(
    masks: Masks,
    *,
    ties: Ties = DEFAULT_TIES,
    output: Output = "mask",
    out: AnyArray | None = None,
    kind: KindName | None = None,
    abstain: float | None = None,
    class_axis: int | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
    keepdims: bool = False,
    weights: ArrayLike | None = None,
    threads: int | None = None,
) -> AnyArray:
    """Find the mask that agrees best with the members.

    Members that agree with the others get more weight. Each label is then cut from their mean at
    the level that gives the highest mean Jaccard index to the members, with a preference for one
    half. Every pixel gets a label that some member gives it.

    For binary masks and probabilities, the probability is at least 0.5 just where the mask is set.
    Per-class probabilities give their weighted mean, whose argmax may differ from the mask.
    $lazy

    With ``kind="instances"`` ids are arbitrary, and the vote is on objects, in memory. The fused
    objects are numbered from 1, in the members' dtype or a wider one if they are too many. The
    probability is then each object's `object_support`, and 0 outside the objects.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $fused

    Raises
    ------
    $refusal

    See Also
    --------
    arithmetic_vote : The plain mean, cut at one half.
    topological_vote : The member that agrees best with the others.

    Examples
    --------
    $example
    >>> tv.consensus_vote(masks)
    array([[1, 1, 1, 0]])
    """
    return run_public(CONSENSUS, locals())


@documented
@on_masks(Gives.IMAGE)
def arithmetic_vote(
    masks: Masks,
    *,
    ties: Ties = DEFAULT_TIES,
    output: Output = "mask",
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
    """Fuse masks by their mean, or label maps by their plurality.

    By default a tie goes to the foreground, or to the higher label.
    $lazy

    Parameters
    ----------
    $parameters

    Returns
    -------
    $fused

    Raises
    ------
    $refusal

    See Also
    --------
    hybrid_vote : The same vote, without the members that disagree with the others.

    Examples
    --------
    $example
    >>> tv.arithmetic_vote(masks)
    array([[1, 1, 1, 0]])
    """
    return run_public(ARITHMETIC, locals())


@documented
@on_masks(Gives.IMAGE)
def topological_vote(
    masks: Masks,
    radius: Radius = None,
    *,
    distance: Distance = "jaccard",
    ramp: Ramp = DEFAULT_RAMP,
    hard: bool = False,
    regions: Regions = None,
    spacing: Spacing = None,
    output: Output = "mask",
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
    """Take the value of the member that agrees best with all the others.

    $scores
    Scores within 1e-9 are equal. The larger foreground then wins, then with a radius the larger
    value at the pixel, and last the earlier member.
    $lazy

    Parameters
    ----------
    $parameters

    Returns
    -------
    $fused

    Raises
    ------
    $refusal

    See Also
    --------
    winner : Which member was taken.

    References
    ----------
    $paper

    Examples
    --------
    $example
    >>> tv.topological_vote(masks)
    array([[1, 1, 1, 0]])
    """
    return run_public(TOPOLOGICAL, locals())


@documented
@on_masks(Gives.IMAGE)
def hybrid_vote(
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
    ties: Ties = DEFAULT_TIES,
    output: Output = "mask",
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
    """Drop the members that disagree with the others, and take the mean of the rest.

    $scores
    The members that remain are fused as in `arithmetic_vote`: by their mean, or for label maps by
    their plurality, in which a tie goes to the higher label.
    $lazy

    Parameters
    ----------
    $parameters

    Returns
    -------
    $fused

    Raises
    ------
    $refusal

    See Also
    --------
    kept : Which members voted.
    agreement : Their scores.

    References
    ----------
    $paper

    Examples
    --------
    $example
    >>> tv.hybrid_vote(masks)
    array([[1, 1, 1, 0]])
    >>> tv.hybrid_vote(masks, output="probability").round(2)
    array([[0.67, 1.  , 0.67, 0.  ]], dtype=float32)
    """
    return run_public(HYBRID, locals())


@documented
@on_masks(Gives.IMAGE)
def weighted_vote(
    masks: Masks,
    radius: Radius = None,
    *,
    power: float = DEFAULT_POWER,
    distance: Distance = "jaccard",
    ramp: Ramp = DEFAULT_RAMP,
    hard: bool = False,
    regions: Regions = None,
    spacing: Spacing = None,
    ties: Ties = DEFAULT_TIES,
    output: Output = "mask",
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
    """Take the mean of the members, each weighted by how well it agrees with the others.

    $scores
    $lazy

    Parameters
    ----------
    $parameters

    Returns
    -------
    $fused

    Raises
    ------
    $refusal

    See Also
    --------
    agreement : The scores.

    Examples
    --------
    $example
    >>> tv.weighted_vote(masks, output="probability").round(2)
    array([[0.65, 0.93, 0.65, 0.07]], dtype=float32)
    """
    return run_public(WEIGHTED, locals())


@documented
@on_masks(Gives.IMAGE)
def staple(
    masks: Masks,
    *,
    tolerance: float = DEFAULT_TOLERANCE,
    max_iterations: int | None = None,
    ties: Ties = DEFAULT_TIES,
    output: Output = "mask",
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
    """Estimate the most probable truth, together with how reliable each member is.

    Probabilities are thresholded at `cutoff` first, and per-class probabilities give their argmax.
    Weights are powers of the members' likelihoods. A pixel on which all members agree keeps its
    label, and a tie goes to the higher label.
    $lazy

    Parameters
    ----------
    $parameters

    Returns
    -------
    $fused

    Raises
    ------
    $refusal

    See Also
    --------
    staple_rates : The estimated sensitivity and specificity.

    References
    ----------
    $staple_paper

    Examples
    --------
    $example
    >>> tv.staple(masks)
    array([[1, 1, 1, 0]])
    """
    return run_public(STAPLE, locals())


@documented
@on_masks(Gives.IMAGE)
def simple(
    masks: Masks,
    *,
    alpha: float = DEFAULT_ALPHA,
    reconsider: int = DEFAULT_RECONSIDER,
    ties: Ties = DEFAULT_TIES,
    output: Output = "mask",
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
    """Repeat a majority vote without the members that match it badly.

    Each round weights the members by their Dice score against the last vote, until that no longer
    changes. Probabilities are thresholded at `cutoff` first, and per-class probabilities give their
    argmax.
    $lazy

    Parameters
    ----------
    $parameters

    Returns
    -------
    $fused

    Raises
    ------
    $refusal

    See Also
    --------
    simple_weights : The weights of the last round.

    References
    ----------
    $simple_paper

    Examples
    --------
    $example
    >>> tv.simple(masks)
    array([[1, 1, 1, 0]])
    """
    return run_public(SIMPLE, locals())


@documented
@on_masks(Gives.IMAGE)
def joint_vote(
    masks: Masks,
    images: Masks,
    target: ArrayLike,
    patch_radius: int | Sequence[int] = DEFAULT_PATCH_RADIUS,
    search_radius: int | Sequence[int] = DEFAULT_SEARCH_RADIUS,
    *,
    ties: Ties = DEFAULT_TIES,
    output: Output = "mask",
    out: AnyArray | None = None,
    kind: KindName | None = None,
    abstain: float | None = None,
    batch_axis: int | None = None,
    cutoff: float = DEFAULT_CUTOFF,
    threads: int | None = None,
) -> AnyArray:
    """Fuse registered atlases, trusting each where its image resembles the target.

    This is joint label fusion. Each atlas offers its best matching patch nearby, and atlases that
    make the same errors share one weight. The masks are binary masks or label maps, in memory.
    Only the pixels on which they differ are voted on, and with up to 8 atlases their neighbours
    too. By default a tie goes to the foreground, or to the higher label.

    Parameters
    ----------
    $parameters

    Returns
    -------
    $fused

    Raises
    ------
    $refusal

    References
    ----------
    H. Wang et al., "Multi-atlas segmentation with joint label fusion", IEEE Transactions on
    Pattern Analysis and Machine Intelligence 35(3), 611-623, 2013.

    Examples
    --------
    $atlases
    >>> tv.joint_vote(masks, images, target)
    array([[0, 0, 0, 0, 1, 1, 1, 1, 1, 1]])
    """
    return run_public(JOINT, locals())
