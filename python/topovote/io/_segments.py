"""Named segments, matched between members by name."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from topovote._boxes import order_of
from topovote._errors import Option
from topovote.io._blanks import blank_layers
from topovote.io._errors import FileError
from topovote.io._image import Array, Image, Segment, distinct

_Key = tuple[str, int]
_TERMINOLOGY = re.compile(r"TerminologyEntry:([^|]*)")
# Slicer's entry has seven parts. These are the type, the region, and the modifier of each.
_CODED_PARTS = (2, 3, 5, 6)


def with_unnamed(segments: Sequence[Segment], layers: Sequence[Array]) -> tuple[Segment, ...]:
    """`segments`, and one for each value that has none, as viewers show no other voxels."""
    named = {(segment.layer, segment.value) for segment in segments}
    return *segments, *(
        Segment(f"Label_{value}", layer, value, {"ID": f"Label_{value}"})
        for layer, values in enumerate(layers)
        if values.dtype.kind != "f"
        for value in map(int, distinct(values))
        if value and (layer, value) not in named
    )


def is_placeholder(name: str) -> bool:
    """Whether a segment is called so only for want of a name."""
    return re.fullmatch(r"Label_-?\d+", name) is not None


def _terms(segment: Segment) -> dict[int, tuple[str, str]]:
    """The code and the meaning of each part of its terminology that says anything."""
    entry = _TERMINOLOGY.search(segment.fields.get("Tags", ""))
    terms = {}
    for part, text in enumerate(entry[1].split("~") if entry else ()):
        code, _, meaning = text.rpartition("^")
        # Every new segment starts as tissue.
        if part in _CODED_PARTS and meaning not in ("", "Tissue"):
            terms[part] = code, meaning
    return terms


def _check_terms(images: Sequence[Image], names: Sequence[dict[_Key, Segment]]) -> None:
    seen: dict[tuple[_Key, int], tuple[Image, str, str]] = {}
    for image, named in zip(images, names, strict=True):
        for key, segment in named.items():
            for part, (code, meaning) in _terms(segment).items():
                other, its_code, its_meaning = seen.setdefault((key, part), (image, code, meaning))
                # One meaning has another code in each scheme.
                if code != its_code and meaning.casefold() != its_meaning.casefold():
                    raise FileError(
                        f"{image.path}: its segment {segment.name!r} is coded as {meaning!r}, but "
                        f"that of {other.path} as {its_meaning!r}; name the segments by what they "
                        "are, or correct the codes"
                    )


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def _by_name(image: Image, layers: Sequence[Array]) -> dict[_Key, Segment]:
    """Names match whatever their case. A name that is used twice matches in order."""
    seen: Counter[str] = Counter()
    named = {}
    for segment in () if image.segments is None else with_unnamed(image.segments, layers):
        if not 0 <= segment.layer < len(layers):
            raise FileError(f"{image.path}: segment {segment.name!r} is in a layer that is missing")
        name = folded(segment.name)
        named[name, seen[name]] = segment
        seen[name] += 1
    return named


def _overlaps(named: dict[_Key, Segment], layers: Sequence[Array]) -> set[frozenset[_Key]]:
    keys = {(segment.layer, segment.value): key for key, segment in named.items()}
    found = set()
    flat = [layer.ravel(order_of(layers[0])) for layer in layers]
    for j, upper in enumerate(flat[1:], 1):
        marked = np.flatnonzero(upper != 0)
        above = upper[marked]
        for i, lower in enumerate(flat[:j]):
            below = lower[marked]
            for b in distinct(above[below != 0]).tolist() if below.any() else ():
                pairs = (((i, a), (j, b)) for a in distinct(below[above == b]).tolist())
                found |= {frozenset((keys[p], keys[q])) for p, q in pairs if {p, q} <= keys.keys()}
    return found


def _overlaps_unseen(
    names: Sequence[dict[_Key, Segment]], members: Sequence[Sequence[Array]]
) -> set[frozenset[_Key]]:
    """Those of structures that no member lists both of, so that none has kept them apart."""
    found = set()
    for (ours, below), (theirs, above) in itertools.combinations(
        zip(names, members, strict=True), 2
    ):
        lower = {key: own for key, own in ours.items() if key not in theirs}
        upper = {
            k: replace(s, layer=s.layer + len(below)) for k, s in theirs.items() if k not in ours
        }
        if lower and upper:
            found |= _overlaps(lower | upper, [*below, *above])
    return {pair for pair in found if not any(pair <= own.keys() for own in names)}


def _arrange(
    members: Sequence[dict[_Key, Segment]], overlaps: set[frozenset[_Key]]
) -> dict[_Key, Segment]:
    """Keeps each segment's layer and value where it can, and overlapping segments apart."""
    merged: dict[_Key, Segment] = {}
    for key, segment in itertools.chain.from_iterable(named.items() for named in members):
        if key in merged:
            continue
        taken = {other.layer for k, other in merged.items() if frozenset((key, k)) in overlaps}
        candidates = itertools.chain([segment.layer] if overlaps else [], itertools.count())
        layer = next(candidate for candidate in candidates if candidate not in taken)
        values = {other.value for other in merged.values() if other.layer == layer}
        # A new value is none that a later segment of the first member would have kept.
        spare = 1 + max([*values, *(s.value for s in members[0].values() if s.layer == layer), 0])
        value = spare if segment.value in values else segment.value
        fields = segment.fields
        if "ID" in fields and any(s.fields.get("ID") == fields["ID"] for s in merged.values()):
            fields = fields | {"ID": f"{fields['ID']}_{len(merged) + 1}"}
        merged[key] = replace(segment, layer=layer, value=value, fields=fields)
    in_use = sorted({segment.layer for segment in merged.values()})
    return {key: replace(s, layer=in_use.index(s.layer)) for key, s in merged.items()}


def _recode(
    layers: Sequence[Array], named: dict[_Key, Segment], merged: dict[_Key, Segment], count: int
) -> list[Array]:
    moves = [(segment, merged[key]) for key, segment in named.items()]
    if len(layers) <= count and all((a.layer, a.value) == (b.layer, b.value) for a, b in moves):
        return [*layers, *blank_layers(count, layers[0], layers[0].dtype)[len(layers) :]]
    ends = [end([0, *(segment.value for segment in merged.values())]) for end in (min, max)]
    dtype = np.result_type(*map(np.min_scalar_type, ends))
    recoded = list(blank_layers(count, layers[0], dtype))
    present = [distinct(layer).tolist() for layer in layers]
    for source, target in moves:
        if source.value in present[source.layer]:
            inside = layers[source.layer] == source.value
            np.copyto(recoded[target.layer], target.value, where=inside)
    return recoded


def match_shares(
    images: Sequence[Image], members: Sequence[Sequence[Array]]
) -> tuple[tuple[Segment, ...], list[list[Array]]]:
    """Like `match_segments` where some hold probabilities: each segment gets a layer to itself."""
    names = [_by_name(image, layers) for image, layers in zip(images, members, strict=True)]
    _check_terms(images, names)
    merged: dict[_Key, Segment] = {}
    for key, segment in itertools.chain.from_iterable(named.items() for named in names):
        merged.setdefault(key, replace(segment, layer=len(merged), value=1))

    def layer(layers: Sequence[Array], own: Segment | None) -> Array:
        if own is None:
            return np.asarray(blank_layers(1, layers[0], bool)[0])
        values = layers[own.layer]
        return values if values.dtype.kind == "f" else values == own.value

    matched = []
    for image, named, layers in zip(images, names, members, strict=True):
        if image.segments is not None:
            matched.append([layer(layers, named.get(key)) for key in merged])
        elif len(merged) == 1:
            matched.append(list(layers))
        else:
            raise FileError(f"{image.path}: has no segment names, which several structures need")
    return tuple(merged.values()), matched


def _strangers(images: Sequence[Image], members: Sequence[Sequence[Array]]) -> list[Image]:
    """Those that have marked something, and share no name with any other that has."""
    filled = [
        (image, {folded(segment.name) for segment in image.segments})
        for image, layers in zip(images, members, strict=True)
        if image.segments and any(layer.any() for layer in layers)
    ]
    return [
        image
        for image, names in filled
        if len(filled) > 1 and not any(names & own for other, own in filled if other is not image)
    ]


def match_segments(
    images: Sequence[Image],
    members: Sequence[Sequence[Array]],
    are_labels: bool = False,
    may_differ: bool = False,
) -> tuple[tuple[Segment, ...], list[list[Array]]]:
    """The segments of all members, and each member's layers with those segments' values.

    A plain label map keeps its numbers. If they `are_labels`, so does one that shares no name.
    If they `may_differ`, a member that shares none has drawn other structures.
    """
    if not may_differ and (strangers := _strangers(images, members)):
        other = next(image for image in images if image.segments and image is not strangers[0])
        if not are_labels or any(len(layers) > 1 for layers in members):
            raise FileError(
                f"{strangers[0].path}: shares no segment name with {other.path}; rename its "
                "segments with ",
                Option("labels"),
                ", or use ",
                Option("kind", "binary"),
                " to fuse all segments as one, or ",
                Option("kind", "labels"),
                " to match them by number",
            )
        images = [
            replace(i, segments=None) if i in strangers and i is not images[0] else i
            for i in images
        ]
    names = [_by_name(image, layers) for image, layers in zip(images, members, strict=True)]
    _check_terms(images, names)
    overlaps = set().union(*map(_overlaps, names, members))
    merged = _arrange(names, overlaps | (_overlaps_unseen(names, members) if may_differ else set()))
    count = 1 + max((segment.layer for segment in merged.values()), default=0)
    matched = []
    for image, named, layers in zip(images, names, members, strict=True):
        if image.segments is not None:
            matched.append(_recode(layers, named, merged, count))
        elif count == 1:
            matched.append(list(layers))
        else:
            layered = next(each for each in images if each.segments)
            raise FileError(
                f"{image.path}: has no segment names, which the overlapping segments of "
                f"{layered.path} need"
            )
    return tuple(merged.values()), matched
