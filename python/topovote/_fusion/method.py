"""What a method is, and a vote: a method with its options."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from topovote._boxes import Box
from topovote._errors import InputError, Option, OptionError
from topovote._fusion.options import BOUNDED_DISTANCES, DEFAULTS, OPTIONS
from topovote._fusion.voters import Product, Voters
from topovote._inputs.kinds import Kind
from topovote._inputs.members import Array, scaled_weights

Results: TypeAlias = dict[Product, Any]
# Fills the targets from the members of an image or of one chunk, and from a model of the whole.
Painter: TypeAlias = Callable[[Voters, Any, Mapping[Product, Array]], None]
# Measures one box of the members that it is given, with a model of the whole.
Measure: TypeAlias = Callable[[Voters, Any, Box], Any]

# The kinds whose values mean the same in every member, as the ids of instances do not.
PIXEL_KINDS = (Kind.BINARY, Kind.LABELS, Kind.PROBABILITIES, Kind.CLASSES)


class Engine(Protocol):
    """The steps that methods are made of, on members in memory or in chunks.

    In chunks each step gives a lazy value, which a method can only hand on to another step.
    """

    @property
    def outline(self) -> Voters:
        """The members' shape, kind and weights. Their pixels must not be read from here."""

    def fit(
        self,
        measure: Callable[[Voters], Any],
        merge: Callable[[list[Any]], Any],
        conclude: Callable[[Voters, Any], Any],
    ) -> Any:
        """A model of the whole image: `measure` each chunk, `merge` those, and `conclude`."""

    def refit(
        self,
        model: Any,
        measure: Measure,
        merge: Callable[[list[Any]], Any],
        conclude: Callable[[Voters, Any, Any], Any],
        radius: Sequence[int],
    ) -> Any:
        """Like `fit`, from an earlier model. `measure` may look as far as `radius` past its box."""

    def tell(self, model: Any, work: Callable[[Voters, Any], Any], like: Array | None) -> Any:
        """A small result of the model: an array `like` the one given, or any value at once."""

    def paint(
        self,
        work: Painter,
        products: Collection[Product],
        model: Any = None,
        radius: Sequence[int] | None = None,
        layers: int | None = None,
    ) -> Results:
        """Images. `work` may look as far as `radius` round each pixel. "shares" has `layers`."""


@dataclass(frozen=True)
class Method:
    """One row of the table of methods.

    Attributes:
        fuse: Gives the products that are asked for: "mask", "probability", "kept", any
            others that it `offers`, and "tied" if it takes the option "ties".
        options: The names of those in `OPTIONS` that it takes.
        check: Refuses options that do not go together.
        kinds: The kinds of members that it fuses.
        drops: Whether members may be left out: "never", those that do "badly", or all "but one".
        hardens: It sees only each member's own labels, so probabilities need not be read.
        tells_kinds_apart: A binary mask gives another result than a label map of one label.
        is_a_mean: The result is a mean of the members, weighted by a rule on their scores if any.
        needs_images: It compares an image of each member with that of the target.
    """

    name: str
    fuse: Callable[[Engine, "Vote", Collection[Product]], Results]
    options: tuple[str, ...]
    check: Callable[["Vote"], None] | None = None
    offers: tuple[Product, ...] = ()
    kinds: tuple[Kind, ...] = PIXEL_KINDS
    drops: Literal["never", "badly", "but one"] = "never"
    hardens: bool = False
    tells_kinds_apart: bool = False
    is_a_mean: bool = False
    works_in_chunks: bool = True
    needs_images: bool = False


class Origin(NamedTuple):
    """The tuned recipe behind a vote, and the place of each of its members among those at hand."""

    fields: Mapping[str, Any]
    order: Sequence[int]
    is_local: bool


class Images(NamedTuple):
    """The image behind each member, and the one that is to be segmented."""

    of_members: Any
    target: Any


@dataclass(frozen=True)
class Vote:
    """A method, and the options that were given for it. It checks itself without any pixel."""

    method: Method
    options: Mapping[str, Any] = field(default_factory=dict)
    origin: Origin | None = None
    images: Images | None = None

    def __post_init__(self) -> None:
        checked = {}
        for name, value in self.options.items():
            if name not in self.method.options:
                raise OptionError(
                    Option(name), " does not apply to ", Option("method", self.method.name)
                )
            checked[name] = OPTIONS[name].check(name, value)
        object.__setattr__(self, "options", checked)
        if checked and self.method.check:
            self.method.check(self)

    def __getitem__(self, name: str) -> Any:
        return self.options.get(name, DEFAULTS[name])

    def changed(self, **options: Any) -> "Vote":
        """This vote with other options. None takes one away."""
        kept = {name: value for name, value in self.options.items() if name not in options}
        given = {name: value for name, value in options.items() if value is not None}
        return replace(self, options=kept | given)

    def by(self, method: Method) -> "Vote":
        """Another method, with those of these options that it takes."""
        return Vote(method, {n: v for n, v in self.options.items() if n in method.options})

    @property
    def is_local(self) -> bool:
        """Whether who votes differs from place to place."""
        if self.origin:
            return self.origin.is_local
        return "radius" in self.options or "regions" in self.options

    @property
    def is_bounded(self) -> bool:
        """Whether the distance is one that the core sums, pixel by pixel."""
        return self["distance"] in BOUNDED_DISTANCES

    @property
    def needs_memory(self) -> Option | None:
        """The option that stands in the way of working in chunks, if any."""
        if not self.method.works_in_chunks:
            return Option("recipe") if self.origin else Option("method", self.method.name)
        if not self.is_bounded:
            return Option("distance", self["distance"])
        return Option("regions", "objects") if isinstance(self["regions"], str) else None

    def check_kind(self, kind: Kind | None) -> None:
        """Refuses members of a kind that the method does not fuse."""
        if kind is None or kind in self.method.kinds or kind is Kind.MULTILABEL:
            return
        taker = Option("recipe") if self.origin else f"the {self.method.name} vote"
        refusal = f" does not take {kind.description}"
        if kind is Kind.INSTANCES:
            advice = "; the consensus vote does, and ", Option("kind", "binary")
            raise InputError(taker, refusal, *advice, " reads their foreground")
        raise InputError(taker, refusal)

    def check_count(self, members: int) -> None:
        """Refuses options that do not suit so many members."""
        taking_part = len(scaled_weights(self["weights"], members)[0])
        if (self["n_select"] or 0) > taking_part:
            raise InputError(
                Option("n_select"),
                f" must be at most the {taking_part} members that take part, "
                f"got {self['n_select']}",
            )
