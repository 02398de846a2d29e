"""Where one file lies on the lattice of another, or why it does not."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from topovote._errors import Option, Part
from topovote.io._errors import FileError
from topovote.io._image import LPS_TO_RAS, Array, Image

# An offset of under half a voxel moves no voxel. A header may have rounded an exact half down.
TOLERANCE = 0.499
# How far, in voxels, rounding in a header may move the farthest corner.
ROUNDING = 0.02
RESAMPLE: tuple[Part, ...] = Option("resample", "first"), " (or finest, or a file)"
# From stored to seen rows and columns, by the orientation tag of EXIF and TIFF.
_TURNS = {
    1: [[1, 0], [0, 1]],
    2: [[1, 0], [0, -1]],
    3: [[-1, 0], [0, -1]],
    4: [[-1, 0], [0, 1]],
    5: [[0, 1], [1, 0]],
    6: [[0, 1], [-1, 0]],
    7: [[0, -1], [-1, 0]],
    8: [[0, -1], [1, 0]],
}


class OffGrid(FileError):
    """A file lies on another grid, from which it might be resampled."""


@dataclass(frozen=True)
class Placement:
    """Where a member lies on the lattice of a grid. The tuples have three axes."""

    order: tuple[int, ...]
    steps: tuple[int, ...]
    start: tuple[int, ...]
    shape: tuple[int, ...]
    # For a member that is resampled, from its indices to those of the lattice.
    mapping: Array | None = field(default=None, compare=False)
    # Also true of a member whose own files had to be resampled to one grid.
    is_resampled: bool = field(default=False, compare=False)

    @property
    def is_upright(self) -> bool:
        return (self.order, self.steps) == ((0, 1, 2), (1, 1, 1)) and self.mapping is None

    @property
    def box(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        return self.start, self.shape

    def turn(self, values: Array) -> Array:
        turned = values.reshape(three(values.shape)).transpose(self.order)
        return turned[tuple(slice(None, None, step) for step in self.steps)]

    @property
    def stop(self) -> tuple[int, ...]:
        return tuple(low + length for low, length in zip(self.start, self.shape, strict=True))


def three(shape: Sequence[int]) -> tuple[int, ...]:
    return (*shape, 1)[:3]


def corners(shape: Sequence[int]) -> Array:
    """The indices of the corner voxels, as columns that an affine can move."""
    return np.array(list(itertools.product(*((0, n - 1) for n in three(shape)), [1]))).T


def in_place(shape: Sequence[int]) -> Placement:
    return Placement((0, 1, 2), (1, 1, 1), (0, 0, 0), three(shape))


def extent(shape: Sequence[float]) -> str:
    return " x ".join(f"{length:.7g}" for length in shape)


def _squeezed(shape: Sequence[int]) -> list[int]:
    return [length for length in shape if length > 1]


def off_grid(image: Image, first: Image, why: str) -> OffGrid:
    return OffGrid(
        f"{image.path}: not on the grid of {first.path}: {why}; use ",
        *RESAMPLE,
        ", or if only a header is wrong, ",
        Option("ignore_geometry", True),
    )


def other_shape(image: Image, first: Image, theirs: Sequence[int], ours: Sequence[int]) -> OffGrid:
    said = (
        f"{image.path}: its shape is {extent(theirs)}, but that of {first.path} is {extent(ours)}"
    )
    return OffGrid(said, *(("; use ", *RESAMPLE) if image.spacing and first.spacing else ()))


def _other_spacing(theirs: Sequence[float], ours: Sequence[float]) -> str:
    return f"the spacing is {extent(theirs)} mm against {extent(ours)} mm"


def by_affines(ours: Array, theirs: Array, shape: Sequence[int]) -> Array:
    """From the indices of an image of this shape, which has the second affine, to the first's."""
    mapping: Array = np.linalg.solve(ours, theirs)
    if len(shape) == 2 and not (ours[2, [0, 1, 3]].any() and theirs[2, [0, 1, 3]].any()):
        # ITK keeps no third coordinate of a 2D image.
        mapping[2, 3] = 0
    return mapping


def _by_position(
    ours: Array, theirs: Array, shape: Sequence[int], home: Placement, slack: float
) -> Placement | str:
    """Where the voxels of one affine lie on the lattice of another, or why they do not.

    `slack` is how far off the lattice they may be, if they cover another box than `home`.
    """
    mapping, size = by_affines(ours, theirs, shape), np.array(three(shape))
    our_steps, their_steps = (np.linalg.norm(each[:3, :3], axis=0) for each in (ours, theirs))
    cosines = (ours[:3, :3] / our_steps).T @ (theirs[:3, :3] / their_steps)
    # The step along an axis of one voxel is never taken, so it cannot decide anything.
    weight = np.abs(cosines) * (size > 1)
    order = list(max(itertools.permutations(range(3)), key=lambda a: weight[range(3), a].sum()))
    steps = np.where(mapping[range(3), order] < 0, -1, 1)
    exact = np.eye(4)
    exact[:3, :3] = np.eye(3)[order] * steps[:, None]
    exact[:3, 3] = np.rint(mapping[:3, 3])
    ends = corners(shape)
    start = (exact @ ends)[:3].min(axis=1).astype(int)
    fields: Any = (tuple(map(int, each)) for each in (order, steps, start, size[order]))
    found = Placement(*fields)
    if np.abs((mapping - exact) @ ends).max() <= (TOLERANCE if found.box == home.box else slack):
        return found
    stretch = (np.abs(their_steps[order] / our_steps - 1) * (size[order] - 1)).max()
    drift = np.abs((mapping - exact)[:3, :3] @ ends[:3]).max()
    if drift < min(np.abs(mapping - exact)[:3, 3].max(), TOLERANCE):
        shift = np.abs((mapping @ ends)[:3].min(axis=1)).max()
        return f"the origin is shifted by {round(shift, 2):g} voxels"
    if stretch > min(TOLERANCE, drift / 2):
        return _other_spacing(
            *(each[: len(shape)].tolist() for each in (their_steps[order], our_steps))
        )
    angle = np.degrees(np.arccos(weight[range(3), order][size[order] > 1].min().clip(max=1)))
    return f"the orientation differs by {angle:.3g} degrees"


def _is_placeholder(image: Image) -> bool:
    """Whether its affine is what nibabel's users, or ITK itself, give an array that has none."""
    is_default = any(np.array_equal(image.placement(), each) for each in (np.eye(4), LPS_TO_RAS))
    return is_default and not image.cropped


def header_doubt(images: Sequence[Image]) -> str | None:
    """Why the headers of two files may not say where their voxels lie."""
    for image in images:
        if image.other_affine is not None:
            return f"the qform and the sform of {image.path} disagree"
    for image in filter(_is_placeholder, images):
        return f"the header of {image.path} looks like a placeholder, with 1 mm voxels at 0"
    return None


def _marked(values: Array) -> Array:
    marked: Array = values > values.max() / 2
    return marked


def common_parts(ours: Array, theirs: Array, start: Sequence[int]) -> tuple[Array, Array]:
    """Views of where two volumes overlap, if the second begins at `start` of the first."""
    ours = ours[tuple(slice(max(low, 0), None) for low in start)]
    theirs = theirs[tuple(slice(max(-low, 0), None) for low in start)]
    common = tuple(map(slice, np.minimum(ours.shape, theirs.shape)))
    return ours[common], theirs[common]


def shared(home: Array, values: Array, placement: Placement) -> int:
    """How many voxels both mark, if `values` lie there."""
    ours, theirs = _marked(home).reshape(three(home.shape)), placement.turn(_marked(values))
    ours, theirs = common_parts(ours, theirs, placement.start)
    return int(np.count_nonzero(ours & theirs))


def _is_reversed(first: Image, image: Image, reference: Array, values: Array) -> bool:
    """Whether a member without a position lists its axes in the other order than the first."""
    same = _squeezed(values.shape) == _squeezed(reference.shape)
    # Arrays are saved from volumes in either order, depending on the library that read them.
    may_reverse = (first.axes == "xyz") != (image.axes == "xyz")
    reverse = may_reverse and _squeezed(values.shape)[::-1] == _squeezed(reference.shape)
    if not (same or reverse):
        raise other_shape(image, first, values.shape, reference.shape)
    if not (same and reverse):
        return reverse
    ours, theirs = (np.squeeze(_marked(each)) for each in (reference, values))
    straight, turned = (np.count_nonzero(ours != each) for each in (theirs, theirs.T))
    if max(straight, turned) > 2 * min(straight, turned):
        return bool(turned < straight)
    if (first.axes and image.axes) or np.array_equal(values, values.T):
        return True
    raise FileError(
        f"{image.path}: cannot tell whether its axes are those of {first.path} or their reverse; "
        "save both in one format"
    )


def farthest(shift: Array | float, stretch: Array | float, lengths: Array | int) -> Array:
    """Along each axis, how many voxels the first or the last one is off."""
    offsets: Array = np.maximum(np.abs(shift), np.abs(shift + (stretch - 1) * (lengths - 1)))
    return offsets


def check_spacing(first: Image, image: Image, shape: Sequence[int], reverse: bool = False) -> None:
    """Compares the sizes that both state, and the origins if a file without directions has one."""
    if not first.steps or len(first.steps) != len(image.steps):
        return
    turn = slice(None, None, -1 if reverse else 1)
    ours, theirs = np.array(first.steps), np.array(image.steps[turn])
    known = (ours > 0) & (theirs > 0)
    # Where axes of frames or classes hide which length is whose, the longest is safe.
    lengths = np.array(shape)[known] if len(shape) == len(ours) else max(shape)
    ours, theirs = ours[known], theirs[known]
    if (farthest(0, theirs / ours, lengths) > TOLERANCE).any():
        raise off_grid(image, first, _other_spacing(theirs.tolist(), ours.tolist()))
    if (first.origin or image.origin) and first.corner and image.corner and known.all():
        # Programs differ on the signs of the axes, unless both files are of one kind.
        here, there = np.array(first.corner), np.array(image.corner[turn])
        is_signed = first.format is image.format or here * there >= 0
        shift = np.where(is_signed, there - here, np.sign(here) * np.abs(there) - here) / ours
        if (offset := farthest(shift, theirs / ours, lengths).max()) > TOLERANCE:
            raise off_grid(image, first, f"the origin is shifted by {round(offset, 2):g} voxels")


def _by_tag(first: Image, image: Image, reference: Array, values: Array) -> Placement:
    """Pictures that a viewer turns in different ways are matched as they are seen."""
    turn = _turn(first).T @ _turn(image)
    order = np.abs(turn).argmax(axis=1).tolist()
    fits = values.ndim == 2 and tuple(values.shape[axis] for axis in order) == reference.shape
    if not (fits and first.axes == image.axes):
        raise FileError(
            f"{image.path}: cannot be matched with {first.path}: their orientation tags differ "
            f"({image.orientation} and {first.orientation}); save both upright"
        )
    steps = turn.sum(axis=1).tolist()
    return Placement((*order, 2), (*steps, 1), (0, 0, 0), three(reference.shape))


def _turn(image: Image) -> Array:
    return np.array(_TURNS.get(image.orientation, _TURNS[1]))


def _by_shape(first: Image, image: Image, reference: Array, values: Array) -> Placement:
    if first.orientation != image.orientation and (_turn(first) != _turn(image)).any():
        return _by_tag(first, image, reference, values)
    reverse = _is_reversed(first, image, reference, values)
    check_spacing(first, image, reference.shape, reverse)
    order = (*reversed(range(values.ndim)), 2)[:3] if reverse else (0, 1, 2)
    return Placement(order, (1, 1, 1), (0, 0, 0), three(reference.shape))


def _choose(
    fits: Sequence[Placement], home: Array, values: Array, pad: bool, cropped: bool
) -> Placement | None:
    """One of the places that doubtful headers allow, unless the voxels speak against it."""
    box = in_place(home.shape).box
    whole = [each for each in fits if each.box == box]
    chosen = min(whole or fits, key=lambda each: not each.is_upright)
    rivals = {each for each in (*fits, in_place(values.shape)) if each.box == box} - {chosen}
    may_pad = cropped or not rivals or (pad and chosen.is_upright)
    if not (whole or (may_pad and len(set(fits)) == 1)):
        return None
    if any(shared(home, values, each) > shared(home, values, chosen) for each in rivals):
        return None
    return chosen


def misplaced(image: Image, first: Image, doubt: str) -> FileError:
    return FileError(
        f"{image.path}: cannot be placed on {first.path}: {doubt}; correct that header, or if both "
        "store their voxels alike, use ",
        Option("ignore_geometry", True),
    )


def locate(
    first: Image, home: Array, image: Image, values: Array, pad: bool, slack: float
) -> Placement:
    """Where `values`, of `image`, lie on `home`, which are those of `first`.

    With another extent, they may be `slack` voxels off its lattice.
    """
    if first.affine is None or image.affine is None:
        return _by_shape(first, image, home, values)
    ours, theirs = (
        [each for each in (own.affine, own.other_affine) if each is not None]
        for own in (first, image)
    )
    if np.array_equal(ours, theirs):
        return in_place(values.shape)
    found = [
        _by_position(a, b, values.shape, in_place(home.shape), slack)
        for a, b in itertools.product(ours, theirs)
    ]
    fits, doubt = (
        [each for each in found if not isinstance(each, str)],
        header_doubt([first, image]),
    )
    if not fits:
        raise off_grid(image, first, ", and ".join(filter(None, (str(found[0]), doubt))))
    if not doubt:
        return fits[0]
    if chosen := _choose(fits, home, values, pad, first.cropped or image.cropped):
        return chosen
    raise misplaced(image, first, doubt)
