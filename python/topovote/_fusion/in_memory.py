"""The steps of a method, on members that are in memory: one chunk, and nothing lazy."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from topovote._errors import InputError, Member, Option
from topovote._fusion.method import Measure, Painter, Results
from topovote._fusion.voters import Product, Voters
from topovote._inputs.members import Array


class InMemory:
    """An `Engine`. If `out` is given, the one image that is painted goes there."""

    def __init__(self, voters: Voters, out: Array | None = None) -> None:
        self.outline, self.out = voters, out

    def fit(
        self,
        measure: Callable[[Voters], Any],
        merge: Callable[[list[Any]], Any],
        conclude: Callable[[Voters, Any], Any],
    ) -> Any:
        return conclude(self.outline, measure(self.outline))

    def refit(
        self,
        model: Any,
        measure: Measure,
        merge: Callable[[list[Any]], Any],
        conclude: Callable[[Voters, Any, Any], Any],
        radius: Sequence[int],
    ) -> Any:
        return conclude(self.outline, model, measure(self.outline, model, self.outline.box))

    def tell(self, model: Any, work: Callable[[Voters, Any], Any], like: Array | None) -> Any:
        return work(self.outline, model)

    def paint(
        self,
        work: Painter,
        products: Collection[Product],
        model: Any = None,
        radius: Sequence[int] | None = None,
    ) -> Results:
        voters, out = self.outline, self.out
        if out is None:
            targets = {product: voters.empty(product) for product in products}
            work(voters, model, targets)
            return targets
        (product,) = products
        _check_out(out, voters, product)
        is_direct = voters.members.core.can_write(out, *voters.layout(product)[1:])
        target = out if is_direct else voters.empty(product)
        work(voters, model, {product: target})
        if not is_direct:
            out[...] = target
        return {product: out}


def _check_out(out: Any, voters: Voters, product: Product) -> None:
    members, (dtype, layers, _) = voters.members, voters.layout(product)
    shape = members.shape if layers is None else members.member_shape
    if not isinstance(out, np.ndarray) or out.shape != shape or out.dtype != dtype:
        got = f"{out.dtype} of shape {out.shape}" if isinstance(out, np.ndarray) else type(out)
        wanted = f" must be an array of dtype {dtype} and shape {shape}, got {got}"
        raise InputError(Option("out"), wanted)
    if not out.flags.writeable:
        raise InputError(Option("out"), " is read-only")
    for number, array in zip(members.numbers, members.arrays, strict=True):
        if np.shares_memory(out, array):
            raise InputError(
                Option("out"), " shares memory with ", Member(number), ", which it would change"
            )
