"""OME-Zarr metadata, versions 0.4 (zarr 2) and 0.5 (zarr 3): https://ngff.openmicroscopy.org."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from topovote.io._errors import FileError
from topovote.io._image import Image
from topovote.io._units import millimetres

_TYPES = {"t": "time", "c": "channel"} | dict.fromkeys("zyx", "space")


def fields(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return dict(attributes.get("ome", attributes))


def attributes(content: dict[str, Any], zarr_format: int) -> dict[str, Any]:
    return content if zarr_format == 2 else {"ome": {"version": "0.5", **content}}


@dataclass(frozen=True)
class Axis:
    name: str
    type: str | None = None
    unit: str | None = None
    scale: float = 1.0
    translation: float = 0.0
    length: int = 1

    @property
    def millimetres(self) -> float:
        """The length of its unit, or 0."""
        return millimetres(self.unit)


@dataclass(frozen=True)
class Multiscale:
    """Where the finest level lies, how many levels there are, and the labels' colours and names.

    `shown` numbers the `axes` that the array in memory has, in its order. It leaves out most of
    those of length 1.
    """

    axes: tuple[Axis, ...]
    shown: tuple[int, ...]
    levels: int = 1
    legend: Mapping[str, Any] | None = None

    @classmethod
    def parse(cls, group: Mapping[str, Any], path: str, shape: Sequence[int]) -> Self:
        """That of the array at `path` in a group that has these fields."""
        multiscale = group["multiscales"][0]
        datasets = multiscale["datasets"]
        level = [dataset["path"] for dataset in datasets].index(path)
        if "coordinateSystems" in multiscale:
            raise FileError("OME-Zarr later than version 0.5 cannot be read")
        scale, translation = np.ones(len(shape)), np.zeros(len(shape))
        for owner in (datasets[level], multiscale):
            for step in owner.get("coordinateTransformations") or ():
                scale = scale * step.get("scale", 1)
                translation = translation * step.get("scale", 1) + step.get("translation", 0)
        axes = []
        for k, (axis, extent) in enumerate(
            zip(multiscale.get("axes", "tczyx"), shape, strict=True)
        ):
            axis = {"name": axis} if isinstance(axis, str) else axis
            kind = axis.get("type", _TYPES.get(axis["name"].lower()))
            place = float(scale[k]), float(translation[k])
            axes.append(Axis(axis["name"], kind, axis.get("unit"), *place, extent))
        space = [k for k, axis in enumerate(axes) if axis.type == "space"]
        names = "".join(axes[k].name.lower() for k in space)
        if sorted(names) in ([*"xy"], [*"xyz"]) and not names.startswith("xy"):
            space.sort(key=lambda k: axes[k].name.lower(), reverse=True)
        plane = [k for k in space if axes[k].name.lower() != "z"][-2:]
        # An axis that is not space keeps its place.
        order = [space.pop(0) if axis.type == "space" else k for k, axis in enumerate(axes)]
        shown = tuple(k for k in order if axes[k].length > 1 or k in plane)
        label = group.get("image-label") or {}
        legend = {key: label[key] for key in ("colors", "properties") if key in label}
        return cls(tuple(axes), shown, len(datasets) - level, legend)

    @classmethod
    def plain(cls, image: Image) -> Self:
        """For an image from another format. Its classes are stored first, as OME-Zarr demands."""
        ndim, classes = image.array.ndim, image.channel_axis
        if classes is None and ndim > len(image.steps or "zyx"):
            classes = 0
        names = "zyx"[-(ndim - (classes is not None)) :]
        steps, origin = (each or [0.0] * len(names) for each in (image.steps, image.origin))
        axes = [Axis("c", "channel")] * (classes is not None)
        for name, *place in zip(names, steps, origin, strict=False):
            step, start = (float(f"{each * 1e3:.12g}") for each in place)
            axes.append(Axis(name, "space", "micrometer" if step else None, step or 1.0, start))
        shown = list(range(classes is not None, len(axes)))
        if classes is not None:
            shown.insert(classes, 0)
        return cls(tuple(axes), tuple(shown))

    @property
    def space(self) -> list[Axis]:
        return [self.axes[k] for k in self.shown if self.axes[k].type == "space"]

    @property
    def channel_axis(self) -> int | None:
        return next((n for n, k in enumerate(self.shown) if self.axes[k].type != "space"), None)

    def without_classes(self) -> Self:
        return replace(self, shown=tuple(k for k in self.shown if self.axes[k].type == "space"))

    def ordered_as(self, other: Self) -> Self:
        """For an array with the axes of space that `other` shows, if this has them all."""
        numbers = {axis.name.lower(): k for k, axis in enumerate(self.axes)}
        names = [axis.name.lower() for axis in other.space]
        if not {axis.name.lower() for axis in self.space} <= set(names) <= numbers.keys():
            return self.without_classes()
        return replace(self, shown=tuple(numbers[name] for name in names))

    def halved(self, plane: Sequence[int], level: int) -> Self:
        """That of a later level, which keeps the first pixel, and so the origin."""
        axes = (
            replace(a, scale=a.scale * 2 ** (level * (k in plane))) for k, a in enumerate(self.axes)
        )
        return replace(self, axes=tuple(axes))


def describe(levels: Sequence[Multiscale], is_label: bool, zarr_format: int) -> dict[str, Any]:
    """The attributes of a group whose arrays 0, 1, ... are these levels."""
    version = {"version": "0.4"} if zarr_format == 2 else {}
    datasets = []
    for number, level in enumerate(levels):
        steps = [{"type": "scale", "scale": [axis.scale for axis in level.axes]}]
        if any(translation := [axis.translation for axis in level.axes]):
            steps.append({"type": "translation", "translation": translation})
        datasets.append({"path": str(number), "coordinateTransformations": steps})
    axes = [
        {key: value for key in ("name", "type", "unit") if (value := getattr(axis, key))}
        for axis in levels[0].axes
    ]
    multiscale = version | {"axes": axes, "datasets": datasets, "type": "nearest"}
    label = {"image-label": version | dict(levels[0].legend or {})} if is_label else {}
    return attributes({"multiscales": [multiscale], **label}, zarr_format)
