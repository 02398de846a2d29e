"""What a run is asked to do. All of it is plain data, so a case can be sent to another process."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from topovote.io import Meaning, Reading


@dataclass(frozen=True)
class Radius:
    """One length, or one per axis, in pixels or millimetres."""

    lengths: tuple[float, ...]
    millimetres: bool = False

    def __str__(self) -> str:
        return ",".join(f"{length:.12g}" for length in self.lengths) + "mm" * self.millimetres

    def pixels(self, ndim: int, spacing: tuple[float, ...] | None) -> tuple[int, ...]:
        lengths = self.lengths * ndim if len(self.lengths) == 1 else self.lengths
        if len(lengths) != ndim:
            raise ValueError(f"--radius has {len(lengths)} values, but the masks have {ndim} axes")
        if not self.millimetres:
            return tuple(int(length) for length in lengths)
        if spacing is None or len(spacing) != ndim:
            raise ValueError(f"a radius in mm needs {ndim} voxel sizes; give them with --spacing")
        return tuple(int(mm / step + 0.5) for mm, step in zip(lengths, spacing, strict=True))


@dataclass(frozen=True)
class Vote:
    """A method, and those of the library's options that the user gave."""

    method: str = "hybrid"
    radius: Radius | None = None
    spacing: tuple[float, ...] | None = None
    objects: bool = False
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    """One case.

    Attributes:
        outputs: By role: "mask", and any of "probability", "disagreement" and "winner".
        record: Where to note what was made from what, so that a later run can resume.
        streams: Whether it is fused a block at a time, and not read whole.
    """

    name: str
    members: tuple[Path, ...]
    outputs: dict[str, Path]
    regions: Path | None = None
    record: Path | None = None
    problem: str | None = None
    streams: bool = False


@dataclass(frozen=True)
class Settings:
    """What the cases of a run share.

    Attributes:
        measure: Whether to score the members for a summary or a report.
        resume: Whether results of an earlier run, made from other inputs or options, are redone.
    """

    vote: Vote
    reading: Reading
    meaning: Meaning | None = None
    measure: bool = False
    overwrite: bool = False
    resume: bool = False
    threads: int = 1


@dataclass(frozen=True)
class Outcome:
    """How a case ended: "fused", "kept" from an earlier run, or "failed" with an `error`."""

    name: str
    status: str
    error: str | None = None
    quality: dict[str, Any] | None = None
    meaning: Meaning | None = None
