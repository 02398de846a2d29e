"""The members of one case, ready for a vote."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topovote._errors import InputError, Member, Option
from topovote._inputs.abstaining import with_mask
from topovote._inputs.evidence import Evidence, Values
from topovote._inputs.kinds import Decision, Kind, KnownMasks
from topovote._inputs.members import is_chunked
from topovote._inputs.runs import Finding
from topovote._inputs.shades import full_scale
from topovote.io import _coding as coding
from topovote.io import _files as files
from topovote.io._atomic import check_output
from topovote.io._errors import FileError
from topovote.io._geometry import Grid
from topovote.io._image import Array, Image, PathLike, Segment
from topovote.io._lattice import Placement
from topovote.io._pieces import boxes_of
from topovote.io._sources import nnunet
from topovote.io._streams import MAX_BYTES
from topovote.io._structure_files import file_names
from topovote.io._template import Layout, Template, default_on_value


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The members of one case, on one grid and in one coding. `read_members` makes it.

    Attributes
    ----------
    paths : tuple of Path
        The members' files, or their folders where each structure has a file.
    kind : str
        ``"binary"``, ``"labels"``, ``"probabilities"`` or ``"instances"``.
    segments : tuple of Segment or None
        The named structures of a fused mask, if the files name any.
    truth : ndarray or None
        The true mask, if one was asked for, shaped and coded like a fused one.
    ignored : ndarray or None
        The pixels of the truth that do not count. They are 0 in `truth`.
    resampled : tuple of int
        The indices of the members that were moved to another grid. The truth's is after the last.
    absent : tuple of int
        The indices of the members that lack this case.

    Examples
    --------
    >>> import topovote as tv
    >>> for name in ("a.png", "b.png"):
    ...     tv.io.write(name, [[0, 255], [255, 0]])
    >>> ensemble = tv.io.read_members(["a.png", "b.png"])
    >>> ensemble.kind, len(ensemble.masks)
    ('binary', 2)
    """

    paths: tuple[Path, ...]
    kind: str
    # For each layer, the members. Only overlapping segments make more than one layer. For nnU-Net
    # predictions they are the members' label maps, and for slides they are Dask arrays.
    stacks: list[list[Array]]
    grid: Grid
    style: coding.Coded
    # The stored foreground of a binary mask; 0 until it is known.
    on: int = 0
    class_axis: int | None = None
    segments: tuple[Segment, ...] | None = None
    predictions: tuple[tuple[nnunet.Prediction, Placement] | None, ...] = ()
    truth: Array | None = None
    ignored: Array | None = None
    truth_is_named: bool = False
    resampled: tuple[int, ...] = ()
    absent: tuple[int, ...] = ()
    # What it means that a member is absent, or has `unlisted` segments: "abstain" or "empty".
    missing: str | None = None
    unlisted: Sequence[tuple[Segment, ...]] = ()
    # For each member, where it has no say, if anywhere. `stacks` hold background there.
    gaps: Sequence[Array | None] = ()
    layout: Layout = field(default_factory=Layout)
    inputs: tuple[Path, ...] = ()
    # What each member of the first layer held as it was stored, and what that was taken for.
    values: Sequence[Values] = ()
    decision: Decision | None = None

    def read_as(self, decision: Decision, evidence: Evidence) -> Ensemble:
        """The same members, in the dtypes that say what `decision` found them to be."""
        decided = replace(self, decision=decision, values=evidence.values)
        if self.model:
            return decided
        members = self.stacks[0]
        if decision.kind is Kind.BINARY:
            _refuse_fractions(evidence.values)
            members = [_as_bool(each) for each in members]
        elif decision.kind.is_soft:
            members = [
                each if one == full_scale(each.dtype) else _as_bool(each)
                for each, one in zip(members, decision.on, strict=True)
            ]
        elif decision.kind in (Kind.LABELS, Kind.INSTANCES) and is_chunked(members[0]):
            members = [each.astype(decision.row_dtype) for each in members]
        on = self.on or _first_on_value(evidence.values) or default_on_value(self.style)
        return replace(
            decided, kind=decision.kind.option, stacks=[members, *self.stacks[1:]], on=on
        )

    @property
    def is_final(self) -> bool:
        """Whether the other cases of a run could not change how this one is read."""
        return self.decision is not None and self.decision.is_final

    @property
    def finding(self) -> Finding:
        assert self.decision is not None
        finding = Finding.of(self.decision, self.description)
        return finding._replace(kind=self.kind)

    @property
    def description(self) -> str:
        """What the members are, in a few words."""
        if self.model:
            return f"nnU-Net {'region' if self.model.has_regions else 'class'} probabilities"
        if self.class_axis is not None:
            return Kind.CLASSES.description
        if self.kind != "labels":
            return Kind(self.kind).description
        if self.segments:
            return "labels (segments matched by name)"
        return "labels (one per colour)" if self.style.coding == "colours" else "labels"

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """Millimetres along each axis, if the first member states them."""
        return self.style.image.spacing

    @property
    def nbytes(self) -> int:
        """The memory that the members take. nnU-Net's label files stand for their classes."""
        stored = sum(member.nbytes for layer in self.stacks for member in layer)
        return stored * (4 * self.model.channels if self.model else 1)

    @property
    def model(self) -> nnunet.Model | None:
        return next((each[0].model for each in self.predictions if each), None)

    @property
    def options(self) -> dict[str, Any]:
        """The ``kind`` and ``class_axis`` of `masks`, for arrays that you derive from those."""
        if self.model and not self.model.has_regions:
            return {"kind": self.kind, "class_axis": -1 if self.grid.order == "F" else 0}
        return {"kind": self.kind, "class_axis": self.class_axis}

    @property
    def has_frames(self) -> bool:
        """Whether the first axis counts images that each take a vote of their own."""
        is_declared = self.style.image.has_frames and not self.grid.by_index
        return is_declared and self.class_axis is None and len(self.grid.shape) == 3

    @property
    def masks(self) -> list[Array]:
        """One array per member, in a list that tells a vote how they are to be read."""
        if len(self.stacks) > 1 or (self.model and self.model.has_regions):
            raise FileError(f"{self.paths[0]}: its structures overlap; vote on each of layers()")
        if self.has_frames:
            raise FileError(
                f"{self.paths[0]}: is a series of times or channels; split it (in Python, vote on "
                "each of layers()), or for slices use ",
                Option("ignore_geometry", True),
            )
        return next(self.layers())

    def channels(self, member: int, *, scratch: bytearray | None = None) -> Iterator[Array]:
        """Stream the probabilities of an nnU-Net member, a class or region at a time.

        Parameters
        ----------
        member : int
            The member's index.
        scratch : bytearray, optional
            Room in which each channel overwrites the last, which saves the time of fresh memory.

        Yields
        ------
        ndarray
            One channel, on the grid of the ensemble.
        """
        if not (predicted := self.predictions[member]):
            assert self.model is not None
            for index in range(self.model.channels):
                is_certain = index == 0 and not self.model.has_regions
                yield np.full(self.grid.shape, is_certain, np.float32, self.grid.order)
            return
        prediction, placement = predicted
        has_background = not prediction.model.has_regions
        for index, channel in enumerate(prediction.channels(scratch)):
            yield self.grid.place(channel, placement, fill=has_background and index == 0)

    def skips(self, member: int, segment: Segment) -> bool:
        """Tell whether a member has no say on a structure, because it does not list it.

        Parameters
        ----------
        member : int
            The member's index.
        segment : Segment
            One of `segments`.

        Returns
        -------
        bool
            Never true without ``missing="abstain"``.
        """
        return (
            self.missing == "abstain" and bool(self.unlisted) and segment in self.unlisted[member]
        )

    def _gap(self, member: int, layer: int) -> Array | None:
        gap, stack = self.gaps[member] if self.gaps else None, self.stacks[layer]
        segments = [each for each in self.segments or () if each.layer == layer]
        skipped = [each.value for each in segments if self.skips(member, each)]
        if not skipped:
            return gap
        if len(skipped) == len(segments):
            return np.broadcast_to(True, self.grid.shape)
        marked = np.zeros_like(stack[member], bool)
        for index, other in enumerate(stack):
            if index != member:
                for value, box in zip(skipped, boxes_of(other, skipped), strict=True):
                    marked[box] |= other[box] == value
        # Where it has put another structure, it has said that this one is not there.
        marked &= stack[member] == 0
        return marked if gap is None else marked | gap

    def speaking(self, layer: int, members: Sequence[Array] | None = None) -> list[Array]:
        """Give the members of one layer, as masked arrays where they have no say.

        Parameters
        ----------
        layer : int
            The index of the layer, which is 0 unless structures overlap.
        members : sequence of ndarray, optional
            What to mask in place of the members, such as their probabilities.

        Returns
        -------
        list of ndarray
            One array per member.
        """
        spoken = []
        for index, member in enumerate(self.stacks[layer] if members is None else members):
            if (gap := self._gap(index, layer)) is not None:
                if member.ndim > gap.ndim:
                    gap = np.expand_dims(gap, self.options["class_axis"])
                member = with_mask(member, gap)
            spoken.append(member)
        return spoken

    def layers(self) -> Iterator[list[Array]]:
        """Give the members once for each vote that the case takes. `combine` joins the results.

        Yields
        ------
        list of ndarray
            One array per member. Only structures that overlap, and the frames of a series, make
            more than one layer.
        """
        members = range(len(self.paths))
        stacks: Any = map(self.speaking, range(len(self.stacks)))
        if self.has_frames:
            stacks = zip(*self.speaking(0), strict=True)
        elif self.model and self.model.has_regions:
            stacks = zip(*map(self.channels, members), strict=True)
        elif self.model and self.grid.order == "F":
            stacks = [[np.stack([each.T for each in self.channels(k)]).T for k in members]]
        elif self.model:
            stacks = [[np.stack(list(self.channels(k))) for k in members]]
        for stack in stacks:
            stack = self.speaking(0, stack) if self.model else stack
            yield KnownMasks(stack, **self.options, lower_wins=self.model is not None)

    def combine(self, results: Sequence[Array]) -> Array:
        """Make one mask of the votes on `layers`.

        Parameters
        ----------
        results : sequence of ndarray
            The mask of each layer.

        Returns
        -------
        ndarray
            What `write` takes.
        """
        if self.model and self.model.regions_class_order:
            return nnunet.paint(results, self.model.regions_class_order)
        return results[0] if len(results) == 1 else np.stack(results)

    def read_aligned(self, path: PathLike, *, max_bytes: int = MAX_BYTES) -> Array:
        """Read another file, such as an image or a map of regions, onto this grid.

        Parameters
        ----------
        path : str or path-like
            The file.
        max_bytes : int, default 4 GiB
            A file whose header claims more values than this is refused.

        Returns
        -------
        ndarray
            Its numbers, in the members' shape.
        """
        image = files.read(path, max_bytes=max_bytes, series=self.style.image.series)
        return self.placed(image, coding.decode(image).values)

    def placed(self, image: Image, values: Array, linear: bool = False) -> Array:
        return self.grid.take(image, values, linear)

    @property
    def template(self) -> Template:
        return Template(
            self.kind,
            self.grid,
            self.style,
            self.on,
            self.class_axis,
            self.segments,
            self.layout,
            is_layered=len(self.stacks) > 1,
            is_predicted=self.model is not None,
            holds_labels=bool(self.values) and self.holds_every_label(self.style.image.array.dtype),
        )

    def holds_every_label(self, dtype: np.dtype[Any]) -> bool:
        """Whether `dtype` holds any mask of these members, for a mask that cannot be looked at."""
        ends = np.array([self.on])
        if self.kind == "labels":
            ends = np.array([end for own in self.values for end in (own.least, own.greatest)])
        with np.errstate(invalid="ignore"):
            return self.kind in ("binary", "labels") and np.array_equal(ends.astype(dtype), ends)

    def write(self, path: PathLike, result: ArrayLike, *, overwrite: bool = False) -> None:
        """Write a result as the first member's file would hold it, and never over a member.

        Parameters
        ----------
        path : str or path-like
            The file. Its suffix names its format. If that is a name such as ``out/*.nii.gz``,
            each structure of the mask goes to a file of its own.
        result : array_like
            A fused mask, or a map of floats.
        overwrite : bool, default False
            Whether an existing file may be replaced.

        Returns
        -------
        None
        """
        path, result = Path(path), np.asarray(result)
        inputs, template = self.inputs or self.paths, self.template
        if path.name.startswith("*.") and self.segments and result.dtype.kind != "f":
            pieces = template.structures(result)
            paths = [path.with_name(name) for name in file_names(pieces, path.name[1:])]
            for each in paths:
                check_output(each, inputs, overwrite=overwrite)
            for piece, each in zip(pieces, paths, strict=True):
                files.save(each, template.structure_image(piece, each), overwrite)
            return
        check_output(path, inputs, overwrite=overwrite)
        if result.dtype.kind != "f":
            image = template.mask_image(result, path)
        else:
            image = template.map_image(
                np.moveaxis(result, self.options["class_axis"] or 0, 0), path
            )
        files.save(path, image, overwrite)


def _as_bool(member: Array) -> Array:
    return member if member.dtype == bool else member != 0


def _refuse_fractions(values: Sequence[Values]) -> None:
    """Every faint pixel of a probability map would be foreground."""
    for number, own in enumerate(values):
        if own.has_fraction:
            advice = " holds fractions, so it is no binary mask; use "
            raise InputError(Member(number), advice, Option("kind", "probabilities"))


def _first_on_value(values: Sequence[Values]) -> int | None:
    first = next((own for own in values if not own.is_empty), None)
    return int(first.greatest) if first and first.has_one_value else None
