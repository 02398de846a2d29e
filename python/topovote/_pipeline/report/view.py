"""How the axes of a case are turned for the eye, and what its planes and sides are called."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from nibabel import orientations

from topovote.io import Ensemble, Image
from topovote.io._image import Array, spacing_of

# As radiologists look: down from the head, from the front to the back, and from the patient's
# right to the left. Each pair is where an axis starts and ends.
_SIDES = ("SI", "AP", "RL")
_PLANES = ("Axial", "Coronal", "Sagittal")
_LEAST_TILT_DEGREES = 5
# For each EXIF orientation: whether rows and columns change places, and which are then reversed.
_EXIF = {
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}


def _is_anatomical(image: Image, files: Sequence[Path]) -> bool:
    """Readers assume an orientation for some files that state none, or state two."""
    assert image.affine is not None
    forms = [each for each in (image.affine, image.other_affine) if each is not None]
    if len(set(map(orientations.aff2axcodes, forms))) > 1:
        return False
    name = image.format.name if image.format else ""
    if name == "nrrd":
        space = str(image.header.get("space", "")).lower()
        return space.startswith(("right", "left", "ras", "las", "lps"))
    if name == "mha":
        headers = (path for path in (image.path, *files) if path.suffix.lower() in (".mha", ".mhd"))
        with open(next(headers, image.path), "rb") as file:
            return len(image.steps) > 2 and b"TransformMatrix" in file.read(4096)
    return name in ("nifti", "dicom")


def _steps(ensemble: Ensemble, given: Sequence[float] | None) -> list[float]:
    """Millimetres along each axis of the files, or 0."""
    first, axes = ensemble.grid.first, len(ensemble.grid.shape) - ensemble.has_frames
    steps = list(given or ensemble.style.image.steps or first.steps)
    if not steps and first.affine is not None:
        steps = list(spacing_of(first.affine, axes))
    steps = steps * axes if len(steps) == 1 else steps
    return [0.0] * ensemble.has_frames + (steps if len(steps) == axes else [0.0] * axes)


class View(NamedTuple):
    """Three axes: across the first plane, down it, and from its left to its right.

    Attributes:
        order: The files' axis behind each. A 2D image has a last one of length 1.
        flips: Whether each runs against the files' axis.
        steps: Millimetres along each, or 0 where they are not known.
        affine: From the files' indices to RAS, if they say where the patient's sides are.
    """

    order: tuple[int, ...]
    flips: tuple[bool, ...]
    shape: tuple[int, ...]
    steps: tuple[float, ...]
    affine: Array | None
    has_frames: bool

    @classmethod
    def of(cls, ensemble: Ensemble, spacing: Sequence[float] | None) -> Self:
        grid, first, affine = ensemble.grid, ensemble.grid.first, None
        order = [2, 1, 0] if first.axes == "xyz" else [0, 1, 2]
        if first.axes != "xyz" and len(grid.shape) == 2:
            order = [2, 0, 1]
        is_swapped, *flips = _EXIF.get(first.orientation, (False, False, False))
        flips = [False, *flips]
        if is_swapped:
            order[1:] = order[:0:-1]
        if (
            first.affine is not None
            and not grid.by_index
            and _is_anatomical(first, ensemble.inputs)
        ):
            turns = orientations.io_orientation(grid.affine)
            if not np.isnan(turns).any():
                affine, order = grid.affine, np.argsort(-turns[:, 0]).tolist()
                flips = (turns[order, 1] > 0).tolist()
        shape, steps = (*grid.shape, 1), (*_steps(ensemble, spacing), 0.0)
        return cls(
            tuple(order),
            tuple(flips),
            tuple(shape[axis] for axis in order),
            tuple(steps[axis] for axis in order),
            affine,
            ensemble.has_frames,
        )

    def turned(self, array: Array) -> Array:
        """A view of `array`, which is not copied."""
        volume = (array if array.ndim == 3 else array[..., None]).transpose(self.order)
        return np.flip(volume, tuple(np.flatnonzero(self.flips).tolist()))

    @property
    def proportions(self) -> Array:
        """`steps`, in which one that is not known is like the least of the others."""
        return np.array([step or min(filter(None, self.steps), default=1) for step in self.steps])

    @property
    def cuts(self) -> list[int]:
        """The axes across which there is a plane to show."""
        axes = [axis for axis in range(3) if 1 not in np.delete(self.shape, axis)]
        return axes if axes and not self.has_frames else [0]

    def sides(self, cut: int) -> str:
        """The letters at the top, the bottom, the left and the right of a plane."""
        return "" if self.affine is None else "".join(np.delete(_SIDES, cut))

    def _stored(self, axis: int, index: int) -> int:
        return self.shape[axis] - 1 - index if self.flips[axis] else index

    def title(self, cut: int, index: int) -> str:
        """Slices count from 1, in the order of the files."""
        place = f"{self._stored(cut, index) + 1} of {self.shape[cut]}"
        if self.affine is None:
            if self.shape[cut] == 1:
                return ""
            return f"Frame {place}" if self.has_frames else f"Axis {self.order[cut]}, slice {place}"
        normal = np.cross(*np.delete(self.affine[:3, :3], self.order[cut], axis=1).T)
        tilt = math.degrees(math.acos(min(abs(normal[2 - cut]) / np.linalg.norm(normal), 1)))
        name = _PLANES[cut] + f" (tilted {tilt:.0f}°)" * (tilt >= _LEAST_TILT_DEGREES)
        return f"{name}, slice {place}" if self.shape[cut] > 1 else name

    def position(self, point: Sequence[int]) -> str:
        """In the patient's coordinates, as a viewer shows them."""
        if self.affine is None:
            return ""
        indices = np.ones(4)
        indices[list(self.order)] = [self._stored(axis, index) for axis, index in enumerate(point)]
        ends = zip(("LR", "PA", "IS"), (self.affine @ indices).tolist(), strict=False)
        return ", ".join(f"{sides[mm >= 0]} {abs(mm):.1f}" for sides, mm in ends) + " mm"
