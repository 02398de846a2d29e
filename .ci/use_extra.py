"""Does the main job of the extra that the argument names, with the installed `topovote`."""

import contextlib
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np

import topovote as tv

COMMAND = Path(sysconfig.get_path("scripts"), "topovote")
MASKS = np.random.default_rng(0).random((3, 40, 30, 20)) < 0.5
MAJORITY = MASKS.sum(axis=0) >= 2


def fuse(suffix, *flags):
    members = [f"{k}{suffix}" for k in range(len(MASKS))]
    subprocess.run(
        [COMMAND, "fuse", *members, "-m", "arithmetic", "-o", f"out{suffix}", *flags], check=True
    )


def through_files(suffix):
    for k, mask in enumerate(MASKS):
        tv.io.write(f"{k}{suffix}", mask.astype(np.uint8))
    # A limit below the size of one member has a zarr store streamed.
    fuse(suffix, *(["--max-size", "1k"] if suffix == ".zarr" else []))
    np.testing.assert_array_equal(tv.io.read(f"out{suffix}").array, MAJORITY)


def dicom():
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
    from dicom.making import Scan, box, masks_in, outline

    scan = Scan()
    for k in range(len(MASKS)):
        scan.rtstruct(f"{k}.dcm", {"organ": outline((3 + k, 12), (2, 9), (1, 4))})
    fuse(".dcm", "--image", "ct")
    np.testing.assert_equal(masks_in("out.dcm", "ct"), {"organ": box((4, 12), (2, 9), (1, 4))})


JOBS = {
    "mha": lambda: through_files(".mha"),
    "dask": lambda: through_files(".zarr"),
    "dicom": dicom,
}

with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    JOBS[sys.argv[1]]()
print(f"The extra {sys.argv[1]} works:", tv.__file__)
