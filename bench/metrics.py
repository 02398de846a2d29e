"""The metrics beside other libraries, for equality and for time; and how often intervals cover.

The rows `surfaces`, `objects` and `equality` need MONAI and panoptica.
"""

import importlib
import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import topovote as tv
from bench import cases
from bench.cases import Array, MissingData
from bench.measure import Line, Measurement, measure_once, report, side_by_side, speedup
from topovote import metrics
from topovote.metrics._intervals import bootstrap_rows

SURFACES = ["surface_dice", "assd", "hd95"]
OBJECTS = ["object_f1", "panoptic_quality"]
ORGANS = [1, 2, 3, 4]
TOLERANCE = 2.0
STUDIES = 4000


def pairs(folder: str, member: str, truth: str = "truth") -> Iterator[tuple[Array, Array, Any]]:
    """Each case's mask, truth and spacing, as the files hold them."""
    root = cases.data_folder(folder)
    for path in sorted((root / truth).iterdir()):
        found, true = tv.io.read(root / member / path.name), tv.io.read(path)
        yield np.array(found.array), np.array(true.array), true.spacing


def peer(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise MissingData(f"{name} is not installed") from None


def one_hot(mask: Array, labels: list[int]) -> Any:
    return peer("torch").from_numpy(np.stack([mask == label for label in labels])[None])


def monai_surfaces(mask: Any, truth: Any, spacing: Any) -> Array:
    monai, options = peer("monai.metrics"), {"include_background": True, "spacing": spacing}
    scores = [
        monai.compute_surface_dice(mask, truth, [TOLERANCE] * mask.shape[1], **options),
        monai.compute_average_surface_distance(mask, truth, symmetric=True, **options),
        monai.compute_hausdorff_distance(mask, truth, percentile=95, **options),
    ]
    return np.concatenate(scores)


def our_surfaces(mask: Array, truth: Array, spacing: Any) -> Array:
    options = {"spacing": spacing, "tolerance": TOLERANCE, "labels": ORGANS, "per_label": True}
    found = metrics.scores(mask, truth, SURFACES, **options)
    return np.array([list(found[name].values()) for name in SURFACES])


def panoptica_evaluator(of_components: bool = False, many_to_one: bool = False) -> Any:
    """It is asked only for what we work out. It would match at exactly 0.5, and we only above."""
    panoptica, measures = peer("panoptica"), peer("panoptica.metrics").Metric
    inputs, least = panoptica.InputType, 1e-9 if many_to_one else 0.5 + 1e-9
    components = panoptica.ConnectedComponentsInstanceApproximator(panoptica.CCABackend.cc3d)
    return panoptica.Panoptica_Evaluator(
        inputs.SEMANTIC if of_components else inputs.UNMATCHED_INSTANCE,
        components if of_components else None,
        panoptica.NaiveThresholdMatching(measures.IOU, least, allow_many_to_one=many_to_one),
        instance_metrics=[measures.DSC if many_to_one else measures.IOU],
        global_metrics=[],
    )


def panoptica_objects(evaluator: Any, mask: Array, truth: Array) -> list[float]:
    result = evaluator.evaluate(mask, truth, result_all=False, verbose=False)["ungrouped"]
    return [result.rq, result.pq if result.tp else 0]


def panoptica_lesions(evaluator: Any, mask: Array, truth: Array) -> float:
    result = evaluator.evaluate(mask, truth, result_all=False, verbose=False)["ungrouped"]
    return result.sq_dsc * result.tp / (result.tp + result.fp + result.fn) if result.tp else 0


def our_objects(mask: Array, truth: Array, kind: Any) -> list[float]:
    return list(metrics.scores(mask, truth, OBJECTS, kind=kind).values())


def gap(ours: Any, theirs: Any) -> float:
    """The greatest difference, as a share of the score where that is above 1."""
    return float(np.max(np.abs(np.subtract(ours, theirs)) / np.maximum(np.abs(theirs), 1)))


def _compared(work: str, ours: Measurement, name: str, theirs: Measurement) -> Line:
    line, apart = speedup(work, ours, name, theirs, 10), gap(ours.result, theirs.result)
    line.figure, line.met = f"{line.figure}, equal to {apart:.0e}", line.met and apart < 1e-5
    return line


def surfaces() -> Iterator[Line]:
    """MONAI gets its one-hot tensors ready made."""
    totals = [Measurement(0, 0, []), Measurement(0, 0, [])]
    for mask, truth, spacing in pairs("segthor", "unet"):
        tensors = one_hot(mask, ORGANS), one_hot(truth, ORGANS)
        peer("monai.metrics")
        calls = (
            partial(our_surfaces, mask, truth, spacing),
            partial(monai_surfaces, *tensors, spacing),
        )
        for total, own in zip(totals, map(measure_once, calls), strict=True):
            total.seconds += own.seconds
            total.megabytes = max(total.megabytes, own.megabytes)
            total.result.append(own.result)
    yield _compared("surface Dice, ASSD and HD95: 18 SegTHOR cases", totals[0], "MONAI", totals[1])


def objects() -> Iterator[Line]:
    nuclei = [(mask, truth) for mask, truth, _ in pairs("nuclei", "neoanarika")]
    foregrounds = [((mask > 0).view("u1"), (truth > 0).view("u1")) for mask, truth in nuclei]

    def compare(title: str, masks: list[tuple[Array, Array]], kind: str) -> Line:
        evaluator = panoptica_evaluator(kind == "binary")
        ours, theirs = side_by_side(
            lambda: [our_objects(*pair, kind) for pair in masks],
            lambda: [panoptica_objects(evaluator, *pair) for pair in masks],
        )
        return _compared(f"object F1 and panoptic quality: {title}", ours, "panoptica", theirs)

    yield compare("65 images of nuclei", nuclei, "instances")
    yield compare("their foregrounds' components", foregrounds, "binary")


def _agreement(work: str, name: str, ours: Any, theirs: Any, masks: list[Any]) -> Line:
    found = measure_once(lambda: [ours(*pair) for pair in masks])
    apart = gap(found.result, [theirs(*pair) for pair in masks])
    return Line(work, found, name, f"equal to {apart:.0e}", "1e-05", apart < 1e-5)


def equality() -> Iterator[Line]:
    monai, torch, sklearn = peer("monai.metrics"), peer("torch"), peer("sklearn.metrics")
    chests = [pair[:2] for pair in itertools.islice(pairs("segthor", "loss"), 3)]
    for name in ("precision", "recall"):

        def theirs(mask: Array, truth: Array, name: str = name) -> float:
            score = getattr(sklearn, f"{name}_score")
            return float(score(truth.ravel(), mask.ravel(), labels=ORGANS, average="macro"))

        yield _agreement(f"{name}: SegTHOR", "scikit-learn", getattr(metrics, name), theirs, chests)

    def volume(*pair: Array) -> float:
        tensors = (one_hot(each, ORGANS).double() for each in pair)
        return float(monai.compute_absolute_volume_difference(*tensors).mean())

    def relative_volume(mask: Array, truth: Array) -> float:
        difference = peer("panoptica.metrics").Metric.RVD
        return float(np.mean([abs(difference(truth == k, mask == k)) for k in ORGANS]))

    yield _agreement("volume_error: SegTHOR", "MONAI", metrics.volume_error, volume, chests)
    ours = metrics.relative_volume_error
    yield _agreement("relative_volume_error: SegTHOR", "panoptica", ours, relative_volume, chests)

    maps, truths = cases.drive("drive_unets")
    vessels = [(own[0] / np.float32(255), true) for own, true in zip(maps, truths, strict=True)]

    def brier(shares: Array, truth: Array) -> float:
        return float(sklearn.brier_score_loss(truth.ravel(), shares.ravel()))

    def calibration(*pair: Array) -> float:
        tensors = (torch.from_numpy(each)[None, None].float() for each in pair)
        return float(monai.CalibrationErrorMetric(include_background=True)(*tensors).mean())

    yield _agreement("brier_score: DRIVE", "scikit-learn", metrics.brier_score, brier, vessels)
    ours = metrics.calibration_error
    yield _agreement("calibration_error: DRIVE", "MONAI", ours, calibration, vessels)

    nuclei = [pair[:2] for pair in pairs("nuclei", "neoanarika")]
    ours = partial(metrics.lesion_dice, kind="instances")
    lesions = partial(panoptica_lesions, panoptica_evaluator(many_to_one=True))
    yield _agreement("lesion_dice: nuclei", "panoptica", ours, lesions, nuclei)
    prostates = [
        ((mask > 0).view("u1"), (truth > 0).view("u1"))
        for mask, truth, _ in pairs("picai/lesions", "ai", "expert_resampled")
        if truth.any()
    ]
    lesions = partial(panoptica_lesions, panoptica_evaluator(True, True))
    yield _agreement("lesion_dice: PI-CAI", "panoptica", metrics.lesion_dice, lesions, prostates)


def _populations() -> Iterator[tuple[str, Any, tuple[float, float]]]:
    """Real scores, which stand for all the cases that a study could have drawn."""
    share, anything = (0, 1), (-np.inf, np.inf)
    chests = list(pairs("segthor", "unet"))
    yield "SegTHOR, Dice", [metrics.dice(mask, truth) for mask, truth, _ in chests], share
    yield "SegTHOR, HD95", [metrics.hd95(m, t, spacing=s) for m, t, s in chests], (0, np.inf)
    for name, folder, members in (
        ("nuclei, object F1", "nuclei", ("neoanarika", "swkpku")),
        ("DIBCO, Dice", "dibco", ("otsu", "sauvola")),
        ("COCO crowd, Dice", "coco_crowd", ("worker01", "worker02")),
    ):
        score = metrics.object_f1 if folder == "nuclei" else partial(metrics.dice, kind="binary")
        one, other = ([score(m, t) for m, t, _ in pairs(folder, member)] for member in members)
        yield name, one, share
        yield f"{name}, difference of two members", np.subtract(one, other), anything
    maps, truths = cases.salt()
    one, other = (list(map(metrics.dice, maps[:, k] > 127, truths != 0)) for k in (0, 1))
    yield "salt, Dice", one, share
    yield "salt, Dice, difference of two members", np.subtract(one, other), anything
    prostates = pairs("picai/lesions", "ai", "expert_resampled")
    yield "PI-CAI lesions, Dice", [metrics.dice(m > 0, t > 0) for m, t, _ in prostates], share


def coverage() -> Iterator[Line]:
    rng = np.random.default_rng(0)
    for name, scores, bounds in _populations():
        for count in (10, 40):
            studies, mean = rng.choice(scores, (STUDIES, count)), np.mean(scores)
            found = measure_once(partial(_intervals, studies, bounds))
            _, low, high = found.result
            covered = 100 * np.mean((low <= mean) & (mean <= high))
            work, met = f"{name}: {count} cases", bool(85 <= covered <= 95)
            yield Line(work, found, "", f"covers {covered:.1f}%", "85 to 95%", met)


def _intervals(studies: Array, bounds: tuple[float, float]) -> Array:
    batches = np.split(studies, STUDIES // 100)
    return np.transpose([row for each in batches for row in bootstrap_rows(each, bounds=bounds)])


def organs() -> list[Array]:
    """Two 256³ label maps, each of 100 nearest-seed cells, with the seeds a little apart."""
    from scipy.spatial import KDTree

    rng, grid = np.random.default_rng(0), np.indices((128,) * 3).reshape(3, -1).T
    seeds = rng.uniform(24, 104, (100, 3))
    maps = []
    for _ in range(2):
        reach, cell = KDTree(seeds + rng.normal(0, 0.5, seeds.shape)).query(grid)
        coarse = ((cell + 1) * (reach < 14)).astype(np.uint8).reshape((128,) * 3)
        maps.append(coarse.repeat(2, 0).repeat(2, 1).repeat(2, 2))
    return maps


DATA = {
    "vessels, 2048²": lambda: cases.vessels()[:2].view(np.uint8),
    "glioma, 240² x 155, 3 labels": lambda: [each.astype("u1").T for each in cases.brats()[:2]],
    "256³, 100 labels": organs,
}


def times() -> Iterator[Line]:
    """Each of our times covers all labels."""
    sitk = peer("SimpleITK")
    for title, load in DATA.items():
        pair = load()
        images = [sitk.GetImageFromArray(each) for each in pair]
        ones = [image == 1 for image in images]
        peers = {
            "dice": ("overlap", partial(sitk.LabelOverlapMeasuresImageFilter().Execute, *images)),
            "hausdorff": (
                "of one label",
                partial(sitk.HausdorffDistanceImageFilter().Execute, *ones),
            ),
        }
        for name in ("dice", "hausdorff", "hd95", "cl_dice", "component_error", "lesion_dice"):
            work, ours = f"{name}: {title}", partial(getattr(metrics, name), *pair)
            if name in peers:
                own, theirs = side_by_side(ours, peers[name][1], seconds=0.3)
                yield speedup(work, own, f"SimpleITK {peers[name][0]}", theirs)
            else:
                yield Line(work, side_by_side(ours, seconds=0.3)[0], "", "")


if __name__ == "__main__":
    rows = (times, surfaces, objects, equality, coverage)
    report({row.__name__: row for row in rows}, __doc__)
