"""The figures of one case for a summary."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import topovote as tv
from topovote.io import Ensemble
from topovote.io.image import Array

_DIGITS = 6


@dataclass(frozen=True)
class Layer:
    """Per member: its whole-image score, and the share of one vote in which it took part."""

    scores: Array | None
    kept: Array | None


def layer(scores: Array | None, part: Array | None, disagreement: Array | None) -> Layer:
    if part is None or part.ndim == 1:
        return Layer(scores, part)
    # Where all agree, it does not matter who votes.
    if disagreement is not None and disagreement.any():
        part = part[:, disagreement > 0]
    return Layer(scores, np.array([np.count_nonzero(each) / each.size for each in part]))


def _size(values: Array, reading: dict[str, Any]) -> int:
    """The foreground of one member, as a vote of that member alone finds it."""
    is_soft = reading["kind"] == "probabilities"
    return int(np.count_nonzero(tv.arithmetic_vote([values], **reading) if is_soft else values))


def _mean(layers: Sequence[Array | None], count: int) -> list[float | None]:
    known = [each for each in layers if each is not None]
    return np.mean(known, axis=0).round(_DIGITS).tolist() if known else [None] * count


def measure(
    ensemble: Ensemble, mask: Array, layers: Sequence[Layer], method: str, options: dict[str, Any]
) -> dict[str, Any]:
    count = len(ensemble.paths)
    reading: dict[str, Any] = {
        n: options[n] for n in ("kind", "class_axis", "cutoff", "threads") if n in options
    }
    scoring = {name: options[name] for name in ("ramp", "hard") if name in options}
    if ensemble.model:
        reading, scoring = {"kind": "labels", "threads": options["threads"]}, {}
    jaccard = np.mean(
        [tv.pairwise_jaccard(s, **reading, **scoring) for s in ensemble.stacks], axis=0
    )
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
            "size": sum(_size(stack[k], reading) for stack in ensemble.stacks),
            "kept": kept[k],
            "dropped": not kept[k] or (method == "hybrid" and (kept[k] or 0) < 0.5),
        }
        for k in range(count)
    ]
    return {
        "agreement": round(float(np.mean(agreement, where=voting)), _DIGITS),
        "size": int(np.count_nonzero(mask)),
        "members": members,
    }
