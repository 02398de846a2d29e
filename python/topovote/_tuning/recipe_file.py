"""The recipe as JSON. Users store these files, so every version must stay readable."""

import dataclasses
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from topovote._core.fusion import MAX_MEMBERS
from topovote._fusion.method import Vote
from topovote._fusion.table import method_named
from topovote._inputs.kinds import Kind, declared_kind
from topovote._tuning.credits import Credits
from topovote._tuning.curves import Curves
from topovote._tuning.fields import Calibration, Validation, check_names
from topovote._tuning.odds import MAX_CONTRAST_RADIUS, Odds
from topovote.io._atomic import atomic_write
from topovote.io._errors import FileError, reading

FORMAT = "topovote recipe"
VERSION = 1
MAX_BYTES = 64 << 20
_OPTIONS = ("radius", "threshold", "n_select", "power", "ramp", "hard", "cutoff", "weights")


_FIELDS = (
    "members",
    "names",
    "content",
    "kind",
    "class_axis",
    "method",
    "options",
    "calibration",
    "validation",
)


def save(recipe: Mapping[str, Any], path: str | os.PathLike[str], overwrite: bool) -> None:
    fields = {"format": FORMAT, "version": VERSION} | {name: recipe[name] for name in _FIELDS}
    fields["validation"] = recipe["validation"]._asdict()
    if (model := recipe["calibration"]) is not None:
        fields["calibration"] = {type(model).__name__.lower(): dataclasses.asdict(model)}
    lines = [f'  "{key}": {json.dumps(value, ensure_ascii=False)}' for key, value in fields.items()]
    with atomic_write(path, overwrite=overwrite) as file:
        file.write(("{\n" + ",\n".join(lines) + "\n}\n").encode(errors="backslashreplace"))


def load(path: str | os.PathLike[str]) -> dict[str, Any]:
    with reading(Path(path)), open(path, "rb") as file:
        data = file.read(MAX_BYTES + 1)
    try:
        _require(len(data) <= MAX_BYTES, "it is too large")
        return _parse(json.loads(data, object_pairs_hook=_without_repeats))
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise FileError(f"{path}: cannot be used as a recipe: {error}") from None


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        _require(key not in fields, f"{key!r} is given twice")
        fields[key] = value
    return fields


def _with_keys(name: str, value: Any, keys: Any) -> dict[str, Any]:
    _require(isinstance(value, dict), f"{name} must be an object")
    if odd := value.keys() ^ set(keys):
        key = min(odd)
        raise ValueError(f"{name} has {'an unknown' if key in value else 'no'} field {key!r}")
    return dict(value)


def _list(name: str, value: Any, length: int | None = None) -> list[Any]:
    _require(isinstance(value, list), f"{name} must be a list")
    _require(length in (None, len(value)), f"{name} must have {length} entries, not {len(value)}")
    return list(value)


def _numbers(name: str, value: Any, length: int | None = None) -> tuple[Any, ...]:
    for number in _list(name, value, length):
        is_number = type(number) in (int, float) and abs(number) < 2**64
        _require(is_number, f"{name} must hold finite numbers, not {number!r}")
    return tuple(value)


def _parse(document: Any) -> dict[str, Any]:
    is_recipe = isinstance(document, dict) and document.pop("format", None) == FORMAT
    _require(is_recipe, f'it lacks "format": "{FORMAT}"')
    version = document.pop("version", None)
    _require(
        type(version) is int and version == VERSION,
        f"its version is {version!r}, and this release of topovote reads version {VERSION}",
    )
    fields = _with_keys("it", document, _FIELDS)
    members, names, content = fields["members"], fields["names"], fields["content"]
    _require(
        type(members) is int and 0 < members <= MAX_MEMBERS,
        f"members must be a count up to {MAX_MEMBERS}, not {members!r}",
    )
    if names is not None:
        fields["names"] = check_names(_list("names", names), members)
    contents = tuple(kind.value for kind in Kind)
    _require(content in contents, f"content must be one of {contents}, not {content!r}")
    _require(isinstance(fields["options"], dict), "options must be an object")
    for name, value in fields["options"].items():
        _require(name in _OPTIONS, f"options has an unknown field {name!r}")
        length = {"weights": members, "ramp": 2}.get(name)
        if name == "hard":
            _require(type(value) is bool, f"hard must be true or false, not {value!r}")
        else:
            _numbers(name, value if length else [value], length)
    fields["calibration"] = _calibration(fields["calibration"], members, content)
    if isinstance(fields["calibration"], Credits):
        is_plain = fields["method"] == "arithmetic" and not fields["options"]
        _require(is_plain, "credits go with the arithmetic vote, without options")
    if isinstance(fields["calibration"], Odds):
        is_plain = fields["method"] == "arithmetic" and fields["options"].keys() <= {"cutoff"}
        _require(is_plain, "odds go with the arithmetic vote, and no option but cutoff")
        _require(
            0 < fields["options"].get("cutoff", 1) <= 1, "cutoff must be above 0 and at most 1"
        )
    scores = _with_keys("validation", fields["validation"], Validation._fields)
    interval = _numbers("interval", scores.pop("interval"), 2)
    _numbers("validation", list(scores.values()))
    fields["validation"] = Validation(**scores, interval=interval)
    _check_vote(fields)
    return fields


def _calibration(value: Any, members: int, content: str) -> Calibration:
    if value is None:
        return None
    if content in ("labels", "classes"):
        return _credits(_with_keys("calibration", value, ["credits"])["credits"], members)
    if content == "binary" or (isinstance(value, dict) and "odds" in value):
        return _odds(_with_keys("calibration", value, ["odds"])["odds"], members)
    curves = _curves(_with_keys("calibration", value, ["curves"])["curves"], members)
    _require(all(y[0] >= 0 and y[-1] <= 1 for y in curves.outputs), "a curve must lie in [0, 1]")
    return curves


def _curves(value: Any, members: int) -> Curves:
    sides = _with_keys("curves", value, ["inputs", "outputs"])
    inputs, outputs = (
        tuple(_numbers(name, row) for row in _list(name, sides[name], members))
        for name in ("inputs", "outputs")
    )
    for x, y in zip(inputs, outputs, strict=True):
        _require(len(x) == len(y) > 1, "a curve needs as many outputs as inputs, two or more")
        _require(min(np.diff(x)) > 0 <= min(np.diff(y)), "a curve must rise")
        _require(x[0] >= 0 and x[-1] <= 1, "a curve's inputs must lie in [0, 1]")
    return Curves(inputs, outputs)


def _odds(value: Any, members: int) -> Odds:
    model = _with_keys("odds", value, [field.name for field in dataclasses.fields(Odds)])
    radius = model["radius"]
    _require(
        type(radius) is int and 0 < radius <= MAX_CONTRAST_RADIUS,
        f"the radius of the odds must be from 1 to {MAX_CONTRAST_RADIUS}, not {radius!r}",
    )
    contrasts = _numbers("contrasts", model["contrasts"], members)
    (offset,) = _numbers("offset", [model["offset"]])
    return Odds(_curves(model["curves"], members), contrasts, radius, offset)


def _credits(value: Any, members: int) -> Credits:
    table = _with_keys("credits", value, ["labels", "credits", "biases"])
    labels = _numbers("labels", table["labels"])
    _require(
        all(type(label) is int for label in labels) and list(labels) == sorted(set(labels)),
        "labels must be integers in rising order",
    )
    rows = _list("credits", table["credits"], members)
    credits = tuple(_numbers("credits", row, len(labels) + 1) for row in rows)
    return Credits(labels, credits, _numbers("biases", table["biases"], len(labels) + 1))


def _check_vote(fields: Mapping[str, Any]) -> None:
    """Refuses now what the vote would refuse at every case."""
    vote, content = Vote(method_named(fields["method"]), fields["options"]), Kind(fields["content"])
    vote.check_count(fields["members"])
    kind, axis = declared_kind(fields["kind"]), fields["class_axis"]
    _require(kind in (None, content.option), f"its kind, {kind}, is not that of its content")
    is_axis = type(axis) is int and -4 <= axis < 4
    _require(is_axis if content is Kind.CLASSES else axis is None, f"class_axis cannot be {axis!r}")
    _require("cutoff" not in vote.options or not content.has_labels, "labels have no cutoff")
    _require("ramp" not in vote.options or content.is_soft, "only probabilities have a ramp")
