"""The ``ties=`` option. A method flags the tied pixels, and they get their label here."""

from collections.abc import Collection
from typing import Any

import numpy as np

from topovote._errors import InputError, Option
from topovote._fusion.in_memory import InMemory, check_out
from topovote._fusion.method import Engine, Results, Vote
from topovote._fusion.voters import Product
from topovote._inputs.kinds import Dtype, Kind
from topovote._inputs.members import Array


def label_of(vote: Vote) -> int | None:
    """What tied pixels get, or None if they go to the object."""
    ties = vote["ties"]
    return None if ties == "object" else 0 if ties == "background" else int(ties)


def fuse(engine: Engine, vote: Vote, products: Collection[Product]) -> Results:
    """The products of the vote's method, with its label at the tied pixels of the mask."""
    label, outline = label_of(vote), engine.outline
    if label is None or "mask" not in products:
        return vote.method.fuse(engine, vote, products)
    if outline.kind is Kind.INSTANCES:
        raise InputError(Option("ties"), " does not apply to instance masks, a vote on objects")
    dtype = _holding(outline.decision.mask_dtype, label)
    if not isinstance(engine, InMemory):
        results = vote.method.fuse(engine, vote, [*products, "tied"])
        mask, tied = results["mask"], results.pop("tied")
        marked = mask.map_blocks(_marked, tied, label, dtype, meta=np.empty(0, dtype))
        return results | {"mask": marked}
    if engine.out is not None:
        check_out(engine.out, outline.members.numbered, dtype, outline.members.shape)
    results = vote.method.fuse(InMemory(outline), vote, [*products, "tied"])
    return results | {
        "mask": _marked(results["mask"], results.pop("tied"), label, dtype, engine.out)
    }


def _holding(dtype: Dtype, label: int) -> Dtype:
    """The narrowest dtype that holds the label, and all that `dtype` does."""
    if label == 0 or (dtype.kind != "b" and np.iinfo(dtype).min <= label <= np.iinfo(dtype).max):
        return dtype
    for wider in map(np.dtype, ("u1", "i1", "u2", "i2", "u4", "i4", "i8", "u8")):
        if np.can_cast(dtype, wider) and np.iinfo(wider).min <= label <= np.iinfo(wider).max:
            return wider
    raise InputError(Option("ties", label), f" fits no integer dtype beside labels of {dtype}")


def _marked(mask: Array, tied: Array, label: int, dtype: Dtype, out: Any = None) -> Array:
    marked: Array = np.empty_like(mask, dtype) if out is None else out
    marked[...] = mask
    np.copyto(marked, dtype.type(label), where=tied)
    return marked
