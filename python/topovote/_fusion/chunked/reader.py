"""Makes voters of one block of each member, all read as the whole image is."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from topovote._boxes import Box
from topovote._core.fusion import UnexpectedValue
from topovote._errors import AmbiguousError, InputError, Member, Option
from topovote._fusion.method import Vote
from topovote._fusion.voters import Voters
from topovote._inputs.abstaining import checked_value
from topovote._inputs.decide import (
    check_class_axis,
    decide,
    from_dtypes,
    have_common_integer,
    one_hot,
)
from topovote._inputs.evidence import Evidence, gather, sample, survey
from topovote._inputs.kinds import Decision, Kind
from topovote._inputs.members import Array, Members
from topovote._runtime import thread_count


class Known(NamedTuple):
    """What earlier passes have found out about the whole image."""

    decision: Decision
    model: Any = None


def place_of(box: Box) -> str:
    return f"in [{', '.join(f'{part.start}:{part.stop}' for part in box)}]: "


class Reader:
    """Small enough to travel with every task.

    Without a declared kind, bool is guessed to be binary masks, floats probabilities, and integers
    label maps, as which masks with one "on" value give the same result.
    """

    def __init__(
        self,
        outlines: Members,
        vote: Vote,
        declared: Kind | None,
        threads: int | None,
        abstain: float | None,
        may_abstain: bool,
        logits: bool = False,
    ) -> None:
        self.logits = logits
        self.abstain, self.may_abstain = checked_value(abstain), may_abstain or abstain is not None
        self.numbers, self.total, self.weights = outlines.numbers, outlines.total, vote["weights"]
        self.dtypes, self.member_shape = outlines.dtypes, outlines.member_shape
        self.class_axis, self.classes = outlines.class_axis, outlines.classes
        self.declared, self.cutoff = declared, vote["cutoff"]
        # Dask already runs a task on every core.
        self.threads = 1 if threads is None else thread_count(threads)
        self.guessed_kind = declared or self._kind_of_dtypes()
        self.guess = self._guess()
        self.is_unconfirmed = declared is None or self.classes is not None
        self.guesses_labels = declared is None and self.guessed_kind is Kind.LABELS

    def _kind_of_dtypes(self) -> Kind:
        families = {dtype.kind for dtype in self.dtypes}
        if self.classes or families <= {"f", "b"}:
            return Kind.BINARY if families == {"b"} and not self.classes else Kind.PROBABILITIES
        if "f" in families:
            raise InputError(
                "the members mix floats and integers, which in chunks does not tell their kind: "
                "give ",
                Option("kind"),
                ", and beside probabilities give binary masks as bool",
            )
        return Kind.LABELS

    def _guess(self) -> Decision:
        if self.classes:
            check_class_axis(self.declared)
            if self.declared is None:
                return one_hot(self.dtypes, self.classes)
        if decision := from_dtypes(self.dtypes, self.classes, self.guessed_kind):
            return decision
        if self.guessed_kind is not Kind.LABELS:
            raise InputError(Option("kind", "probabilities"), " scales only uint8 and uint16")
        # In memory the labels would choose the dtype, but here it must be known beforehand.
        is_narrow = all(np.can_cast(d, "i4") or d.char in "ef" for d in self.dtypes)
        dtype = np.dtype("i4" if is_narrow else "i8")
        return Decision(Kind.LABELS, dtype, (0,) * len(self.dtypes), dtype)

    def _members(self, blocks: Sequence[Array], abstain: float | None) -> Members:
        # Members of weight 0 keep their places, and are never looked at.
        masks: list[Any] = [None] * self.total
        for number, block in zip(self.numbers, blocks, strict=True):
            # All blocks are voted on alike, whether or not they happen to have a mask.
            masks[number] = np.ma.asanyarray(block) if self.may_abstain else block
            if not self.may_abstain and np.ma.is_masked(block):
                advice = (
                    " has masked pixels, but its Dask array does not say so: give it a masked meta"
                )
                raise InputError(Member(number), advice)
        return Members(masks, self.class_axis, self.weights, abstain, stay=True, logits=self.logits)

    def outline(self, decision: Decision) -> Voters:
        """Voters of the whole image's shape, which hold no pixels."""
        zeros = [np.broadcast_to(np.zeros((), dtype), self.member_shape) for dtype in self.dtypes]
        return Voters(self._members(zeros, None), decision, self.cutoff, self.threads)

    def visit(
        self,
        work: Callable[[Voters, Any, Box], Any] | None,
        gathers: bool,
        blocks: Sequence[Array],
        box: Box,
        regions: Array | None = None,
        known: Known | None = None,
    ) -> tuple[Any, Evidence | None]:
        """The result of `work` on the members' pixels in `box`, and their evidence if asked for."""
        members = self._members(blocks, self.abstain)
        decision, model = known or Known(self.guess)
        try:
            evidence = self._evidence(members) if gathers else None
            if work is None:
                return None, evidence
            if not have_common_integer(self.dtypes):
                self._check_values(members)
            try:
                voters = Voters(members, decision, self.cutoff, self.threads, regions)
                return work(voters, model, box), evidence
            except UnexpectedValue:
                self._check_values(members)
                raise
        except InputError as error:
            raise error.after(place_of(box)) from None

    def _evidence(self, members: Members) -> Evidence:
        if self.classes:
            return sample(members)
        evidence = gather(members, self.threads)
        if self.guesses_labels:
            # One block is enough to show probabilities, so a part of the result is refused too.
            is_shaded = False
            with contextlib.suppress(InputError):
                is_shaded = bool(decide(evidence, from_files=True).shaded)
            if is_shaded:
                decide(evidence)
        return evidence

    def _check_values(self, members: Members) -> None:
        """Names the value that the guess does not allow."""
        evidence = survey(members, self.threads)
        if self.declared is None and self.guess.kind is Kind.PROBABILITIES:
            for number, values in zip(self.numbers, evidence.values, strict=True):
                if values.greatest > 1 and not (values.has_fraction or values.has_nan):
                    advice = " holds whole numbers; in chunks, floats are labels only with "
                    raise AmbiguousError(Member(number), advice, Option("kind", "labels"))
        decide(evidence, self.declared if self.classes else self.guessed_kind)
        if self.guess.kind is Kind.LABELS:
            limits = np.iinfo(self.guess.mask_dtype)
            if not all(
                limits.min <= v.least and v.greatest < limits.max + 1 for v in evidence.values
            ):
                raise InputError(f"the labels do not fit {limits.dtype}; give them that dtype")

    def decide(self, evidence: Evidence) -> Known:
        """How integer members are read, from the evidence of all blocks."""
        found = decide(evidence, self.declared)
        is_binary = found.kind is Kind.BINARY
        return Known(found._replace(mask_dtype=self.guess.mask_dtype) if is_binary else self.guess)

    def confirm(self, evidence: Evidence) -> None:
        """Raises unless the guess has given what the evidence of all blocks would have."""
        found = decide(evidence, self.declared)
        marks = sorted({values.on or 0 for values in evidence.values} - {0})
        if self.guesses_labels and found.kind is Kind.BINARY and len(marks) > 1:
            raise AmbiguousError(
                f"the members mark foreground with {' and '.join(map(str, marks))}: pass ",
                Option("kind", "binary"),
                " if these mean the same, ",
                Option("kind", "labels"),
                " if they are classes, or ",
                Option("abstain", marks[-1]),
                " if that is void",
            )
