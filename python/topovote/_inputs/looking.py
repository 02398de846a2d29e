"""How much of some arrays is looked at before `decide` is believed."""

import contextlib
from collections.abc import Callable
from typing import TypeVar

from topovote._core.fusion import UnexpectedValue
from topovote._errors import InputError
from topovote._inputs.decide import TooLittleEvidence, decide, from_dtypes
from topovote._inputs.evidence import Evidence, count_pairs, sample, survey
from topovote._inputs.kinds import Decision, Kind, Meaning
from topovote._inputs.members import Members

Result = TypeVar("Result")

_SECOND_LOOK = 12
_FEW_LABELS = 8
# Counting all of so few pixels is as quick as a second look.
_FEW_PIXELS = 1 << 17


def guess(members: Members, declared: Kind | None) -> Decision | None:
    """The decision from few pixels or none, if those leave no doubt."""
    if members.logits:
        return from_dtypes(members.dtypes, members.classes, Kind.PROBABILITIES)
    if (
        declared
        and not members.classes
        and (decision := from_dtypes(members.dtypes, None, declared))
    ):
        return decision
    first = sample(members)
    decision = _believed(first, declared)
    # A small sample of label maps often raises a doubt by chance, and of many labels sees too few.
    has_many = decision and decision.kind is Kind.LABELS and len(_seen(first)) > _FEW_LABELS
    if (has_many or not decision) and members.pixels > _FEW_PIXELS:
        return _believed(sample(members, _SECOND_LOOK), declared)
    return decision


def _believed(evidence: Evidence, declared: Kind | None) -> Decision | None:
    try:
        return decide(evidence, declared)
    except (InputError, TooLittleEvidence):
        return None


def _seen(evidence: Evidence) -> set[float]:
    return {*evidence.pairs.ours.tolist(), *evidence.pairs.theirs.tolist(), 0}


def examine(
    members: Members,
    declared: Kind | None,
    threads: int,
    others: Meaning | None = None,
    *,
    from_files: bool = False,
) -> tuple[Decision, Evidence]:
    """The decision from every value that the members hold, and the evidence for it."""
    if members.logits:
        declared = Kind.PROBABILITIES
    if declared or members.classes:
        evidence = survey(members, threads)
        return decide(evidence, declared), evidence
    evidence = sample(members)
    if from_files and all(dtype.kind == "u" for dtype in evidence.dtypes):
        # Integers that are all seen to be probabilities can hold nothing to refute that.
        with contextlib.suppress(InputError, TooLittleEvidence):
            decision = decide(evidence, from_files=True)
            if decision.shaded:
                return decision, evidence
    if not evidence.has_every_value:
        evidence = evidence._replace(values=survey(members, threads).values, has_every_value=True)
    if evidence.sampled is not None:
        with contextlib.suppress(InputError, TooLittleEvidence):
            decision = decide(evidence, None, others, from_files=from_files)
            # A label that the sample has missed may be numbered otherwise in some member.
            held = set().union(*(values.labels for values in evidence.values))
            if decision.is_final and (decision.kind is not Kind.LABELS or held <= _seen(evidence)):
                return decision, evidence
        evidence = count_pairs(members, evidence, threads)
    return decide(evidence, None, others, from_files=from_files), evidence


def guess_and_check(
    members: Members, declared: Kind | None, threads: int, work: Callable[[Decision], Result]
) -> Result:
    """`work` on a guess, which the core checks in the pass that votes.

    `work` must have the core read every member. If a value contradicts the guess, all pixels
    decide: the fault is then named, or `work` runs again. So a right guess saves a whole pass.
    """
    if decision := guess(members, declared):
        # An option that does not suit the guess may yet suit the members.
        with contextlib.suppress(UnexpectedValue, InputError):
            return work(decision)
    return work(examine(members, declared, threads)[0])
