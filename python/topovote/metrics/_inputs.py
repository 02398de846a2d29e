"""A user's mask and truth, checked and brought into one coding."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from topovote._errors import AmbiguousError, InputError, Option
from topovote._inputs.evidence import ON_VALUES
from topovote._inputs.kinds import Decision, Kind, KindName, declared_kind
from topovote._inputs.looking import examine, guess
from topovote._inputs.members import Array, Members
from topovote._inputs.numbers import Spacing, is_integer, must_be, spacing_per_axis
from topovote._inputs.truth import Ignore, blanked, coded_like, ignored_pixels
from topovote._runtime import thread_count
from topovote.metrics._comparison import Comparison
from topovote.metrics._probabilities import Probabilities
from topovote.metrics._rules import Rules
from topovote.metrics._structures import Structures


def _decide(members: Members, declared: Kind | None) -> Decision:
    if all(array.dtype == bool for array in members.arrays) and declared is None:
        # A mask that is the inverse of its truth is simply wrong, and scores 0.
        declared = Kind.BINARY
    if declared and all(array.dtype.kind != "f" for array in members.arrays):
        return guess(members, declared) or examine(members, declared, thread_count())[0]
    decision, evidence = examine(members, declared, thread_count())
    mask, truth = evidence.values
    has_void = truth.on is None and truth.greatest in ON_VALUES[1:] and mask.on in (0, 1)
    if has_void and declared is None and decision.kind is Kind.LABELS:
        void = int(truth.greatest)
        raise AmbiguousError(
            f"the mask is binary, but the truth also holds {void}; use ",
            Option("ignore", void),
            " if those pixels do not count, or ",
            Option("kind", "labels"),
        )
    return decision


def _as_bool(array: Array) -> Array:
    values = array.view(np.uint8) if array.dtype == bool else array
    # Pillow's 1-bit arrays hold True as byte 255, which the comparison makes 1.
    return array if array.dtype == bool and values.max() <= 1 else np.not_equal(values, 0)


def _is_binary(array: Array) -> bool:
    greatest = array.max()
    return greatest in ON_VALUES and np.count_nonzero(array) == np.count_nonzero(array == greatest)


class Pair:
    """Two hard masks in one coding, what they were read as, and any probabilities behind them."""

    def __init__(
        self,
        mask: ArrayLike,
        truth: ArrayLike,
        kind: KindName | None,
        ignore: Ignore,
        class_axis: int | None = None,
    ) -> None:
        self.probabilities: Probabilities | None = None
        if np.ma.is_masked(mask):
            advice = "fill them, or mask them in the truth if they do not count"
            raise InputError(f"mask has masked pixels; {advice}")
        self.ignored: Array | None = None
        if isinstance(truth, np.ma.MaskedArray):
            self.ignored, truth = np.ma.getmaskarray(truth), truth.filled(0)
        try:
            if class_axis is None:
                self._read(Members([mask, truth]), declared_kind(kind), ignore)
            elif kind in (None, "probabilities"):
                self._read_classes(Members([mask], class_axis), truth, ignore)
            else:
                raise InputError(Option("class_axis"), " does not go with ", Option("kind", kind))
        except InputError as error:
            raise error.naming(["mask", "truth"]) from None
        self.has_ids = [self.kind is Kind.INSTANCES] * 2

    def _without(self, arrays: Sequence[Array], ignore: Ignore) -> list[Array]:
        """The mask and the truth, with 0 at the pixels that do not count."""
        if not arrays[1].size:
            raise InputError(f"the masks have shape {arrays[1].shape}, and so no pixels")
        if ignore is not None:
            by_value = ignored_pixels(arrays[1], ignore)
            self.ignored = by_value if self.ignored is None else by_value | self.ignored
        return [blanked(each, self.ignored) for each in arrays]

    def _read(self, members: Members, declared: Kind | None, ignore: Ignore) -> None:
        arrays = self._without(members.arrays, ignore)
        decision = _decide(members if self.ignored is None else Members(arrays), declared)
        self.kind, (mask, truth) = decision.kind, arrays
        if self.kind is Kind.PROBABILITIES:
            # An integer truth may be 0 and 1, or 0 and 255.
            is_flag = truth.dtype.kind == "u" and truth.max() == 1
            ones = decision.on[0], 1 if is_flag else decision.on[1]
            self.masks = [
                mask >= ones[0] / 2,
                _as_bool(truth) if truth.dtype == bool else truth >= ones[1] / 2,
            ]
            self.probabilities = Probabilities(mask, truth, ones, self.ignored)
        elif self.kind is Kind.BINARY:
            self.masks = [_as_bool(mask), _as_bool(truth)]
            self.probabilities = Probabilities(self.masks[0], self.masks[1], (1, 1), self.ignored)
        elif declared is None and any(each.dtype == bool for each in arrays):
            raise InputError(
                "one of mask and truth is bool, and the other holds several values or labels. Pass "
                "kind='binary' if all but 0 is foreground, kind='probabilities' for 8- or 16-bit "
                "probabilities, or kind='labels' if True is label 1"
            )
        else:
            self.masks = [each.astype(decision.row_dtype, copy=False) for each in arrays]

    def _read_classes(self, members: Members, truth: ArrayLike, ignore: Ignore) -> None:
        is_one_hot = members.dtypes[0].kind == "u" and members.stored[0].max(initial=0) == 1
        decision = examine(members, None if is_one_hot else Kind.PROBABILITIES, thread_count())[0]
        classes = np.moveaxis(members.arrays[0], members.class_axis or 0, 0)
        arrays = Members([classes.argmax(axis=0), truth]).arrays
        mask, labels = self._without(arrays, ignore)
        self.kind = Kind.CLASSES
        labels = coded_like([], self.kind, labels, len(classes), None, thread_count())
        self.masks = [each.astype(decision.mask_dtype) for each in (mask, labels)]
        self.probabilities = Probabilities(classes, labels, (decision.on[0], 1), self.ignored)

    def split_binary_masks(self) -> None:
        """A binary mask cannot tell its objects apart, so they are its components."""
        self.has_ids = [not _is_binary(each) for each in self.masks]
        if not any(self.has_ids):
            self.masks, self.kind = [_as_bool(each) for each in self.masks], Kind.BINARY

    def compare(self, spacing: Spacing, rules: Rules) -> Comparison:
        axes, connectivity = self.masks[0].ndim, rules.connectivity
        if connectivity is not None and not (is_integer(connectivity) and 0 < connectivity <= axes):
            raise must_be("connectivity", f"from 1 to {axes}", connectivity)
        if all(self.has_ids):
            rules.check_for_instances()
        steps = spacing_per_axis(spacing, axes)
        found, true = (
            Structures(mask, steps, self.ignored, has_ids)
            for mask, has_ids in zip(self.masks, self.has_ids, strict=True)
        )
        return Comparison(found, true, rules, thread_count(), self.probabilities)
