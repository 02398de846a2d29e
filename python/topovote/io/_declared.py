"""What the user declares about the files of a run."""

import os
from dataclasses import dataclass
from pathlib import Path

from topovote._errors import Option, OptionError
from topovote._inputs.kinds import declared_kind
from topovote.io._streams import MAX_BYTES


@dataclass(frozen=True)
class Reading:
    """What you declare about the files of a run.

    Attributes
    ----------
    kind : {"binary", "labels", "probabilities", "instances"}, optional
        What the values mean. By default their content tells, which is never "instances".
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
    series: Path | None = None

    def __post_init__(self) -> None:
        declared_kind(self.kind)
        if self.resample is not None:
            object.__setattr__(self, "resample", os.fspath(self.resample))
        if self.series is not None:
            object.__setattr__(self, "series", Path(self.series))
        if self.resample is not None and self.ignore_geometry:
            raise OptionError(Option("resample"), " does not go with ", Option("ignore_geometry"))
        if self.class_axis is not None and (self.is_hard or self.invert):
            raise OptionError(
                Option("class_axis"), " is for probabilities: it takes no other kind or inversion"
            )

    @property
    def is_hard(self) -> bool:
        return self.kind in ("binary", "labels", "instances")
