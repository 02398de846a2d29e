"""The figures of one case for a summary."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import topovote as tv
from topovote.batch.methods import call, taking_part
from topovote.io import Ensemble
from topovote.io.image import Array

_DIGITS = 6


@dataclass(frozen=True)
class Layer:
    """Per member: its whole-image score, and the share of one vote in which it took part."""

    scores: Array | None
    kept: Array | None


def _layer(scores: Array | None, part: Array | None, disagreement: Array | None) -> Layer:
    if part is None or part.ndim == 1:
        return Layer(scores, part)
    # Where all agree, it does not matter who votes.
    if disagreement is not None and disagreement.any():
        part = part[:, disagreement > 0]
    return Layer(scores, np.array([np.count_nonzero(each) / each.size for each in part]))


def of_vote(
    method: str, masks: Sequence[Array], options: dict[str, Any], disagreement: Array | None
) -> Layer:
    scores = None
    if options.get("distance") != "hausdorff":
        scores = call(tv.agreement, masks, options | {"radius": None, "regions": None})
    return _layer(scores, taking_part(method, masks, options), disagreement)


def _size(values: Array, reading: dict[str, Any]) -> int:
    """The foreground of one member, as a vote of that member alone finds it."""
    is_soft = reading["kind"] == "probabilities"
    return int(np.count_nonzero(tv.arithmetic_vote([values], **reading) if is_soft else values))


def _mean(layers: Sequence[Array | None], count: int) -> list[float | None]:
    known = [each for each in layers if each is not None]
    return np.mean(known, axis=0).round(_DIGITS).tolist() if known else [None] * count


def _reading(ensemble: Ensemble, options: dict[str, Any]) -> dict[str, Any]:
    """How the members of `ensemble.stacks` are read."""
    if ensemble.model:
        return {"kind": "labels", "threads": options["threads"]}
    return ensemble.options | {n: options[n] for n in ("cutoff", "threads") if n in options}


def own_masks(ensemble: Ensemble, options: dict[str, Any]) -> list[Array]:
    """Each member as a hard mask, in the form of a fused one."""
    reading = _reading(ensemble, options)
    if reading["kind"] == "probabilities":
        return [tv.arithmetic_vote([member], **reading) for member in ensemble.stacks[0]]
    return [
        layers[0] if len(layers) == 1 else np.stack(layers)
        for layers in zip(*ensemble.stacks, strict=True)
    ]


def pairwise(ensemble: Ensemble, options: dict[str, Any]) -> Array:
    """The members' Jaccard matrix, averaged over the layers."""
    how = _reading(ensemble, options)
    if not ensemble.model:
        how |= {name: options[name] for name in ("ramp", "hard") if name in options}
    return np.asarray(np.mean([tv.pairwise_jaccard(s, **how) for s in ensemble.stacks], axis=0))


def measure(
    ensemble: Ensemble, mask: Array, layers: Sequence[Layer], method: str, options: dict[str, Any]
) -> dict[str, Any]:
    reading = _reading(ensemble, options)
    sizes = [
        sum(_size(each, reading) for each in own) for own in zip(*ensemble.stacks, strict=True)
    ]
    size = int(np.count_nonzero(mask))
    return figures(pairwise(ensemble, options), sizes, size, layers, method, options)


def figures(
    jaccard: Array,
    sizes: Sequence[int],
    size: int,
    layers: Sequence[Layer],
    method: str,
    options: dict[str, Any],
) -> dict[str, Any]:
    """`sizes` are the members' foregrounds, and `size` is that of the result."""
    count = len(sizes)
    voting = np.array(options.get("weights") or [1] * count) > 0
    others = voting & ~np.eye(count, dtype=bool)
    agreement = [
        float(row[ok].mean()) if ok.any() else 1.0 for row, ok in zip(jaccard, others, strict=True)
    ]
    scores = _mean([each.scores for each in layers], count)
    kept = _mean([voting if each.kept is None else each.kept for each in layers], count)
    members = [
        {
            "agreement": round(agreement[k], _DIGITS),
            "score": scores[k],
            "size": sizes[k],
            "kept": kept[k],
            "dropped": not kept[k] or (method == "hybrid" and (kept[k] or 0) < 0.5),
        }
        for k in range(count)
    ]
    return {
        "agreement": round(float(np.mean(agreement, where=voting)), _DIGITS),
        "size": size,
        "members": members,
        "pairwise": jaccard.round(_DIGITS).tolist(),
    }
