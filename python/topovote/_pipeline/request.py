"""From the arguments of `fuse_files` to a vote and a way of reading, checked without any file."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from topovote._errors import InputError, Option, OptionError
from topovote._fusion.method import Method, Vote
from topovote._fusion.options import DEFAULTS
from topovote._fusion.table import JOINT, default_method, method_named
from topovote._inputs.members import scaled_weights
from topovote._inputs.numbers import is_integer, must_be, spacing_per_axis
from topovote._pipeline.radius import Radius
from topovote._pipeline.settings import RegionFiles
from topovote.io import FileError, Meaning, Reading
from topovote.io._image import PathLike
from topovote.io._study import Study, find_study

_READING = [field.name for field in dataclasses.fields(Reading)]


def study_of(
    members: Sequence[PathLike], manifest: PathLike | None, options: dict[str, Any]
) -> Study:
    """`options` are only looked at."""
    is_hard, may_lack = Reading(options.get("kind")).is_hard, options.get("missing") is not None
    return find_study(members, manifest, probabilities=not is_hard, allow_missing=may_lack)


def take_reading(options: dict[str, Any], study: Study) -> Reading:
    """Removes the fields of `Reading` from `options`, and returns them as one."""
    members = len(study.members)
    given = {name: options.pop(name) for name in _READING if name in options}
    invert = given.pop("invert", None) or ()
    indices = range(members) if invert is True else invert
    if not all(is_integer(index) and 0 <= index < members for index in indices):
        raise must_be("invert", f"True, or indices of the {members} members", invert)
    given = {name: value for name, value in given.items() if value is not None}
    reading = Reading(**given, invert=tuple(sorted(set(map(int, indices)))))
    if (reading.min_members or 0) > members:
        raise must_be("min_members", f"at most the {members} members", reading.min_members)
    if reading.labels:
        called = list(zip(study.names, (each.rstrip("/") for each in study.members), strict=True))
        reading = dataclasses.replace(reading, labels=reading.labels.for_members(called))
    return reading


def vote_of(method: str | None, options: dict[str, Any]) -> tuple[Vote, Path | None]:
    """The vote, and the file or folder of its regions if it has one."""
    if unknown := options.keys() - DEFAULTS.keys():
        raise TypeError(f"fuse_files() got an unexpected keyword argument {min(unknown)!r}")
    given = {name: value for name, value in options.items() if value is not DEFAULTS[name]}
    regions = None
    if "radius" in given:
        given["radius"] = Radius.of(given["radius"])
    if not isinstance(given.get("regions", ""), str | os.PathLike):
        raise must_be("regions", "'objects', a file or a folder", type(given["regions"]))
    if given.get("regions", "objects") != "objects":
        regions, given["regions"] = Path(given["regions"]), RegionFiles()
    if "weights" in given:
        scaled_weights(given["weights"], np.size(given["weights"]))
        given["weights"] = tuple(map(float, given["weights"]))
    if "spacing" in given:
        given["spacing"] = tuple(spacing_per_axis(given["spacing"], np.size(given["spacing"])))
    vote = Vote(default_method(given) if method is None else method_named(method), given)
    return vote, regions


def check_several(study: Study, reading: Reading) -> None:
    if len(study.members) == 1 and reading.min_members != 1:
        raise OptionError(
            f"{study.members[0]} is the only member, and a vote needs two or more: name one file "
            "for each member, or one folder of cases for each"
        )


def check_images(method: Method, are_given: bool) -> None:
    if method.needs_images and not are_given:
        needed = Option("member_images"), " for each member, and ", Option("image")
        raise OptionError(Option("method", method.name), " needs ", *needed, " for the target")
    if are_given and not method.needs_images:
        raise OptionError(Option("member_images"), " applies to ", Option("method", JOINT.name))


def check_winner(vote: Vote) -> None:
    if "winner" not in vote.method.offers or not vote.is_local:
        raise OptionError(
            Option("winner"),
            " needs ",
            Option("method", "topological"),
            ", and ",
            Option("radius"),
            " or ",
            Option("regions"),
        )


def recipe_vote(
    recipe: Any, members: Sequence[str], reading: Reading
) -> tuple[Vote, Reading, Meaning | None]:
    """The vote of a recipe or its file, and what its kind says of the members' files.

    That they are probabilities only settles doubts, as a mask of 0 and 1 may stand among those.
    """
    from topovote._tuning.recipe import Recipe, as_vote

    path: PathLike | None = None if isinstance(recipe, Recipe) else recipe
    loaded = recipe if path is None else Recipe.load(path)
    try:
        vote = as_vote(loaded, members)
    except InputError as error:
        raise error if path is None else FileError(f"{path}: ", *error.args) from None
    if reading.kind or reading.class_axis is not None or loaded.kind is None:
        return vote, reading, None
    if loaded.kind == "probabilities":
        return vote, reading, Meaning(loaded.kind, loaded.kind)
    return vote, dataclasses.replace(reading, kind=loaded.kind), None
