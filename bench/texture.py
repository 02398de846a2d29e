"""Accuracy and speed of texture segmentation.

The mosaics lie in $TOPOVOTE_DATA/mosaics: NAME.png, NAME_labels.png numbered from 0, and
NAME_seeds.json with the (row, column) clicks of each region under "seeds".
"""

import functools
import json
import os
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

import topovote as tv
from bench import texture_cases as cases
from bench.cases import data_folder
from bench.measure import Line, Measurement, measure_once, report, side_by_side, speedup


class Mosaic(NamedTuple):
    image: np.ndarray
    truth: np.ndarray
    markers: np.ndarray


def _marked(image: np.ndarray, truth: np.ndarray, clicks: Any) -> Mosaic:
    markers = np.zeros_like(image)
    for label, places in enumerate(clicks, 1):
        markers[tuple(np.transpose(places))] = label
    return Mosaic(image, truth, markers)


@functools.cache
def stored(pattern: str) -> list[Mosaic]:
    return [
        _marked(
            tv.io.read(path).array,
            tv.io.read(path.with_stem(f"{path.stem}_labels")).array,
            json.loads(path.with_name(f"{path.stem}_seeds.json").read_text())["seeds"],
        )
        for path in sorted(data_folder("mosaics").glob(pattern))
    ]


def noisy(mosaics: list[Mosaic]) -> list[Mosaic]:
    """Faint noise hides the set of grey levels by which each Brodatz scan gives itself away."""
    rng = np.random.default_rng(0)
    images = (np.rint(rng.normal(mosaic.image, 2)).clip(0, 255) for mosaic in mosaics)
    return [m._replace(image=i.astype(np.uint8)) for m, i in zip(mosaics, images, strict=True)]


def rings(mosaics: list[Mosaic]) -> list[Mosaic]:
    """A disc in a ring on a background, each tiled from the largest square in a mosaic's region."""
    rng, made = np.random.default_rng(0), []
    for image, regions, _ in mosaics:
        radius = np.hypot(*np.indices(image.shape) - len(image) // 2) / len(image)
        truth, tiled, clicks = np.digitize(radius, [0.2, 0.36]), [], []
        for label, region in enumerate(rng.permutation(5)[:3]):
            depth = ndimage.distance_transform_cdt(np.pad(regions == region, 1))[1:-1, 1:-1]
            (row, column), half = np.unravel_index(depth.argmax(), depth.shape), depth.max() - 1
            square = image[row - half : row + half, column - half : column + half]
            tiled.append(np.pad(square, (0, len(image) - len(square)), "wrap"))
            inside = ndimage.minimum_filter(truth == label, 81, mode="constant")
            clicks.append(rng.choice(np.argwhere(inside), 3))
        made.append(_marked(np.choose(truth, tiled), truth, clicks))
    return made


def _sets() -> dict[str, list[Mosaic]]:
    quad, voronoi = stored("dev?.png"), stored("dev_voronoi?.png")
    return {"Quad": quad, "Quad + noise": noisy(quad), "Voronoi": voronoi}


def _dice(
    name: str, mosaics: list[Mosaic], given: bool, target: float | None = None, **options: Any
) -> Line:
    scores, seconds = [], []
    for image, truth, markers in mosaics:
        start = time.perf_counter()
        labels = tv.texture.segment(image, markers if given else None, markers.max(), **options)
        seconds.append(time.perf_counter() - start)
        scores.append(tv.metrics.weighted_dice(labels, truth))
    settings = (f"{option}={value}" for option, value in options.items())
    work = ", ".join([name, "given" if given else "automatic", *settings])
    figure = f"Dice {np.mean(scores):.3f}, worst {min(scores):.3f}"
    line = Line(work, Measurement(min(seconds), np.nan, None), "", figure)
    if target is not None:
        line.target, line.met = f">= {target}", bool(np.mean(scores) >= target)
    return line


def accuracy() -> Iterator[Line]:
    sets = _sets()
    sets |= {"rings": rings(sets["Quad"]), "Voronoi + noise": noisy(sets["Voronoi"])}
    targets = {True: (0.98, 0.95, 0.98, 0.97, None), False: (0.985, 0.95, 0.97, 0.97, None)}
    for given, wanted in targets.items():
        for (name, mosaics), target in zip(sets.items(), wanted, strict=True):
            yield _dice(name, mosaics, given, target)


def paper() -> Iterator[Line]:
    sets = _sets()
    for given, options in (
        (True, {"affinity": "gaussian"}),
        (True, {"affinity": "adaptive_gaussian"}),
        (True, {}),
        (True, {"window": "consecutive"}),
        (True, {"model_size": 61}),
        (False, {"repair": False}),
        (False, {}),
    ):
        for name, mosaics in sets.items():
            yield _dice(name, mosaics, given, preset="paper", **options)


def _forest(image: np.ndarray, marks: np.ndarray, workers: int | None = None) -> np.ndarray:
    """The settings of scikit-image's example of trainable segmentation."""
    from skimage import feature, future
    from sklearn.ensemble import RandomForestClassifier

    # The keyword for the workers differs between releases.
    features = feature.multiscale_basic_features(image, True, False, True, 1, 16, None, workers)
    forest = RandomForestClassifier(
        50, max_depth=10, max_samples=0.05, n_jobs=workers or -1, random_state=0
    )
    return future.predict_segmenter(features, future.fit_segmenter(marks, features, forest))


def speed() -> Iterator[Line]:
    image, truth, markers = stored("dev?.png")[0]
    marks = ndimage.maximum_filter(markers, 61)
    calls = {
        "automatic": lambda: tv.texture.segment(image, n_classes=5),
        "automatic, 1 thread": lambda: tv.texture.segment(image, n_classes=5, threads=1),
        "given": lambda: tv.texture.segment(image, markers),
        "with strengths": lambda: tv.texture.fuzzy_segment(image, n_classes=5).strength,
    }
    *ours, forest = side_by_side(*calls.values(), lambda: _forest(image, marks))
    peer = f"scikit-image forest (Dice {tv.metrics.weighted_dice(forest.result, truth):.3f})"
    for name, measured in zip(calls, ours, strict=True):
        yield speedup(f"1280², {name}", measured, peer, forest, 10 if name == "automatic" else None)


def _quadrants(side: int) -> cases.Case:
    rng = np.random.default_rng(0)
    blurs = [(0, 0), (0.3, 2.5), (2.5, 0.3), (1.2, 1.2), (3, 3)]
    tiles = [ndimage.gaussian_filter(rng.normal(size=(512, 512)), b, mode="wrap") for b in blurs]
    tiles = [(128 + 35 * tile / tile.std()).clip(0, 255).astype(np.uint8) for tile in tiles]
    y, x = np.ogrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    truth = np.where(np.hypot(y, x) < 0.47, 4, 2 * (y > 0) + (x > 0))
    return cases.Case(np.choose(truth, [np.tile(t, (side // 512,) * 2) for t in tiles]), truth)


def scaling() -> Iterator[Line]:
    for side in (512, 1024, 2048, 4096):
        image, truth, _ = _quadrants(side)
        (ours,) = side_by_side(functools.partial(tv.texture.segment, image, n_classes=5))
        cost = f"{1e9 * ours.seconds / side**2:.0f} ns, {1e6 * ours.megabytes / side**2:.0f} bytes"
        dice = tv.metrics.weighted_dice(ours.result, truth)
        yield Line(f"{side}², automatic", ours, "", f"{cost} a pixel; Dice {dice:.3f}")


def _in_cpu_time(call: Callable[[], Any]) -> Measurement:
    start = time.process_time()
    measured = measure_once(call)
    measured.seconds = time.process_time() - start
    return measured


def cores() -> Iterator[Line]:
    """The gain from threads, and the CPU time that they cost."""
    image, counts = _quadrants(2048).image, sorted({1, 2, 16, os.cpu_count() or 1})
    calls = [functools.partial(tv.texture.segment, image, n_classes=5, threads=n) for n in counts]
    times = side_by_side(*calls, seconds=2)
    used = [min(_in_cpu_time(call).seconds for _ in range(5)) for call in calls]
    for threads, ours, seconds in zip(counts, times, used, strict=True):
        figure = (
            f"{times[0].seconds / ours.seconds:.2f}x, for {seconds / used[0]:.2f}x the CPU time"
        )
        yield Line(f"2048², {threads} threads", ours, "1 thread", figure)


def _counted(name: str, mosaics: Iterator[cases.Case]) -> Line:
    right, scores, seconds = [], [], []
    for case in mosaics:
        start = time.process_time()
        labels = tv.texture.segment(case.image, n_classes="auto", threads=1)
        seconds.append(time.process_time() - start)
        right.append(labels.max() == case.count)
        scores.append(tv.metrics.weighted_dice(labels, case.truth))
    figure = f"count in {sum(right)} of {len(right)}, Dice {np.mean(scores):.3f}"
    met = bool(np.mean(right) >= 0.8 and np.mean(scores) >= 0.96)
    return Line(name, Measurement(np.median(seconds), np.nan, None), "", figure, "4 in 5, .96", met)


def counting() -> Iterator[Line]:
    """n_classes="auto", on other mosaics than those that its weights were fitted on."""
    counts = [*range(2, 13)] * 4
    for kind in ("held out", "design"):
        scans = [cases.tiled(scan) for scan in cases.photographs()[kind]]
        for side, noise in ((1280, 0), (1280, 2), (512, 0), (512, 2)):
            name = f"{kind} photographs, {side}², noise {noise}"
            yield _counted(name, cases.mosaics(scans, side, counts, noise))
        yield _counted(f"{kind} generated, 768²", cases.mosaics(cases.GENERATED[kind], 768, counts))
        alone = (
            case for n, scan in enumerate(scans) for case in cases.mosaics([scan], 512, [1], 0, n)
        )
        yield _counted(f"{kind} photographs alone, 512²", alone)
        yield _counted(f"{kind} volumes, 96³", cases.volumes(kind, (96,) * 3, [*range(1, 7)] * 2))


def _slice_by_slice(case: cases.Case) -> np.ndarray:
    """The 2D method, told each slice's count, and with its labels matched to each slice's truth."""
    slices = []
    for image, truth in zip(case.image, case.truth, strict=True):
        count = np.count_nonzero(np.bincount(truth.ravel()) > truth.size / 50)
        labels = tv.texture.segment(image, n_classes=int(count), threads=1)
        slices.append(tv.metrics.match_labels(labels, truth + 1))
    return np.array(slices)


def _volume_methods(case: cases.Case) -> dict[str, Callable[[], np.ndarray]]:
    markers = case.clicks(np.random.default_rng(0))
    marks = np.where(ndimage.maximum_filter(markers, 21) == case.truth + 1, case.truth + 1, 0)
    return {
        "automatic": lambda: tv.texture.segment(case.image, n_classes=case.count, threads=1),
        "given": lambda: tv.texture.segment(case.image, markers, threads=1),
        "slice by slice": lambda: _slice_by_slice(case),
        "forest": lambda: _forest(case.image, marks, 1),
    }


def volumes() -> Iterator[Line]:
    scores: dict[str, list[float]] = {}
    last = {}
    for case in cases.volumes("held out", (96,) * 3, range(2, 7)):
        for name, method in _volume_methods(case).items():
            last[name] = _in_cpu_time(method)
            scores.setdefault(name, []).append(
                tv.metrics.weighted_dice(last[name].result, case.truth)
            )
    for name, dice in scores.items():
        yield Line(
            f"96³, {name}", last[name], "", f"Dice {np.mean(dice):.3f}, worst {min(dice):.3f}"
        )


def large_volume() -> Iterator[Line]:
    """In CPU time on one thread. The forest takes minutes."""
    (case,) = cases.volumes("held out", (256,) * 3, [6])
    methods = _volume_methods(case)
    ours = {name: _in_cpu_time(methods[name]) for name in ("automatic", "given")}
    forest = _in_cpu_time(methods["forest"])
    peer = f"scikit-image forest (Dice {tv.metrics.weighted_dice(forest.result, case.truth):.3f})"
    for name, measured in ours.items():
        dice = tv.metrics.weighted_dice(measured.result, case.truth)
        work = (
            f"256³, {name}, Dice {dice:.3f}, {1e6 * measured.megabytes / 256**3:.0f} bytes a voxel"
        )
        yield speedup(work, measured, peer, forest, 10)


if __name__ == "__main__":
    rows = (accuracy, paper, counting, volumes, large_volume, speed, scaling, cores)
    report({row.__name__: row for row in rows}, __doc__)
