"""Runs the installed `topovote fuse` on PNG and NIfTI files, and compares it with the reference.

The files are the examples, and real ones too if $TOPOVOTE_DATA names the data folder.
"""

import os
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import nibabel
import numpy as np
from PIL import Image

import topovote as tv

COMMAND = Path(sysconfig.get_path("scripts"), "topovote")


def read(path):
    if path.suffix == ".png":
        return np.asarray(Image.open(path).convert("L")) > 127
    return np.rint(nibabel.load(path).get_fdata()).astype(np.uint8)


def check(files, fused):
    subprocess.run([COMMAND, "fuse", *files, "--method", "topological", "-o", fused], check=True)
    expected = tv.reference.topological_vote([read(file) for file in files])
    assert expected.any()
    np.testing.assert_array_equal(read(fused), expected)


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    pictures = sorted(Path(__file__).parents[1].glob("examples/masks/*.png"))
    volumes = [folder / f"{picture.stem}.nii.gz" for picture in pictures]
    for picture, volume in zip(pictures, volumes, strict=True):
        labels = read(picture)[..., None] * np.arange(4, dtype=np.uint8)
        nibabel.save(nibabel.Nifti1Image(labels, np.diag([1, 1, 2.5, 1])), volume)
    check(pictures, folder / "example.png")
    check(volumes, folder / "example.nii.gz")
    if data := os.environ.get("TOPOVOTE_DATA"):
        check(sorted(Path(data).glob("cfos/expert_*/0001_cFOS.png")), folder / "cells.png")
        check(sorted(Path(data).glob("brats/six_algorithms/*.nii.gz")), folder / "glioma.nii.gz")
print("The fused files match the reference:", tv.__file__, tv.build_info())
