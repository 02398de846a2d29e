"""The voting methods of "Topological Voting Method for Image Segmentation"."""

from numpy.typing import ArrayLike

from topovote._kinds import Kind
from topovote._members import Array, Masks
from topovote.fusion.options import (
    BEST,
    DEFAULT_CUTOFF,
    DEFAULT_RAMP,
    Distance,
    Output,
    Radius,
    Ramp,
    Reading,
    Regions,
    Scoring,
    Spacing,
    hybrid_rule,
    power_rule,
    product_of,
)
from topovote.methods.engines import count, elect


def arithmetic_vote(
    masks: Masks,
    *,
    output: Output = "mask",
    out: Array | None = None,
    kind: Kind | None = None,
    class_axis: int | None = None,
    weights: ArrayLike | None = None,
    cutoff: float = DEFAULT_CUTOFF,
    threads: int | None = None,
) -> Array:
    """The mean of the members, or for label maps the plurality; a tie goes to the higher label.

    Parameters
    ----------
    masks
        An array ``(n, *shape)`` or a sequence of n arrays, 2D or 3D. They are not copied.
        Dask or zarr arrays are read a chunk at a time, and the result is then a lazy Dask array.
    output
        ``"mask"``, or ``"probability"``: the mean, or for label maps the winning label's share.
    out
        An array of the result's shape and dtype to write to.
    kind
        ``"binary"``, ``"labels"`` or ``"probabilities"``. By default bool is binary, integers are
        labels, and floats in [0, 1] are probabilities.
    class_axis
        For per-class probabilities, the axis of one member that runs over the classes.
    weights
        One prior weight per member. Weight 0 removes a member.
    cutoff
        A mean of at least this is foreground.
    threads
        By default, as many as the process may use.

    Returns
    -------
    An array of the image's shape: bool for bool masks and probabilities, else an integer dtype.

    Examples
    --------
    >>> arithmetic_vote([[[1, 2]], [[1, 2]], [[0, 3]]])
    array([[1, 2]])
    """
    reading = Reading(kind, class_axis, weights, cutoff, threads)
    return count(masks, reading, product_of(output), out)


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
    out: Array | None = None,
    kind: Kind | None = None,
    class_axis: int | None = None,
    weights: ArrayLike | None = None,
    cutoff: float = DEFAULT_CUTOFF,
    threads: int | None = None,
) -> Array:
    """The value of the member that agrees best with all the others.

    Member k scores ``sum_i J(mask_i, mask_k)``, where J is the Jaccard index, and empty against
    empty is 1. Scores within 1e-9 are equal; then the larger foreground area wins, then the larger
    value at the pixel (with a radius), then the earlier member.

    Parameters
    ----------
    radius
        None scores the whole image. An integer, or one per axis, scores the box round each pixel.
    distance
        ``"jaccard"``, ``"dice"``, ``"accuracy"`` or ``"euclidean"``. For the whole image also
        ``"hausdorff"``, or a function of two members.
    ramp
        Probabilities are scored as ``clip((p - low) / (high - low), 0, 1)``. None scores them as
        they are. The result is always made from the originals.
    hard
        Score the thresholded masks instead.
    regions
        Vote once per value of this label image, or with ``"objects"`` once per connected component
        of the members' union.
    spacing
        The pixel size, for ``"hausdorff"``.

    The other parameters and the result are those of `arithmetic_vote`.
    """
    reading = Reading(kind, class_axis, weights, cutoff, threads)
    scoring = Scoring(radius, distance, ramp, hard, regions, spacing)
    return elect(masks, reading, scoring, BEST, product_of(output), out)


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
    output: Output = "mask",
    out: Array | None = None,
    kind: Kind | None = None,
    class_axis: int | None = None,
    weights: ArrayLike | None = None,
    cutoff: float = DEFAULT_CUTOFF,
    threads: int | None = None,
) -> Array:
    """The arithmetic vote of the members that agree well enough with the others.

    Parameters
    ----------
    threshold
        Members that score at least ``n / threshold`` vote; where none does, all vote. Default 2.
    n_select
        Instead, the `n_select` best vote.

    The scores and the other parameters are those of `topological_vote`.
    """
    reading = Reading(kind, class_axis, weights, cutoff, threads)
    scoring = Scoring(radius, distance, ramp, hard, regions, spacing)
    return elect(masks, reading, scoring, hybrid_rule(threshold, n_select), product_of(output), out)


def weighted_vote(
    masks: Masks,
    radius: Radius = None,
    *,
    power: float = 2.0,
    distance: Distance = "jaccard",
    ramp: Ramp = DEFAULT_RAMP,
    hard: bool = False,
    regions: Regions = None,
    spacing: Spacing = None,
    output: Output = "mask",
    out: Array | None = None,
    kind: Kind | None = None,
    class_axis: int | None = None,
    weights: ArrayLike | None = None,
    cutoff: float = DEFAULT_CUTOFF,
    threads: int | None = None,
) -> Array:
    """The arithmetic vote, with each member weighted by ``score ** power``.

    The scores and the other parameters are those of `topological_vote`.
    """
    reading = Reading(kind, class_axis, weights, cutoff, threads)
    scoring = Scoring(radius, distance, ramp, hard, regions, spacing)
    return elect(masks, reading, scoring, power_rule(power), product_of(output), out)
