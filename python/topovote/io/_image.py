"""What a file holds."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from topovote.io._formats.table import Format

Array: TypeAlias = NDArray[Any]
PathLike: TypeAlias = str | os.PathLike[str]

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


@dataclass(frozen=True)
class Segment:
    """A named structure: the voxels of one layer that hold one value.

    Attributes
    ----------
    name : str
        What it is called. Members' segments are matched by this.
    layer, value : int
        Where it is stored.
    fields : dict
        What else its file says of it, such as its colour.
    """

    name: str
    layer: int
    value: int
    fields: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Image:
    """The pixels of a file as they are stored, and what is needed to write its like.

    Attributes
    ----------
    array : ndarray
        Its axes are (x, y, z) for NIfTI, NRRD, MHA and DICOM, (z, y, x) for pictures and TIFF, and
        as they were saved for NumPy files. `axes` says which.
    affine : ndarray or None
        From array indices to RAS millimetres, if the file has a position.
    other_affine : ndarray or None
        Where a NIfTI's qform and sform disagree, the one that ITK does not take.
    spacing : tuple of float or None
        Millimetres per spatial axis, if the file states them all.
    partial_spacing : tuple of float or None
        The same with 0 for the rest, if it states only some.
    origin : tuple of float or None
        Millimetres along each spatial axis to the first pixel, in a file without directions.
    colour : bool
        Whether the last axis holds grey and alpha, RGB or RGBA.
    palette : ndarray or None
        The ``(entries, 3)`` colours, if `array` holds indices.
    opacity : ndarray or None
        That of each palette entry, from 0 to 255, if the file states any.
    orientation : int
        The EXIF or TIFF tag that tells a viewer to turn or mirror `array`.
    channel_axis : int or None
        An axis of `array` that the file marks as other than space.
    segments : tuple of Segment or None
        The named structures, if the file has any. Several layers of them are the first axis.
    cropped : bool
        Whether the format crops a mask to its content, so that all beyond is background.
    tiled : bool
        Whether the file is stored in tiles or chunks. A TIFF like it gets tiles and a pyramid.
    no_data : float or None
        The value that the file declares to mark pixels without data.
    missing : ndarray or None
        The pixels that a mask of the file's own marks as without data.
    keyed : bool
        Whether a ``key`` has chosen `array`.
    keeps_legend : bool
        Whether what `header` says of the values, such as their colours, holds for `array`.
    header : object
        Private to the format.
    resampled : bool
        Whether `array` has been moved from the file's own grid.
    study : object
        Of DICOM files, the patient and the images that a DICOM result refers to. It is private.
    series : Path or None
        Where the DICOM images are that the pixels belong to, if that was given.
    """

    array: Array
    path: Path = Path()
    format: "Format | None" = None
    axes: Literal["xyz", "zyx"] | None = None
    affine: Array | None = None
    spacing: tuple[float, ...] | None = None
    colour: bool = False
    palette: Array | None = None
    segments: tuple[Segment, ...] | None = None
    lossy: bool = False
    tiled: bool = False
    header: Any = None
    opacity: Array | None = None
    orientation: int = 1
    channel_axis: int | None = None
    cropped: bool = False
    other_affine: Array | None = None
    partial_spacing: tuple[float, ...] | None = None
    origin: tuple[float, ...] | None = None
    no_data: float | None = None
    missing: Array | None = None
    keyed: bool = False
    keeps_legend: bool = True
    resampled: bool = False
    study: Any = field(default=None, repr=False)
    series: Path | None = None

    @property
    def steps(self) -> tuple[float, ...]:
        """Whatever is known of the spacing, with 0 for what is not."""
        return self.spacing or self.partial_spacing or ()

    @property
    def has_frames(self) -> bool:
        """Whether it is a series of 2D images: times, channels or the images of an OME-TIFF."""
        return self.channel_axis == 0 and self.axes == "zyx" and self.array.ndim - self.colour == 3

    @property
    def corner(self) -> tuple[float, ...] | None:
        """`origin`, or how far `affine` puts the first voxel along each of its own axes."""
        if self.affine is None or not self.spacing:
            return self.origin
        directions = self.affine[:3, : len(self.spacing)] / self.spacing
        return tuple((self.affine[:3, 3] @ directions).tolist())

    def pixels(self) -> Array:
        """The picture as it is seen: grey values, or RGB along a last axis. Alpha is dropped."""
        if self.palette is not None:
            shown = self.palette[:, 0] if is_grey(self.palette) else self.palette
            return np.take(shown, self.array, axis=0, mode="clip")
        if self.colour:
            return self.array[..., 0] if self.array.shape[-1] == 2 else self.array[..., :3]
        return self.array

    def placement(self) -> Array:
        """`affine`, or for a file without a position the one that ITK would assume."""
        if self.affine is not None:
            return self.affine
        lps = np.diag([*(step or 1.0 for step in self.steps), 1.0, 1.0, 1.0, 1.0][:4])
        lps[: len(self.origin or ()), 3] = self.origin or ()
        return LPS_TO_RAS @ lps

    def geometry(self) -> "Image":
        """This image without palette, colours or segments: the `like` for other content."""
        plain = replace(self, colour=False, palette=None, opacity=None, segments=None)
        return replace(plain, no_data=None, keeps_legend=False)


def distinct(array: Array) -> Array:
    """The values that occur. Masks are made of runs, and one pixel of each is quicker to sort."""
    flat = array.ravel("K")
    return np.unique(np.append(flat[:-1][flat[:-1] != flat[1:]], flat[-1]))


def is_grey(colours: Array, tolerance: int = 0) -> bool:
    """Whether red, green and blue, along the last axis, are equal."""
    red, green, blue = (colours[..., channel] for channel in range(3))
    if tolerance == 0:
        return np.array_equal(red, green) and np.array_equal(red, blue)
    return all(np.abs(red.astype(np.int32) - other).max() <= tolerance for other in (green, blue))


def spacing_of(affine: Array, ndim: int) -> tuple[float, ...]:
    return tuple(np.linalg.norm(affine[:3, : min(ndim, 3)], axis=0).tolist())


def with_normal(affine: Array) -> Array:
    """The affine of a 2D image, whose third step files leave out or set at will."""
    normal = np.cross(affine[:3, 0], affine[:3, 1])
    complete = affine.copy()
    complete[:3, 2] = normal / (np.linalg.norm(normal) or 1)
    return complete
