"""Named segments, matched between members by name."""

import itertools
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from topovote._errors import Option
from topovote.io._errors import FileError
from topovote.io._image import Array, Image, Segment

_Key = tuple[str, int]


def _by_name(image: Image, layers: Sequence[Array]) -> dict[_Key, Segment]:
    """Names match whatever their case. A name that is used twice matches in order."""
    seen: Counter[str] = Counter()
    named = {}
    for segment in image.segments or ():
        if not 0 <= segment.layer < len(layers):
            raise FileError(f"{image.path}: segment {segment.name!r} is in a layer that is missing")
        name = unicodedata.normalize("NFC", segment.name).strip().casefold()
        named[name, seen[name]] = segment
        seen[name] += 1
    return named


def _overlaps(named: dict[_Key, Segment], layers: Sequence[Array]) -> set[frozenset[_Key]]:
    keys = {(segment.layer, segment.value): key for key, segment in named.items()}
    found = set()
    for (i, lower), (j, upper) in itertools.combinations(enumerate(layers), 2):
        both = (lower != 0) & (upper != 0)
        for a, b in np.unique(np.stack([lower[both], upper[both]], axis=1), axis=0).tolist():
            if (i, a) in keys and (j, b) in keys:
                found.add(frozenset((keys[i, a], keys[j, b])))
    return found


def _arrange(
    members: Sequence[dict[_Key, Segment]], overlaps: set[frozenset[_Key]]
) -> dict[_Key, Segment]:
    """Keeps each segment's layer and value where it can, and overlapping segments apart."""
    merged: dict[_Key, Segment] = {}
    for key, segment in itertools.chain.from_iterable(named.items() for named in members):
        if key in merged:
            continue
        taken = {other.layer for k, other in merged.items() if frozenset((key, k)) in overlaps}
        candidates = itertools.chain([segment.layer], itertools.count())
        layer = next(candidate for candidate in candidates if candidate not in taken)
        values = {other.value for other in merged.values() if other.layer == layer}
        value = segment.value if segment.value not in values else max(values) + 1
        fields = segment.fields
        if any(other.fields.get("ID") == fields.get("ID") for other in merged.values()):
            fields = fields | {"ID": f"{fields.get('ID', 'Segment')}_{len(merged) + 1}"}
        merged[key] = replace(segment, layer=layer, value=value, fields=fields)
    in_use = sorted({segment.layer for segment in merged.values()})
    return {key: replace(s, layer=in_use.index(s.layer)) for key, s in merged.items()}


def _recode(
    layers: Sequence[Array], named: dict[_Key, Segment], merged: dict[_Key, Segment], count: int
) -> list[Array]:
    moves = [(segment, merged[key]) for key, segment in named.items()]
    if len(layers) == count and all((a.layer, a.value) == (b.layer, b.value) for a, b in moves):
        return list(layers)
    dtype = np.min_scalar_type(max((segment.value for segment in merged.values()), default=0))
    recoded = [np.zeros_like(layers[0], dtype) for _ in range(count)]
    for source, target in moves:
        np.copyto(recoded[target.layer], target.value, where=layers[source.layer] == source.value)
    return recoded


def match_segments(
    images: Sequence[Image], members: Sequence[Sequence[Array]]
) -> tuple[tuple[Segment, ...], list[list[Array]]]:
    """The segments of all members, and each member's layers with those segments' values.

    A plain label map among them has the values of the first segmentation.
    """
    names = [_by_name(image, layers) for image, layers in zip(images, members, strict=True)]
    filled = [(image, named) for image, named in zip(images, names, strict=True) if named]
    for image, named in filled:
        others = [(i, n) for i, n in filled if i is not image]
        if others and not any(named.keys() & theirs.keys() for _, theirs in others):
            raise FileError(
                f"{image.path}: shares no segment name with {others[0][0].path}; rename its "
                "segments, or use ",
                Option("kind", "binary"),
                " to fuse all segments as one",
            )
    merged = _arrange(names, set().union(*map(_overlaps, names, members)))
    plain = [each[0] for image, each in zip(images, members, strict=True) if image.segments is None]
    unnamed = set().union(*(np.unique(values).tolist() for values in plain))
    unnamed -= {0, *(segment.value for segment in merged.values())}
    if not (len(merged) == 1 and unnamed <= {1, 255, 65535}):
        # Slicer shows only the values that have a segment.
        merged |= {
            ("", int(v)): Segment(f"Label_{v}", 0, int(v), {"ID": f"Label_{v}"})
            for v in sorted(unnamed)
        }
    count = 1 + max((segment.layer for segment in merged.values()), default=0)
    matched = []
    for image, named, layers in zip(images, names, members, strict=True):
        if image.segments is not None:
            matched.append(_recode(layers, named, merged, count))
        elif count == 1:
            matched.append(list(layers))
        else:
            raise FileError(
                f"{image.path}: has no segment names, which the overlapping segments of "
                f"{filled[0][0].path} need"
            )
    return tuple(merged.values()), matched
