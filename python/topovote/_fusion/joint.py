"""Joint label fusion: each atlas is trusted where its image resembles the target."""

from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from topovote._core import fusion as core
from topovote._errors import InputError, Member, Option, Part
from topovote._fusion.method import Engine, Results, Vote
from topovote._fusion.options import radius_per_axis
from topovote._fusion.voters import CORE_PRODUCTS, Product, Voters
from topovote._inputs.members import Array, Members


def fuse(engine: Engine, vote: Vote, products: Collection[Product]) -> Results:
    members = engine.outline.members
    if vote.images is None or not isinstance(vote.images.of_members, Iterable):
        raise InputError(Option("images"), " must hold one image for each member")
    given = list(vote.images.of_members)
    if len(given) != members.total:
        counts = f" must hold one image for each of the {members.total} members, got {len(given)}"
        raise InputError(Option("images"), counts)
    images = [
        _checked(given[number], members.shape, Option("images"), ": the image of ", Member(number))
        for number in members.numbers
    ]
    target = _checked(vote.images.target, members.shape, Option("target"))
    radii = [
        radius_per_axis(vote[name], members.shape, name)
        for name in ("patch_radius", "search_radius")
    ]
    return engine.paint(partial(_paint, images, target), products, radii)


def _checked(image: Any, shape: tuple[int, ...], *name: Part) -> Array:
    if np.ma.is_masked(image):
        raise InputError(*name, " has masked pixels: fill them first")
    try:
        array: Array = Members([image]).arrays[0]
    except InputError as error:
        raise InputError(*name, *error.naming([""]).args) from None
    if array.shape != shape:
        raise InputError(*name, f" has shape {array.shape}, but the masks have shape {shape}")
    return array


def _paint(
    images: list[Array],
    target: Array,
    voters: Voters,
    radii: list[list[int]],
    outputs: Mapping[Product, Array],
) -> None:
    patch, search = radii
    on, threads = voters.decision.mask_on, voters.threads
    for product, out in outputs.items():
        if any(np.shares_memory(out, image) for image in (*images, target)):
            raise InputError(Option("out"), " shares memory with an image, which it would change")
        wanted = CORE_PRODUCTS[product]
        core.joint_vote(voters.core, images, target, patch, search, wanted, out, on, threads)
