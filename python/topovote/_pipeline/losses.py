"""What the members of a case have, and its result has lost. Every run says so."""

from collections import Counter
from collections.abc import Iterator, Sequence

from topovote._fusion.method import Vote
from topovote._inputs.evidence import Values, survey
from topovote._inputs.members import Array, Members
from topovote._pipeline.names import label_name
from topovote._pipeline.quality import hard_members
from topovote.io import Ensemble

_MOST_NAMED = 5


def values_of(masks: Sequence[Array], threads: int) -> Sequence[Values]:
    return survey(Members(masks), threads).values


def _voting(ensemble: Ensemble, vote: Vote) -> list[int]:
    silent = ensemble.absent if ensemble.missing == "abstain" else ()
    weights = vote["weights"] or [1] * len(ensemble.paths)
    return [k for k, weight in enumerate(weights) if weight and k not in silent]


def _empty_result(finders: int, voting: int) -> dict[str, str]:
    said = f"the result is empty, though {finders} of {voting} members found something"
    return {"empty_result": said} if finders else {}


def _lost_labels(names: Sequence[str]) -> dict[str, str]:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    said = f"the result lacks what most members have: label {', '.join(names[:_MOST_NAMED])}{more}"
    return {"lost_label": said} if names else {}


def _lost(
    ensemble: Ensemble, voting: Sequence[int], members: Sequence[Values], result: Values, layer: int
) -> Iterator[str]:
    """The labels that most of the members with a say on them have, and the result has not."""
    segments = {each.value: each for each in ensemble.segments or () if each.layer == layer}
    is_one_structure = ensemble.kind == "probabilities" and len(ensemble.stacks) > 1
    holders = Counter(label for k in voting for label in members[k].labels if label)
    for label in sorted(holders.keys() - set(result.labels)):
        value = next(iter(segments), 1) if is_one_structure else int(label)
        skipping = sum(ensemble.skips(k, segments[value]) for k in voting if value in segments)
        if 2 * holders[label] > len(voting) - skipping:
            yield label_name(ensemble, value, layer)


def of_layer(
    ensemble: Ensemble, vote: Vote, members: Sequence[Values], result: Values
) -> dict[str, str]:
    """A sentence for each flag. `members` are hard masks, or one probability per pixel."""
    voting, decision = _voting(ensemble, vote), ensemble.decision
    assert decision is not None
    if ensemble.kind == "probabilities" and ensemble.class_axis is None and not ensemble.model:
        finders = sum(members[k].greatest >= vote["cutoff"] * decision.on[k] > 0 for k in voting)
    else:
        finders = sum(not members[k].is_empty for k in voting)
    if result.is_empty:
        return _empty_result(finders, len(voting))
    if not (decision.kind.has_labels and result.labels) or ensemble.kind == "instances":
        return {}
    return _lost_labels(list(_lost(ensemble, voting, members, result, 0)))


def in_memory(ensemble: Ensemble, vote: Vote, mask: Array, threads: int) -> dict[str, str]:
    if len(ensemble.stacks) == 1:
        members = ensemble.values
        if ensemble.class_axis is not None:
            members = values_of(list(hard_members(ensemble, 0, vote, threads)), threads)
        return of_layer(ensemble, vote, members, values_of([mask], threads)[0])
    voting, is_empty = _voting(ensemble, vote), True
    finders: set[int] = set()
    lost: list[str] = []
    for layer, result in enumerate(mask):
        *members, own = values_of([*hard_members(ensemble, layer, vote, threads), result], threads)
        is_empty &= own.is_empty
        finders.update(k for k in voting if not members[k].is_empty)
        if own.labels or own.is_empty:
            lost += _lost(ensemble, voting, members, own, layer)
    return _empty_result(len(finders), len(voting)) if is_empty else _lost_labels(lost)
