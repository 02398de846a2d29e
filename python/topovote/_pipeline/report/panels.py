"""What is drawn in each picture of a case, and its legend."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from topovote._pipeline.evaluation.labels import Place
from topovote._pipeline.names import label_name
from topovote._pipeline.report.focus import Focus, Labels
from topovote._pipeline.report.masks import Layers, Masks, compared, marked
from topovote._pipeline.report.painting import Sheet, paler
from topovote._pipeline.report.planes import Plane
from topovote.io._image import Array

MOST_MEMBERS = 24
_PIXELS, _MEMBER_PIXELS = 660, 360
_COLOURS = (
    *("#ffd633", "#38c9ff", "#ff6eb4", "#4fe07c", "#ff8c3a"),
    *("#b18cff", "#ff4d4d", "#b9f5e6", "#6d8dff", "#c4a484"),
)
_OTHERS, _TRUTH, _QUIET = "#8fa3a8", "#ffffff", "#d0d5dc"
_MISSED, _EXTRA, _CONFUSED = "#2ea8ff", "#ff7a1a", "#f04fff"
_HEAT = ("#3f8cff", "#b45cff", "#ff4d6a", "#ffa51f")
_FAINT, _HALF, _STRONG = "40", "90", "c8"


class Key(NamedTuple):
    """An entry of a legend. Its `form` is "line", "dashes", "area" or "hatch"."""

    form: str
    colour: str
    text: str


class Panel(NamedTuple):
    """`source` is a picture, to be laid over the image of its plane."""

    title: str
    plane: Plane
    sides: str
    source: str


class Row(NamedTuple):
    title: str
    panels: list[Panel]
    keys: list[Key]


@dataclass(frozen=True)
class Painter:
    masks: Masks
    labels: Labels
    focus: Focus
    planes: Sequence[Plane]
    has_image: bool

    @property
    def _has_ids(self) -> bool:
        return self.masks.ensemble.kind == "instances"

    def _name(self, layer: int, value: int) -> str:
        ensemble = self.masks.ensemble
        is_plain = self.masks.members[0][layer].dtype == bool and len(ensemble.stacks) == 1
        if is_plain and len(ensemble.segments or ()) != 1:
            return "Result" if value == 1 else f"Tie ({value})"
        return label_name(ensemble, value, layer)

    @functools.cached_property
    def _names(self) -> dict[Place, str]:
        """Of all that is in some picture."""
        masks, first = self.masks, self.planes[0]
        shown = [(each, plane) for each in (masks.fused, masks.truth) for plane in self.planes]
        shown += [(member, first) for member in masks.members[:MOST_MEMBERS]]
        places = {
            (index, int(value))
            for layers, plane in shown
            for index, layer in enumerate(layers)
            for value in np.unique(layer[plane.cut]).tolist()
            if value
        }
        return {place: self._name(*place) for place in sorted(places)}

    @functools.cached_property
    def _colours(self) -> dict[str, str]:
        """A label keeps its colour in all cases if there are enough. If not, the worst get one."""
        shown, order = dict.fromkeys(self._names.values()), list(self.labels.of_run)
        if len(order) > len(_COLOURS) or len(order) < 2 or self.labels.regions:
            order = [name for name in self.labels.worst_first if name in shown]
        colours = zip(dict.fromkeys([*order, *shown]), _COLOURS, strict=False)
        return {name: colour for name, colour in colours if name in shown}

    def _numbers(self, values: Array, layer: int) -> tuple[Array, Sequence[str]]:
        """The colour of each pixel, counted from 1, and the colours."""
        if self._has_ids:
            return (values % len(_COLOURS) + 1).astype(np.uint8) * (values != 0), _COLOURS
        colours, found = [*self._colours.values(), _OTHERS], np.unique(values)
        numbers = [
            value and 1 + colours.index(self._colours.get(self._names[layer, value], _OTHERS))
            for value in found.tolist()
        ]
        return np.array(numbers, np.uint8)[np.searchsorted(found, values)], colours

    def _coloured(self, layers: Layers, plane: Plane) -> list[tuple[Array, Array, Sequence[str]]]:
        slices = [layer[plane.cut] for layer in layers]
        return [(values, *self._numbers(values, k)) for k, values in enumerate(slices)]

    def _contours(
        self, layers: Layers, plane: Plane, pixels: int, beneath: Array | None = None
    ) -> Sheet:
        """Without an image they are filled. `beneath` is dashed where they do not cover it."""
        sheet, coloured = plane.sheet(pixels), self._coloured(layers, plane)
        for _, numbers, colours in () if self.has_image else coloured:
            sheet.fill(numbers, [colour + _FAINT for colour in colours])
        if beneath is not None:
            sheet.outline(beneath, beneath, [_QUIET], dashed=True)
        for each in coloured:
            sheet.outline(*each)
        return sheet

    def _panel(self, title: str, plane: Plane, sheet: Sheet) -> Panel:
        return Panel(title, plane, self.masks.view.sides(plane.axis), sheet.source())

    def _label_keys(self) -> list[Key]:
        if self._has_ids:
            return [Key("line", _COLOURS[0], "Objects, each in a colour")]
        keys = [
            Key("line", colour, self.labels.name_of(name)) for name, colour in self._colours.items()
        ]
        others = len(set(self._names.values())) - len(keys)
        return keys + [Key("line", _OTHERS, f"{others} more")] * (others > 0)

    def with_reach(self) -> tuple[list[Sheet], list[Key]]:
        """The result, and how far any member goes, which shows a place that the result lacks."""
        masks, focus = self.masks, self.focus
        sheets = [
            self._contours(masks.fused, plane, _PIXELS, masks.anything(plane.cut, focus.places))
            for plane in self.planes
        ]
        said = f"{focus.label} in any member" if focus.label else "Any member"
        return sheets, [*self._label_keys(), Key("dashes", _QUIET, said)]

    def with_truth(self) -> tuple[list[Sheet], list[Key]]:
        sheets = [self._contours(self.masks.fused, plane, _PIXELS) for plane in self.planes]
        keys = self._label_keys()
        for sheet, plane in zip(sheets, self.planes, strict=True):
            for values, numbers, colours in self._coloured(self.masks.truth, plane):
                tints = [paler(colour) if len(keys) > 1 else _TRUTH for colour in colours]
                sheet.outline(values, numbers, tints, dashed=True)
        return sheets, [
            *keys,
            Key("dashes", _TRUTH, "Truth" + ", in paler colours" * (len(keys) > 1)),
        ]

    def _on_outline(self, plane: Plane, numbers: Array, colours: Sequence[str]) -> Sheet:
        """Areas, with the result as a quiet line, and a cross at the place."""
        sheet = plane.sheet(_PIXELS)
        for values in compared(self.masks.fused, plane.cut, self._places):
            sheet.outline(values, values != 0, [_QUIET + _HALF])
        sheet.fill(numbers, [colour + (_HALF if self.has_image else _STRONG) for colour in colours])
        if self.masks.ignored:
            sheet.hatch(marked(self.masks.ignored, plane.cut), _QUIET + _HALF)
        sheet.cross(plane.voxel, _TRUTH)
        return sheet

    @property
    def _places(self) -> Sequence[Place]:
        """What is scored by region is drawn so, and else all labels are."""
        return self.focus.places if self.labels.regions else ()

    def errors(self) -> tuple[list[Sheet], list[Key]]:
        masks, sheets = self.masks, []
        other = "Split, merged or a poor match" if self._has_ids else "Wrong label"
        kinds = {_MISSED: "Missed", _EXTRA: "Extra", _CONFUSED: other}
        seen = {1, 2}
        for plane in self.planes:
            found, true = (
                compared(own, plane.cut, self._places) for own in (masks.fused, masks.truth)
            )
            numbers = np.zeros(plane.shape, np.uint8)
            for ours, theirs in zip(found, true, strict=True):
                # Both bits are set where one label stands in the place of another.
                numbers |= (ours != theirs) * ((theirs != 0) + (ours != 0) * np.uint8(2))
            numbers *= masks.errors(plane.cut, self._places)
            seen |= {int(numbers.max())}
            sheets.append(self._on_outline(plane, numbers, list(kinds)))
        keys = [Key("area", *kind) for k, kind in enumerate(kinds.items(), 1) if k in seen]
        if any(marked(masks.ignored, plane.cut).any() for plane in self.planes if masks.ignored):
            keys.append(Key("hatch", _QUIET, "Ignored"))
        return sheets, keys

    def disagreement(self) -> tuple[list[Sheet], list[Key]]:
        voters = sum(not self.masks.is_silent(k) for k in range(len(self.masks.members)))
        counts = [self.masks.dissenters(plane.cut) for plane in self.planes]
        most = max(voters // 2, 1, *(int(each.max()) for each in counts))
        steps = np.array_split(np.arange(1, most + 1), min(most, len(_HEAT)))
        colours = [_HEAT[round(k)] for k in np.linspace(len(_HEAT) - 1, 0, len(steps))][::-1]
        lows = [step[0] for step in steps]
        sheets = [
            self._on_outline(plane, np.searchsorted(lows, count, "right"), colours)
            for plane, count in zip(self.planes, counts, strict=True)
        ]
        texts = [f"{step[0]} to {step[-1]}" if len(step) > 1 else str(step[0]) for step in steps]
        texts = [f"{text} of {voters} against the result" for text in texts]
        return sheets, [Key("area", *each) for each in zip(colours, texts, strict=True)]

    def rows(self) -> list[Row]:
        second = "Errors" if self.masks.truth else "Disagreement"
        second += f" of {self.focus.label}" if self._places else ""
        sheets, keys = self.errors() if self.masks.truth else self.disagreement()
        keys += [Key("line", _QUIET + _HALF, "Edge of the result")]
        result = self.with_truth() if self.masks.truth else self.with_reach()
        parts = {"Result": result, second: (sheets, keys)}
        view, point = self.masks.view, self.focus.point
        titles = [view.title(plane.axis, point[plane.axis]) for plane in self.planes]
        if len(self.planes) > 1:
            return [
                Row(name, list(map(self._panel, titles, self.planes, sheets)), keys)
                for name, (sheets, keys) in parts.items()
            ]
        (plane,) = self.planes
        named = {"Image": plane.sheet(_MEMBER_PIXELS)} if self.has_image else {}
        named |= {name: sheets[0] for name, (sheets, _) in parts.items()}
        panels = [self._panel(name, plane, sheet) for name, sheet in named.items()]
        return [Row(titles[0], panels, [key for _, keys in parts.values() for key in keys])]

    def members(self, names: Sequence[str]) -> Row:
        plane, panels, keys = self.planes[0], [], []
        for index, name in enumerate(names[:MOST_MEMBERS]):
            sheet = self._contours(self.masks.members[index], plane, _MEMBER_PIXELS)
            gap = self.masks.gap(index, plane.cut)
            if self.masks.is_silent(index):
                gap = np.ones(plane.shape, bool)
            if gap is not None and gap.any():
                sheet.hatch(gap, _QUIET + _HALF)
                keys = [Key("hatch", _QUIET, "No say")]
            panels.append(self._panel(name + "".join(self._remarks(index)), plane, sheet))
        title = "Members" if len(names) <= MOST_MEMBERS else f"The first {MOST_MEMBERS} members"
        title += ", in the first plane" * (len(self.planes) > 1)
        return Row(title, panels, keys)

    def _remarks(self, member: int) -> Iterator[str]:
        ensemble = self.masks.ensemble
        if member in ensemble.absent:
            yield " (absent)"
        if member in ensemble.resampled:
            yield " (resampled)"
