"""`topovote fuse` from files to files, beside a SimpleITK script. Each run is a new process."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import topovote as tv
from bench.cases import data_folder
from bench.measure import Line, report, side_by_side, speedup

CASES = 50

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


def _python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def _compare(work: str, members: list[Path], scratch: str, target: float | None) -> Line:
    cores = tv.build_info()["threads"]
    options = ["-o", Path(scratch, "ours"), "--radius", 3, "--overwrite", "--quiet"]
    ours, theirs = side_by_side(
        lambda: _python("-m", "topovote", "fuse", *members, *options),
        lambda: _python("-c", SIMPLEITK, cores, Path(scratch, "theirs"), *members),
    )
    ours.megabytes = theirs.megabytes = float("nan")  # spent in other processes
    return speedup(work, ours, "SimpleITK LabelVoting", theirs, target)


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
        yield _compare(f"{CASES} brats cases x 5, hybrid, radius 3", members, scratch, 3)


def lidc() -> Iterator[Line]:
    with tempfile.TemporaryDirectory() as scratch:
        members = sorted(data_folder("lidc").iterdir())
        work = f"{len(os.listdir(members[0]))} small lidc cases x 4, hybrid, radius 3"
        yield _compare(work, members, scratch, None)


def start() -> Iterator[Line]:
    ours, bare = side_by_side(
        lambda: _python("-m", "topovote", "--help"), lambda: _python("-c", "import numpy")
    )
    ours.megabytes = bare.megabytes = float("nan")
    figure = f"{ours.seconds:.2f} s"
    yield Line(
        "topovote --help", ours, f"import numpy: {bare}", figure, "<= 0.3 s", ours.seconds <= 0.3
    )


if __name__ == "__main__":
    report({row.__name__: row for row in (brats, lidc, start)}, __doc__)
