"""Labelled cases, read one at a time."""

import contextlib
import itertools
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from topovote._kinds import Kind, survey
from topovote._members import Array
from topovote.fusion.ensemble import Ensemble
from topovote.metrics._inputs import Ignore, ignored_pixels
from topovote.tuning.reading import DESCRIPTIONS, Content, read

_END = object()


class Case(NamedTuple):
    """`truth` is bool beside binary members and probabilities, else labels."""

    ensemble: Ensemble
    truth: Array
    ignored: Array | None


class Cases:
    """Cases that can be gone through twice. Those from an iterator wait in temporary files."""

    def __init__(
        self,
        cases: Iterable[Any],
        truths: Iterable[Any],
        class_axis: int | None,
        ignore: Ignore,
        threads: int | None,
        cleanup: contextlib.ExitStack,
    ) -> None:
        for name, given in (("cases", cases), ("truths", truths)):
            if isinstance(given, str | bytes | Mapping | Path):
                raise ValueError(f"{name} must be a sequence with one entry per case")
        self._cases, self._truths = cases, truths
        self._class_axis, self._ignore, self._threads = class_axis, ignore, threads
        self._spooled: list[Path] = []
        self._folder = None
        if isinstance(cases, Iterator) or isinstance(truths, Iterator):
            self._folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        self._members: tuple[int, int | None] | None = None

    def read(self, kind: Kind | None) -> Iterator[Case]:
        for number, (masks, truth) in enumerate(self._pairs()):
            try:
                case = self._case(masks, truth, kind)
            except ValueError as error:
                raise ValueError(f"case {number}: {error}") from None
            if self._folder and number == len(self._spooled):
                self._spooled.append(self._folder / f"{number}.npz")
                arrays = np.asarray(truth), np.ma.getmask(truth), *case.ensemble.members.arrays
                np.savez(self._spooled[-1], *arrays)
            yield case
            del case, masks, truth

    def _pairs(self) -> Iterator[tuple[Any, Any]]:
        if self._spooled:
            for path in self._spooled:
                with np.load(path) as stored:
                    truth, hidden, *masks = stored.values()
                yield masks, np.ma.MaskedArray(truth, hidden)
            return
        for masks, truth in itertools.zip_longest(self._cases, self._truths, fillvalue=_END):
            if masks is _END or truth is _END:
                more, fewer = ("truths", "cases") if masks is _END else ("cases", "truths")
                raise ValueError(f"there are more {more} than {fewer}")
            yield masks, truth

    def _case(self, masks: Any, given: Any, kind: Kind | None) -> Case:
        ensemble = read(masks, kind, self._class_axis, self._threads)
        members, found = ensemble.members, ensemble.meaning.kind
        self._members = self._members or (len(members), members.classes)
        for name, own, first in zip(
            ("members", "classes"), (len(members), members.classes), self._members, strict=True
        ):
            if own != first:
                raise ValueError(f"it has {own} {name}, but case 0 has {first}")
        truth, ignored = self._without_ignored(given, members.shape)
        try:
            alone = read([truth], "labels" if found == "classes" else None, None, self._threads)
        except ValueError as error:
            raise ValueError(str(error).replace("member 0", "the truth")) from None
        values = survey(alone.members, sample=False, threads=alone.threads)[0]
        only_looks_binary = found == "binary" and ensemble.meaning.mask_dtype.kind != "b"
        if only_looks_binary and kind is None and alone.meaning.kind == "labels":
            return self._case(members.arrays, given, "labels")
        if found in ("binary", "probabilities"):
            several = values.least < 0 or 0 < values.least_positive < values.greatest
            if several and alone.meaning.kind == "labels" and kind != "binary":
                raise ValueError(
                    f"the members are {DESCRIPTIONS[found]}, but the truth holds several labels; "
                    "make it binary, or pass ignore= for a label that does not count"
                )
            return Case(ensemble, truth >= 0.5 if values.has_fraction else truth != 0, ignored)
        if values.has_fraction:
            raise ValueError("the truth holds fractions, which are not labels")
        if truth.dtype == bool and kind is None and found == "labels":
            raise ValueError(
                "the members are label maps, but the truth is bool; pass kind='binary' if all but "
                "0 is foreground, or kind='probabilities' for 8- or 16-bit probabilities"
            )
        if members.classes and not 0 <= values.least <= values.greatest < members.classes:
            raise ValueError(f"the truth holds labels outside the {members.classes} classes")
        if truth.dtype.kind in "bf":
            truth = (truth != 0).view(np.uint8) if truth.dtype == bool else truth.astype(np.int64)
        return Case(ensemble, truth, ignored)

    def _without_ignored(self, given: Any, shape: tuple[int, ...]) -> tuple[Array, Array | None]:
        ignored = np.ma.getmaskarray(given) if np.ma.is_masked(given) else None
        truth = np.asarray(given)
        if truth.shape != shape:
            raise ValueError(f"the truth has shape {truth.shape}, but the members have {shape}")
        if self._ignore is not None:
            listed = ignored_pixels(truth, self._ignore)
            ignored = listed if ignored is None else listed | ignored
        if ignored is not None:
            truth = np.where(ignored, truth.dtype.type(0), truth)
        return truth, ignored


def common_content(found: Iterable[Content]) -> Content:
    """A case of label maps or probabilities can look binary by chance."""
    others = {content for content in found if content != "binary"}
    if len(others) > 1:
        raise ValueError("some cases are label maps and others are probabilities; pass kind=")
    return others.pop() if others else "binary"
