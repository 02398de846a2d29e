"""The options that say how a metric is worked out."""

import math
from dataclasses import dataclass

from topovote._errors import Option, OptionError
from topovote._inputs.numbers import integer, number

BINS = 20


@dataclass(frozen=True)
class Rules:
    """Each is described in the docstrings of the metrics that take it."""

    tolerance: float | None = None
    percentile: float = 95
    pooled: bool = False
    connectivity: int | None = None
    dilation: int = 0
    min_volume: float = 0
    bins: int = BINS

    def __post_init__(self) -> None:
        if self.tolerance is not None:
            number("tolerance", self.tolerance, lambda t: 0 <= t < math.inf, "a distance from 0 up")
        number("percentile", self.percentile, lambda p: 0 <= p <= 100, "from 0 to 100")
        number("min_volume", self.min_volume, lambda v: 0 <= v < math.inf, "a volume from 0 up")
        integer("dilation", self.dilation, 0)
        integer("bins", self.bins, 1, 2**16)

    def check_for_instances(self) -> None:
        for name in ("connectivity", "dilation"):
            if getattr(self, name):
                raise OptionError(Option(name), " does not go with ", Option("kind", "instances"))
