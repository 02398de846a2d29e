"""What abstention and ties cost: against the same call without them, and against NumPy."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import topovote as tv
from bench import cases
from bench.cases import Array
from bench.measure import Line, report, side_by_side
from bench.voting import race

VOID = 255
VOTES = {
    "arithmetic": tv.arithmetic_vote,
    "consensus": tv.consensus_vote,
    "hybrid": tv.hybrid_vote,
    "hybrid, radius 10": partial(tv.hybrid_vote, radius=10),
    "STAPLE": tv.staple,
}


def with_gaps(masks: Array) -> list[Array]:
    """Every third member skips a quarter of the image, each another."""
    members = list(masks)
    for turn, k in enumerate(range(0, len(masks), 3)):
        hidden = np.zeros_like(masks[k], bool)
        start = len(hidden) * turn // 6
        hidden[start : start + len(hidden) // 4] = True
        members[k] = np.ma.MaskedArray(masks[k], hidden)
    return members


def against_plain(work: str, masks: Array, members: list[Array], **options: int) -> Iterator[Line]:
    for name, vote in VOTES.items():
        ours, plain = side_by_side(partial(vote, members, **options), partial(vote, masks))
        ratio = f"{ours.seconds / plain.seconds:.1f} times as long"
        yield Line(f"{work}, {name}", ours, f"without: {plain}", ratio)


def gaps() -> Iterator[Line]:
    masks = cases.vessels()
    yield from against_plain("vessels with gaps", masks, with_gaps(masks))


def absent() -> Iterator[Line]:
    masks = cases.vessels()
    nobody = np.ma.MaskedArray(masks[0], np.broadcast_to(True, masks[0].shape))
    yield from against_plain("vessels and an absent member", masks, [*masks, nobody])


def ties() -> Iterator[Line]:
    masks = cases.vessels()[:14]
    yield from against_plain("vessels with a label for ties", masks, list(masks), ties=2)


def numpy_mean(masks: Array) -> Array:
    ayes, speakers = ((flags).sum(axis=0, dtype=np.uint8) for flags in (masks == 1, masks != VOID))
    return ((2 * ayes >= speakers) & (ayes > 0)).view(np.uint8)


def scripts() -> Iterator[Line]:
    masks = np.ma.stack(with_gaps(cases.vessels().astype(np.uint8))).filled(VOID)
    ours = partial(tv.arithmetic_vote, masks, abstain=VOID)
    yield race(
        "vessels with void, arithmetic", ours, "two sums in NumPy", partial(numpy_mean, masks)
    )
    crop = np.ascontiguousarray(masks[:, ::4, ::4])
    for name, options in (("consensus_vote", {}), ("hybrid_vote", {"radius": 10})):
        calls = (
            partial(getattr(m, name), crop, abstain=VOID, **options) for m in (tv, tv.reference)
        )
        yield race(f"512 x 512 with void, {name}", next(calls), "the NumPy reference", next(calls))


if __name__ == "__main__":
    report({row.__name__: row for row in (gaps, absent, ties, scripts)}, __doc__)
