"""The time of each metric, beside SimpleITK's where it has the same one."""

from functools import partial

import numpy as np
import SimpleITK as sitk

from bench import cases
from bench.cases import Array
from bench.measure import side_by_side
from topovote import metrics

NAMES = ("dice", "hausdorff", "hd95", "cl_dice", "component_error")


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


def main() -> None:
    peers = ("SimpleITK overlap", "SimpleITK Hausdorff, one label")
    print(f"| ms | {' | '.join(NAMES + peers)} |\n{'|---' * (len(NAMES) + 3)}|")
    for name, load in DATA.items():
        try:
            pair = load()
        except cases.MissingData as reason:
            print(f"| {name} | skipped: {reason} |")
            continue
        images = [sitk.GetImageFromArray(each) for each in pair]
        runs = [partial(getattr(metrics, metric), *pair) for metric in NAMES]
        runs.append(partial(sitk.LabelOverlapMeasuresImageFilter().Execute, *images))
        runs.append(partial(sitk.HausdorffDistanceImageFilter().Execute, *(i == 1 for i in images)))
        cells = [f"{1e3 * each.seconds:.1f}" for each in side_by_side(*runs)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
