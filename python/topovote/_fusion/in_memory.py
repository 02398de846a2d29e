"""The steps of a method, on members that are in memory: one chunk, and nothing lazy."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np

from topovote._errors import InputError, Member, Option
from topovote._fusion.method import Measure, Painter, Results
from topovote._fusion.voters import Product, Voters
from topovote._inputs.kinds import Dtype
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
        layers: int | None = None,
    ) -> Results:
        voters, out = self.outline, self.out
        if out is None:
            targets = {product: voters.empty(product, layers) for product in products}
            work(voters, model, targets)
            return targets
        (product,) = products
        members, layout = voters.members, voters.layout(product, layers)
        check_out(
            out,
            members.numbered,
            layout.dtype,
            members.member_shape if layout.layers else members.shape,
        )
        is_direct = members.core.can_write(out, *layout[1:])
        target = out if is_direct else voters.empty(product, layers)
        work(voters, model, {product: target})
        if not is_direct:
            out[...] = target
        return {product: out}


def check_out(
    out: Any, members: Iterable[tuple[int, Array]], dtype: Dtype, shape: tuple[int, ...]
) -> None:
    if not isinstance(out, np.ndarray) or out.shape != shape or out.dtype != dtype:
        got = f"{out.dtype} of shape {out.shape}" if isinstance(out, np.ndarray) else type(out)
        wanted = f" must be an array of dtype {dtype} and shape {shape}, got {got}"
        raise InputError(Option("out"), wanted)
    if not out.flags.writeable:
        raise InputError(Option("out"), " is read-only")
    for number, array in members:
        if np.shares_memory(out, array):
            raise InputError(
                Option("out"), " shares memory with ", Member(number), ", which it would change"
            )
