"""What the members of a case have, and its result has lost. Every run says so."""

from collections import Counter
from collections.abc import Sequence

from topovote._fusion.method import Vote
from topovote._inputs.evidence import Values, survey
from topovote._inputs.members import Array, Members
from topovote._pipeline.names import label_name
from topovote._pipeline.quality import own_masks
from topovote.io import Ensemble

_MOST_NAMED = 5


def values_of(masks: Sequence[Array], threads: int) -> Sequence[Values]:
    return survey(Members(masks), threads).values


def of_layer(
    ensemble: Ensemble, vote: Vote, members: Sequence[Values], result: Values, layer: int = 0
) -> dict[str, str]:
    """A sentence for each flag. `members` are hard masks, or one probability per pixel."""
    voting = [k for k in range(len(members)) if vote["weights"] is None or vote["weights"][k]]
    if ensemble.kind == "probabilities" and ensemble.class_axis is None and not ensemble.model:
        assert ensemble.decision is not None
        finders = sum(
            members[k].greatest >= vote["cutoff"] * ensemble.decision.on[k] > 0 for k in voting
        )
    else:
        finders = sum(not members[k].is_empty for k in voting)
    if result.is_empty:
        said = f"the result is empty, though {finders} of {len(voting)} members found something"
        return {"empty_result": said} if finders else {}
    has_classes = ensemble.decision is not None and ensemble.decision.kind.has_labels
    if not (has_classes and result.labels) or ensemble.kind == "instances":
        return {}
    holders = Counter(label for k in voting for label in members[k].labels if label)
    held = set(result.labels)
    lost = sorted(
        label for label, n in holders.items() if 2 * n > len(voting) and label not in held
    )
    names = [label_name(ensemble, int(label), layer) for label in lost[:_MOST_NAMED]]
    more = f" and {len(lost) - len(names)} more" if len(lost) > len(names) else ""
    said = f"the result lacks what most members have: label {', '.join(names)}{more}"
    return {"lost_label": said} if lost else {}


def in_memory(ensemble: Ensemble, vote: Vote, mask: Array, threads: int) -> dict[str, str]:
    if len(ensemble.stacks) == 1:
        members = ensemble.values
        if ensemble.class_axis is not None:
            members = values_of(own_masks(ensemble, vote, threads), threads)
        return of_layer(ensemble, vote, members, values_of([mask], threads)[0])
    found: dict[str, str] = {}
    for layer, (stack, result) in enumerate(zip(ensemble.stacks, mask, strict=True)):
        *members, own = values_of([*stack, result], threads)
        # One empty layer among others has lost its labels, and is no empty result.
        own = own._replace(greatest=1) if mask.any() else own
        found = of_layer(ensemble, vote, members, own, layer) | found
    return found
