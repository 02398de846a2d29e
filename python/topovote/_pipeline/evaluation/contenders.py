"""The votes that an evaluation compares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from topovote._errors import Option, OptionError
from topovote._fusion.method import Method, Vote
from topovote._fusion.table import ARITHMETIC, CONSENSUS, METHODS
from topovote._inputs.kinds import Kind
from topovote._inputs.numbers import spacing_per_axis
from topovote._pipeline.radius import Radius
from topovote._pipeline.request import check_images

# The arithmetic vote of thresholded members.
MAJORITY = "majority"
DEFAULT_RADII = tuple(map(Radius.of, (2, 5, 10, 20)))
_DEFAULT_THRESHOLDS = (2, 3)


@dataclass(frozen=True)
class Contender:
    """A vote. Those of one `family` differ only in their radius.

    With `on_masks`, the members are thresholded before they vote.
    """

    family: str
    vote: Vote
    on_masks: bool = False

    @property
    def radius(self) -> Radius | None:
        radius: Radius | None = self.vote["radius"]
        return radius

    @property
    def name(self) -> str:
        return f"{self.family} r={self.radius}" if self.radius else self.family


@dataclass(frozen=True)
class Choice:
    """What the user asks to compare. An empty field stands for its default."""

    has_images: bool = False
    methods: Sequence[str] = ()
    radii: Sequence[Radius] = ()
    thresholds: Sequence[float] = ()
    n_selects: Sequence[int] = ()
    spacing: tuple[float, ...] | None = None

    def check(self, members: int) -> None:
        named = [METHODS[name] for name in self.methods if name != MAJORITY]
        if named:
            check_images(max(named, key=lambda method: method.needs_images), self.has_images)
        chosen = [METHODS[name] for name in self.methods or METHODS if name != MAJORITY]
        given = {"radius": self.radii, "threshold": self.thresholds, "n_select": self.n_selects}
        for name, values in given.items():
            if values and not any(name in method.options for method in chosen):
                takers = ", ".join(m.name for m in METHODS.values() if name in m.options)
                raise OptionError(Option(name), " applies to ", Option("method"), f" {takers}")
        if max(self.n_selects, default=0) > members:
            raise OptionError(Option("n_select"), f" must be at most the {members} members")
        if self.spacing:
            spacing_per_axis(self.spacing, len(self.spacing))

    def contenders(self, kind: Kind | None) -> list[Contender]:
        """Each method over the whole image and at each radius. The baseline comes first.

        Probabilities are also scored as hard masks, which is far better where they are faint.
        """
        is_soft, is_by_object = kind is Kind.PROBABILITIES, kind is Kind.INSTANCES
        usable = [
            method.name
            for method in METHODS.values()
            if (
                self.has_images if method.needs_images else not is_by_object or kind in method.kinds
            )
        ]
        names = self.methods or [*([MAJORITY] if is_soft else []), *usable]
        baseline = CONSENSUS if is_by_object else ARITHMETIC
        chosen = [Contender(baseline.name, Vote(baseline))]
        for name in names:
            if name == MAJORITY:
                chosen.append(Contender(MAJORITY, Vote(ARITHMETIC), on_masks=True))
                continue
            for family, vote in self._families(METHODS[name]):
                chosen.append(Contender(family, vote))
                if "radius" not in vote.method.options:
                    continue
                for radius in self.radii or DEFAULT_RADII:
                    spacing = self.spacing if radius.millimetres else None
                    chosen.append(Contender(family, vote.changed(radius=radius, spacing=spacing)))
                if is_soft:
                    chosen.append(Contender(f"{family} hard", vote.changed(hard=True)))
        for contender in chosen if is_by_object else ():
            contender.vote.check_kind(kind)
        return list({contender.name: contender for contender in chosen}.values())

    def _families(self, method: Method) -> Iterator[tuple[str, Vote]]:
        if "threshold" not in method.options:
            yield method.name, Vote(method)
            return
        for threshold in self.thresholds or (() if self.n_selects else _DEFAULT_THRESHOLDS):
            yield f"{method.name} H={threshold:g}", Vote(method, {"threshold": threshold})
        for count in self.n_selects:
            yield f"{method.name} K={count}", Vote(method, {"n_select": count})
