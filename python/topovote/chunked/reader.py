"""Makes an ensemble of one block of each member, and holds it to the kind of the whole."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from topovote._kinds import survey
from topovote._members import Array, Members
from topovote.fusion.ensemble import Ensemble, with_ensemble
from topovote.fusion.options import DEFAULT_CUTOFF, Reading

Box: TypeAlias = tuple[slice, ...]
Result = TypeVar("Result")
# In memory the labels of these dtypes choose that of the result. Here it is int32 or int64.
_WIDE_LABELS = {"f2": -65504, "f4": -(2**31), "f8": -(2**62), "u8": 2**62}


class Reader:
    """Small enough to travel with every task.

    Integers without `kind=` are label maps. A block of them that is only on or off is voted as
    binary masks, which is quicker and gives the same.
    """

    def __init__(self, outlines: Members, reading: Reading) -> None:
        self.numbers, self.total = outlines.numbers, outlines.total
        self.dtypes = [array.dtype for array in outlines.arrays]
        self.class_axis, self.classes = outlines.class_axis, outlines.classes
        self.ndim = len(outlines.shape)
        families = {dtype.kind for dtype in self.dtypes}
        has_integers, is_told = not families <= {"f", "b"}, reading.kind is not None
        if has_integers and "f" in families and not is_told:
            raise ValueError(
                "the members mix floats and integers, which in chunks does not tell their kind: "
                "pass kind=, and beside probabilities give binary masks as bool"
            )
        self.assumes_labels = has_integers and not is_told and self.class_axis is None
        self.assumes_probabilities = "f" in families and not is_told
        self.reading = reading._replace(
            kind="probabilities" if self.assumes_probabilities else reading.kind,
            # Dask already runs a task on every core.
            threads=1 if reading.threads is None else reading.threads,
        )
        if reading.cutoff != DEFAULT_CUTOFF:
            self.require_kind("cutoff")

    def require_kind(self, option: str) -> None:
        if self.assumes_labels:
            raise ValueError(
                f"{option} differs for binary masks and label maps, and in chunks an integer "
                "dtype does not tell which these are: pass kind='binary' or kind='labels'"
            )

    def rehearse(self, work: Callable[[Ensemble], Result]) -> Result:
        """Calls `work` on one pixel per member, to check options and to learn dtypes."""
        pixels = [np.zeros((self.classes or 1, *(1,) * self.ndim), dtype) for dtype in self.dtypes]
        for pixel in pixels:
            if self.classes:
                pixel[0] = np.iinfo(pixel.dtype).max if pixel.dtype.char in "BH" else 1
            elif self.assumes_labels or self.reading.kind == "labels":
                pixel[0] = _WIDE_LABELS.get(pixel.dtype.str[1:], 0)
        if self.class_axis is None:
            return self._with_ensemble([pixel[0] for pixel in pixels], work)
        return self._with_ensemble([np.moveaxis(p, 0, self.class_axis) for p in pixels], work)

    def read(self, blocks: Sequence[Array], box: Box, work: Callable[[Ensemble], Result]) -> Result:
        """Calls `work` on the members' pixels in `box`."""

        def checked(ensemble: Ensemble) -> Result:
            if self.assumes_labels:
                _refuse_mixed_on_values(ensemble)
            return work(ensemble)

        try:
            return self._with_ensemble(blocks, checked)
        except ValueError as error:
            place = ", ".join(f"{part.start}:{part.stop}" for part in box)
            hint = " (in chunks, floats are probabilities unless you pass kind='labels')"
            raise ValueError(f"in [{place}]: {error}{hint * self.assumes_probabilities}") from None

    def _with_ensemble(self, blocks: Sequence[Array], work: Callable[[Ensemble], Result]) -> Result:
        # Members of weight 0 keep their places, and are never looked at.
        masks: list[Any] = [None] * self.total
        for number, block in zip(self.numbers, blocks, strict=True):
            masks[number] = block
        return with_ensemble(masks, self.reading, work)


def _refuse_mixed_on_values(ensemble: Ensemble) -> None:
    """0/1 beside 0/255 is either agreement or a dispute, and only the whole image tells."""
    if ensemble.meaning.kind == "binary" and len(set(ensemble.meaning.on)) > 1:
        ons = {values.on for values in survey(ensemble.members, sample=False)} - {0}
        if len(ons) > 1:
            raise ValueError(
                f"the members mark foreground with {' and '.join(sorted(map(str, ons)))}: pass "
                "kind='binary' if these mean the same, or kind='labels' if they are classes"
            )
