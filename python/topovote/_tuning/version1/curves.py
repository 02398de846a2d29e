"""A rising curve for each member's probabilities."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from topovote._core import patterns as core
from topovote._fusion.voters import Voters
from topovote._inputs.members import Array
from topovote._tuning.model import Numbers
from topovote._tuning.version1.slabs import as_probability, each_slab


@dataclass(frozen=True)
class Curves:
    """Straight lines between points, and level beyond the outer ones."""

    inputs: tuple[Numbers, ...]
    outputs: tuple[Numbers, ...]

    @cached_property
    def _pieces(self) -> list[tuple[Array, Array]]:
        return [
            (np.array(x, np.float32), (np.diff(y) / np.diff(x)).astype(np.float32))
            for x, y in zip(self.inputs, self.outputs, strict=True)
        ]

    def add_rise(self, member: int, probabilities: Array, total: Array) -> None:
        """Adds the curve, less its first output, to a contiguous float32 `total`."""
        core.add_rise(probabilities, *self._pieces[member], total)

    def at(self, member: int, probabilities: Array) -> Array:
        mapped = np.full(probabilities.shape, self.outputs[member][0], np.float32)
        self.add_rise(member, probabilities, mapped)
        return np.minimum(mapped, self.outputs[member][-1], out=mapped)

    def apply(self, voters: Voters) -> list[Array]:
        """The members that take part, as float32."""
        members = voters.members
        calibrated = [members.core.empty(np.dtype(np.float32), None, 0) for _ in members.arrays]

        def work(axes: list[int], box: slice, _: slice) -> None:
            for k, array, one, result in zip(
                members.numbers, members.arrays, voters.decision.on, calibrated, strict=True
            ):
                values = as_probability(array.transpose(axes)[box], one)
                result.transpose(axes)[box] = self.at(k, values)

        each_slab(voters, work)
        return calibrated
