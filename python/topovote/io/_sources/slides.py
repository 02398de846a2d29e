"""Members that are too large for memory, as Dask arrays: zarr, OME-Zarr and tiled TIFF."""

import contextlib
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from topovote._fusion.chunked import graphs, layout  # isort: skip  (it explains a missing extra)

import dask
import numpy as np

from topovote._errors import InputError
from topovote._fusion.chunked.blocks import Blocks
from topovote._fusion.chunked.layout import Lazy
from topovote._inputs.abstaining import with_mask
from topovote._inputs.decide import decide
from topovote._inputs.evidence import Evidence, gather, survey
from topovote._inputs.kinds import Meaning, declared_kind
from topovote._inputs.members import Members
from topovote.io import _places as places
from topovote.io._coding import Coded
from topovote.io._declared import Reading
from topovote.io._ensemble import Ensemble
from topovote.io._errors import FileError
from topovote.io._files import open_lazily
from topovote.io._geometry import Grid
from topovote.io._image import Image
from topovote.io._sources import lazy_gaps
from topovote.io._sources.channels import from_logits
from topovote.io._sources.member import check_key

CHUNK_PIXELS = 1 << 20
_GUESSED_BLOCKS = 4


def _open(path: Path, key: str | None) -> Image:
    image = open_lazily(path, key)
    if image is None:
        raise FileError(f"{path}: has changed since the run began")
    return image


def _spatial(image: Image, per_axis: Sequence[int], class_axis: int | None) -> tuple[int, ...]:
    ndim = len(per_axis)
    if ndim - (class_axis is not None) not in (2, 3) or not -ndim <= (class_axis or 0) < ndim:
        classes = "" if class_axis is None else f" with a class axis {class_axis}"
        raise FileError(f"{image.path}: shape {image.array.shape} is not 2D or 3D{classes}")
    return tuple(n for k, n in enumerate(per_axis) if class_axis not in (k, k - ndim))


def _from_logits(member: Lazy, class_axis: int | None) -> Lazy:
    like = from_logits(np.zeros([2] * member.ndim, member.dtype), class_axis)
    return member.map_blocks(from_logits, class_axis, meta=like[:0])


def _evidence_of_blocks(members: Sequence[Lazy], class_axis: int | None, look: Any) -> Lazy:
    return Blocks(members, class_axis).map(
        lambda blocks, *_: look(Members(blocks, class_axis, stay=True), 1)
    )


def total_evidence(
    members: Sequence[Lazy], class_axis: int | None = None, values_only: bool = False
) -> Lazy:
    """The evidence of all blocks, as the one entry of a lazy array."""
    blocks = _evidence_of_blocks(members, class_axis, survey if values_only else gather)
    return graphs.boxed(graphs.merged(blocks, Evidence.merge))


class Slides:
    """The files of one case, on one grid. A `block` is whole chunks of the output, of `chunk`."""

    def __init__(self, paths: Sequence[Path], reading: Reading) -> None:
        self.images = [_open(path, reading.key) for path in paths]
        self.first, self.reading, axis = self.images[0], reading, reading.class_axis
        for image in self.images:
            places.check_axes(image, axis, reading.ignore_geometry)
        check_key(self.images, reading)
        shapes = [_spatial(image, image.array.shape, axis) for image in self.images]
        places.check_grid(self.images, shapes, reading.ignore_geometry)
        self.shape = shapes[0]
        self.class_axis = None if axis is None else axis % self.first.array.ndim

        source: Any = self.first.array
        self.chunk = layout.grown(
            _spatial(self.first, source.chunks, axis), self.shape, CHUNK_PIXELS
        )
        classes = math.prod(source.shape) / math.prod(self.shape)
        pixel_bytes = classes * sum(image.array.dtype.itemsize for image in self.images)
        self.block = layout.grown(self.chunk, self.shape, layout.BLOCK_BYTES / pixel_bytes)
        cuts = layout.with_layers(self.block, self.class_axis, -1)
        self.members, self.gaps = [], []
        for image in self.images:
            stored = layout.cut(image.array, cuts)
            member, gap = lazy_gaps.split(image, stored, reading.abstain, self.class_axis)
            if reading.logits:
                shares = _from_logits(member, self.class_axis)
                member = lazy_gaps.with_background(shares, gap, self.class_axis)
            self.members.append(member)
            self.gaps.append(gap)
        self.first = lazy_gaps.with_common_gap(self.first, self.gaps)

    @property
    def speaking(self) -> list[Lazy]:
        """The members, masked where they have no say."""
        axes = () if self.class_axis is None else self.class_axis
        return [
            member if gap is None else with_mask(member, np.expand_dims(gap, axes))
            for member, gap in zip(self.members, self.gaps, strict=True)
        ]

    def aligned(self, path: Path) -> Lazy:
        """Another file on this grid, such as a map of regions."""
        image = _open(path, None)
        shapes = [self.shape, image.array.shape]
        places.check_grid([self.first, image], shapes, self.reading.ignore_geometry)
        return layout.cut(image.array, self.block)

    def guess(self, meaning: Meaning | None) -> Ensemble | None:
        """The ensemble as a few blocks show it, if they leave no doubt."""
        blocks = _evidence_of_blocks(self.speaking, self.class_axis, gather).to_delayed().ravel()
        step = math.ceil(len(blocks) / _GUESSED_BLOCKS)
        with contextlib.suppress(InputError):
            found = dask.compute(*blocks[step // 2 :: step])
            ensemble = self.ensemble(Evidence.merge(found), meaning)
            return ensemble if ensemble.is_final else None
        return None

    def ensemble(self, evidence: Evidence, meaning: Meaning | None) -> Ensemble:
        decision = decide(evidence, declared_kind(self.reading.kind), meaning, from_files=True)
        outline = layout.outline(self.members[0])
        home = (
            outline if self.class_axis is None else outline[(slice(None),) * self.class_axis + (0,)]
        )
        unread = Ensemble(
            paths=tuple(image.path for image in self.images),
            kind="",
            stacks=[self.members],
            grid=Grid(self.first, home, (0, 0, 0), self.shape),
            style=Coded(self.first, home),
            class_axis=self.class_axis,
            gaps=self.gaps,
        )
        return unread.read_as(decision, evidence)
