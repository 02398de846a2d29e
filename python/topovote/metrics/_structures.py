"""One mask, with what the metrics have worked out about it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from topovote._core import shapes as core
from topovote._hausdorff import Shapes
from topovote._inputs.members import Array
from topovote.metrics._objects import Objects


class Structures(Shapes):
    """A mask that remembers its skeletons, objects and regions, as a truth is compared many times.

    The `ignored` pixels are 0, but are not of class 0. With `has_ids` it is an instance mask.
    """

    def __init__(
        self,
        mask: Array,
        spacing: Sequence[float],
        ignored: Array | None = None,
        has_ids: bool = False,
    ) -> None:
        super().__init__(mask, spacing)
        self.ignored, self.has_ids = ignored, has_ids
        self._skeletons: dict[int, Array] = {}
        self._objects: dict[tuple[int | None, str], Objects] = {}
        self._grown: dict[tuple[int, int], Structures] = {}
        self._merged: dict[tuple[int, ...], Structures] = {}

    def like(self, mask: Array) -> Structures:
        return Structures(mask, self.spacing.tolist(), self.ignored)

    def merged(self, labels: tuple[int, ...]) -> Structures:
        """A binary mask of these labels."""
        if labels not in self._merged:
            region = np.zeros_like(self.mask, bool)
            for label in labels:
                region |= self.mask == label
            if self.ignored is not None:
                region &= ~self.ignored
            self._merged[labels] = self.like(region)
        return self._merged[labels]

    def objects(self, connectivity: int | None, order: str) -> Objects:
        key = None if self.has_ids else connectivity or self.mask.ndim, order
        if key not in self._objects:
            self._objects[key] = Objects(self.mask, *key)
        return self._objects[key]

    def grown(self, label: int, steps: int) -> Structures:
        """One label, dilated across faces and edges as BraTS does."""
        from scipy import ndimage

        if (label, steps) not in self._grown:
            grown = np.zeros_like(self.mask)
            if label in self.boxes:
                box = tuple(
                    slice(max(s.start - steps, 0), s.stop + steps) for s in self.boxes[label]
                )
                touching = ndimage.generate_binary_structure(self.mask.ndim, 2)
                grown[box][ndimage.binary_dilation(self.mask[box] == label, touching, steps)] = (
                    label
                )
            self._grown[label, steps] = self.like(grown)
        return self._grown[label, steps]

    def skeleton_share_in(self, other: Shapes, label: int) -> float:
        box = self.boxes[label]
        if label not in self._skeletons:
            self._skeletons[label] = np.flatnonzero(self._thinned(self.mask[box] == label))
        inside = other.mask[box]
        return float(
            np.mean(inside[np.unravel_index(self._skeletons[label], inside.shape)] == label)
        )

    def _thinned(self, shape: Array) -> Array:
        if shape.ndim == 3 and 1 not in self.mask.shape:
            voxels = np.zeros(np.add(shape.shape, 2), np.uint8)
            voxels[1:-1, 1:-1, 1:-1] = shape
            core.thin(voxels)
            # Thinning in 3D erases some small, even-sided bodies whole.
            return voxels[1:-1, 1:-1, 1:-1].view(bool) if voxels.any() else shape
        from skimage.morphology import skeletonize

        flat = shape.squeeze(self.mask.shape.index(1)) if shape.ndim == 3 else shape
        return np.asarray(skeletonize(np.ascontiguousarray(flat)))
