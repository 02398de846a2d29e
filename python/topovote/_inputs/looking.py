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


def guess(members: Members, declared: Kind | None) -> Decision | None:
    """The decision from few pixels or none, if those leave no doubt."""
    if (
        declared
        and not members.classes
        and (decision := from_dtypes(members.dtypes, None, declared))
    ):
        return decision
    try:
        return decide(sample(members), declared)
    except (InputError, TooLittleEvidence):
        return None


def examine(
    members: Members,
    declared: Kind | None,
    threads: int,
    others: Meaning | None = None,
    *,
    from_files: bool = False,
) -> tuple[Decision, Evidence]:
    """The decision from every value that the members hold, and the evidence for it."""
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
            if decision.is_final:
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
