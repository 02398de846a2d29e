"""DICOM beside plastimatch, rt-utils and highdicom: agreement on real files, and speed.

`speed` runs each side as a new process, from files to files, and gives its processor time.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pydicom

import topovote as tv
from bench.cases import Array, MissingData, data_folder
from bench.measure import Line, Measurement, measure_once, report

# The tests know how to make a scan and its contours.
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from dicom.making import Scan, circle, masks_in

SHAPE, STRUCTURES = (512, 512, 300), 30
TWINS = {
    "liver.dcm": "liver_seg.nrrd",
    "partial_overlaps.dcm": "partial_overlaps-?.nrrd",
    "sparse-labelmap-noppv.dcm": "sparse_labelmap_noppv_seg.nrrd",
    "sparse-labelmap-ppv5.dcm": "sparse_labelmap_ppv5_seg.nrrd",
    "23x38x3/seg/label.seg": "23x38x3/nrrd/label.nrrd",
    "24x38x3/seg/label.seg": "24x38x3/nrrd/label.nrrd",
}
# Each script is timed from `start` on, when the imports are done and the masks to write are made.
SCRIPT = """
import time
import highdicom, numpy as np, pydicom, rt_utils, topovote as tv
import topovote.io._formats.dicom
from pathlib import Path
from pydicom.uid import generate_uid as uid
{prepare}
start = time.process_time()
{work}
seconds = time.process_time() - start
print(seconds, Path('/proc/self/status').read_text().split('VmHWM:')[1].split()[0])
"""
_LABELS = "labels = np.load('labels.npy')"
_WRITE = "tv.io.write('ours.{}.dcm', labels.array, like=labels, overwrite=True)"
_LIKE = "labels = tv.io.read('labels.seg.nrrd', series='ct')"
WORK = {
    "read RTSTRUCT": (
        ("", "tv.io.read('rs/rs.dcm', series='ct')"),
        "rt-utils",
        (
            "",
            """
rs = rt_utils.RTStructBuilder.create_from('ct', 'rs/rs.dcm')
for name in rs.get_roi_names():
    rs.get_roi_mask_by_name(name)""",
        ),
    ),
    "write RTSTRUCT": (
        (_LIKE, _WRITE.format("rt")),
        "rt-utils",
        (
            _LABELS,
            """
rs = rt_utils.RTStructBuilder.create_new('ct')
for value in range(1, 1 + labels.max()):
    rs.add_roi(labels.transpose(1, 2, 0) == value)
rs.save('theirs.rt.dcm')""",
        ),
    ),
    "write SEG": (
        (_LIKE, _WRITE.format("seg")),
        "highdicom",
        (
            _LABELS,
            """
images = [pydicom.dcmread(path, stop_before_pixels=True) for path in Path('ct').iterdir()]
images.sort(key=lambda image: image.ImagePositionPatient[2])
code = highdicom.sr.CodedConcept('85756007', 'SCT', 'Tissue')
described = [
    highdicom.seg.SegmentDescription(n, str(n), code, code, 'MANUAL')
    for n in range(1, 1 + labels.max())
]
made = highdicom.seg.Segmentation(images, labels, 'BINARY', described, uid(), 1, uid(), 1, *'abcd')
made.save_as('theirs.seg.dcm')""",
        ),
    ),
    "read SEG": (
        ("", "tv.io.read('theirs.seg.dcm')"),
        "highdicom",
        ("", "highdicom.seg.segread('theirs.seg.dcm').get_volume(combine_segments=True)"),
    ),
}


@contextlib.contextmanager
def _scratch() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield


def _plastimatch(*arguments: object) -> None:
    if not shutil.which("plastimatch"):
        raise MissingData("needs plastimatch")
    command = ["plastimatch", "convert", "--xor-contours", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)


def twins() -> Iterator[Line]:
    folder = data_folder("dicom") / "dcmqi"
    for name, pattern in TWINS.items():
        ours = measure_once(partial(tv.io.read, folder / name))
        image, others = ours.result, list(map(tv.io.read, sorted(folder.glob(pattern))))
        layers = image.array if image.array.ndim == 4 else image.array[None]
        wrong = sum(
            np.count_nonzero(
                (layers[each.layer] == each.value)
                != np.any([other.array == each.value for other in others], axis=0)
            )
            for each in image.segments
        )
        met = not wrong and np.allclose(image.affine, others[0].affine, atol=1e-4)
        yield Line(name, ours, pattern, f"{wrong} voxels differ", "0", met)


def _complete_series(structures: Path, image: Path, folder: Path) -> None:
    """The data hold one slice of the CT. The others are its copies, where contours cite them."""
    folder.mkdir()
    dataset = pydicom.dcmread(image)
    for roi in pydicom.dcmread(structures).ROIContourSequence:
        for contour in roi.get("ContourSequence", ()):
            dataset.SOPInstanceUID = contour.ContourImageSequence[0].ReferencedSOPInstanceUID
            dataset.ImagePositionPatient[2] = contour.ContourData[2]
            dataset.save_as(folder / dataset.SOPInstanceUID, enforce_file_format=True)


def _dice(first: Array, second: Array) -> float:
    sizes = np.count_nonzero(first) + np.count_nonzero(second)
    return 2 * np.count_nonzero(first & second) / sizes if sizes else 1.0


def _agreement(name: str, path: Path, series: Path) -> Iterator[Line]:
    ours = measure_once(partial(tv.io.read, path, series=series))
    image, masks = ours.result, masks_in(path, series)
    tv.io.write(f"{name}.nrrd", np.zeros(image.array.shape[-3:], "u1"), like=tv.io.read(series))
    tv.io.write(f"{name}.rt.dcm", image.array, like=image)
    back = masks_in(f"{name}.rt.dcm", series)
    wrong = sum(np.count_nonzero(mask != back[roi]) for roi, mask in masks.items())
    yield Line(name, ours, "our RTSTRUCT of it", f"{wrong} voxels differ", "0", not wrong)
    for whose, source in (("it", path), ("our RTSTRUCT of it", Path(f"{name}.rt.dcm"))):
        out = Path(tempfile.mkdtemp(dir="."))
        alone = shutil.copy(source, tempfile.mkdtemp(dir="."))
        where = "--fixed", f"{name}.nrrd", "--output-prefix", out, "--prefix-format", "nrrd"
        _plastimatch("--input", alone, *where)
        # It writes no file for an empty structure.
        files = {each.stem.replace("_", " "): each for each in out.iterdir()}
        scores = [
            _dice(mask, tv.io.read(files[roi]).array > 0) if roi in files else 1.0 - mask.any()
            for roi, mask in masks.items()
        ]
        least = min(scores)
        figure = f"least Dice of {len(masks)}: {least:.4f}"
        yield Line(name, ours, f"plastimatch on {whose}", figure, ">= 0.99", least >= 0.99)


def contours() -> Iterator[Line]:
    folder = data_folder("dicom").absolute()
    with _scratch():
        structures = folder / "dicompyler/rtss.dcm"
        _complete_series(structures, folder / "dicompyler/ct.0.dcm", Path("ct"))
        yield from _agreement("dicompyler", structures, Path("ct"))
        yield from _agreement("rt_utils", folder / "rt_utils/rt.dcm", folder / "rt_utils")


def make_case() -> None:
    """A body on every slice, and in it ellipsoids that do not meet."""
    # rt-utils confuses the two spacings.
    Scan.spacing = 0.9, 0.9
    scan, rng = Scan(shape=SHAPE), np.random.default_rng(0)
    rois = {"body": [(k, circle(256.2, 255.7, 215)) for k in range(SHAPE[2])]}
    for index in range(STRUCTURES - 1):
        x, y = 106.3 + 60 * (index % 6), 136.1 + 60 * (index // 6)
        middle, reach = rng.integers(80, 220), rng.integers(10, 70)
        rois[f"organ {index}"] = [
            (middle + k, circle(x, y, 28 * np.sqrt(1 - (k / reach) ** 2)))
            for k in range(1 - reach, reach)
        ]
    image = tv.io.read(scan.rtstruct("rs/rs.dcm", rois), series="ct")
    # The peers write from one label map, in which the organs are holes in the body.
    labels = image.array.max(axis=0)
    np.save("labels.npy", labels.T)
    tv.io.write("labels.seg.nrrd", labels, like=tv.io.read("ct"))


def _in_a_process(prepare: str, work: str) -> Measurement:
    command = [sys.executable, "-c", SCRIPT.format(prepare=prepare, work=work)]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    seconds, kilobytes = map(float, done.stdout.splitlines()[-1].split())
    return Measurement(seconds, kilobytes / 1e3, None)


def _whole_process(run: Callable[[], object]) -> Measurement:
    start = sum(os.times()[2:4])
    run()
    return Measurement(sum(os.times()[2:4]) - start, float("nan"), None)


def _line(work: str, ours: Measurement, name: str, theirs: Measurement) -> Line:
    return Line(work, ours, f"{name}: {theirs}", f"{theirs.seconds / ours.seconds:.1f}x")


def speed() -> Iterator[Line]:
    with _scratch():
        make_case()
        for work, (own, name, other) in WORK.items():
            theirs = _in_a_process(*other)
            yield _line(work, _in_a_process(*own), name, theirs)
        convert = "import topovote as tv; a = tv.io.read('rs/rs.dcm', series='ct'); "
        convert += "tv.io.write('ours.seg.nrrd', a.array, like=a)"
        ours = _whole_process(partial(subprocess.run, [sys.executable, "-c", convert], check=True))
        options = "--input", "rs/rs.dcm", "--referenced-ct", "ct", "--output-ss-img", "theirs.nrrd"
        theirs = _whole_process(partial(_plastimatch, *options))
        yield _line("RTSTRUCT to NRRD, whole process", ours, "plastimatch", theirs)


if __name__ == "__main__":
    report({row.__name__: row for row in (twins, contours, speed)}, __doc__)
