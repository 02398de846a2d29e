"""Slides on other grids are accepted, resampled whole or refused, but never misplaced."""

import numpy as np
import pytest
from chunked.slide_files import label_maps, read_ome_zarr, write_ome_zarr

SHAPE = (400, 500)
STREAMED = "--max-size 100000"


@pytest.mark.parametrize("way", ["", STREAMED])
def test_shift_and_stretch_together_must_stay_under_half_a_pixel(way, fuse):
    mask = label_maps(SHAPE)[0]
    write_ome_zarr("a.zarr", mask)
    write_ome_zarr("near.zarr", mask, shift=0.1)
    write_ome_zarr("far.zarr", mask, shift=0.1, scale=0.2501)
    fuse(f"a.zarr near.zarr -o out.zarr {way}")
    np.testing.assert_array_equal(read_ome_zarr("out.zarr")[1][0].squeeze(), mask)
    assert "--resample first" in fuse(f"a.zarr far.zarr -o other.zarr {way}", 1)


def test_slides_are_resampled_only_in_memory(fuse):
    mask = label_maps(SHAPE)[0]
    mask[:, :4] = 0
    write_ome_zarr("a.zarr", 0 * mask)
    write_ome_zarr("b.zarr", mask[:, 4:], shift=1)
    command = "a.zarr b.zarr b.zarr -o out.zarr --resample first -m arithmetic"
    assert "--resample cannot work in chunks" in fuse(f"{command} {STREAMED}", 1)
    fuse(command)
    np.testing.assert_array_equal(read_ome_zarr("out.zarr")[1][0].squeeze(), mask)
