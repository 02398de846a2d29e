"""Every way in which members reach a vote. Each gives the arithmetic vote's mask, or raises."""

from pathlib import Path

import dask.array as da
import numpy as np
import zarr

import topovote as tv


def arrays(members, **options):
    return tv.arithmetic_vote(members, **options)


def dask(members, **options):
    return tv.arithmetic_vote([da.from_array(each, 40) for each in members], **options).compute()


def saved(members, pattern):
    paths = [Path(pattern.format(k)) for k in range(len(members))]
    for path, member in zip(paths, members, strict=True):
        path.parent.mkdir(exist_ok=True)
        if path.suffix == ".zarr":
            zarr.create_array(path, data=member, chunks=(32,) * member.ndim, overwrite=True)
        else:
            np.save(path, member)
    return paths


def fused(paths, output, **options):
    last = tv.fuse_files(paths, output, overwrite=True, **options)[-1]
    if last["status"] == "failed":
        raise tv.InputError(last["error"])


def read_members(members, **options):
    return tv.arithmetic_vote(tv.io.read_members(saved(members, "{}.npy"), **options).masks)


def files(members, **options):
    fused(saved(members, "{}.npy"), "out.npy", method="arithmetic", **options)
    return np.load("out.npy")


def folder(members, **options):
    for name in ("first", "second"):
        paths = saved(members, f"{{}}/{name}.npy")
    fused([path.parent for path in paths], "out", method="arithmetic", **options)
    return np.load("out/second.npy")


def streamed(members, **options):
    fused(saved(members, "{}.zarr"), "out.zarr", method="arithmetic", max_bytes=64, **options)
    return zarr.open_array("out.zarr")[...]


def plain_recipe(count, content):
    validation = {"cases": 2, "folds": 2, "plain": 1, "tuned": 1, "interval": [0, 0]}
    fields = {"format": "topovote recipe", "version": 1, "members": count, "names": None}
    fields |= {"content": content, "kind": None, "class_axis": None, "method": "arithmetic"}
    return fields | {"options": {}, "calibration": None, "validation": validation}


FROM_ARRAYS = [arrays, dask]
FROM_FILES = [read_members, files, folder, streamed]
