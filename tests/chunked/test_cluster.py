"""The same results on worker processes, also when one of them dies."""

import os
import signal

import dask.array as da
import numpy as np
import pytest
import zarr
from chunked.cutting import as_zarr, speckled
from numpy.testing import assert_array_equal

import topovote as tv

MASKS = speckled((90, 100))
CALLS = [
    (tv.hybrid_vote, {"radius": 4}),
    (tv.weighted_vote, {"output": "probability"}),
    (tv.topological_vote, {"regions": np.arange(9000).reshape(90, 100) // 700}),
    (tv.agreement, {"radius": 2, "weights": [1, 0, 2, 1, 1]}),
    (tv.pairwise_jaccard, {}),
    (tv.staple, {}),
]


@pytest.mark.parametrize("persisted", [False, True])
def test_results_are_those_in_memory(client, tmp_path, persisted):
    stored = as_zarr(MASKS, (1, 30, 50), tmp_path / "masks.zarr")
    masks = da.from_zarr(stored).persist() if persisted else stored
    for function, options in CALLS:
        actual = function(masks, **options).compute()
        assert_array_equal(actual, function(MASKS, **options), strict=True)


@pytest.mark.parametrize(("function", "options"), [CALLS[0], CALLS[1]])
def test_a_worker_is_killed_during_the_job(client, tmp_path, function, options):
    note, reads = tmp_path / "killed", tmp_path / "reads"
    reads.mkdir()

    def load(block):
        (reads / os.urandom(8).hex()).touch()
        if len(os.listdir(reads)) >= 20 and not note.exists():
            note.write_text(str(os.getpid()))
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return block

    masks = da.from_array(MASKS, (5, 18, 20)).map_blocks(load, meta=MASKS)
    workers = set(client.run(os.getpid).values())
    function(masks, **options).to_zarr(tmp_path / "fused.zarr")
    assert int(note.read_text()) in workers
    fused = zarr.open_array(tmp_path / "fused.zarr")[...]
    assert_array_equal(fused, function(MASKS, **options), strict=True)
