"""One vote for each structure, for members that keep each in a file of its own."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from topovote._boxes import Box
from topovote._fusion.method import Results, Vote
from topovote._fusion.run import run
from topovote._fusion.voters import Product
from topovote._inputs.abstaining import with_mask
from topovote._inputs.kinds import KnownMasks
from topovote.io import Ensemble, Segment
from topovote.io._blanks import blank_layers
from topovote.io._image import Array
from topovote.io._pieces import Piece, boxes_of

_DTYPES: dict[Product, type] = {"mask": bool, "probability": np.float32}
PRODUCTS = set(_DTYPES)
# The consensus vote looks at the pixels beside a structure.
_MARGIN = 2


def suits(ensemble: Ensemble, vote: Vote) -> bool:
    """A recipe was fitted to whole label maps, and the joint vote matches patches once for all."""
    is_drawn = ensemble.layout.by_structure and ensemble.kind == "labels"
    return is_drawn and not (vote.origin or vote.method.needs_images)


def _counts_background(vote: Vote) -> bool:
    return vote.method.hardens or vote["distance"] not in ("jaccard", "dice")


def _round_all(boxes: Sequence[Box], shape: tuple[int, ...]) -> Box | None:
    filled = [box for box in boxes if box[0].stop > box[0].start]
    if not filled:
        return None
    return tuple(
        slice(
            max(min(side.start for side in sides) - _MARGIN, 0),
            min(max(side.stop for side in sides) + _MARGIN, length),
        )
        for length, *sides in zip(shape, *filled, strict=True)
    )


def _structures(ensemble: Ensemble) -> Iterator[tuple[Segment, Box | None]]:
    """Each with the box that holds it in all members, if any has marked it."""
    for layer, stack in enumerate(ensemble.stacks):
        segments = [each for each in ensemble.segments or () if each.layer == layer]
        boxes = [boxes_of(member, [each.value for each in segments]) for member in stack]
        for segment, *own in zip(segments, *boxes, strict=True):
            yield segment, _round_all(own, ensemble.grid.shape)


def _members(ensemble: Ensemble, segment: Segment, box: Box) -> KnownMasks:
    masks: list[Array] = []
    for index, member in enumerate(ensemble.stacks[segment.layer]):
        marks, gap = member[box] == segment.value, ensemble.gaps[index]
        if ensemble.skips(index, segment):
            marks = with_mask(marks, True)
        elif gap is not None:
            marks = with_mask(marks, gap[box])
        masks.append(marks)
    return KnownMasks(masks, "binary", None)


def fuse(
    ensemble: Ensemble, vote: Vote, products: Collection[Product], threads: int | None
) -> dict[Product, list[Piece]]:
    """Beyond its box a structure is background in all members, which few votes need to see."""
    whole = tuple(slice(0, length) for length in ensemble.grid.shape)
    pieces: dict[Product, list[Piece]] = {product: [] for product in products}
    regions = vote["regions"]
    for segment, found in _structures(ensemble):
        box = found or (slice(0, 0),) * len(whole)
        results: Results = {each: np.zeros([0] * len(whole), _DTYPES[each]) for each in products}
        if found:
            box = whole if _counts_background(vote) else box
            own = vote.changed(regions=regions[box]) if isinstance(regions, np.ndarray) else vote
            results = run(own, _members(ensemble, segment, box), products, threads=threads)
        for product in products:
            piece = Piece.of(segment, results[product], [side.start for side in box])
            pieces[product].append(piece)
    return pieces


def as_layers(ensemble: Ensemble, pieces: dict[Product, list[Piece]]) -> Results:
    """Images like those of a vote on label maps. Where two results meet, the higher label wins."""
    images, model = {}, ensemble.stacks[0][0]
    for product, own in pieces.items():
        contents = (piece.content for piece in own if piece.content.ndim > 1)
        dtype = np.result_type(model, *contents) if product == "mask" else np.float32
        layers = blank_layers(len(ensemble.stacks), model, dtype)
        for piece in sorted(own, key=lambda piece: piece.segment.value):
            target, marks = layers[piece.segment.layer][piece.box], piece.marks
            if product == "probability":
                np.maximum(target, marks, out=target)
            else:
                # Any other value is the label of ties.
                np.copyto(target, marks, where=(marks != 0) & (target == 0))
                np.copyto(target, piece.segment.value, "unsafe", where=marks == 1)
        images[product] = layers[0] if len(layers) == 1 else layers
    return images
