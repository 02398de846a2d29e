"""Reasons not to take members for the binary masks or label maps that they look like.

Each function gives the refusal, or None. From a sample they are more suspicious, because a refusal
then only means that all pixels are looked at.
"""

import numpy as np

from topovote._errors import AmbiguousError, Member, Option, Part
from topovote._inputs import shades
from topovote._inputs.evidence import Evidence
from topovote._inputs.members import Array
from topovote._inputs.pairs import dot

# In fewer pixels than this, any pattern may be chance.
LEAST_PIXELS = 32
_FEW_LEVELS = 8
# A sample that has met foreground at so many places has seen whatever is all over the image.
_MANY_FINDS = 100

_BINARY, _LABELS = Option("kind", "binary"), Option("kind", "labels")
_PROBABILITIES, _INSTANCES = Option("kind", "probabilities"), Option("kind", "instances")
_IF_INSTANCES = ("use ", _INSTANCES, " for instance masks, whose ids need not match")


def _member(evidence: Evidence, place: float) -> Member:
    return Member(evidence.numbers[int(place)])


def inverted(evidence: Evidence, can_invert: bool) -> AmbiguousError | None:
    """Two members that each mark what the other leaves out."""
    pairs = evidence.pairs
    if 2 * pairs.foreground < evidence.pixels:
        return None
    crossed = pairs.per_pair(~pairs.is_shared)
    if evidence.sampled is None:
        suspects = crossed >= 0.9 * evidence.pixels
    else:
        marked = np.bincount(pairs.pair, pairs.pixels)
        suspects = crossed >= np.maximum(0.85 * marked, evidence.pixels / 2)
    if not suspects.any():
        return None
    only_ours = pairs.per_pair(pairs.theirs == 0)
    if evidence.sampled is None:
        # A member that is all foreground beside an empty one has failed, but is not inverted.
        smaller = np.minimum(only_ours, crossed - only_ours)
        suspects &= smaller >= np.maximum(evidence.pixels - crossed, LEAST_PIXELS)
    if not suspects.any():
        return None
    fuller = {}
    for pair in np.flatnonzero(suspects).tolist():
        full, other = pairs.members_of(pair)[:: 1 if 2 * only_ours[pair] > crossed[pair] else -1]
        fuller[evidence.numbers[full]] = evidence.numbers[other]
    full, other = min(fuller.items())
    option = Option("invert", tuple(sorted(fuller)))
    advice: list[Part] = ["use ", option] if can_invert else ["invert it first"]
    return AmbiguousError(
        Member(full),
        " is nearly the inverse of ",
        Member(other),
        "; if its object is dark on white, ",
        *advice,
        ". Masks that are really so different are fused as they are with ",
        Option("kind", "probabilities" if evidence.values[0].has_fraction else "binary"),
    )


def _main_values(evidence: Evidence) -> list[float]:
    """The value of each member that is not empty, if each marks nearly all with just one."""
    marks = []
    for values, pixels in map(evidence.pairs.histogram, range(len(evidence.values))):
        if len(values) and pixels.max() < 0.99 * pixels.sum():
            return []
        marks += values[pixels == pixels.max(initial=0)][:1].tolist()
    return marks


def _is_outvoted(evidence: Evidence, cells: Array) -> bool:
    """Whether one member, of three or more, merely mistakes one class for another."""
    pairs, values = evidence.pairs, evidence.values
    first, second = pairs.first[cells], pairs.second[cells]
    if marks := _main_values(evidence):
        return 2 * max(map(marks.count, marks)) > len(marks) > 2
    culprits = [k for k in (first[0], second[0]) if ((first == k) | (second == k)).all()]
    if len(culprits) != 1:
        return False
    culprit = int(culprits[0])
    wrong = set(np.where(first == culprit, pairs.ours[cells], pairs.theirs[cells]).tolist())
    known = set().union(*(each.labels for k, each in enumerate(values) if k != culprit))
    is_most = 2 * pairs.per_pair(cells) > pairs.per_pair(pairs.is_shared)
    return wrong <= known and not is_most.any()


def renumbered_cells(evidence: Evidence) -> Array:
    """The cells of the pairs that draw a fair part of their shapes in different numbers."""
    pairs, is_exact = evidence.pairs, evidence.sampled is None
    cells = pairs.renumbered(0.6 if is_exact else 0.3)
    if is_exact:
        least = np.maximum(pairs.per_pair(pairs.is_shared) / 100, LEAST_PIXELS)
        cells &= (pairs.per_pair(cells) >= least)[pairs.pair]
    return cells


def _unless_background_differs(evidence: Evidence, *advice: Part) -> tuple[Part, ...]:
    """Advice that takes all but 0 as the object would fill the image where a member has no 0."""
    full = [k for k, each in enumerate(evidence.values) if each.least > 0]
    if not full:
        return advice
    return (_member(evidence, full[0]), " holds no 0, so give its background the value 0")


def renumbered(evidence: Evidence, agreed: frozenset[int]) -> AmbiguousError | None:
    """Members that draw the same shapes in other numbers. Elsewhere they agree on `agreed`."""
    pairs, cells = evidence.pairs, renumbered_cells(evidence)
    if not cells.any():
        return None
    disputed = {*pairs.ours[cells].tolist(), *pairs.theirs[cells].tolist()}
    # Two numbers for one class would not both be in one member, unless they are swapped in all.
    holds_all = [disputed <= set(each.labels) for each in evidence.values]
    are_classes = disputed <= agreed or (len(disputed) == 2 and 0 < sum(holds_all) < len(holds_all))
    if evidence.sampled is None and (are_classes or _is_outvoted(evidence, cells)):
        return None
    cell = int((pairs.pixels * cells).argmax())
    if _main_values(evidence) and not any(each.least > 0 for each in evidence.values):
        advice: tuple[Part, ...] = ("use ", _BINARY, " if all show one class")
        advice += (", or ", _INSTANCES, " if they show objects with arbitrary ids")
    else:
        advice = _unless_background_differs(
            evidence, "give the members one numbering, or ", *_IF_INSTANCES
        )
    return AmbiguousError(
        _member(evidence, pairs.second[cell]),
        f" marks with {pairs.theirs[cell]:.0f} what ",
        _member(evidence, pairs.first[cell]),
        f" marks with {pairs.ours[cell]:.0f}; ",
        *advice,
        ". Members that really dispute the class are fused as they are with ",
        _LABELS,
    )


def mask_among_labels(evidence: Evidence, agreed: frozenset[int]) -> AmbiguousError | None:
    """A mask of 0 and 255 beside label maps that never reach that value."""
    labelled = [k for k, each in enumerate(evidence.values) if each.on is None]
    highest = max(evidence.values[k].greatest for k in labelled)
    for k, values in enumerate(evidence.values):
        if (values.on or 0) > max(highest, 1) and values.on not in agreed:
            if evidence.pairs.histogram(k)[1].sum() < LEAST_PIXELS and evidence.sampled is None:
                continue
            return AmbiguousError(
                _member(evidence, k),
                f" marks its object with {values.on}, which ",
                _member(evidence, labelled[0]),
                " does not use; ",
                *_unless_background_differs(evidence, "use ", _BINARY, " if all show one class"),
                ". If it marks void, use ",
                Option("abstain", values.on),
                f". If {values.on} is a label of its own, use ",
                _LABELS,
            )
    return None


def other_scale(evidence: Evidence, member: int) -> AmbiguousError | None:
    """Probabilities that would all be faint if they were read as shares of their dtype's range."""
    scale = shades.other_scale(evidence, member)
    if scale is None:
        return None
    return AmbiguousError(
        _member(evidence, member),
        f" seems to hold probabilities from 0 to {scale}; scale them to floats from 0 to 1, or to "
        "the whole range of uint8 or uint16",
    )


def unmatched(evidence: Evidence) -> AmbiguousError | None:
    """Members that hold many values and seldom the same: faint probabilities, or instances."""
    pairs = evidence.pairs
    if pairs.unmatched_values <= 2:
        return None
    # Faint maps can rise so evenly that one decides the other, but they cover the image.
    are_ids = pairs.concentration >= 0.5 and (
        2 * pairs.foreground < evidence.pixels
        or pairs.unmatched_values > shades.MANY_VALUES
        or (pairs.unmatched_values > _FEW_LEVELS and not could_be_faint(evidence))
    )
    is_sure = evidence.sampled is None or (
        evidence.sampled > _MANY_FINDS and not pairs.concentration
    )
    if not are_ids and pairs.unmatched_values <= shades.MANY_VALUES and is_sure:
        return None
    highest = max(range(len(evidence.values)), key=lambda k: evidence.values[k].greatest)
    scales = [shades.other_scale(evidence, k) for k in range(len(evidence.values))]
    if not are_ids and scales[highest] and 2 * scales.count(scales[highest]) >= len(scales):
        return other_scale(evidence, highest)
    if not are_ids and all(map(shades.is_scaled, evidence.dtypes)):
        advice: tuple[Part, ...] = ("use ", _PROBABILITIES, " if they are probabilities")
    else:
        advice = _unless_background_differs(
            evidence, *_IF_INSTANCES, ", ", _BINARY, " for their foreground alone"
        )
        if could_be_faint(evidence):
            advice += (", ", _PROBABILITIES, " for faint probabilities")
    return AmbiguousError(
        _member(evidence, highest),
        " shares foreground with the other members, but seldom its values; ",
        *advice,
        ", or ",
        _LABELS,
    )


def could_be_faint(evidence: Evidence) -> bool:
    """Whether the values are low and in a row, as in nearly empty probability maps."""
    for k, (values, dtype) in enumerate(zip(evidence.values, evidence.dtypes, strict=True)):
        if values.is_empty:
            continue
        labels = [label for label in values.labels if label]
        lowest = labels[:4]
        has_gap = bool(labels) and (
            lowest[-1] - lowest[0] >= len(lowest) or 0.8 * (labels[-1] - labels[0]) > len(labels)
        )
        if has_gap or not shades.is_scaled(dtype) or shades.is_bright(evidence, k):
            return False
    return True


def _rise_to_a_plateau(evidence: Evidence) -> bool:
    """Whether the members agree only on their lowest or highest values, and scatter in between."""
    pairs, top = evidence.pairs, max(each.greatest for each in evidence.values)
    if top < _FEW_LEVELS or 2 * pairs.unmatched_values <= top or pairs.concentration >= 0.2:
        return False
    agreed = set(pairs.agreed.tolist())
    return not agreed or (top in agreed and agreed <= {1, top - 1, top})


def agree_well(evidence: Evidence) -> bool:
    """Whether the members draw much the same shapes in the same values, as no faint maps do."""
    pairs = evidence.pairs
    is_filled = np.array([not each.is_empty for each in evidence.values])
    counts = is_filled[pairs.first.astype(np.intp)] & is_filled[pairs.second.astype(np.intp)]
    either = dot(pairs.pixels, counts)
    if 2 * np.count_nonzero(is_filled) <= len(is_filled) or not either:
        return False
    if _rise_to_a_plateau(evidence):
        return False
    # A floor of one value all over the image agrees too, and shows no shape.
    same = pairs.pixels * pairs.is_equal
    is_floor = np.maximum(pairs.our_side.area, pairs.their_side.area) > 0.75 * evidence.pixels
    floor = dot(same, is_floor)
    return bool(same.sum() - floor > 0.5 * (either - floor) > 0)


def faint(evidence: Evidence) -> AmbiguousError | None:
    """Low values on which the members do not agree, and which reach different heights."""
    heights = [each.greatest for each in evidence.values]
    pairs = evidence.pairs
    is_level = len(set(heights)) == 1 and not _rise_to_a_plateau(evidence)
    if is_level or pairs.foreground < LEAST_PIXELS:
        return None
    if evidence.sampled is None:
        # Label maps that merely agree badly keep a diagonal, and mark a small part of the image.
        is_haze = max(heights) <= _FEW_LEVELS and 10 * pairs.foreground > evidence.pixels
        is_lone = np.count_nonzero(heights) == 1 and max(heights) > _FEW_LEVELS
        moved = pairs.per_pair(renumbered_cells(evidence))
        is_permuted = (moved > 0.7 * pairs.per_pair(pairs.is_shared)).any()
        if is_permuted or not (is_haze or is_lone or pairs.unmatched_values > 2):
            return None
    if np.count_nonzero(heights) == 1 and evidence.sampled is None:
        # Nobody can confirm this member, but a faint map thins out towards its peak.
        pixels = evidence.pairs.histogram(heights.index(max(heights)))[1]
        if pixels[0] < 4 * pixels[-1]:
            return None
    return AmbiguousError(
        _member(evidence, heights.index(max(heights))),
        " could be a nearly empty probability map, as the members seldom agree on its values; use ",
        _PROBABILITIES,
        " or ",
        _LABELS,
    )
