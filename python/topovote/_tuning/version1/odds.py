"""A logistic model of the truth, from binary masks or probabilities."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from topovote._fusion.voters import Product, Voters
from topovote._inputs.members import Array
from topovote._tuning.model import Numbers, chance
from topovote._tuning.version1.curves import Curves
from topovote._tuning.version1.slabs import as_probability, each_slab

MAX_CONTRAST_RADIUS = 64


def contrast(values: Array, radius: int) -> Array:
    """Each value less the mean of the box round it. The image's outermost pixels are repeated."""
    total = np.pad(values, radius, "edge")
    for axis, length in enumerate(values.shape):
        first, second, *rest = (
            total[*[slice(None)] * axis, start : start + length] for start in range(2 * radius + 1)
        )
        total = first + second
        for shifted in rest:
            total += shifted
    total *= -1 / (2 * radius + 1) ** values.ndim
    total += values
    return total


@dataclass(frozen=True)
class Odds:
    """The log odds are `offset`, plus each member's curve, plus a multiple of its `contrast`.

    A positive multiple sharpens a member that blurs, and a negative one smooths a noisy one.
    """

    curves: Curves
    contrasts: Numbers
    radius: int
    offset: float

    @property
    def weights(self) -> list[float]:
        """How far each member's curve rises, scaled to mean 1."""
        spans = np.array([each[-1] - each[0] for each in self.curves.outputs])
        return [*(spans / (spans.mean() or 1))]

    def _sums(self, members: Iterable[Array], shape: tuple[int, ...]) -> tuple[Array, Array]:
        """The log odds without contrasts, and the one image whose contrast is the sum of those."""
        least = self.offset + sum(each[0] for each in self.curves.outputs)
        total, mixed = np.full(shape, least, np.float32), np.zeros(shape, np.float32)
        for k, (values, factor) in enumerate(zip(members, self.contrasts, strict=True)):
            self.curves.add_rise(k, values, total)
            mixed += factor * values
        return total, mixed

    @property
    def has_say(self) -> Array:
        """Whether each member can change the log odds at all."""
        return np.logical_or(self.weights, self.contrasts)

    def paint(self, voters: Voters, _: None, targets: Mapping[Product, Array]) -> None:
        arrays, decision, cutoff = voters.members.arrays, voters.decision, voters.cutoff
        least = float(np.log(cutoff / (1 - cutoff))) if cutoff < 1 else np.inf

        def work(axes: list[int], box: slice, inner: slice) -> None:
            slabs = [array.transpose(axes)[box] for array in arrays]
            total, mixed = self._sums(map(as_probability, slabs, decision.on), slabs[0].shape)
            total += contrast(mixed, self.radius)
            for product, target in targets.items():
                target.transpose(axes)[box][inner] = (
                    (total[inner] >= least) * target.dtype.type(decision.mask_on)
                    if product == "mask"
                    else chance(total[inner])
                )

        each_slab(voters, work, self.radius)
