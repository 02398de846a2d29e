"""A version 1 calibration, read from its recipe and applied."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any, TypeAlias

import numpy as np

from topovote._errors import InputError, Member, Option
from topovote._fusion.in_memory import InMemory
from topovote._fusion.method import Results, Vote
from topovote._fusion.run import run
from topovote._fusion.voters import Product, Voters
from topovote._inputs.kinds import Kind
from topovote._inputs.members import Array
from topovote._tuning.json_checks import as_list, as_numbers, require, with_keys
from topovote._tuning.version1.credits import Credits
from topovote._tuning.version1.curves import Curves
from topovote._tuning.version1.odds import MAX_CONTRAST_RADIUS, Odds

Calibration: TypeAlias = Curves | Odds | Credits


def fuse(
    calibration: Any,
    vote: Vote,
    masks: Any,
    voters: Voters,
    products: Collection[Product],
    kind: Kind | None,
    out: Array | None,
) -> Results:
    """`voters` are the `masks`, with every pixel checked."""
    if isinstance(calibration, Odds | Credits):
        voters = Voters(voters.members, voters.decision, vote["cutoff"], voters.threads)
        images = [product for product in products if product != "kept"]
        results = InMemory(voters, out).paint(calibration.paint, images)
        return results | ({"kept": calibration.has_say} if "kept" in products else {})
    if isinstance(calibration, Curves):
        masks, kind = list(masks), Kind.PROBABILITIES
        for k, member in zip(voters.members.numbers, calibration.apply(voters), strict=True):
            if out is not None and np.shares_memory(out, masks[k]):
                shared = " shares memory with ", Member(k), ", which it would change"
                raise InputError(Option("out"), *shared)
            masks[k] = member
    return run(vote, masks, products, kind, voters.members.class_axis, voters.threads, out)


def parse(fields: Mapping[str, Any]) -> Calibration:
    found = _calibration(fields["calibration"], fields["members"], fields["content"])
    if isinstance(found, Credits):
        is_plain = fields["method"] == "arithmetic" and not fields["options"]
        require(is_plain, "credits go with the arithmetic vote, without options")
    if isinstance(found, Odds):
        is_plain = fields["method"] == "arithmetic" and fields["options"].keys() <= {"cutoff"}
        require(is_plain, "odds go with the arithmetic vote, and no option but cutoff")
        require(0 < fields["options"].get("cutoff", 1) <= 1, "cutoff must be above 0 and at most 1")
    return found


def _calibration(value: Any, members: int, content: str) -> Calibration:
    if content in ("labels", "classes"):
        return _credits(with_keys("calibration", value, ["credits"])["credits"], members)
    if content == "binary" or (isinstance(value, dict) and "odds" in value):
        return _odds(with_keys("calibration", value, ["odds"])["odds"], members)
    curves = _curves(with_keys("calibration", value, ["curves"])["curves"], members)
    require(all(y[0] >= 0 and y[-1] <= 1 for y in curves.outputs), "a curve must lie in [0, 1]")
    return curves


def _curves(value: Any, members: int) -> Curves:
    sides = with_keys("curves", value, ["inputs", "outputs"])
    inputs, outputs = (
        tuple(as_numbers(name, row) for row in as_list(name, sides[name], members))
        for name in ("inputs", "outputs")
    )
    for x, y in zip(inputs, outputs, strict=True):
        require(len(x) == len(y) > 1, "a curve needs as many outputs as inputs, two or more")
        require(min(np.diff(x)) > 0 <= min(np.diff(y)), "a curve must rise")
        require(x[0] >= 0 and x[-1] <= 1, "a curve's inputs must lie in [0, 1]")
    return Curves(inputs, outputs)


def _odds(value: Any, members: int) -> Odds:
    model = with_keys("odds", value, [field.name for field in dataclasses.fields(Odds)])
    radius = model["radius"]
    require(
        type(radius) is int and 0 < radius <= MAX_CONTRAST_RADIUS,
        f"the radius of the odds must be from 1 to {MAX_CONTRAST_RADIUS}, not {radius!r}",
    )
    contrasts = as_numbers("contrasts", model["contrasts"], members)
    (offset,) = as_numbers("offset", [model["offset"]])
    return Odds(_curves(model["curves"], members), contrasts, radius, offset)


def _credits(value: Any, members: int) -> Credits:
    table = with_keys("credits", value, ["labels", "credits", "biases"])
    labels = as_numbers("labels", table["labels"])
    require(
        all(type(label) is int for label in labels) and list(labels) == sorted(set(labels)),
        "labels must be integers in rising order",
    )
    rows = as_list("credits", table["credits"], members)
    credits = tuple(as_numbers("credits", row, len(labels) + 1) for row in rows)
    return Credits(labels, credits, as_numbers("biases", table["biases"], len(labels) + 1))
