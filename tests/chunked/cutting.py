"""Random ways to hand one ensemble over in chunks."""

import dask.array as da
import numpy as np
import zarr


def random_chunks(rng, shape, most=3):
    """Uneven chunks, some of them empty."""
    cuts = [np.sort(rng.integers(0, extent + 1, rng.integers(most))) for extent in shape]
    return tuple(
        tuple(np.diff([0, *at, extent]).tolist()) for at, extent in zip(cuts, shape, strict=True)
    )


def as_zarr(array, chunks, store=None):
    return zarr.create_array(store or {}, data=np.ascontiguousarray(array), chunks=chunks)


def chunked(rng, masks):
    """A stack, or a sequence of Dask, zarr and NumPy arrays that are each cut in their own way."""

    def cut(array, form):
        if form == "zarr":
            return as_zarr(array, tuple(-(-n // int(rng.integers(1, 3))) for n in array.shape))
        return da.from_array(array, random_chunks(rng, array.shape)) if form == "dask" else array

    if len({mask.dtype for mask in masks}) == 1 and rng.random() < 0.4:
        return cut(np.stack(masks), rng.choice(["dask", "dask", "zarr"]))
    forms = ["dask", *rng.choice(["dask", "zarr", "numpy"], len(masks) - 1, p=[0.7, 0.1, 0.2])]
    return [cut(mask, form) for mask, form in zip(masks, forms, strict=True)]


def speckled(shape, n=5, seed=0):
    """Bool members that share squares, and differ in many pixels."""
    rng = np.random.default_rng(seed)
    squares = sum(np.indices(shape) // 7) % 3 == 0
    return squares ^ (
        rng.random((n, *shape)) < np.linspace(0.05, 0.4, n).reshape(-1, *[1] * len(shape))
    )


class Counting:
    """An array that notes how often each pixel is read."""

    def __init__(self, array):
        self.array, self.reads = array, np.zeros(array.shape, int)
        self.shape, self.dtype, self.ndim = array.shape, array.dtype, array.ndim

    def __getitem__(self, box):
        self.reads[box] += 1
        return self.array[box]

    def lazy(self, chunks):
        return da.from_array(self, chunks, name=False)
