"""The figures of one case for a summary. They are counted alike in memory and in chunks."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from topovote._fusion.method import Results, Vote
from topovote._fusion.run import jaccard_matrix, run
from topovote._fusion.table import ARITHMETIC, WEIGHTED
from topovote._fusion.voters import Product
from topovote._inputs.kinds import KnownMasks
from topovote._inputs.members import Array
from topovote.io import Ensemble

# Numbers and arrays in dicts and lists, which `dask.compute` sees through.
Counts: TypeAlias = dict[str, Any]

_DIGITS = 6


def needs(vote: Vote) -> set[Product]:
    """What a summary needs of a vote. Its "scores" are those of the whole image."""
    products: set[Product] = {"scores"} if vote.is_bounded else set()
    if vote.method.drops != "never":
        products |= {"kept", "disagreement"} if vote.is_local else {"kept"}
    return products


def vote_and_score(
    masks: Any, vote: Vote, products: Collection[Product], threads: int | None
) -> Results:
    """Like `run`, but the "scores" are those of the whole image, whatever the vote."""
    has_them = "scores" in vote.method.offers and not vote.is_local
    if has_them or "scores" not in products:
        return run(vote, masks, products, threads=threads) if products else {}
    scoring = vote.by(WEIGHTED).changed(radius=None, regions=None)
    rest = vote_and_score(masks, vote, set(products) - {"scores"}, threads)
    return rest | run(scoring, masks, ["scores"], threads=threads)


def _stored_layers(ensemble: Ensemble) -> list[KnownMasks]:
    """The layers, with the label files of nnU-Net in place of its probabilities."""
    reading = {"kind": "labels", "class_axis": None} if ensemble.model else ensemble.options
    return [KnownMasks(stack, **reading) for stack in ensemble.stacks]


def own_masks(ensemble: Ensemble, vote: Vote | None, threads: int | None) -> list[Array]:
    """Each member as a hard mask, in the form of a fused one. The vote's cutoff applies."""
    layers = _stored_layers(ensemble)
    if layers[0].kind != "probabilities":
        return [own[0] if len(own) == 1 else np.stack(own) for own in zip(*layers, strict=True)]
    alone = Vote(ARITHMETIC) if vote is None else vote.by(ARITHMETIC).changed(weights=None)
    members = (layers[0][k : k + 1] for k in range(len(ensemble.paths)))
    return [run(alone, member, ["mask"], threads=threads)["mask"] for member in members]


def hardened(ensemble: Ensemble, threads: int | None) -> Ensemble:
    """The same case, with each member's own labels in place of its probabilities."""
    if ensemble.kind != "probabilities":
        return ensemble
    masks = own_masks(ensemble, None, threads)
    kind = "binary" if masks[0].dtype == bool else "labels"
    return replace(ensemble, kind=kind, stacks=[masks], class_axis=None, predictions=())


def pairwise(ensemble: Ensemble, vote: Vote | None, threads: int | None) -> Array:
    """The members' Jaccard matrix, averaged over the layers."""
    given = {} if vote is None or ensemble.model else vote.options
    scoring = Vote(WEIGHTED, {n: given[n] for n in ("ramp", "hard", "cutoff") if n in given})
    layers = _stored_layers(ensemble)
    matrices = [jaccard_matrix(scoring, layer, threads=threads) for layer in layers]
    return sum(matrices[1:], matrices[0]) / len(matrices)


def _taking_part(layer: Results) -> tuple[Any, Any]:
    """For each member, at how many disputed pixels it voted; and how many there are."""
    kept = layer.get("kept")
    if kept is None or kept.ndim == 1:
        return kept, 1
    disputed = layer["disagreement"] > 0
    return [np.count_nonzero(own & disputed) for own in kept], np.count_nonzero(disputed)


def count(
    ensemble: Ensemble, vote: Vote, mask: Array, layers: Sequence[Results], threads: int | None
) -> Counts:
    return {
        "pairwise": pairwise(ensemble, vote, threads),
        "sizes": [np.count_nonzero(own) for own in own_masks(ensemble, vote, threads)],
        "size": np.count_nonzero(mask),
        "scores": [layer["scores"] for layer in layers if "scores" in layer],
        "taking_part": [_taking_part(layer) for layer in layers],
    }


def figures(counts: Counts, vote: Vote, support: Array | None = None) -> dict[str, Any]:
    jaccard, members = counts["pairwise"], range(len(counts["sizes"]))
    voting = np.array([1 for _ in members] if vote["weights"] is None else vote["weights"]) > 0
    others = voting & ~np.eye(len(members), dtype=bool)
    agreement = [
        float(row[ok].mean()) if ok.any() else 1.0 for row, ok in zip(jaccard, others, strict=True)
    ]
    scores = [None for _ in members]
    if counts["scores"]:
        scores = np.mean(counts["scores"], axis=0).round(_DIGITS).tolist()
    # Where all agree, it does not matter who votes.
    shares = [
        np.divide(voted, disputed) if voted is not None and disputed else voting
        for voted, disputed in counts["taking_part"]
    ]
    kept = np.mean(shares, axis=0).round(_DIGITS).tolist()
    least_kept = 0.5 if vote.method.drops == "badly" else 0
    return {
        "agreement": round(float(np.mean(agreement, where=voting)), _DIGITS),
        "size": int(counts["size"]),
        "members": [
            {
                "agreement": round(agreement[k], _DIGITS),
                "score": scores[k],
                "size": int(counts["sizes"][k]),
                "kept": kept[k],
                "dropped": not kept[k] or kept[k] < least_kept,
            }
            for k in members
        ],
        "pairwise": jaccard.round(_DIGITS).tolist(),
    } | ({} if support is None else {"support": support.round(_DIGITS).tolist()})
