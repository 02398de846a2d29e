"""Members whose meaning is decided: what the core votes on."""

from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from topovote._core import fusion as core
from topovote._core import patterns
from topovote._errors import InputError, Option
from topovote._fusion.options import DEFAULT_CUTOFF
from topovote._inputs.kinds import Decision, Dtype, Kind
from topovote._inputs.members import Array, Members

Product: TypeAlias = Literal[
    "mask",
    "probability",
    "tied",
    "disagreement",
    "uncertainty",
    "shares",
    "scores",
    "winner",
    "kept",
    "support",
]

CORE_PRODUCTS: dict[str, core.Product] = dict(core.Product.__members__)  # type: ignore[attr-defined]
# The core reads instance masks as label maps.
_CORE_KINDS = {kind: getattr(core.Kind, kind.value, core.Kind.labels) for kind in Kind}


class Layout(NamedTuple):
    """The dtype of an image of some product, and its number of layers and their axis, if any."""

    dtype: Dtype
    layers: int | None = None
    layer_axis: int = 0


class Voters:
    """The members of a whole image or of one chunk, and the map of regions there, if any."""

    def __init__(
        self,
        members: Members,
        decision: Decision,
        cutoff: float = DEFAULT_CUTOFF,
        threads: int = 1,
        regions: Any = None,
    ) -> None:
        kind = decision.kind
        if cutoff != DEFAULT_CUTOFF and kind.has_labels:
            raise InputError(
                Option("cutoff", cutoff),
                f" applies to binary masks and probabilities, but these are {kind.description}",
                *(
                    ("; a void value beside 0 and 1 needs ", Option("abstain"))
                    if kind is Kind.LABELS
                    else ()
                ),
            )
        self.members, self.decision, self.kind = members, decision, kind
        self.cutoff, self.threads, self.regions = cutoff, threads, regions
        self.core = core.Ensemble(
            members.core, _CORE_KINDS[kind], decision.row_dtype, decision.on, cutoff
        )

    @property
    def box(self) -> tuple[slice, ...]:
        """All of their pixels."""
        return tuple(slice(0, extent) for extent in self.members.shape)

    @cached_property
    def patterns(self) -> tuple[Array, Array]:
        """The distinct vote patterns and their pixels, which both steps of a method need."""
        return patterns.count(self.core, self.threads)

    def layout(self, product: Product, layers: int | None = None) -> Layout:
        """`layers` is the number of layers of "shares"."""
        members = self.members
        if product == "mask":
            return Layout(self.decision.mask_dtype)
        if product == "probability":
            is_wide = self.kind.is_soft and any(a.dtype.char == "d" for a in members.stored)
            dtype = np.dtype("f8" if is_wide else "f4")
            return Layout(dtype, members.classes, members.class_axis or 0)
        if product == "winner":
            return Layout(np.dtype("i2"))
        if product == "tied":
            return Layout(np.dtype("?"))
        if product in ("disagreement", "uncertainty"):
            return Layout(np.dtype("f4"))
        if product == "shares":
            return Layout(np.dtype("f4"), layers)
        return Layout(np.dtype("?" if product == "kept" else "f4"), len(members))

    def empty(self, product: Product, layers: int | None = None) -> Array:
        """An image for a product, in the members' memory order."""
        return self.members.core.empty(*self.layout(product, layers))

    def average(
        self,
        shares: Array,
        product: Product,
        regions: Array | None = None,
        into: Array | None = None,
    ) -> Array:
        """The arithmetic vote with ``shares[region, member]`` as the speakers' weights."""
        target = self.empty(product) if into is None else into
        on = self.decision.mask_on
        core.share_vote(
            self.core, regions, shares, CORE_PRODUCTS[product], target, on, self.threads
        )
        return target

    def own_labels(self, member: int) -> Array:
        """One member as a hard mask, with the background where it abstains."""
        return self.average(np.eye(1, len(self.members), member), "mask")
