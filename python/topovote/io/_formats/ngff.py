"""OME-Zarr metadata, versions 0.4 (zarr 2) and 0.5 (zarr 3): https://ngff.openmicroscopy.org."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from topovote.io._errors import FileError

_MILLIMETRES = {"meter": 1e3, "centimeter": 10.0, "millimeter": 1.0, "inch": 25.4}
_MILLIMETRES |= {"micrometer": 1e-3, "nanometer": 1e-6, "angstrom": 1e-7, "picometer": 1e-9}
_TYPES = {"t": "time", "c": "channel"} | dict.fromkeys("zyx", "space")


def fields(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return dict(attributes.get("ome", attributes))


def attributes(content: dict[str, Any], zarr_format: int) -> dict[str, Any]:
    return content if zarr_format == 2 else {"ome": {"version": "0.5", **content}}


@dataclass(frozen=True)
class Axis:
    """`shown` is false for a stored axis of length 1, which the array in memory leaves out."""

    name: str
    type: str | None = None
    unit: str | None = None
    scale: float = 1.0
    translation: float = 0.0
    shown: bool = True

    @property
    def millimetres(self) -> float | None:
        """The length of its unit."""
        return _MILLIMETRES.get(self.unit or "")


@dataclass(frozen=True)
class Multiscale:
    """Where the finest level lies, how many levels there are, and the labels' colours and names."""

    axes: tuple[Axis, ...]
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
            name, is_plane = axis["name"], k >= len(shape) - 2
            kind = axis.get("type", _TYPES.get(name))
            place = float(scale[k]), float(translation[k])
            axes.append(Axis(name, kind, axis.get("unit"), *place, extent > 1 or is_plane))
        label = group.get("image-label") or {}
        legend = {key: label[key] for key in ("colors", "properties") if key in label}
        return cls(tuple(axes), len(datasets) - level, legend)

    @classmethod
    def plain(cls, ndim: int, spacing: Sequence[float] | None) -> Self:
        """For an array whose last axes have this `spacing`. An axis before them is classes."""
        names = "zyx"[-len(spacing or range(ndim)) :]
        steps = [float(f"{step * 1e3:.12g}") for step in spacing or ()] or [1.0] * len(names)
        unit = "micrometer" if spacing else None
        space = [Axis(name, "space", unit, step) for name, step in zip(names, steps, strict=True)]
        return cls((*[Axis("c", "channel")] * (ndim > len(names)), *space))

    @property
    def shown(self) -> list[Axis]:
        return [axis for axis in self.axes if axis.shown]

    @property
    def space(self) -> list[Axis]:
        return [axis for axis in self.shown if axis.type == "space"]

    @property
    def spacing(self) -> tuple[float, ...] | None:
        steps = tuple(axis.scale * (axis.millimetres or 0) for axis in self.space)
        return steps if all(steps) else None

    def without_classes(self) -> Self:
        axes = (replace(axis, shown=axis.shown and axis.type == "space") for axis in self.axes)
        return replace(self, axes=tuple(axes))

    def describe(self, levels: int, is_label: bool, zarr_format: int) -> dict[str, Any]:
        """The attributes of a group whose arrays 0, 1, ... halve the last two axes in turn."""
        version = {"version": "0.4"} if zarr_format == 2 else {}
        datasets = []
        for level in range(levels):
            scale = [axis.scale for axis in self.axes]
            scale[-2:] = [step * 2**level for step in scale[-2:]]
            steps = [{"type": "scale", "scale": scale}]
            # A level keeps the first pixel of the one before, so all have one origin.
            if any(translation := [axis.translation for axis in self.axes]):
                steps.append({"type": "translation", "translation": translation})
            datasets.append({"path": str(level), "coordinateTransformations": steps})
        axes = [
            {key: value for key in ("name", "type", "unit") if (value := getattr(axis, key))}
            for axis in self.axes
        ]
        multiscale = version | {"axes": axes, "datasets": datasets, "type": "nearest"}
        label = {"image-label": version | dict(self.legend or {})} if is_label else {}
        return attributes({"multiscales": [multiscale], **label}, zarr_format)
