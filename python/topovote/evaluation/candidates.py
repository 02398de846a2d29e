"""The votes that an evaluation compares."""

from collections.abc import Sequence
from dataclasses import dataclass

from topovote.batch.methods import METHODS, options_of
from topovote.batch.settings import Radius, Vote

BASELINE = "arithmetic"
MAJORITY = "majority"


@dataclass(frozen=True)
class Candidate:
    """A vote. Those of one `family` differ only in their radius.

    With `on_masks`, the members are thresholded before they vote.
    """

    family: str
    vote: Vote
    on_masks: bool = False

    @property
    def name(self) -> str:
        return f"{self.family} r={self.vote.radius}" if self.vote.radius else self.family


def choose(
    methods: Sequence[str],
    radii: Sequence[Radius],
    thresholds: Sequence[float],
    n_selects: Sequence[int],
    spacing: tuple[float, ...] | None,
    is_soft: bool,
) -> list[Candidate]:
    """Each method over the whole image and at each radius. The arithmetic vote comes first.

    Probabilities are also scored as hard masks, which is far better where they are faint.
    """
    hybrids = [(f"hybrid H={h:g}", {"threshold": h}) for h in thresholds]
    hybrids += [(f"hybrid K={k}", {"n_select": k}) for k in n_selects]
    chosen = []
    for method in (BASELINE, *methods):
        if method == MAJORITY:
            chosen.append(Candidate(MAJORITY, Vote(BASELINE), on_masks=True))
            continue
        is_local = "radius" in options_of(METHODS[method])
        for family, options in hybrids if method == "hybrid" else [(method, {})]:
            for radius in (None, *radii) if is_local else (None,):
                chosen.append(Candidate(family, Vote(method, radius, spacing, options=options)))
            if is_local and is_soft:
                hard = Vote(method, options=options | {"hard": True})
                chosen.append(Candidate(f"{family} hard", hard))
    return list({candidate.name: candidate for candidate in chosen}.values())
