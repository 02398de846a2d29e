"""What the values of members can mean, and the records that say what they do mean."""

import enum
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from topovote._errors import Option, OptionError
from topovote._inputs.numbers import must_be

Dtype: TypeAlias = np.dtype[Any]
KindName: TypeAlias = Literal["binary", "labels", "probabilities", "multilabel", "instances"]


class Kind(enum.StrEnum):
    """Probabilities with a class axis are `CLASSES`. `INSTANCES` are only ever declared.

    So is `MULTILABEL`, whose channels are taken apart before anything is decided.
    """

    BINARY = "binary"
    LABELS = "labels"
    PROBABILITIES = "probabilities"
    CLASSES = "classes"
    MULTILABEL = "multilabel"
    INSTANCES = "instances"

    @property
    def is_soft(self) -> bool:
        return self is Kind.PROBABILITIES or self is Kind.CLASSES

    @property
    def has_labels(self) -> bool:
        """Whether the mask is a label map."""
        return self is not Kind.BINARY and self is not Kind.PROBABILITIES

    @property
    def option(self) -> Any:
        """The value of ``kind=`` that declares it."""
        return "probabilities" if self is Kind.CLASSES else self.value

    @property
    def description(self) -> str:
        return _DESCRIPTIONS[self]


_DESCRIPTIONS = {
    Kind.BINARY: "binary masks",
    Kind.LABELS: "label maps",
    Kind.PROBABILITIES: "probabilities",
    Kind.CLASSES: "per-class probabilities",
    Kind.MULTILABEL: "independent channels",
    Kind.INSTANCES: "instance masks",
}
DECLARABLE = {kind.value: kind for kind in Kind if kind.option == kind.value}


def declared_kind(name: object) -> Kind | None:
    if name is None:
        return None
    if not isinstance(name, str) or name not in DECLARABLE:
        raise must_be("kind", f"one of {', '.join(DECLARABLE)}", name)
    return DECLARABLE[name]


def kind_of_channels(dtypes: Iterable[Dtype]) -> Kind | None:
    """What each channel of multilabel members is. None leaves it to the values."""
    families = {dtype.kind for dtype in dtypes}
    if families == {"b"}:
        return Kind.BINARY
    return Kind.PROBABILITIES if families <= {"f", "b"} else None


def check_logits(declared: Kind | None) -> None:
    if declared not in (None, Kind.PROBABILITIES, Kind.MULTILABEL):
        raise OptionError(Option("logits"), " does not go with ", Option("kind", str(declared)))


class Decision(NamedTuple):
    """How the core reads the members of one case, and what the mask that it makes is.

    Attributes:
        row_dtype: What every member is converted to.
        on: Each member's value for full foreground, or its highest label. 0 allows any.
        mask_on: The foreground of a binary result.
        is_clear: The values leave no doubt of the kind, so this case can settle others.
        is_final: The other cases of a run could not change this decision.
        shaded: The integer members that were seen to hold probabilities.
        agreed: The labels on which the members were seen to agree.
        lower_wins: A tie in the arithmetic vote goes to the lower class, as in nnU-Net.
    """

    kind: Kind
    row_dtype: Dtype
    on: tuple[float, ...]
    mask_dtype: Dtype
    mask_on: int = 1
    is_clear: bool = True
    is_final: bool = True
    shaded: tuple[int, ...] = ()
    agreed: tuple[int, ...] = ()
    lower_wins: bool = False


@dataclass(frozen=True)
class Meaning:
    """What the clear cases of a run show. It settles the doubts of the other cases.

    `topovote.io.survey` makes it.

    Attributes
    ----------
    kind : str
        ``"binary"``, ``"labels"``, ``"probabilities"`` or ``"instances"``.
    description : str
        The same for people, in a few words.
    shaded : frozenset of int
        The integer members that hold probabilities in some case.
    agreed : frozenset of int
        The labels on which the members agree in some case.
    has_labels : bool
        Whether the fused masks are label maps, as those of per-class probabilities are.
    """

    kind: str
    description: str
    shaded: frozenset[int] = frozenset()
    agreed: frozenset[int] = frozenset()
    has_labels: bool = False


class KnownMasks(list[NDArray[Any]]):
    """Members that remember how they were read, so that a vote need not be told.

    `lower_wins` is that of `Decision`. `sums_to_one` is false for a selection of the classes.
    `logits` are read through a softmax along the class axis, or without one through a sigmoid.
    """

    def __init__(
        self,
        arrays: Iterable[Any],
        kind: str,
        class_axis: int | None,
        lower_wins: bool = False,
        sums_to_one: bool = True,
        logits: bool = False,
    ) -> None:
        super().__init__(arrays)
        self.kind, self.class_axis = kind, class_axis
        self.lower_wins, self.sums_to_one, self.logits = lower_wins, sums_to_one, logits

    def like(self, arrays: Iterable[Any]) -> Self:
        """Other arrays that mean the same, such as some of these."""
        return type(self)(arrays, **vars(self))

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return self.like(found) if isinstance(index, slice) else found


def are_logits(masks: object) -> bool:
    return type(masks) is KnownMasks and masks.logits


def as_known(masks: object, kind: Any, class_axis: int | None) -> tuple[Kind | None, int | None]:
    """The kind and the class axis: those that the caller gave, or else those of the masks."""
    if type(masks) is KnownMasks:
        kind = masks.kind if kind is None else kind
        class_axis = masks.class_axis if class_axis is None else class_axis
    return declared_kind(kind), class_axis
