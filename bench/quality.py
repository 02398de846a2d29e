"""Quality control on real ensembles: does it find the worst cases, and what does it cost?

    TOPOVOTE_DATA=FOLDER python -m bench.quality [ranking | flags | peers | speed]

ranking  fuses each set that has a truth as `topovote fuse` does, and compares the order of review
         and the flags with each result's Jaccard index against the truth.
flags    names the flagged prostates of picai/gland.
peers    gives the greatest difference from statsmodels, SciPy and SimpleITK.
speed    times the maps and the raters' figures.
"""

import argparse
import itertools
import logging
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage, stats

import topovote as tv
from bench import cases, measure
from bench.cases import Array

# Fewer cases have no worst tenth.
FEWEST_CASES = 10
# In these the members are raters, and there is no truth.
RATERS = ("lidc", "cfos")


def _print(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def _head(*titles: str) -> None:
    _print(*titles)
    print("|---" * len(titles) + "|")


def _fused(name: str, folder: Path) -> tuple[list[dict[str, Any]], Array]:
    """The summaries of a set, and each result's score against its truth."""
    kind, truths = cases.WITH_TRUTH[name], []
    for number, (masks, truth) in enumerate(cases.labelled(name)):
        truths.append(truth)
        for member, mask in enumerate(masks):
            tv.io.write(folder / f"{member:02}/{number:04}.npy", mask)
    summaries = tv.fuse_files(sorted(folder.iterdir()), folder / "out", kind=kind)
    metric: Any = tv.metrics.mean_precision if kind == "instances" else tv.metrics.jaccard
    metric = partial(metric, kind=kind) if kind == "labels" else metric
    results = map(np.load, sorted((folder / "out").glob("*.npy")))
    return summaries, np.array([metric(*pair) for pair in zip(results, truths, strict=True)])


def ranking() -> None:
    titles = "rank correlation", "worst tenth in the first fifth", "flagged by the cohort"
    _head("set", "cases", *titles, "their score", "the others' score")
    for name in (name for name in cases.WITH_TRUTH if name not in RATERS):
        with tempfile.TemporaryDirectory() as folder:
            summaries, scores = _fused(name, Path(folder))
        if (count := len(scores)) < FEWEST_CASES:
            continue
        ranks = np.array([case["review_rank"] for case in summaries])
        worst = np.argsort(scores, kind="stable")[: round(count / 10)]
        doubts = [case["review_score"] for case in summaries]
        odd = np.array([_stands_out(case) for case in summaries])
        _print(
            *(name, count, f"{-stats.spearmanr(doubts, scores).statistic:.2f}"),
            f"{np.count_nonzero(ranks[worst] <= round(count / 5))} of {len(worst)}",
            odd.sum(),
            *(f"{scores[some].mean():.2f}" if some.any() else "" for some in (odd, ~odd)),
        )


def _stands_out(case: dict[str, Any]) -> bool:
    return any(flag == "camps" or flag.startswith("unusual") for flag in case["flags"])


def flags() -> None:
    members = sorted(cases.data_folder("picai/gland").iterdir())
    with tempfile.TemporaryDirectory() as folder:
        summaries = tv.fuse_files(members, folder, kind="binary", resample="first")
    _head("case", "rank", "flags")
    for case in sorted(summaries, key=lambda case: case["review_rank"]):
        if case["flags"]:
            _print(case["case"], case["review_rank"], ", ".join(case["flags"]))


def _against_peers(masks: Array) -> Iterator[tuple[str, Any, Any]]:
    """Each figure of some label maps, ours and a library's."""
    import SimpleITK as sitk
    from statsmodels.stats.inter_rater import fleiss_kappa

    labels, found = np.unique(masks), tv.rater_agreement(masks, kind="labels")
    votes = np.stack([(masks == label).sum(axis=0) for label in labels], axis=-1)
    table = votes.reshape(-1, len(labels))
    yield "kappa; statsmodels", found.kappa, fleiss_kappa(table)
    own = [fleiss_kappa(np.c_[column, len(masks) - column]) for column in table.T[1:]]
    yield "kappa of each label; statsmodels", found.label_kappa, own
    entropy = stats.entropy(votes, base=2, axis=-1)
    yield "entropy of labels; SciPy", tv.uncertainty(masks, kind="labels"), entropy

    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{k}.nrrd") for k in range(len(masks))]
        images = [sitk.GetImageFromArray(mask) for mask in masks]
        for image, path in zip(images, paths, strict=True):
            image.SetSpacing((0.7, 0.8, 2.5))
            sitk.WriteImage(image, path)
        (case,) = tv.fuse_files(paths, Path(folder, "out.nrrd"), kind="labels")
        fused = sitk.ReadImage(Path(folder, "out.nrrd"))
    shapes, overlap = sitk.LabelShapeStatisticsImageFilter(), sitk.LabelOverlapMeasuresImageFilter()
    shapes.ComputePerimeterOff()
    shapes.Execute(fused)
    for row in (row for row in case["labels"] if row["size"]):
        label, dice = row["value"], []
        yield (
            "volume, relative; SimpleITK",
            1e3 * row["volume_ml"] / shapes.GetPhysicalSize(label),
            1,
        )
        pieces = ndimage.label(sitk.GetArrayViewFromImage(fused) == label, np.ones((3, 3, 3)))[1]
        yield "components; SciPy", row["components"], pieces
        for pair in itertools.combinations(images, 2) if all(row["members"]["size"]) else ():
            overlap.Execute(*pair)
            dice.append(overlap.GetDiceCoefficient(label))
        if dice:
            yield "Dice of each label; SimpleITK", row["dice"], np.mean(dice)


def _of_binary_masks(masks: Array) -> Iterator[tuple[str, Any, Any]]:
    import SimpleITK as sitk

    staple = sitk.STAPLEImageFilter()
    staple.Execute([sitk.GetImageFromArray(mask.view(np.uint8)) for mask in masks])
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{k}.npy") for k in range(len(masks))]
        for mask, path in zip(masks, paths, strict=True):
            np.save(path, mask)
        (case,) = tv.fuse_files(paths, Path(folder, "out.npy"))
    for rate, theirs in (
        ("sensitivity", staple.GetSensitivity),
        ("specificity", staple.GetSpecificity),
    ):
        yield f"{rate}; SimpleITK", [row[rate] for row in case["members"]], theirs()


def _entropies(maps: Array) -> Array:
    return np.asarray(stats.entropy([maps, 1 - maps], base=2))


def _by_scipy(maps: Array, name: str) -> Array:
    if name == "variance":
        return np.asarray(maps.var(axis=0))
    total = _entropies(maps.mean(axis=0))
    return total if name == "entropy" else total - _entropies(maps).mean(axis=0)


def _of_probabilities(maps: Array) -> Iterator[tuple[str, Any, Any]]:
    for name in ("entropy", "mutual_information", "variance"):
        ours = tv.uncertainty(maps, measure=name, kind="probabilities")
        yield f"{name} of probabilities; SciPy", ours, _by_scipy(maps / 255, name)


def peers() -> None:
    def first(name: str, count: int) -> list[Array]:
        return [masks for masks, _ in itertools.islice(cases.labelled(name), count)]

    worst: dict[str, float] = {}
    for name, ours, theirs in itertools.chain(
        *map(_against_peers, [np.array(cases.brats(), np.uint8), *first("atlas_hippocampus", 5)]),
        *map(_of_binary_masks, first("coco_crowd", 3) + first("dibco", 3)),
        *map(_of_probabilities, first("drive_unets", 2)),
    ):
        worst[name] = max(worst.get(name, 0), np.abs(np.subtract(ours, theirs)).max())
    _head("figure; library", "greatest difference")
    for name, difference in worst.items():
        _print(name, f"{difference:.0e}")


def speed() -> None:
    soft, hard, labels = cases.vessels(soft=True), cases.vessels(), np.array(cases.brats(), "u1")
    works: list[tuple[str, Array, Callable[..., Any]]] = [
        ("entropy, 15 float32 maps of 2048 x 2048", soft, tv.uncertainty),
        (
            "mutual information, the same",
            soft,
            partial(tv.uncertainty, measure="mutual_information"),
        ),
        ("variance, the same", soft, partial(tv.uncertainty, measure="variance")),
        ("entropy, the same as binary masks", hard, tv.uncertainty),
        ("`rater_agreement`, the same", hard, tv.rater_agreement),
        ("entropy, 6 BraTS label maps", labels, tv.uncertainty),
        ("`label_shares`, the same", labels, tv.label_shares),
        ("`rater_agreement`, the same", labels, tv.rater_agreement),
    ]
    _head("work", "time", "the arithmetic vote's probability")
    for title, masks, work in works:
        mean = partial(tv.arithmetic_vote, masks, output="probability")
        times = measure.side_by_side(partial(work, masks), mean, seconds=0.3)
        _print(title, *(f"{each.seconds * 1e3:.1f} ms" for each in times))


def main() -> None:
    parts = {part.__name__: part for part in (ranking, flags, peers, speed)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", nargs="?", choices=parts)
    chosen = parser.parse_args().part
    logging.getLogger("topovote").setLevel(logging.ERROR)
    for name in [chosen] if chosen else parts:
        try:
            parts[name]()
        except cases.MissingData as reason:
            print(f"{name} skipped: {reason}")
        print()


if __name__ == "__main__":
    main()
