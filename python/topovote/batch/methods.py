"""The library's votes by name, and calls to them with a run's options."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import topovote as tv
from topovote.batch import recipes
from topovote.batch.settings import Vote
from topovote.io.image import Array

METHODS: dict[str, Callable[..., Any]] = {
    "arithmetic": tv.arithmetic_vote,
    "topological": tv.topological_vote,
    "hybrid": tv.hybrid_vote,
    "weighted": tv.weighted_vote,
    "staple": tv.staple,
    "simple": tv.simple,
    "recipe": recipes.apply,
}


def options_of(function: Callable[..., Any]) -> set[str]:
    return set(inspect.signature(function).parameters)


def call(function: Callable[..., Any], masks: Sequence[Array], options: dict[str, Any]) -> Any:
    """Call a function that reports on a vote, with those of the vote's options that it takes."""
    taken = options_of(function)
    return function(masks, **{name: value for name, value in options.items() if name in taken})


def default(method: str, name: str) -> Any:
    return inspect.signature(METHODS[method]).parameters[name].default


def rehearse(vote: Vote, kind: str, members: int, has_regions: bool) -> None:
    """Raise once what the library would raise about these options in every case."""
    if vote.method == "recipe":
        return
    dtype = {"binary": bool, "labels": np.uint8, "probabilities": np.float32}[kind]
    options = dict(vote.options, kind=kind)
    if vote.radius:
        options["radius"] = 1
    if vote.objects or has_regions:
        options["regions"] = "objects"
    METHODS[vote.method](np.zeros((members, 2, 2), dtype), **options)


def taking_part(method: str, masks: Sequence[Array], options: dict[str, Any]) -> Array | None:
    """Who votes: one flag per member, or a map of them. None where all do."""
    if method == "hybrid":
        return np.asarray(call(tv.kept, masks, options))
    if method == "topological":
        return np.equal.outer(np.arange(len(masks)), call(tv.winner, masks, options))  # type: ignore[no-any-return]
    if method == "simple":
        return np.asarray(call(tv.simple_weights, masks, options) > 0)
    return None
