"""`topovote fuse` from files to files, beside scripts. Each run is a new process."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import topovote as tv
from bench.cases import blobs, data_folder
from bench.measure import Line, Measurement, report, side_by_side, speedup

CASES = 50
_BYTECODE = tempfile.TemporaryDirectory()

# One case per core, which is faster than ITK's own threads: its gzip is serial.
SIMPLEITK = """
import os, sys
from concurrent.futures import ThreadPoolExecutor
import SimpleITK as sitk

cores, out, *members = sys.argv[1:]
sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
os.makedirs(out, exist_ok=True)

def fuse(name):
    masks = [sitk.ReadImage(os.path.join(member, name)) for member in members]
    sitk.WriteImage(sitk.LabelVoting(masks, 0), os.path.join(out, name))

with ThreadPoolExecutor(int(cores)) as pool:
    list(pool.map(fuse, os.listdir(members[0])))
"""


# The steps of nnUNetv2_ensemble, without its imports.
NNUNET = """
import os, sys
from concurrent.futures import ThreadPoolExecutor
import numpy as np, SimpleITK as sitk

cores, out, *members = sys.argv[1:]
os.makedirs(out, exist_ok=True)

def fuse(name):
    mean = np.load(os.path.join(members[0], name))["probabilities"]
    for member in members[1:]:
        mean += np.load(os.path.join(member, name))["probabilities"]
    mean /= len(members)
    labels = sitk.GetImageFromArray(mean.argmax(0).astype(np.uint8))
    sitk.WriteImage(labels, os.path.join(out, name[:-4] + ".nii.gz"))

with ThreadPoolExecutor(int(cores)) as pool:
    list(pool.map(fuse, [name for name in os.listdir(members[0]) if name.endswith(".npz")]))
"""

# A majority, or the mean of probabilities, which OpenCV reads and writes fastest.
OPENCV = """
import os, sys
from concurrent.futures import ThreadPoolExecutor
import cv2, numpy as np

cores, out, *members = sys.argv[1:]
os.makedirs(out, exist_ok=True)

def fuse(name):
    masks = [cv2.imread(os.path.join(member, name), cv2.IMREAD_GRAYSCALE) for member in members]
    cv2.imwrite(os.path.join(out, name), (np.mean(masks, axis=0) >= 127.5) * np.uint8(255))

with ThreadPoolExecutor(int(cores)) as pool:
    list(pool.map(fuse, os.listdir(members[0])))
"""

# A majority for each organ's file.
ORGANS = """
import os, sys
from concurrent.futures import ThreadPoolExecutor
import numpy as np, SimpleITK as sitk

cores, out, *members = sys.argv[1:]
sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
os.makedirs(out, exist_ok=True)

def fuse(name):
    masks = [sitk.ReadImage(os.path.join(member, "case", name)) for member in members]
    votes = sum(sitk.GetArrayViewFromImage(mask) for mask in masks)
    fused = sitk.GetImageFromArray((votes > len(masks) // 2).view(np.uint8))
    fused.CopyInformation(masks[0])
    sitk.WriteImage(fused, os.path.join(out, name))

with ThreadPoolExecutor(int(cores)) as pool:
    list(pool.map(fuse, os.listdir(os.path.join(members[0], "case"))))
"""

# A child's peak memory starts at its parent's, so a small process stands between.
_WITH_PEAK = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def _python(*arguments: object) -> bytes:
    """Runs with cached bytecode, as an installed package does."""
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": _BYTECODE.name}
    return subprocess.check_output([sys.executable, *map(str, arguments)], env=env)


def _processes(*commands: list[object]) -> list[Measurement]:
    peaks = [int(_python("-c", _WITH_PEAK, *command)) for command in commands]
    measurements = side_by_side(*(partial(_python, *command) for command in commands), seconds=2)
    for measurement, peak in zip(measurements, peaks, strict=True):
        measurement.megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    return measurements


def _compare(
    work: str, members: list[Path], options: str, peer: tuple[str, str], target: float | None = None
) -> Line:
    name, script = peer
    with tempfile.TemporaryDirectory() as out:
        fuse = ["-m", "topovote", "fuse", *members, "-o", Path(out, "ours"), "--overwrite", "-q"]
        ours, theirs = _processes(
            [*fuse, *options.split()],
            ["-c", script, tv.build_info()["threads"], Path(out, "theirs"), *members],
        )
    return speedup(f"{work}, `{options}`", ours, name, theirs, target)


def brats() -> Iterator[Line]:
    """The five segmentations of one glioma, moved to another place in each case."""
    import nibabel

    shifts = np.random.default_rng(0).integers(-15, 16, (CASES, 3))
    with tempfile.TemporaryDirectory() as scratch:
        members = []
        for path in sorted(data_folder("brats/five_algorithms").glob("*.nii.gz")):
            members.append(Path(scratch, path.name.removesuffix(".nii.gz")))
            members[-1].mkdir()
            image = nibabel.load(path)
            voxels = np.asanyarray(image.dataobj)
            for index, shift in enumerate(shifts):
                moved = nibabel.Nifti1Image(np.roll(voxels, shift, (0, 1, 2)), None, image.header)
                moved.to_filename(members[-1] / f"case{index:02}.nii.gz")
        work = f"{CASES} brats cases x 5"
        yield _compare(work, members, "--radius 3", ("SimpleITK", SIMPLEITK), 3)


def lidc() -> Iterator[Line]:
    members = sorted(data_folder("lidc").iterdir())
    work = f"{len(os.listdir(members[0]))} small lidc cases x 4"
    yield _compare(work, members, "--radius 3", ("SimpleITK", SIMPLEITK))


def pictures() -> Iterator[Line]:
    for name, pattern in (("drive_unets", "fold*"), ("cfos", "expert*")):
        members = sorted(data_folder(name).glob(pattern))
        work = f"{len(os.listdir(members[0]))} {name} PNGs x {len(members)}"
        yield _compare(work, members, "--radius 10", ("OpenCV mean", OPENCV))


def large() -> Iterator[Line]:
    """One case of five generated masks."""
    with tempfile.TemporaryDirectory() as scratch:
        masks = [mask.repeat(4, 0).repeat(4, 1) for mask in blobs(5, (2048, 2048))]
        for suffix in ("png", "tif"):
            members = [Path(scratch, suffix, str(index)) for index in range(len(masks))]
            for member, mask in zip(members, masks, strict=True):
                tv.io.write(member / f"case.{suffix}", (mask > 0) * np.uint8(255))
            work = f"one 8192 x 8192 {suffix.upper()} x 5"
            yield _compare(work, members, "--radius 10", ("OpenCV mean", OPENCV))


def nnunet() -> Iterator[Line]:
    """Generated predictions: 24 balls in 64 x 128 x 128 voxels, as softmax probabilities."""
    import nibabel

    rng = np.random.default_rng(0)
    z, y, x = (axis.astype(np.float32) for axis in np.ogrid[:64, :128, :128])
    centres = rng.uniform(10, (54, 118, 118), (24, 3))
    dataset = {"labels": {"background": 0} | {str(c): c for c in range(1, 25)}}
    with tempfile.TemporaryDirectory() as scratch:
        members = [Path(scratch, name) for name in "abc"]
        for member in members:
            member.mkdir()
            (member / "dataset.json").write_text(json.dumps(dataset | {"file_ending": ".nii.gz"}))
            (member / "plans.json").write_text('{"image_reader_writer": "SimpleITKIO"}')
            moved = (centres + rng.normal(size=centres.shape)).tolist()
            odds = [
                np.exp(9 - np.sqrt((z - a) ** 2 + (y - b) ** 2 + (x - c) ** 2).clip(0, 40))
                for a, b, c in moved
            ]
            probabilities = np.stack([np.ones_like(odds[0]), *odds])
            probabilities /= probabilities.sum(axis=0)
            np.savez_compressed(member / "0.npz", probabilities=probabilities)
            labels = probabilities.argmax(axis=0).astype(np.uint8).T
            nibabel.Nifti1Image(labels, np.eye(4)).to_filename(member / "0.nii.gz")
            for index, suffix in itertools.product(range(1, 6), (".npz", ".nii.gz")):
                os.link(member / f"0{suffix}", member / f"{index}{suffix}")
        for options in ("--method arithmetic", "--radius 3"):
            yield _compare(
                "6 nnU-Net cases x 3, 25 classes", members, options, ("NumPy mean", NNUNET)
            )


def write_organs(scratch: Path) -> list[Path]:
    """For 3 members, 117 files of 512 x 512 x 300 with a ball each. Some of the balls overlap."""
    rng, members = np.random.default_rng(0), [scratch / name for name in "abc"]
    like = tv.io.Image(np.empty((512, 512, 300), bool), axes="xyz", affine=np.diag([1, 1, 2, 1]))
    for organ in range(117):
        radius = int(rng.integers(8, 45))
        corner = rng.integers(0, np.subtract(like.array.shape, 2 * radius + 4))
        ball = sum(axis**2 for axis in np.ogrid[(slice(-radius, radius),) * 3]) < radius**2
        for member in members:
            mask = np.zeros(like.array.shape, np.uint8, "F")
            mask[tuple(slice(n, n + 2 * radius) for n in corner + rng.integers(0, 4, 3))] = ball
            tv.io.write(member / "case" / f"organ{organ}.nii.gz", mask, like=like)
    return members


def organs() -> Iterator[Line]:
    with tempfile.TemporaryDirectory() as scratch:
        work, members = "117 organ files of 512 x 512 x 300, x 3", write_organs(Path(scratch))
        line = _compare(work, members, "--method consensus", ("SimpleITK", ORGANS))
        line.target, line.met = "<= 1000 MB", line.ours.megabytes <= 1000
        yield line


def start() -> Iterator[Line]:
    ours, bare = _processes(["-m", "topovote", "--help"], ["-c", "import numpy"])
    figure, met = f"{ours.seconds:.2f} s", ours.seconds <= 0.3
    yield Line("`topovote --help`", ours, f"import numpy: {bare}", figure, "<= 0.3 s", met)


if __name__ == "__main__":
    rows = (brats, lidc, pictures, large, nnunet, organs, start)
    report({row.__name__: row for row in rows}, __doc__)
