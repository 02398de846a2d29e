"""STAPLE beside SimpleITK's, and STAPLE and SIMPLE on hard inputs: python -m bench.staple"""

from collections.abc import Iterator

import numpy as np
import SimpleITK as sitk
from PIL import Image

import topovote as tv
from bench import cases
from bench.cases import Array
from bench.measure import Line, measure_once, report, side_by_side, speedup


def _images(masks: Array | list[Array]) -> list[sitk.Image]:
    return [sitk.GetImageFromArray(mask.astype(np.uint8)) for mask in masks]


def _differences(masks: Array, peer: sitk.STAPLEImageFilter, posterior: sitk.Image) -> Array:
    """1 - Jaccard of the two masks, and the largest difference of a rate."""
    ours, theirs = tv.staple(masks), sitk.GetArrayFromImage(posterior) >= 0.5
    rates = tv.staple_rates(masks)
    gaps = [rates.sensitivity - peer.GetSensitivity(), rates.specificity - peer.GetSpecificity()]
    return np.array([1 - tv.metrics.jaccard(ours, theirs), np.abs(gaps).max()])


def _matches(work: str, line: Line, differences: Array) -> Iterator[Line]:
    jaccard, rates = 1 - float(differences[0]), float(differences[1])
    yield Line(work, line.ours, "its mask", f"Jaccard {jaccard:.6f}", ">= 0.999", jaccard >= 0.999)
    yield Line(work, line.ours, "its rates", f"within {rates:.0e}", "<= 1e-3", rates <= 1e-3)


def vessels() -> Iterator[Line]:
    masks, peer = cases.vessels(), sitk.STAPLEImageFilter()
    images = _images(masks)
    ours, theirs = side_by_side(lambda: tv.staple(masks), lambda: peer.Execute(images))
    yield (line := speedup("vessels, 15 x 2048²", ours, "SimpleITK", theirs, 100))
    yield from _matches("vessels", line, _differences(masks, peer, theirs.result))


def cfos() -> Iterator[Line]:
    """Every sixth image, as SimpleITK takes seconds for each."""
    experts = sorted(cases.data_folder("cfos").glob("expert_*"))
    worst, lines = np.zeros(2), []
    for name in sorted(file.name for file in experts[0].iterdir())[::6]:
        masks = np.array([Image.open(expert / name).convert("L") for expert in experts]) > 127
        peer, images = sitk.STAPLEImageFilter(), _images(masks)
        (ours,) = side_by_side(lambda masks=masks: tv.staple(masks), seconds=0.05)
        theirs = measure_once(lambda peer=peer, images=images: peer.Execute(images))
        lines.append(speedup("cfos, 5 x 1024², first image", ours, "SimpleITK", theirs))
        worst = np.maximum(worst, _differences(masks, peer, theirs.result))
    yield lines[0]
    yield from _matches("cfos, worst image", lines[0], worst)


def brats() -> Iterator[Line]:
    for name in ("six_algorithms", "five_algorithms"):
        yield from _label_maps(name)


def _label_maps(name: str) -> Iterator[Line]:
    masks, undecided = cases.brats(name), 255
    images = _images([mask.T for mask in masks])
    ours, theirs = side_by_side(
        lambda: tv.staple(masks), lambda: sitk.MultiLabelSTAPLE(images, undecided)
    )
    yield speedup(f"brats {name}, 240 x 240 x 155", ours, "SimpleITK", theirs, 100)
    labels = sitk.GetArrayFromImage(theirs.result).T
    wrong = np.count_nonzero((labels != ours.result) & (labels != undecided))
    yield Line(name, ours, "its decided voxels", f"{wrong} differ", "0", wrong == 0)


def hard_inputs() -> Iterator[Line]:
    inputs = {
        "100 members, 1024²": lambda: cases.blobs(100, (1024, 1024)),
        "5 members, 100 labels, 128³": lambda: cases.blobs(5, (128,) * 3, labels=100),
        "noise, 15 x 2048²": lambda: cases.noise(15, (2048, 2048)),
        "noise, 100 x 512²": lambda: cases.noise(100, (512, 512)),
        "noise, 100 labels, 10 x 512²": lambda: cases.noise(10, (512, 512), labels=100),
    }
    for work, make in inputs.items():
        masks = make()
        kind = "binary" if masks.dtype == bool else "labels"
        for vote in (tv.staple, tv.simple):
            ours = measure_once(lambda vote=vote, masks=masks, kind=kind: vote(masks, kind=kind))
            yield Line(f"{vote.__name__}: {work}", ours, "", "")


if __name__ == "__main__":
    report({row.__name__: row for row in (vessels, cfos, brats, hard_inputs)}, __doc__)
