"""Reads and writes each format, beside the library that people use for it.

DICOM, whose files need a series, is in `bench.dicom`.
"""

import itertools
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import SimpleITK
import tifffile
import zarr

import topovote as tv
from bench.cases import Array
from bench.matrix.inputs import Input
from bench.measure import Line, report, side_by_side, speedup

Peer = tuple[str, Callable[[str], object], Callable[[str, Array], object]]

_ITK: Peer = (
    "SimpleITK",
    SimpleITK.ReadImage,
    lambda path, mask: SimpleITK.WriteImage(SimpleITK.GetImageFromArray(mask.T), path, True),
)
PEERS: dict[str, Peer] = {
    "png": ("OpenCV", partial(cv2.imread, flags=cv2.IMREAD_UNCHANGED), cv2.imwrite),
    "tif": ("tifffile", tifffile.imread, partial(tifffile.imwrite, compression="zlib")),
    "npz": ("NumPy", lambda path: np.load(path)["arr_0"], np.savez_compressed),
    "zarr": ("zarr", zarr.load, lambda path, mask: zarr.save_array(path, mask, mode="w")),
    "nii.gz": _ITK,
    "nrrd": _ITK,
    "mha": _ITK,
}


def lines(suffix: str) -> Iterator[Line]:
    """Both read the file that the peer has written. Only we sync what we write to the disk."""
    name, read, write = PEERS[suffix]
    for size, pattern in itertools.product(("small", "large"), ("blobs", "noise")):
        mask = Input(pattern, "100 labels", 2 if suffix == "png" else 3, 3, size).make()[0]
        mask = mask.T if PEERS[suffix] is _ITK else mask
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = (str(Path(folder, f"{who}.{suffix}")) for who in ("ours", "theirs"))
            calls = {
                "write": (
                    partial(tv.io.write, ours, mask, overwrite=True),
                    partial(write, theirs, mask),
                ),
                "read": (partial(tv.io.read, theirs), partial(read, theirs)),
            }
            for step, pair in calls.items():
                own, other = side_by_side(*pair, seconds=0.15)
                yield speedup(f"{step} .{suffix}, {size} {pattern}", own, name, other)


if __name__ == "__main__":
    report({suffix: partial(lines, suffix) for suffix in PEERS}, __doc__)
