"""Members with a meaning: what the core votes on."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from topovote._core import fusion as core
from topovote._kinds import Meaning, decide
from topovote._members import Array, Masks, Members
from topovote._runtime import thread_count
from topovote.fusion import options
from topovote.fusion.options import Reading, Scoring

Result = TypeVar("Result")


class Ensemble:
    def __init__(self, members: Members, meaning: Meaning, cutoff: float, threads: int) -> None:
        if cutoff != options.DEFAULT_CUTOFF and meaning.kind in ("labels", "classes"):
            raise ValueError(
                f"cutoff={cutoff} applies to binary masks and probabilities, but these are "
                f"{'label maps' if meaning.kind == 'labels' else 'per-class probabilities'}"
            )
        self.members, self.meaning, self.cutoff, self.threads = members, meaning, cutoff, threads
        kind = getattr(core.Kind, meaning.kind)
        self.core = core.Ensemble(members.core, kind, meaning.row_dtype, meaning.on, cutoff)

    @property
    def is_soft(self) -> bool:
        return self.meaning.kind in ("probabilities", "classes")

    def core_scoring(self, scoring: Scoring, summed_pixels: int) -> core.Scoring:
        """Unbounded distances get the sums of hard masks, whose areas break their ties."""
        ramp = options.ramp_ends(scoring.ramp)
        if not self.is_soft and scoring.ramp is not None and ramp != options.DEFAULT_RAMP:
            raise ValueError(f"ramp applies to probabilities, but the kind is {self.meaning.kind}")
        distance = str(scoring.distance) if scoring.is_bounded else "jaccard"
        hard = bool(scoring.hard) or scoring.distance == "hausdorff"
        values = summed_pixels * ((self.members.classes or 2) - 1)
        if distance == "euclidean" and self.is_soft and not hard and values > 2**32:
            raise ValueError(
                f"distance='euclidean' sums at most 2**32 probabilities exactly, not {values}"
            )
        return core.Scoring(getattr(core.Distance, distance), *ramp, hard)

    def result_type(self, product: core.Product) -> tuple[np.dtype[Any], int | None, int]:
        """The dtype of a product, its number of layers if it has any, and their axis."""
        members = self.members
        if product is core.Product.mask:
            return self.meaning.mask_dtype, None, 0
        if product is core.Product.probability:
            wide = self.is_soft and any(a.dtype.char == "d" for a in members.arrays)
            return np.dtype("f8" if wide else "f4"), members.classes, members.class_axis or 0
        if product is core.Product.winner:
            return np.dtype("i2"), None, 0
        layers = None if product is core.Product.disagreement else len(members)
        return np.dtype("?" if product is core.Product.kept else "f4"), layers, 0

    def produce(
        self, product: core.Product, out: Array | None, write: Callable[[Array], None]
    ) -> Array:
        """Lets `write` fill `out`, or a new array in the members' memory order."""
        dtype, layers, axis = self.result_type(product)
        members = self.members
        if out is not None:
            self._check_out(out, dtype, members.shape if layers is None else members.member_shape)
            if members.core.can_write(out, layers, axis):
                write(out)
                return out
        result = members.core.empty(dtype, layers, axis)
        write(result)
        if out is None:
            return result
        out[...] = result
        return out

    def vote(
        self,
        shares: Array,
        product: core.Product,
        out: Array | None = None,
        regions: Array | None = None,
    ) -> Array:
        """The arithmetic vote with `shares[region, member]` as weights."""
        on = self.meaning.mask_on
        return self.produce(
            product,
            out,
            lambda to: core.share_vote(self.core, regions, shares, product, to, on, self.threads),
        )

    def own_labels(self, member: int) -> Array:
        """One member as a hard mask."""
        return self.vote(np.eye(1, len(self.members), member), core.Product.mask)

    def _check_out(self, out: Any, dtype: np.dtype[Any], shape: tuple[int, ...]) -> None:
        if not isinstance(out, np.ndarray) or out.shape != shape or out.dtype != dtype:
            got = f"{out.dtype} of shape {out.shape}" if isinstance(out, np.ndarray) else type(out)
            raise ValueError(f"out must be an array of dtype {dtype} and shape {shape}, got {got}")
        if not out.flags.writeable:
            raise ValueError("out is read-only")
        for number, array in zip(self.members.numbers, self.members.arrays, strict=True):
            if np.shares_memory(out, array):
                raise ValueError(f"out shares memory with member {number}, which it would change")

    @property
    def pixels(self) -> int:
        return math.prod(self.members.shape)


def with_ensemble(masks: Masks, reading: Reading, work: Callable[[Ensemble], Result]) -> Result:
    """Calls `work` on the masks.

    Their kind is guessed from a sample, so `work` must have the core read every member. If that
    fails, all pixels decide: the fault is then named, or `work` runs again on the right kind.
    """
    threads = thread_count(reading.threads)
    cutoff = options.number("cutoff", reading.cutoff, lambda c: 0 < c <= 1, "above 0 and at most 1")
    members = Members(masks, reading.class_axis, reading.weights)
    guess = failure = None
    try:
        guess = decide(members, reading.kind, sample=True, threads=threads)
        return work(Ensemble(members, guess, cutoff, threads))
    except ValueError as error:
        failure = error
    meaning = decide(members, reading.kind, sample=False, threads=threads)
    if meaning == guess:
        raise failure
    return work(Ensemble(members, meaning, cutoff, threads))
