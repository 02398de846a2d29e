"""The types of a recipe's fields."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from topovote._inputs.numbers import must_be
from topovote._tuning.credits import Credits
from topovote._tuning.curves import Curves
from topovote._tuning.odds import Odds

Calibration: TypeAlias = Curves | Odds | Credits | None


class Validation(NamedTuple):
    """Mean Jaccard per case of the plain vote, and of tuning on the other folds' cases.

    `interval` is the 90% interval of the gain.
    """

    cases: int
    folds: int
    plain: float
    tuned: float
    interval: tuple[float, float]


def check_names(names: Sequence[str], members: int) -> tuple[str, ...]:
    are_text = not isinstance(names, str) and all(isinstance(name, str) for name in names)
    if not are_text or not len(names) == len(set(names)) == members:
        raise must_be("names", f"{members} different strings", names)
    return tuple(names)
