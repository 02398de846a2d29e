"""The way back from a result to the kind of file that the members came in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from topovote._errors import InputError, Option
from topovote._inputs.members import is_chunked
from topovote.io import _encoding as encoding
from topovote.io._blanks import blank, blank_layers
from topovote.io._coding import WHITE, Coded
from topovote.io._errors import FileError
from topovote.io._formats.table import DICOM, NUMPY, Format, format_of
from topovote.io._geometry import Grid
from topovote.io._image import Array, Image, Segment
from topovote.io._parts import holds_structures
from topovote.io._pieces import Piece, pieces_of
from topovote.io._segments import with_unnamed
from topovote.io._sources import nnunet
from topovote.io._stores import is_label
from topovote.io._structure_files import flattened, numbered_apart


class Layout(NamedTuple):
    """How the structures of a case came, which says how they are voted on and written.

    Attributes:
        by_structure: Each has a vote of its own, as it came as a file, or from a manifest or DICOM.
        are_numbered: The label table gives each its number, so that holds in every run.
        has_own_numbers: We have numbered some, which only a file with names can tell its reader.
        on: What marks a structure in a file of its own.
        order: The numbers or names in the label table. In one label map, later ones lie on top.
        channel_axis: Where the members keep them, if they are channels.
        used_lines: Those of the label table that have found their label.
    """

    by_structure: bool = False
    are_numbered: bool = False
    has_own_numbers: bool = False
    on: int = 0
    order: tuple[int | str, ...] = ()
    channel_axis: int | None = None
    used_lines: frozenset[int] = frozenset()


def default_on_value(first: Coded) -> int:
    """For a mask that no member shows how to mark."""
    if first.coding == "colours":
        return WHITE
    source = first.image.format
    return 255 if first.coding == "numbers" and source and source.colours else 1


def _shown_on(on: int, like: Image, target: Format) -> int:
    """1 would look black in a picture."""
    return 255 if on == 1 and not target.fractions and like.axes != "zyx" else on


def _marked_with(on: int, mask: Array) -> Array:
    """A binary result with `on` for its object. Any value beside 0 and 1 is the label of ties."""
    as_value = np.min_scalar_type(on).type
    if mask.dtype == bool:
        marked: Array = mask.view(np.uint8) * as_value(on)
    else:
        marked = mask + (mask == 1) * as_value(max(on, 1) - 1)
    return marked


@dataclass(frozen=True, eq=False)
class Template:
    """What the results of one case look like. The fields are those of its `Ensemble`.

    Attributes:
        is_layered: Its structures overlap, so a mask has a first axis of layers.
        is_predicted: The members are nnU-Net's probabilities, with label files as their style.
        holds_labels: The first member's dtype holds any mask, which a lazy one cannot be asked.
    """

    kind: str
    grid: Grid
    style: Coded
    on: int
    class_axis: int | None
    segments: tuple[Segment, ...] | None
    layout: Layout
    is_layered: bool
    is_predicted: bool
    holds_labels: bool

    @property
    def _is_binary(self) -> bool:
        has_classes = self.class_axis is not None or self.is_predicted
        return self.kind == "binary" or (self.kind == "probabilities" and not has_classes)

    def _on_grid(self, array: Array) -> tuple[Array, Image]:
        if array.shape[-len(self.grid.shape) :] != self.grid.shape:
            raise InputError(f"shape {array.shape} is not that of the members, {self.grid.shape}")
        array, affine = self.grid.trim(array)
        like = self.style.image
        if like.missing is not None and self.grid.shape != self.grid.home.shape:
            like = replace(like, missing=None)
        like = replace(like, channel_axis=like.channel_axis if self.class_axis is None else None)
        return array, like if affine is None else replace(like, affine=affine, other_affine=None)

    def _keeps_channels(self, path: Path) -> bool:
        return self.layout.channel_axis is not None and not holds_structures(path.name)

    def _flattened(self, mask: Array, path: Path) -> Image:
        segments = self.segments or ()
        if self.kind == "probabilities":
            segments, mask = numbered_apart(segments, mask)
        mask = flattened(mask, segments, self.layout.order, path)
        segments = tuple(replace(segment, layer=0) for segment in segments)
        like = replace(self.style.image.geometry(), array=mask)
        style = Coded(like, mask) if self.kind == "probabilities" else self.style
        flat = replace(self, kind="labels", segments=segments, style=style, is_layered=False)
        return flat.mask_image(mask, path)

    def _coding(self, mask: Array, like: Image, path: Path) -> tuple[Coded, int]:
        """How a mask is shown in `path`, and the value of its object if it is binary."""
        target = format_of(path, writing=True)
        if self.kind == "instances":
            like = like.geometry()
        if is_label(path) and like.array.dtype.kind == "f":
            like = replace(like, array=np.empty(0, mask.dtype))
        if target is DICOM and like.array.dtype.kind == "f":
            # Floats would make it a map of shares.
            like = replace(like, array=np.empty(0, np.promote_types(mask.dtype, np.uint8)))
        if self.kind == "probabilities" and not self.is_predicted:
            # Type and palette were those of probabilities.
            dtype = bool if mask.dtype == bool and target is NUMPY else np.uint8
            like = replace(like.geometry(), array=np.empty(0, dtype))
            on = 255 if target.colours and not self.segments else 1
            return Coded(like, like.array, background=self.style.background and on), on
        if not target.colours and self.style.coding == "colours" and self.kind == "binary":
            return Coded(like, like.array), 1
        return replace(self.style, image=like), _shown_on(self.on, like, target)

    def mask_image(self, mask: Array, path: Path) -> Image:
        """A fused mask as the first member's file would hold it, in the format of `path`."""
        target, has_layers = format_of(path, writing=True), mask.ndim > len(self.grid.shape)
        if has_layers and self._keeps_channels(path):
            return self.map_image(mask if target is NUMPY else mask.astype(np.uint8), path)
        if has_layers and not (target.segments and mask.ndim == 4):
            return self._flattened(mask, path)
        if self.layout.has_own_numbers and len(self.segments or ()) > 1 and not target.names:
            advice = "; write .nii.gz or .seg.nrrd instead, or number them with ", Option("labels")
            raise FileError(f"{path}: cannot hold the names of the structures", *advice)
        mask, like = self._on_grid(mask)
        style, on = self._coding(mask, like, path)
        like = style.image
        stays_bool = mask.dtype == like.array.dtype == bool and style.coding == "numbers"
        if (self._is_binary or mask.dtype == bool) and not stays_bool:
            if style.coding != "colours" and style.background and mask.dtype != bool:
                # Object and background change places, and the label of ties stays.
                mask, style = mask ^ (mask < 2), replace(style, background=0)
            mask = _marked_with(on, mask)
            if style.coding != "colours":
                style = replace(style, background=style.background and max(on, 1))
        segments = like.segments if self.segments is None else self.segments
        if self._keeps_channels(path):
            like, segments = replace(like, segments=None), None
        if segments is not None:
            if self.kind == "binary" and len(segments) == 1 and self.segments:
                segments = (replace(segments[0], value=on),)
            like = replace(
                like, segments=with_unnamed(segments, list(mask) if has_layers else [mask])
            )
        if target is like.format is NUMPY and mask.size == self.style.image.array.size:
            # Axes of length 1, such as a batch's, come back.
            mask = mask.reshape(self.style.image.array.shape)
        if is_chunked(mask):
            return replace(like, array=mask.astype(like.array.dtype) if self.holds_labels else mask)
        return encoding.encode(mask, replace(style, image=like), target.colours)

    def map_image(self, values: Array, path: Path, is_probability: bool = True) -> Image:
        """A map of shares or indices with the first member's geometry. Classes come first."""
        target = format_of(path, writing=True)
        if self.is_layered and self._keeps_channels(path):
            as_classes = replace(self, is_layered=False, class_axis=self.layout.channel_axis)
            return as_classes.map_image(values, path, is_probability)
        values, like = self._on_grid(values)
        channel_axis = like.channel_axis
        if values.ndim > len(self.grid.shape):
            if self.is_layered:
                fits = target.segments
            else:
                fits = (
                    not self.is_predicted
                    and target.classes
                    and (target is like.format or is_chunked(values))
                )
            if not (fits or target is NUMPY):
                raise FileError(f"{path}: cannot hold a map per class or layer; write .npz instead")
            if self.is_predicted:
                values = np.moveaxis(values.T, -1, 0) if like.axes == "xyz" else values
                values = np.ascontiguousarray(values[:, None] if values.ndim == 3 else values)
                return Image(values, format=NUMPY, header=nnunet.KEY)
            channel_axis = (self.class_axis or 0) % values.ndim
            values = np.moveaxis(values, 0, channel_axis)
        if values.dtype.kind == "f" and not target.fractions:
            if values.max(initial=0) > 1.001:
                raise FileError(f"{path}: a picture holds no values above 1; write .tif instead")
            values = np.rint(values * 255).astype(np.uint8)
        # Only a fractional SEG names maps. That of labels is the winner's share, whichever wins.
        is_named = target is DICOM and is_probability and self.kind != "labels"
        segments = self.segments if is_named else None
        return replace(like.geometry(), array=values, channel_axis=channel_axis, segments=segments)

    def shares_image(self, pieces: Sequence[Piece], path: Path) -> Image:
        """The probabilities of structures as one file, with a named layer for each."""
        layers = blank_layers(
            len(pieces), blank(self.grid.shape, bool, self.grid.order), np.float32
        )
        for layer, piece in zip(layers, pieces, strict=True):
            layer[piece.box] = piece.marks
        segments = tuple(replace(own.segment, layer=k, value=1) for k, own in enumerate(pieces))
        apart = replace(self, kind="probabilities", segments=segments, is_layered=True)
        return apart.map_image(layers if len(layers) > 1 else layers[0], path)

    def structure_image(self, piece: Piece, path: Path) -> Image:
        """One structure of a result, or its probabilities, as a file of its own."""
        style, grid = Coded(self.style.image.geometry(), self.style.values), self.grid
        alone = replace(self, kind="labels", is_layered=False, segments=None, style=style)
        if piece.is_soft:
            return alone.map_image(piece.whole(grid.shape, grid.order), path)
        on = _shown_on(self.layout.on or default_on_value(style), style.image, format_of(path))
        marked = piece._replace(content=_marked_with(on, piece.marks))
        return alone.mask_image(marked.whole(grid.shape, grid.order), path)

    def structures(self, image: Array) -> list[Piece]:
        """The structures of a fused mask, or of a map with a layer for each."""
        layers = self.grid.layers_of(image)
        if self.kind == "labels":
            return pieces_of(self.segments or (), layers)
        marks = (layer if layer.dtype.kind == "f" else layer != 0 for layer in layers)
        return list(map(Piece.of, self.segments or (), marks))
