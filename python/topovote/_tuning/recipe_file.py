"""The recipe as JSON. Users store these files, so every version must stay readable."""

import dataclasses
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from topovote._core.fusion import MAX_MEMBERS
from topovote._fusion.method import PIXEL_KINDS, Vote
from topovote._fusion.table import CONSENSUS, method_named
from topovote._inputs.kinds import Kind, declared_kind
from topovote._inputs.numbers import must_be
from topovote._tuning.json_checks import as_list, as_numbers, require, with_keys
from topovote._tuning.model import Correction, feature_counts
from topovote._tuning.scoring import BALANCE
from topovote._tuning.version1 import calibration
from topovote.io._atomic import atomic_write
from topovote.io._errors import FileError, reading

FORMAT = "topovote recipe"
MAX_BYTES = 64 << 20
_OPTIONS = ("radius", "threshold", "n_select", "power", "ramp", "hard", "cutoff", "weights")
# Far above any fitted weight, and low enough that no sum overflows.
_GREATEST_WEIGHT = 1e6
_OF_VERSION_1 = (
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
_FIELDS = {1: _OF_VERSION_1, 2: (*_OF_VERSION_1, "metric")}


class Validation(NamedTuple):
    """The mean score per case of the plain vote, and of tuning on the other folds' cases.

    `interval` is the 90% interval of the gain.
    """

    cases: int
    folds: int
    plain: float
    tuned: float
    interval: tuple[float, float]


def version_of(method: object) -> int:
    return 2 if method == CONSENSUS.name else 1


def check_names(names: Sequence[str], members: int) -> tuple[str, ...]:
    are_text = not isinstance(names, str) and all(isinstance(name, str) for name in names)
    if not are_text or not len(names) == len(set(names)) == members:
        raise must_be("names", f"{members} different strings", names)
    return tuple(names)


def save(recipe: Mapping[str, Any], path: str | os.PathLike[str], overwrite: bool) -> None:
    version = version_of(recipe["method"])
    fields = {"format": FORMAT, "version": version} | {n: recipe[n] for n in _FIELDS[version]}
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
        require(len(data) <= MAX_BYTES, "it is too large")
        return _parse(json.loads(data, object_pairs_hook=_without_repeats))
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise FileError(f"{path}: cannot be used as a recipe: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        require(key not in fields, f"{key!r} is given twice")
        fields[key] = value
    return fields


def _parse(document: Any) -> dict[str, Any]:
    is_recipe = isinstance(document, dict) and document.pop("format", None) == FORMAT
    require(is_recipe, f'it lacks "format": "{FORMAT}"')
    version = document.pop("version", None)
    require(
        type(version) is int and version in _FIELDS,
        f"its version is {version!r}, and this release of topovote reads versions 1 and 2",
    )
    fields = with_keys("it", document, _FIELDS[version])
    method = fields["method"]
    require(version_of(method) == version, f"a version {version} recipe has no method {method!r}")
    members, names, content = fields["members"], fields["names"], fields["content"]
    require(
        type(members) is int and 0 < members <= MAX_MEMBERS,
        f"members must be a count up to {MAX_MEMBERS}, not {members!r}",
    )
    if names is not None:
        fields["names"] = check_names(as_list("names", names), members)
    contents = tuple(kind.value for kind in PIXEL_KINDS)
    require(content in contents, f"content must be one of {contents}, not {content!r}")
    require(isinstance(fields["options"], dict), "options must be an object")
    for name, value in fields["options"].items():
        require(name in _OPTIONS, f"options has an unknown field {name!r}")
        length = {"weights": members, "ramp": 2}.get(name)
        if name == "hard":
            require(type(value) is bool, f"hard must be true or false, not {value!r}")
        else:
            as_numbers(name, value if length else [value], length)
    if version == 2:
        require(not fields["options"], "a version 2 recipe has no options")
        require(fields["metric"] in list(BALANCE), f"metric cannot be {fields['metric']!r}")
    if fields["calibration"] is not None:
        fields["calibration"] = calibration.parse(fields) if version == 1 else _correction(fields)
    scores = with_keys("validation", fields["validation"], Validation._fields)
    interval = as_numbers("interval", scores.pop("interval"), 2)
    as_numbers("validation", list(scores.values()))
    fields["validation"] = Validation(**scores, interval=interval)
    _check_vote(fields)
    return fields


def _correction(fields: Mapping[str, Any]) -> Correction:
    given = with_keys("calibration", fields["calibration"], ["correction"])["correction"]
    model = with_keys("correction", given, [each.name for each in dataclasses.fields(Correction)])
    content, members = Kind(fields["content"]), fields["members"]
    labels = as_numbers("labels", model["labels"], None if content.has_labels else 0)
    are_integers = all(type(label) is int and -(2**63) <= label < 2**63 for label in labels)
    require(are_integers and list(labels) == sorted(set(labels)), "labels must be rising integers")
    require(type(model["adds_labels"]) is bool, "adds_labels must be true or false")
    require(0 <= as_numbers("limit", [model["limit"]])[0] <= 1, "limit must be from 0 to 1")

    def weights(name: str, rows: Any, count: int, length: int) -> tuple[Any, ...]:
        table = tuple(as_numbers(name, row, length) for row in as_list(name, rows, count))
        is_modest = all(abs(weight) <= _GREATEST_WEIGHT for row in table for weight in row)
        require(is_modest, f"{name} must lie within {_GREATEST_WEIGHT:g} of 0")
        return table

    shared, of_member = feature_counts(content)
    return Correction(
        weights("shared", [model["shared"]], 1, shared)[0],
        weights("members", model["members"], of_member, members),
        labels,
        weights("sides", model["sides"], len(labels), 1 + members),
        model["adds_labels"],
        model["limit"],
    )


def _check_vote(fields: Mapping[str, Any]) -> None:
    """Refuses now what the vote would refuse at every case."""
    vote, content = Vote(method_named(fields["method"]), fields["options"]), Kind(fields["content"])
    vote.check_count(fields["members"])
    kind, axis = declared_kind(fields["kind"]), fields["class_axis"]
    require(kind in (None, content.option), f"its kind, {kind}, is not that of its content")
    is_axis = type(axis) is int and -4 <= axis < 4
    require(is_axis if content is Kind.CLASSES else axis is None, f"class_axis cannot be {axis!r}")
    require("cutoff" not in vote.options or not content.has_labels, "labels have no cutoff")
    require("ramp" not in vote.options or content.is_soft, "only probabilities have a ramp")
