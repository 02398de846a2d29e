"""Probabilities in nnU-Net v2 prediction folders, read one class at a time."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from topovote._errors import Option
from topovote.io._errors import FileError, reading
from topovote.io._formats.arrays import open_array, read_header
from topovote.io._image import Array, Image, Segment
from topovote.io._streams import check_size, read_array, read_to_end

KEY = "probabilities"
_SAMPLES = 1 << 15
# Leaves room for probabilities that were stored in half precision.
_MARGIN = 1e-3


@dataclass(frozen=True)
class Model:
    """What dataset.json and plans.json say about a folder of predictions."""

    files: tuple[Path, ...]
    file_ending: str
    labels: dict[str, Any]
    regions_class_order: tuple[int, ...] | None
    reader: str | None

    @property
    def has_regions(self) -> bool:
        return self.regions_class_order is not None

    @property
    def channels(self) -> int:
        # Two names may stand for one label.
        return len(self.regions_class_order or set(map(str, self.labels.values())))

    def label_file(self, probabilities: Path) -> Path:
        return probabilities.with_name(probabilities.stem + self.file_ending)


def _load(path: Path) -> dict[str, Any]:
    with reading(path):
        document = json.loads(path.read_bytes())
    return document if isinstance(document, dict) else {}


def find_model(folder: Path) -> Model | None:
    """The model that wrote `folder`, if it is one of nnU-Net's."""
    # Every member of every case is asked, and os.path is quicker than pathlib.
    if not os.path.isfile(os.path.join(folder, "dataset.json")):
        real = folder.resolve() if os.path.islink(folder) else folder
        if real.name != "validation":
            return None
        folder = real.absolute().parent.parent
    files = tuple(
        path for name in ("dataset", "plans") if (path := folder / f"{name}.json").is_file()
    )
    dataset = _load(files[0]) if folder / "dataset.json" in files else {}
    if not isinstance(dataset.get("labels"), dict) or "file_ending" not in dataset:
        return None
    with reading(files[0]):
        labels = {name: np.array(ids, int).tolist() for name, ids in dataset["labels"].items()}
    labels.pop("ignore", None)
    order = None
    if any(isinstance(value, list) and len(value) > 1 for value in labels.values()):
        if not dataset.get("regions_class_order"):
            raise FileError(f"{files[0]}: has regions, but no regions_class_order")
        order = tuple(dataset["regions_class_order"])
    reader = _load(files[-1]).get("image_reader_writer")
    return Model(files, dataset["file_ending"], labels, order, reader)


def model_of(path: Path) -> Model | None:
    """The model of a file of probabilities; None for any other file."""
    return find_model(path.parent) if path.suffix.lower() == ".npz" else None


def segments_in(folder: Path) -> tuple[Segment, ...]:
    """What dataset.json calls the labels of a folder of predictions, or of a data set's truths."""
    model = find_model(folder.parent if folder.name in ("labelsTr", "labelsTs") else folder)
    labels = model.labels if model and not model.has_regions else {}
    first_names = {int(np.max(value)): name for name, value in reversed(labels.items())}
    return tuple(Segment(name, 0, value) for value, name in sorted(first_names.items()) if value)


def with_spacing(labels: Image) -> Image:
    """nnU-Net keeps the voxel size of a TIFF in a JSON file beside it."""
    beside = labels.path.with_suffix(".json")
    if labels.axes != "zyx" or labels.spacing or not beside.is_file():
        return labels
    stated = _load(beside).get("spacing", ())
    with reading(beside):
        spacing = tuple(map(float, stated))
    fits = len(spacing) == labels.array.ndim and all(0 < step < np.inf for step in spacing)
    return replace(labels, spacing=spacing, header=None) if fits else labels


def _nearest_axes(affine: Array) -> Array:
    """An oblique affine made square as ITK does it: the axis that is nearest to square first."""
    cosines, square = (
        affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0),
        np.diag([0.0, 0, 0, 1]),
    )
    for _ in range(3):
        row, column = divmod(int(np.abs(cosines).argmax()), 3)
        square[row, column] = np.sign(cosines[row, column])
        cosines[row] = cosines[:, column] = 0
    return square


def paint(regions: Iterable[Array], order: tuple[int, ...]) -> Array:
    """Labels from the masks of regions: a later region covers an earlier one."""
    labels = np.zeros(0)
    for region, label in zip(regions, order, strict=True):
        if not labels.size:
            labels = np.zeros_like(region, np.min_scalar_type(max(order)))
        np.copyto(labels, label, where=region)
    return labels


class _Decoding:
    """Tests, on a sample of the voxels, that channels decode to a label map."""

    def __init__(self, labels: Array, order: tuple[int, ...] | None) -> None:
        self.layout: Literal["C", "F"] = "F" if labels.flags.f_contiguous else "C"
        flat = labels.ravel(self.layout)
        foreground = np.flatnonzero(flat != 0)
        anywhere = np.random.default_rng(0).integers(0, labels.size, min(_SAMPLES, labels.size))
        spots = np.append(foreground[:: 1 + len(foreground) // _SAMPLES], anywhere)
        self.where = np.sort(spots)
        self.labels, self.order, self.seen = flat[self.where], order, 0
        self.own, self.best = np.full((2, len(spots)), [[-1], [0]], np.float32)
        self.regions: list[Array] = []

    def add(self, channel: Array) -> None:
        sample = channel.ravel(self.layout).take(self.where)
        if self.order:
            self.regions.append(sample)
        else:
            np.copyto(self.own, sample, where=self.labels == self.seen)
            np.maximum(self.best, sample, out=self.best)
        self.seen += 1

    def holds(self) -> bool:
        if not self.order:
            return bool((self.own >= self.best - _MARGIN).all())
        regions = np.array(self.regions)
        clear = (np.abs(regions - 0.5) > _MARGIN).all(axis=0)
        return np.array_equal(paint(regions > 0.5, self.order)[clear], self.labels[clear])


@dataclass(frozen=True, eq=False)
class Prediction:
    """An npz file, and the label file beside it, which has the geometry."""

    path: Path
    model: Model
    labels: Image
    max_bytes: int

    def _stored(self, scratch: bytearray | None) -> Iterator[Array]:
        with open_array(self.path, KEY) as (stream, _):
            shape, dtype, order = read_header(stream)
            if shape[:1] != (self.model.channels,):
                raise FileError(
                    f"has shape {shape}, but dataset.json names {self.model.channels} channels"
                )
            check_size(shape if order == "F" else shape[1:], dtype, self.max_bytes)
            if order == "F":
                yield from read_array(stream, shape, dtype, order)
            else:
                for _ in range(shape[0]):
                    yield read_array(stream, shape[1:], dtype, scratch=scratch)
            read_to_end(stream)

    def _turned(self, channel: Array, in_ras: bool) -> Array:
        """A channel in the axes of the label file."""
        shape = self.labels.array.shape
        channel = channel.T if self.labels.axes == "xyz" else channel
        if in_ras and self.labels.affine is not None and len(shape) == channel.ndim == 3:
            from nibabel import orientations

            affine, other = self.labels.affine, self.labels.other_affine
            if (self.model.reader or "").startswith("SimpleITK"):
                affine = _nearest_axes(affine)
            elif self.model.reader and other is not None:
                affine = self.labels.header.get_best_affine()
            ras, stored = map(orientations.io_orientation, (np.eye(4), affine))
            channel = orientations.apply_orientation(
                channel, orientations.ornt_transform(ras, stored)
            )
        if np.squeeze(channel).shape != np.squeeze(self.labels.array).shape:
            raise FileError(
                f"its shape, {channel.shape}, is not that of {self.labels.path}, {shape}"
            )
        return channel.reshape(shape)

    def _checked(self, in_ras: bool, scratch: bytearray | None) -> Iterator[Array]:
        check = _Decoding(self.labels.array, self.model.regions_class_order)
        stored = self._stored(scratch)
        while True:
            # The guard is left before each yield, so that it never takes the caller's errors.
            with reading(self.path):
                channel = next(stored, None)
                if channel is None:
                    break
                if not 0 <= channel.min() <= channel.max() <= 1 + _MARGIN:
                    raise FileError("holds NaN or values outside [0, 1], not probabilities")
                channel = self._turned(channel, in_ras)
            check.add(channel)
            yield channel
        if not check.holds():
            raise FileError(
                f"{self.path}: its probabilities do not decode to {self.labels.path}; use ",
                Option("kind", "labels"),
                " to fuse the label files",
            )

    def _is_in_ras(self, scratch: bytearray | None) -> bool:
        if self.model.reader is not None:
            return self.model.reader.endswith("WithReorient")
        try:
            for _ in self._checked(False, scratch):
                pass
        except FileError:
            return True
        return False

    def channels(self, scratch: bytearray | None) -> Iterator[Array]:
        """Each class or region in the label file's axes. Raises at the end if they disagree."""
        return self._checked(self._is_in_ras(scratch), scratch)
