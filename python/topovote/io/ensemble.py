"""The members of one case, ready for a vote, and the way back to their kind of file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topovote.io import coding, encoding, formats, nnunet
from topovote.io.atomic import check_output
from topovote.io.errors import FileError
from topovote.io.geometry import Grid, Placement
from topovote.io.image import Array, Image, PathLike, Segment
from topovote.io.streams import MAX_BYTES

_PICTORIAL = ("picture", "tiff")


@dataclass(frozen=True)
class Meaning:
    """The decision for a run.

    Attributes:
        kind: "binary", "labels" or "probabilities".
        description: The same for people, in a few words.
        binary_members: Among probabilities, the members that are only ever on or off.
        has_shades: Whether integer files were seen to hold probabilities.
        case_bytes: The most memory that the members of a surveyed case took.
    """

    kind: str
    description: str
    binary_members: tuple[int, ...] = ()
    has_shades: bool = False
    case_bytes: int = 0


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Members on one grid and in one coding. `read_members` makes it.

    Attributes:
        paths: The members' files.
        kind: "binary", "labels" or "probabilities".
        stacks: For each layer, the members. Only overlapping segments make more than one layer.
            For nnU-Net predictions, the members' label maps.
        class_axis: Where the members of `stacks` have their classes, if they have any.
        truth: The true mask, if one was asked for, shaped like a fused one.
    """

    paths: tuple[Path, ...]
    kind: str
    stacks: list[list[Array]]
    grid: Grid
    style: coding.Coded
    on: int = 1
    class_axis: int | None = None
    segments: tuple[Segment, ...] | None = None
    predictions: tuple[tuple[nnunet.Prediction, Placement], ...] = ()
    truth: Array | None = None
    meaning: Meaning | None = None

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """Millimetres along each axis, if the first member states them."""
        return self.style.image.spacing

    @property
    def nbytes(self) -> int:
        return sum(member.nbytes for layer in self.stacks for member in layer)

    @property
    def model(self) -> nnunet.Model | None:
        return self.predictions[0][0].model if self.predictions else None

    @property
    def options(self) -> dict[str, Any]:
        """What a vote needs to be told about `masks`, and about each of `layers()`."""
        if self.model and not self.model.regions_class_order:
            return {"kind": self.kind, "class_axis": -1 if self.grid.order == "F" else 0}
        return {"kind": self.kind, "class_axis": self.class_axis}

    @property
    def masks(self) -> list[Array]:
        """One array per member."""
        if len(self.stacks) > 1 or (self.model and self.model.regions_class_order):
            raise FileError(f"{self.paths[0]}: its structures overlap; vote on each of layers()")
        return next(self.layers())

    def channels(self, member: int, *, scratch: bytearray | None = None) -> Iterator[Array]:
        """The probabilities of an nnU-Net member on the grid, a class or region at a time.

        With `scratch`, each may overwrite the last, which saves the time of fresh memory.
        """
        prediction, placement = self.predictions[member]
        has_background = not prediction.model.regions_class_order
        for index, channel in enumerate(prediction.channels(scratch)):
            yield self.grid.place(channel, placement, fill=has_background and index == 0)

    def layers(self) -> Iterator[list[Array]]:
        """The members, once for each vote that the case takes. `combine` joins the results."""
        members = range(len(self.paths))
        if self.model is None:
            yield from self.stacks
        elif self.model.regions_class_order:
            yield from map(list, zip(*map(self.channels, members), strict=True))
        elif self.grid.order == "F":
            yield [np.stack([each.T for each in self.channels(k)]).T for k in members]
        else:
            yield [np.stack(list(self.channels(k))) for k in members]

    def combine(self, results: Sequence[Array]) -> Array:
        """One mask from the votes on `layers()`."""
        if self.model and self.model.regions_class_order:
            return nnunet.paint(results, self.model.regions_class_order)
        return results[0] if len(results) == 1 else np.stack(results)

    def read_aligned(self, path: PathLike, *, max_bytes: int = MAX_BYTES) -> Array:
        """The numbers of another file, such as an image or a map of regions, on this grid."""
        image = formats.read(path, max_bytes=max_bytes)
        values = coding.decode(image).values
        if values.ndim not in (2, 3):
            raise FileError(f"{path}: has shape {values.shape}, not 2 or 3 axes")
        placement = self.grid.locate(image, values)
        if not self.grid.covers(placement):
            raise FileError(f"{path}: its extent is not that of {self.paths[0]}")
        return self.grid.place(values, placement)

    def _on_grid(self, array: Array) -> tuple[Array, Image]:
        if array.shape[-len(self.grid.shape) :] != self.grid.shape:
            raise ValueError(f"shape {array.shape} is not that of the members, {self.grid.shape}")
        array, affine = self.grid.trim(array)
        like = self.style.image
        return array, like if affine is None else replace(like, affine=affine)

    def mask_image(self, mask: Array, path: Path) -> Image:
        """A fused mask as the first member's file would hold it, in the format of `path`."""
        target = formats.format_of(path, writing=True)
        mask, like = self._on_grid(mask)
        if mask.ndim > len(self.grid.shape) and target != "nrrd":
            raise FileError(f"{path}: cannot hold overlapping segments; write .seg.nrrd instead")
        style, on, pictorial = self.style, self.on, target in _PICTORIAL
        like = replace(like, segments=self.segments)
        if self.kind == "probabilities" and not self.predictions:
            # Type and palette were those of probabilities.
            dtype = bool if mask.dtype == bool and target == "arrays" else np.uint8
            like = replace(like.geometry(), array=np.empty(0, dtype))
            on = 255 if pictorial else 1
            style = coding.Coded(like, like.array, background=style.background and on)
        elif not pictorial and style.coding == "colours" and mask.dtype == bool:
            style, on = coding.Coded(like, like.array), 1
        elif on == 1 and target == "picture" and like.axes != "zyx":
            on = 255
        if mask.dtype == bool and (like.array.dtype != bool or style.coding != "numbers"):
            mask = mask.view(np.uint8) * np.min_scalar_type(on).type(on)
            if style.coding != "colours":
                style = replace(style, background=style.background and max(on, 1))
        if target == like.format == "arrays" and mask.size == self.style.image.array.size:
            # Axes of length 1, such as a batch's, come back.
            mask = mask.reshape(self.style.image.array.shape)
        return encoding.encode(mask, replace(style, image=like), pictorial)

    def map_image(self, values: Array, path: Path) -> Image:
        """A map of shares or indices with the first member's geometry. Classes come first."""
        target = formats.format_of(path, writing=True)
        values, like = self._on_grid(values)
        if values.ndim > len(self.grid.shape):
            wanted = "nrrd" if len(self.stacks) > 1 else "arrays" if self.model else like.format
            if target not in (wanted, "arrays") or target in ("picture", "mha"):
                raise FileError(f"{path}: cannot hold a map per class or layer; write .npz instead")
            if self.model:
                values = np.moveaxis(values.T, -1, 0) if like.axes == "xyz" else values
                values = np.ascontiguousarray(values[:, None] if values.ndim == 3 else values)
                return Image(values, format="arrays", header=nnunet.KEY)
            values = np.moveaxis(values, 0, self.class_axis or 0)
        if values.dtype.kind == "f" and target == "picture":
            values = np.rint(values * 255).astype(np.uint8)
        return replace(like.geometry(), array=values)

    def write(self, path: PathLike, result: ArrayLike, *, overwrite: bool = False) -> None:
        """Write a fused mask, or a map of floats, atomically and never over a member."""
        path, result = Path(path), np.asarray(result)
        check_output(path, self.paths, overwrite=overwrite)
        if result.dtype.kind != "f":
            image = self.mask_image(result, path)
        else:
            image = self.map_image(np.moveaxis(result, self.options["class_axis"] or 0, 0), path)
        formats.save(path, image, overwrite)
