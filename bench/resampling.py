"""Resampling beside SimpleITK's: the time at equal threads, and what is left of thin structures."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import SimpleITK as sitk
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import topovote as tv
from bench import cases
from bench.cases import Array
from bench.measure import Line, measure_once, report, side_by_side, speedup
from bench.metrics import organs
from topovote.io import _resampling as resampling

THREADS = tv.build_info()["threads"]
# The size of the new voxels, and how many degrees their grid is turned.
GRIDS = {
    "0.6x": (0.6, 0),
    "turned": (1, 12),
    "1.5x": (1.5, 0),
    "2x": (2, 0),
    "2x, turned": (2, 12),
    "3x, turned": (3, 12),
}


class Change:
    """From a grid of unit voxels to another with the same centre. Both are in Fortran order."""

    def __init__(self, values: Array, size: float, degrees: float) -> None:
        self.ndim, self.size = values.ndim, size
        self.values = np.asfortranarray(values)
        self.shape = tuple(round(n / size) for n in values.shape)
        axis = np.array([1, 2, 3]) / 14**0.5 if self.ndim == 3 else np.array([0, 0, 1])
        self.turn = Rotation.from_rotvec(axis * np.radians(degrees)).as_matrix()
        self.turn = self.turn[: self.ndim, : self.ndim]
        ours, theirs = (np.subtract(each, 1) / 2 for each in (self.shape, values.shape))
        self.origin = theirs - self.turn @ ours * size
        affine = np.eye(4)
        affine[: self.ndim, : self.ndim], affine[: self.ndim, 3] = self.turn * size, self.origin
        self.mapping, self.image = np.linalg.inv(affine), sitk.GetImageFromArray(self.values.T)

    def ours(self, method: Callable[..., Array]) -> Array:
        return method(self.values, self.mapping, self.shape, "F", THREADS)

    def theirs(self, interpolator: int) -> sitk.Image:
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(THREADS)
        grid = self.origin.tolist(), [self.size] * self.ndim, self.turn.ravel().tolist()
        return sitk.Resample(self.image, self.shape, sitk.Transform(), interpolator, *grid)

    def places(self, mask: Array) -> Array:
        """Where the marked voxels of the new grid lie on the old one."""
        return np.argwhere(mask) @ self.turn.T * self.size + self.origin


def speed() -> Iterator[Line]:
    rng = np.random.default_rng(0)
    volume = organs()[0][::2, ::2, ::2]
    works = {
        "100 organs": (volume, resampling.labels, "LabelLinear"),
        "noise of 4 labels": (
            rng.integers(0, 4, volume.shape, "u1"),
            resampling.labels,
            "LabelLinear",
        ),
        "float32": (rng.random(volume.shape, np.float32), resampling.linear, "Linear"),
        "uint8": (rng.integers(0, 256, volume.shape, "u1"), resampling.linear, "Linear"),
    }
    for name, (values, method, peer) in works.items():
        for grid in ("0.6x", "turned", "2x"):
            change = Change(values, *GRIDS[grid])
            calls = (
                partial(change.ours, method),
                partial(change.theirs, getattr(sitk, f"sitk{peer}")),
            )
            ours, theirs = side_by_side(*calls, seconds=0.2)
            yield speedup(f"128³, {name}, {grid}", ours, f"sitk{peer}", theirs, 1)


def tubes() -> Array:
    """40 winding tubes in 96³, from 1 to 4 voxels across."""
    rng, voxels = np.random.default_rng(0), np.indices((96,) * 3).reshape(3, -1).T
    along, mask = np.linspace(0, 1, 400)[:, None], np.zeros(96**3, np.uint8)
    for radius in (0.6, 0.9, 1.3, 2):
        ends, waves = rng.uniform(22, 74, (10, 2, 3)), rng.uniform(2, 9, (10, 3))
        lines = [
            a + along * (b - a) + 4 * np.sin(along * wave)
            for (a, b), wave in zip(ends, waves, strict=True)
        ]
        mask |= KDTree(np.vstack(lines)).query(voxels, distance_upper_bound=radius)[0] < radius
    return mask.reshape((96,) * 3)


def _kept(change: Change, skeleton: Array, mask: Array) -> tuple[float, float]:
    """The share of the centre line within a voxel of the result, and of the volume."""
    distances = KDTree(change.places(mask)).query(skeleton)[0]
    volume = np.count_nonzero(mask) * change.size**change.ndim / np.count_nonzero(change.values)
    return float(np.mean(distances <= max(change.size, 1))), volume


def _thin(name: str, mask: Array) -> Iterator[Line]:
    from skimage.morphology import skeletonize

    skeleton = np.argwhere(skeletonize(mask > 0))
    for grid, (size, degrees) in GRIDS.items():
        change = Change(mask, size, degrees)
        ours = measure_once(partial(change.ours, resampling.labels))
        line, volume = _kept(change, skeleton, ours.result)
        peers = {
            peer: _kept(
                change, skeleton, sitk.GetArrayFromImage(change.theirs(getattr(sitk, peer))).T
            )
            for peer in ("sitkLabelLinear", "sitkLabelGaussian")
        }
        against = ", ".join(f"{peer}: {a:.3f}, {b:.2f}" for peer, (a, b) in peers.items())
        is_met = round(line, 2) >= round(max(peers.values())[0], 2)
        figure = f"centre line {line:.3f}, volume {volume:.2f}"
        yield Line(f"{name}, {grid}", ours, against, figure, "as much of the line", is_met)


def vessels() -> Iterator[Line]:
    truth = tv.io.read(min((cases.data_folder("drive_unets") / "truth").iterdir())).pixels()
    return _thin("retinal vessels", np.pad(truth > 127, 20).astype(np.uint8))


if __name__ == "__main__":
    report({"speed": speed, "tubes": lambda: _thin("tubes", tubes()), "vessels": vessels}, __doc__)
