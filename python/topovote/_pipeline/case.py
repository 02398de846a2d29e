"""The one function that fuses a case, for `fuse`, `evaluate` and reports alike."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from topovote._errors import InputError, Option
from topovote._fusion.method import Images, Results, Vote
from topovote._fusion.run import run
from topovote._fusion.table import ARITHMETIC
from topovote._fusion.ties import label_of
from topovote._fusion.uncertainty import MeasureName
from topovote._fusion.voters import Product
from topovote._inputs.members import Array
from topovote._pipeline import many_classes, quality, spread, structures
from topovote._pipeline.radius import Radius
from topovote._pipeline.settings import RegionFiles
from topovote.io import Ensemble, FileError
from topovote.io._errors import members_called
from topovote.io._pieces import Piece


class Fused(NamedTuple):
    """The images of a case, and if asked for what `quality.figures` needs. Both may be lazy.

    `support` is that of each fused object of instance masks. `pieces` are the results of
    structures that each had a vote of their own, and the labels' shares.
    """

    images: dict[Product, Array]
    counts: quality.Counts | None
    support: Array | None = None
    pieces: Mapping[Product, list[Piece]] = {}
    has_tie_label: bool = False


def comparable(ensemble: Ensemble) -> Ensemble:
    """The members as they compare pixel by pixel, which instance masks do by their foreground."""
    return replace(ensemble, kind="binary") if ensemble.kind == "instances" else ensemble


def fuse_case(
    ensemble: Ensemble,
    vote: Vote,
    products: Collection[Product],
    *,
    regions: Array | None = None,
    images: Images | None = None,
    measure: bool = False,
    uncertainty_measure: MeasureName = "entropy",
    threads: int | None = None,
) -> Fused:
    """Scores the members once for all `products`. Maps per class have their classes first."""
    model = ensemble.model
    needs_model = not {"probability", "uncertainty", "shares"}.isdisjoint(products)
    if vote.method.hardens and model and not model.has_regions and not needs_model:
        # The label files are the argmax already, so the probabilities need not be read.
        ensemble = replace(ensemble, kind="labels", predictions=())
    wanted = {*products, *(quality.needs(vote) if measure else ())} - {"uncertainty", "shares"}
    made: dict[Product, Array] = {}
    pieces: dict[Product, list[Piece]] = {}
    with members_called(ensemble.paths):
        vote = replace(_for_this_case(vote, ensemble, regions), images=images)
        if structures.suits(ensemble, vote):
            pieces = structures.fuse(ensemble, vote, wanted & structures.PRODUCTS, threads)
            made, wanted = structures.as_layers(ensemble, pieces), wanted - pieces.keys()
        if "shares" in products:
            pieces["shares"] = spread.shares(ensemble, vote, threads)
        if "uncertainty" in products:
            alike = comparable(ensemble)
            made["uncertainty"] = spread.uncertainty(alike, vote, uncertainty_measure, threads)
        if ensemble.kind == "instances":
            own = wanted & {"mask", "probability"}
            objects = run(vote, ensemble.masks, own, threads=threads)
            ensemble = comparable(ensemble)
            layers = [objects | _fuse_layer(ensemble.masks, vote, wanted - own, threads)]
        elif not wanted:
            layers = [{}]
        elif many_classes.suits(ensemble, vote):
            layers = [many_classes.fuse(ensemble, vote, wanted, threads)]
        else:
            layers = [_fuse_layer(masks, vote, wanted, threads) for masks in ensemble.layers()]
        made |= {each: _joined(ensemble, each, layers) for each in {*products} - {*made, *pieces}}
        counts = quality.count(ensemble, vote, made["mask"], layers, threads) if measure else None
    return Fused(made, counts, layers[0].get("support"), pieces, bool(label_of(vote)))


def _axes(ensemble: Ensemble) -> int:
    """Those of space, which the frames of a series are not."""
    return len(ensemble.grid.shape) - ensemble.has_frames


def spacing_of(ensemble: Ensemble, given: tuple[float, ...] | None) -> tuple[float, ...] | None:
    """The user's spacing, or else the files'. One number stands for every axis."""
    spacing = given or ensemble.spacing
    return spacing * _axes(ensemble) if spacing and len(spacing) == 1 else spacing


def refuse_unnumbered(ensemble: Ensemble) -> None:
    if len(ensemble.segments or ()) > 1 and not ensemble.layout.are_numbered:
        raise FileError(
            f"{ensemble.paths[0]}: a recipe knows labels by number, and segments are matched by "
            "name; give each a number with ",
            Option("labels"),
            ", or use ",
            Option("kind", "binary"),
        )


def _for_this_case(vote: Vote, ensemble: Ensemble, regions: Array | None) -> Vote:
    """The vote with its radius in pixels, and with this case's spacing and regions."""
    spacing = spacing_of(ensemble, vote["spacing"])
    changes: dict[str, Any] = {}
    if isinstance(radius := vote["radius"], Radius):
        try:
            changes["radius"] = radius.pixels(_axes(ensemble), spacing)
        except InputError as error:
            raise error.after(f"{ensemble.paths[0]}: ") from None
    is_binary = ensemble.decision is not None and not ensemble.decision.kind.has_labels
    if label_of(vote) == 1 and (is_binary or ensemble.layout.by_structure):
        raise InputError(Option("ties", 1), " would be the object itself; choose another label")
    if ensemble.layout.has_own_numbers and label_of(vote) in [
        s.value for s in ensemble.segments or ()
    ]:
        taken = f" is the number of one of the {len(ensemble.segments or ())} structures"
        raise InputError(Option("ties", label_of(vote)), taken, "; choose a higher one")
    if vote.origin and ensemble.layout.by_structure:
        refuse_unnumbered(ensemble)
    if ensemble.absent and ensemble.missing == "abstain" and "weights" in vote.method.options:
        # Such a member need not be read at all.
        weights = vote["weights"] or [1.0] * len(ensemble.paths)
        changes["weights"] = [w * (k not in ensemble.absent) for k, w in enumerate(weights)]
        if vote["n_select"]:
            changes["n_select"] = min(vote["n_select"], np.count_nonzero(changes["weights"]))
    if isinstance(vote["regions"], RegionFiles):
        changes["regions"] = regions
    if "spacing" in vote.method.options:
        changes["spacing"] = spacing if vote["distance"] == "hausdorff" else None
    return vote.changed(**changes)


def _fuse_layer(masks: Any, vote: Vote, wanted: set[Product], threads: int | None) -> Results:
    results = quality.vote_and_score(masks, vote, wanted - {"disagreement"}, threads)
    if "disagreement" in wanted:
        results |= run(vote.by(ARITHMETIC), masks, ["disagreement"], threads=threads)
    if "probability" in wanted:
        results["probability"] = np.moveaxis(results["probability"], masks.class_axis or 0, 0)
    return results


def _joined(ensemble: Ensemble, product: Product, layers: Sequence[Results]) -> Array:
    images = [layer[product] for layer in layers]
    if product == "mask":
        return ensemble.combine(images)
    if product == "disagreement" and len(images) > 1 and not ensemble.has_frames:
        return np.asarray(np.maximum.reduce(images))
    image: Array = images[0] if len(images) == 1 else np.stack(images)
    if product == "winner":
        # Members count from 1, as on the command line.
        return (image + 1).astype(np.min_scalar_type(len(ensemble.paths)))
    return image
