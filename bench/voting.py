"""Speed and memory of the votes. The targets are for AVX-512; halve the ratios without it."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import topovote as tv
from bench import baselines, cases
from bench.cases import Array
from bench.measure import Line, Measurement, measure_once, report, side_by_side, speedup

OPENCV = "NumPy + OpenCV"
CLIFF = 1.5  # the largest step in time per pair and pixel that is not called a cliff


def race(
    work: str,
    ours: Callable[[], Array | list[Array]],
    name: str,
    baseline: Callable[[], Array | list[Array]],
    target: float | None = None,
    may_differ: float = 0,
) -> Line:
    """Times two ways to one mask. A float32 baseline `may_differ` on a share of near-ties."""
    mine, theirs = side_by_side(ours, baseline)
    differing = np.mean(np.not_equal(mine.result, theirs.result))
    if differing > may_differ:
        raise AssertionError(f"{work}: {name} differs on {differing:.4%} of the pixels")
    return speedup(work, mine, name, theirs, target)


def race_opencv(work: str, masks: Array, radius: int, target: float) -> Line:
    hard = masks.dtype == bool
    ours = partial(tv.topological_vote if hard else tv.hybrid_vote, masks, radius)
    baseline = baselines.opencv_topological if hard else baselines.opencv_hybrid
    work = f"{work}, {'hard, topological' if hard else 'float32, hybrid'}, radius {radius}"
    return race(work, ours, OPENCV, partial(baseline, masks, radius), target, may_differ=1e-3)


def hard() -> Iterator[Line]:
    yield race_opencv("vessels", cases.vessels(), 10, 80)


def soft() -> Iterator[Line]:
    yield race_opencv("vessels", cases.vessels(soft=True), 10, 100)


def noise() -> Iterator[Line]:
    yield race_opencv("coin flips", cases.noise(15, (2048, 2048)), 10, 8)


def radii() -> Iterator[Line]:
    masks = cases.vessels()
    for radius in (1, 3, 30, 60, 120, 200, 500, 1000):
        yield race_opencv("vessels", masks, radius, 30)


def cost_against(work: str, ours: Measurement, name: str, ratio: float, limit: float) -> Line:
    return Line(work, ours, name, f"{ratio:.2f} of its time", f"<= {limit:g}", ratio <= limit)


def growth() -> Iterator[Line]:
    masks, sizes = cases.vessels(), (200, 300, 500, 700, 1000)
    first, *rest = side_by_side(*(partial(tv.topological_vote, masks, r) for r in sizes))
    for radius, ours in zip(sizes[1:], rest, strict=True):
        ratio = ours.seconds / first.seconds
        yield cost_against(f"vessels, radius {radius}", ours, f"radius 200: {first}", ratio, 1.1)


def plain() -> Iterator[Line]:
    masks = cases.vessels()
    yield race(
        "vessels, hard, topological, radius 10",
        partial(tv.topological_vote, masks, 10),
        "two integral images per pair, in NumPy",
        partial(tv.reference.topological_vote, masks, 10),
    )


def brats() -> Iterator[Line]:
    import SimpleITK

    stored = cases.brats()
    maps = [member.astype(np.uint8) for member in stored]
    images = [SimpleITK.GetImageFromArray(member.T) for member in maps]
    peer, topological, hybrid, mixed, agreeing = side_by_side(
        partial(SimpleITK.LabelVoting, images),
        partial(tv.topological_vote, maps, 3),
        partial(tv.hybrid_vote, maps, 3),
        partial(tv.topological_vote, stored, 3),
        partial(tv.consensus_vote, maps),
    )
    name = "SimpleITK LabelVoting, uint8"
    yield speedup("BraTS, uint8, topological, radius 3", topological, name, peer, 10)
    yield speedup("BraTS, uint8, hybrid, radius 3", hybrid, name, peer, 10)
    yield speedup("BraTS, uint8 and floats as stored, topological, radius 3", mixed, name, peer, 10)
    yield speedup("BraTS, uint8, consensus", agreeing, name, peer, 5)


def whole() -> Iterator[Line]:
    masks = cases.vessels()
    ours, baseline = tv.topological_vote, baselines.packbits_topological
    work = "vessels, whole-image topological"
    yield race(work, partial(ours, masks), "packbits + bitwise_count", partial(baseline, masks), 2)


def consensus() -> Iterator[Line]:
    def against_hybrid(work: str, masks: Array | list[Array], kind: str | None = None) -> Line:
        votes = (tv.consensus_vote, tv.hybrid_vote)
        ours, hybrid = side_by_side(*(partial(vote, masks, kind=kind) for vote in votes))
        ratio = ours.seconds / hybrid.seconds
        return cost_against(f"{work}, consensus", ours, f"hybrid: {hybrid}", ratio, 2)

    yield against_hybrid("coin flips", cases.noise(8, (1024, 1024)))
    yield against_hybrid("coin flips, 4 labels", cases.noise(8, (512, 512), labels=4), "labels")
    yield against_hybrid("vessels", cases.vessels())
    yield against_hybrid("vessels, float32", cases.vessels(soft=True))
    yield against_hybrid("BraTS as stored", cases.brats())
    for name in ("dibco", "coco_crowd", "segthor", "brain_forests"):
        yield against_hybrid(f"{name}, first case", next(cases.labelled(name))[0])


def arithmetic() -> Iterator[Line]:
    for masks, name, baseline in (
        (cases.vessels(), "NumPy uint8 sum", baselines.numpy_majority),
        (cases.vessels(soft=True), "NumPy float32 mean", baselines.numpy_mean),
    ):
        work, ours = f"vessels, {masks.dtype}, arithmetic", partial(tv.arithmetic_vote, masks)
        yield race(work, ours, name, partial(baseline, masks), 1, may_differ=1e-5)


def salt() -> Iterator[Line]:
    maps, _ = cases.salt()

    def each_case(vote: Callable[..., Array], radius: int | None) -> list[Array]:
        return [vote(case, radius, kind="probabilities") for case in maps]

    for method, radius in (("topological", None), ("hybrid", None), ("hybrid", 5)):
        yield race(
            f"salt, 1000 calls of 10 x 101², {method}, radius {radius}",
            partial(each_case, getattr(tv, f"{method}_vote"), radius),
            "NumPy reference",
            partial(each_case, getattr(tv.reference, f"{method}_vote"), radius),
            10,
        )


def threads() -> Iterator[Line]:
    for name, make in (
        ("coin flips, 15 x 2048²", partial(cases.noise, 15, (2048, 2048))),
        ("blobs, 15 x 256³", lambda: np.tile(cases.blobs(15, (64, 64, 64)), (4, 4, 4))),
        ("vessels, 15 x 4096²", partial(cases.vessels, 4096)),
    ):
        vote = partial(tv.topological_vote, make(), 10)
        work = f"{name}, radius 10, 2 threads"
        yield race(work, partial(vote, threads=2), "1 thread", partial(vote, threads=1), 1.7)


def memory() -> Iterator[Line]:
    for name, make, limit in (
        ("blobs, 15 x 512³", lambda: np.tile(cases.blobs(15, (64, 64, 64)), (8, 8, 8)), 256),
        ("coin flips, 15 x 2048²", partial(cases.noise, 15, (2048, 2048)), 64),
        ("vessels, 15 x 2048², float32", partial(cases.vessels, soft=True), 64),
        ("vessels, 15 x 2048²", cases.vessels, 64),
        ("vessels, 15 x 8192²", partial(cases.vessels, 8192), 64),
    ):
        ours = measure_once(partial(tv.hybrid_vote, make(), 10))
        used = ours.megabytes
        work = f"{name}, hybrid, radius 10"
        yield Line(work, ours, "", f"{used:.0f} MB", f"<= {limit} MB", used <= limit)


def cliff(work: str, masks: Array | list[Array], name: str, usual: Array) -> Line:
    ours, base = side_by_side(*(partial(tv.topological_vote, m, 10) for m in (masks, usual)))
    ours_ps, base_ps = (
        1e12 * run.seconds / (len(m) * (len(m) - 1) / 2 * m[0].size)
        for run, m in ((ours, masks), (base, usual))
    )
    work = f"{work}: {ours_ps:.0f} ps per pair and pixel"
    return cost_against(work, ours, f"{name}: {base_ps:.0f} ps", ours_ps / base_ps, CLIFF)


def members() -> Iterator[Line]:
    for make in (cases.noise, cases.blobs):
        masks = make(65, (768, 768))
        for n in (17, 33, 65):
            work = f"{make.__name__}, {n} members"
            yield cliff(work, masks[:n], f"{n - 1} members", masks[: n - 1])


def labels() -> Iterator[Line]:
    for make in (cases.noise, cases.blobs):
        binary = make(15, (1024, 1024))
        for count in (2, 7):
            maps = make(15, (1024, 1024), labels=count)
            yield cliff(f"{make.__name__}, {count} labels", maps, "binary", binary)
    many = cases.blobs(15, (1024, 1024), labels=117)
    yield cliff("blobs, 117 labels", many, "binary", binary)
    yield cliff("blobs, 117 labels, uint16 ids", many * np.uint16(500), "binary", binary)


def fortran() -> Iterator[Line]:
    for make in (cases.noise, cases.blobs):
        for shape in ((1024, 1024), (96, 96, 96)):
            masks = make(15, shape)
            work = f"{make.__name__}, {len(shape)}D, Fortran order"
            yield cliff(work, [np.asfortranarray(mask) for mask in masks], "C order", masks)


ROWS = (hard, soft, noise, radii, growth, plain, brats, whole, arithmetic, salt, threads, memory)
ROWS += (members, labels, fortran, consensus)

if __name__ == "__main__":
    report({row.__name__: row for row in ROWS}, __doc__)
