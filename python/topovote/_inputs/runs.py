"""What the cases of a run show together."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from topovote._inputs.kinds import Decision, Kind, Meaning


class Finding(NamedTuple):
    """What one case showed on its own. A resume record keeps it, so it is plain data."""

    kind: str
    description: str
    is_clear: bool
    shaded: tuple[int, ...]
    agreed: tuple[int, ...]
    has_labels: bool = False

    @classmethod
    def of(cls, decision: Decision, description: str) -> "Finding":
        shown = decision.is_clear, decision.shaded, decision.agreed
        return cls(decision.kind.option, description, *shown, decision.kind.has_labels)


def meaning_of(
    findings: Iterable[Finding | None], declared: Meaning | None = None
) -> Meaning | None:
    """The kind that most cases show, if any do. None among `findings` is a case in doubt."""
    given = list(findings)
    found = [finding for finding in given if finding]
    clear = [finding for finding in found if finding.is_clear]
    counts = Counter(finding.kind for finding in clear)
    labelled = sum(finding.kind == Kind.LABELS for finding in found)
    # A case of label maps or of probabilities can look binary, so those do not count against them.
    if declared:
        kind = Kind(declared.kind)
    elif counts[Kind.INSTANCES]:
        kind = Kind.INSTANCES
    elif counts[Kind.PROBABILITIES] > counts[Kind.LABELS]:
        kind = Kind.PROBABILITIES
    elif labelled > len(given) - len(found):
        kind = Kind.LABELS
    elif counts[Kind.BINARY]:
        kind = Kind.BINARY
    else:
        return None
    return Meaning(
        kind.value,
        min((each.description for each in found if each.kind == kind), default=kind.description),
        frozenset(member for finding in clear for member in finding.shaded),
        frozenset(label for each in clear if each.kind == kind for label in each.agreed),
        any(each.has_labels for each in found if each.kind == kind),
    )
