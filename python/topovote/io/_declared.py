"""What the user declares about the files of a run."""

import os
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any

from topovote._errors import Option, OptionError
from topovote._inputs.kinds import check_logits, declared_kind
from topovote._inputs.numbers import integer, must_be
from topovote.io._label_table import LabelTable
from topovote.io._streams import MAX_BYTES

MISSING = ("abstain", "empty")


@dataclass(frozen=True)
class Reading:
    """What you declare about the files of a run.

    Attributes
    ----------
    kind : {"binary", "labels", "probabilities", "instances", "multilabel"}, optional
        What the values mean. By default their content tells, which is never one of the last two.
    class_axis : int, optional
        The axis of a member that holds one probability per class.
    invert : tuple of int
        The indices of the members that draw the object dark on white.
    pad : bool
        Whether a member on the same lattice may have another extent. It is 0 beyond its own.
    key : str, optional
        The array to take from npz files and zarr groups that hold several.
    max_bytes : int
        The limit on one decoded file, or on one class of an nnU-Net prediction.
    ignore_geometry : bool
        Whether to match pixels by their index, whatever position, spacing or axes a file states.
    resample : {"first", "finest"} or str, optional
        The grid to move the members to: the first member's, the one with the smallest voxels, or
        that of the file of this name.
    abstain : float, optional
        The value with which a member says nothing of a pixel. It may be NaN.
    logits : bool
        Whether the members are logits, which a softmax or a sigmoid makes probabilities.
    missing : {"abstain", "empty"}, optional
        What it means that a member lacks a case, or does not list a structure: that it has no say
        there, or that it found nothing.
    min_members : int, optional
        How many members must have a case, or with "abstain" list a structure. By default 2.
    labels : str or path-like, optional
        A CSV file that renames, renumbers and merges labels.
    series : Path, optional
        Where the DICOM images are that the members refer to.
    """

    kind: str | None = None
    class_axis: int | None = None
    invert: tuple[int, ...] = ()
    pad: bool = False
    key: str | None = None
    max_bytes: int = MAX_BYTES
    ignore_geometry: bool = False
    resample: str | None = None
    abstain: float | None = None
    logits: bool = False
    missing: str | None = None
    min_members: int | None = None
    labels: Any = None
    series: Path | None = None

    def __post_init__(self) -> None:
        declared_kind(self.kind)
        if self.logits:
            check_logits(declared_kind(self.kind))
            object.__setattr__(self, "kind", self.kind or "probabilities")
        if self.resample is not None:
            object.__setattr__(self, "resample", os.fspath(self.resample))
        if self.missing not in (None, *MISSING):
            raise must_be("missing", "'abstain' or 'empty'", self.missing)
        if self.min_members is not None:
            integer("min_members", self.min_members, 1)
        if self.abstain is not None:
            if not isinstance(self.abstain, Real):
                raise must_be("abstain", "a number", self.abstain)
            object.__setattr__(self, "abstain", float(self.abstain))
        if self.labels is not None and not isinstance(self.labels, LabelTable):
            object.__setattr__(self, "labels", LabelTable.read(Path(self.labels)))
        if self.series is not None:
            object.__setattr__(self, "series", Path(self.series))
        if self.resample is not None and self.ignore_geometry:
            raise OptionError(Option("resample"), " does not go with ", Option("ignore_geometry"))
        if self.class_axis is not None and (self.is_hard or self.invert):
            raise OptionError(
                Option("class_axis"), " is for probabilities: it takes no other kind or inversion"
            )

    @property
    def grid_file(self) -> Path | None:
        """The file whose grid `resample` names, if it names one."""
        return None if self.resample in (None, "first", "finest") else Path(str(self.resample))

    def anchored(self) -> "Reading":
        """Give the same with absolute paths, for a process in another working folder.

        Returns
        -------
        Reading
        """
        resample = str(self.grid_file.absolute()) if self.grid_file else self.resample
        return replace(self, resample=resample, series=self.series and self.series.absolute())

    @property
    def is_hard(self) -> bool:
        return self.kind in ("binary", "labels", "instances")
