"""Labelled cases, read one at a time."""

import contextlib
import itertools
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from topovote._errors import AmbiguousError, InputError, Option
from topovote._fusion.voters import Voters
from topovote._inputs.kinds import Kind, KnownMasks, Meaning, as_known, check_logits, declared_kind
from topovote._inputs.looking import examine
from topovote._inputs.members import Array, Masks, Members, split
from topovote._inputs.numbers import switch
from topovote._inputs.runs import Finding, meaning_of
from topovote._inputs.truth import Ignore, blanked, coded_like, ignored_pixels
from topovote._runtime import thread_count
from topovote._tensors.libraries import to_numpy

_END: Any = object()


def read(
    masks: Masks,
    kind: Any,
    class_axis: int | None,
    threads: int | None,
    weights: Sequence[float] | None = None,
    others: Meaning | None = None,
    abstain: float | None = None,
    stay: bool = False,
) -> Voters:
    """The members of one case, with every pixel checked."""
    members, cores = Members(masks, class_axis, weights, abstain, stay), thread_count(threads)
    decision, _ = examine(members, declared_kind(kind), cores, others)
    return Voters(members, decision, threads=cores)


class LabelledCase(NamedTuple):
    """`truth` is bool beside binary members and probabilities, else labels."""

    voters: Voters
    truth: Array
    ignored: Array | None


def refuse_instances(kind: Kind | str | None) -> None:
    if kind == Kind.MULTILABEL:
        raise InputError(Option("kind", "multilabel"), " cannot be tuned; tune on one channel")
    if kind == Kind.INSTANCES:
        advice = Option("kind", "binary"), " tunes on their foreground"
        raise InputError("instance masks cannot be tuned; ", *advice)


class CaseError(InputError):
    """The `cause` for which the case at place `case` cannot be used."""

    case: int
    cause: InputError

    @classmethod
    def of(cls, case: int, cause: InputError) -> "CaseError":
        error = cls(f"case {case}: ", *cause.args)
        error.case, error.cause = case, cause
        return error


class Cases:
    """Cases, of which a doubtful kind takes further passes. An iterator's are kept in files.

    `meaning` is what the clear cases show, once a case in doubt has made that needed.
    """

    def __init__(
        self,
        cases: Iterable[Any],
        truths: Iterable[Any],
        kind: Any,
        class_axis: int | None,
        ignore: Ignore,
        threads: int | None,
        cleanup: contextlib.ExitStack,
        abstain: float | None = None,
        logits: bool = False,
    ) -> None:
        self._logits = switch("logits", logits)
        if logits:
            check_logits(declared_kind(kind))
            kind = kind or "probabilities"
        for name, given in (("cases", cases), ("truths", truths)):
            if isinstance(given, str | bytes | Mapping | Path):
                raise InputError(f"{name} must be a sequence with one entry per case")
        self._cases, self._truths = cases, truths
        self.kind, self.class_axis, self._ignore, self._threads = kind, class_axis, ignore, threads
        self.meaning: Meaning | None = None
        self._abstain = abstain
        self._spooled: list[Path] = []
        self._folder = None
        self.may_be_in_doubt = kind is None
        if self.may_be_in_doubt and (isinstance(cases, Iterator) or isinstance(truths, Iterator)):
            self._folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            self._cases, self._truths = iter(cases), iter(truths)
        self._counts: tuple[int, int | None] | None = None

    def read(self) -> Iterator[LabelledCase]:
        for number, (masks, truth) in enumerate(self._pairs()):
            try:
                yield self._case(masks, truth)
            except InputError as error:
                raise CaseError.of(number, error) from None
            del masks, truth

    def survey(self) -> None:
        findings: list[Finding | None] = []
        for masks, _ in self._pairs():
            try:
                findings.append(Finding.of(self._voters(masks).decision, ""))
            except AmbiguousError:
                findings.append(None)
        self.meaning = meaning_of(findings) or Meaning("", "")

    def _pairs(self) -> Iterator[tuple[Any, Any]]:
        for path in list(self._spooled):
            with np.load(path) as stored:
                arrays = list(stored.values())
            restored = list(map(np.ma.MaskedArray, arrays[::2], arrays[1::2]))
            yield restored[1:], restored[0]
        for masks, truth in itertools.zip_longest(self._cases, self._truths, fillvalue=_END):
            if masks is _END or truth is _END:
                more, fewer = ("truths", "cases") if masks is _END else ("cases", "truths")
                raise InputError(f"there are more {more} than {fewer}")
            if self._logits:
                masks = KnownMasks(split(masks), "probabilities", None, logits=True)
            declared, self.class_axis = as_known(masks, self.kind, self.class_axis)
            refuse_instances(declared)
            # Masks that were read from files may be bool in one case and labels in the next.
            if declared is Kind.PROBABILITIES:
                self.kind = declared.option
            if self._folder:
                masks = Members(masks, self.class_axis, stay=True).masked
                self._spooled.append(self._folder / f"{len(self._spooled)}.npz")
                pairs = [
                    (np.asarray(to_numpy(each)), np.ma.getmask(each)) for each in (truth, *masks)
                ]
                np.savez(self._spooled[-1], *itertools.chain.from_iterable(pairs))
            yield masks, truth

    def _voters(self, masks: Any) -> Voters:
        return read(
            masks,
            self.kind,
            self.class_axis,
            self._threads,
            None,
            self.meaning,
            self._abstain,
            stay=True,
        )

    def _case(self, masks: Any, given: Any) -> LabelledCase:
        voters = self._voters(masks)
        members = voters.members
        if len(members) < 2:
            raise InputError("it has one member, and tuning needs two or more")
        self._counts = self._counts or (len(members), members.classes)
        for name, own, first in zip(
            ("members", "classes"), (len(members), members.classes), self._counts, strict=True
        ):
            if own != first:
                raise InputError(f"it has {own} {name}, but case 0 has {first}")

        truth = np.asarray(to_numpy(given))
        if truth.shape != members.shape:
            shapes = f"the truth has shape {truth.shape}, but the members have {members.shape}"
            raise InputError(shapes)
        ignored = np.ma.getmaskarray(given) if np.ma.is_masked(given) else None
        if self._ignore is not None:
            listed = ignored_pixels(truth, self._ignore)
            ignored = listed if ignored is None else listed | ignored
        hard = members.arrays if voters.kind is Kind.LABELS else []
        declared = as_known(None, self.kind, None)[0]
        truth = blanked(truth, ignored)
        truth = coded_like(hard, voters.kind, truth, members.classes, declared, voters.threads)
        return LabelledCase(voters, truth, ignored)
