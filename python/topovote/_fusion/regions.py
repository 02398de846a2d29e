"""The ``regions=`` option, as a small number for each pixel."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from topovote._errors import InputError, Option
from topovote._fusion.voters import Voters
from topovote._inputs.members import Array


@dataclass(frozen=True)
class Index:
    """A rising list that holds every region's label, and each pixel's place in it, as int32.

    An index that was merged from chunks has no `places`.
    """

    labels: Array
    places: Array | None = None

    @classmethod
    def of(cls, voters: Voters) -> "Index":
        if isinstance(voters.regions, str):
            return _of_objects(voters)
        labels = np.asarray(voters.regions)
        check_shape(labels.shape, voters.members.shape)
        return _of_labels(labels)

    def look_up(self, voters: Voters) -> tuple[Array, Any]:
        """Each pixel's place among the regions of `voters`, and where those are in this list."""
        if self.places is not None:
            return self.places, slice(None)
        own = Index.of(voters)
        assert own.places is not None
        return own.places, self.labels.searchsorted(own.labels).clip(max=len(self.labels) - 1)

    def __reduce__(self) -> tuple[type["Index"], tuple[Array]]:
        """Only the labels travel between workers."""
        return Index, (self.labels,)


def check_shape(shape: tuple[int, ...], of_masks: tuple[int, ...]) -> None:
    if shape != of_masks:
        mismatch = f" has shape {shape}, but the masks have shape {of_masks}"
        raise InputError(Option("regions"), mismatch)


def _of_labels(labels: Array) -> Index:
    kind = labels.dtype.kind
    if kind not in "buif" or (kind == "f" and not np.array_equal(labels, np.round(labels))):
        raise InputError(Option("regions"), f" must hold whole numbers, got dtype {labels.dtype}")
    if kind == "b":
        labels = labels != 0
    highest = labels.max(initial=0)
    if labels.min(initial=0) >= 0 and highest <= labels.size // 64:
        listed = np.arange(int(highest) + 1).astype(labels.dtype)
        return Index(listed, labels.astype(np.int32, copy=False))
    distinct, places = np.unique(labels, return_inverse=True)
    return Index(distinct, places.reshape(labels.shape).astype(np.int32))


def _of_objects(voters: Voters) -> Index:
    from scipy import ndimage

    # Some member has foreground wherever they disagree or any one that speaks has.
    everyone = np.ones((1, len(voters.members)))
    agreed = (
        voters.own_labels(0) if voters.members.hidden is None else voters.average(everyone, "mask")
    )
    union = (voters.average(everyone, "disagreement") > 0) | (agreed != 0)
    # In the members' memory order, which SciPy and the core then read straight through.
    order = np.argsort(union.strides)[::-1]
    places, count = ndimage.label(union.transpose(order), np.ones((3,) * union.ndim), np.int32)
    return Index(np.arange(count + 1), places.transpose(np.argsort(order)))
