"""The figures of one case for a summary. They are counted alike in memory and in chunks."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from topovote._fusion.method import Results, Vote
from topovote._fusion.pieces import Extent, extent_of
from topovote._fusion.raters import mean_of_known
from topovote._fusion.run import jaccard_matrix, run
from topovote._fusion.table import ARITHMETIC, STAPLE, WEIGHTED
from topovote._fusion.voters import Product
from topovote._inputs.kinds import KnownMasks
from topovote._inputs.members import Array
from topovote._pipeline import label_figures
from topovote._pipeline.label_figures import Layer, millilitres, rounded
from topovote._pipeline.names import label_name
from topovote.io import Ensemble

# Numbers and arrays in dicts and lists, which `dask.compute` sees through.
Counts: TypeAlias = dict[str, Any]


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


def stored_layers(ensemble: Ensemble) -> Iterator[KnownMasks]:
    """The layers, with the label files of nnU-Net in place of its probabilities."""
    reading = {"kind": "labels", "class_axis": None} if ensemble.model else ensemble.options
    return (KnownMasks(ensemble.speaking(k), **reading) for k in range(len(ensemble.stacks)))


def hard_members(
    ensemble: Ensemble, layer: int, vote: Vote | None, threads: int | None
) -> Iterator[Array]:
    """Each member of one layer as a hard mask. The vote's cutoff applies."""
    if ensemble.kind != "probabilities" or ensemble.model:
        return iter(ensemble.stacks[layer])
    alone = Vote(ARITHMETIC, _options(vote, "cutoff"))
    members = (KnownMasks([member], **ensemble.options) for member in ensemble.speaking(layer))
    return (run(alone, member, ["mask"], threads=threads)["mask"] for member in members)


def own_masks(ensemble: Ensemble, vote: Vote | None, threads: int | None) -> list[Array]:
    """Each member as a hard mask, in the form of a fused one. The vote's cutoff applies."""
    layers = [hard_members(ensemble, k, vote, threads) for k in range(len(ensemble.stacks))]
    return [own[0] if len(own) == 1 else np.stack(own) for own in zip(*layers, strict=True)]


def hardened(ensemble: Ensemble, threads: int | None, vote: Vote | None = None) -> Ensemble:
    """The same case, with each member's own labels in place of its probabilities."""
    if ensemble.kind != "probabilities":
        return ensemble
    stacks = [list(hard_members(ensemble, k, vote, threads)) for k in range(len(ensemble.stacks))]
    kind = "binary" if stacks[0][0].dtype == bool else "labels"
    return replace(ensemble, kind=kind, stacks=stacks, class_axis=None, predictions=())


def _options(vote: Vote | None, *names: str) -> dict[str, Any]:
    return {name: vote.options[name] for name in names if vote and name in vote.options}


def _matrices(ensemble: Ensemble, vote: Vote | None, threads: int | None) -> list[Array]:
    scoring = Vote(WEIGHTED, _options(None if ensemble.model else vote, "ramp", "hard", "cutoff"))
    return [jaccard_matrix(scoring, layer, threads=threads) for layer in stored_layers(ensemble)]


def pairwise(ensemble: Ensemble, vote: Vote | None, threads: int | None) -> Array:
    """The members' Jaccard matrix, averaged over the layers. It is NaN for two that never meet."""
    return mean_of_known(np.stack(_matrices(ensemble, vote, threads), axis=-1))


def _taking_part(layer: Results) -> tuple[Any, Any]:
    """For each member, at how many disputed pixels it voted; and how many there are."""
    kept = layer.get("kept")
    if kept is None or kept.ndim == 1:
        return kept, 1
    disputed = layer["disagreement"] > 0
    return [np.count_nonzero(own & disputed) for own in kept], np.count_nonzero(disputed)


def _voxel(ensemble: Ensemble, given: tuple[float, ...] | None) -> float | None:
    """In millilitres, if the files state the size of one. Its axes need not be at right angles."""
    spacing, affine = given or ensemble.spacing, ensemble.style.image.affine
    if not spacing or len(ensemble.grid.shape) != 3 or ensemble.has_frames:
        return None
    if given or affine is None:
        return math.prod(spacing * (3 // len(spacing))) / 1000
    return abs(float(np.linalg.det(affine[:3, :3]))) / 1000


def count(
    ensemble: Ensemble, vote: Vote, mask: Array, layers: Sequence[Results], threads: int | None
) -> Counts:
    is_soft = ensemble.kind == "probabilities" and not ensemble.model
    given = _options(vote, "weights", "tolerance", "max_iterations", *(["cutoff"] * is_soft))
    fused = [mask] if len(ensemble.stacks) == 1 else mask

    def extents(image: Array) -> list[Any]:
        return [extent_of(frame) for frame in (image if ensemble.has_frames else [image])]

    return {
        "pairwise": _matrices(ensemble, vote, threads),
        "scores": [layer["scores"] for layer in layers if "scores" in layer],
        "taking_part": [_taking_part(layer) for layer in layers],
        "layers": [
            {
                "rating": label_figures.rate(members, Vote(STAPLE, given), threads),
                "members": list(map(extents, hard_members(ensemble, k, vote, threads))),
                "fused": extents(fused[k]),
            }
            for k, members in enumerate(stored_layers(ensemble))
        ],
    }


def _layer(ensemble: Ensemble, index: int, counts: Counts) -> Layer:
    has_labels = ensemble.kind == "labels" or ensemble.model or ensemble.class_axis is not None

    def total(frames: Sequence[Any]) -> Extent:
        extent = Extent.total(boxed[0] for boxed in frames)
        return extent if has_labels else Extent(*(+Counter({1: n.total()}) for n in extent))

    members, fused = list(map(total, counts["members"])), total(counts["fused"])
    segments = {each.value: each for each in ensemble.segments or () if each.layer == index}
    if has_labels:
        held = set(fused.pixels).union(*(own.pixels for own in members))
        names = {label: label_name(ensemble, label, index) for label in held}
    else:
        segments = {1: next(iter(segments.values()))} if len(segments) == 1 else {}
        names = {1: segments[1].name if segments else "1"}
    skippers = {
        label: [k for k in range(len(members)) if ensemble.skips(k, segment)]
        for label, segment in segments.items()
    }
    return Layer(counts["rating"][0], members, fused, names, skippers)


def is_current(stored: Mapping[str, Any] | None) -> bool:
    """Whether figures from a record are all that `figures` gives today."""
    return stored is not None and "labels" in stored


def figures(
    ensemble: Ensemble, counts: Counts, vote: Vote, support: Array | None = None
) -> dict[str, Any]:
    """From `counts` that are no longer lazy."""
    jaccard = mean_of_known(np.stack(counts["pairwise"], axis=-1))
    members, is_silent = range(len(jaccard)), np.isnan(jaccard.diagonal())
    voting = ~is_silent & (True if vote["weights"] is None else np.array(vote["weights"]) > 0)
    others = voting & ~np.eye(len(members), dtype=bool)
    agreement = mean_of_known(np.where(others, jaccard, np.nan))
    if not is_silent.any():
        agreement[~others.any(axis=1)] = 1
    scores = np.mean(counts["scores"], axis=0) if counts["scores"] else np.nan
    # Where all agree, it does not matter who votes.
    shares = [
        np.divide(voted, disputed) if voted is not None and disputed else voting
        for voted, disputed in counts["taking_part"]
    ]
    kept = rounded(np.mean(shares, axis=0))
    least_kept = 0.5 if vote.method.drops == "badly" else 0

    layers = [_layer(ensemble, k, layer) for k, layer in enumerate(counts["layers"])]
    voxel = _voxel(ensemble, vote["spacing"])
    labels = label_figures.rows(layers, voxel)

    def extent(parts: Sequence[Extent]) -> dict[str, Any]:
        size, components = (counter.total() for counter in Extent.total(parts))
        return {"size": size, "volume_ml": millilitres(size, voxel), "components": components}

    def over_labels(values: Sequence[float | None], k: int | None = None) -> Any:
        """With no label there is nothing to differ on or to miss."""
        if not values:
            return 1.0 if (voting.sum() > 1 if k is None else voting[k]) else None
        return rounded(mean_of_known(np.array(values, float)))

    by_label = over_labels([label["agreement"] for label in labels])
    return {
        "agreement": rounded(mean_of_known(agreement[voting])),
        **extent([layer.fused for layer in layers]),
        "kappa": label_figures.kappa(layers),
        "review_score": None if by_label is None else rounded(1 - by_label),
        "members": [
            {
                "agreement": rounded(agreement[k]),
                "score": rounded(np.where(is_silent, np.nan, scores)[k]),
                **extent([layer.members[k] for layer in layers]),
                "kept": kept[k],
                "dropped": not kept[k] or kept[k] < least_kept,
                **{
                    rate: over_labels([label["members"][rate][k] for label in labels], k)
                    for rate in ("sensitivity", "specificity")
                },
                "resampled": k in ensemble.resampled,
                "absent": k in ensemble.absent,
            }
            for k in members
        ],
        "pairwise": rounded(jaccard),
        "labels": labels,
    } | ({} if support is None else {"support": rounded(support)})
