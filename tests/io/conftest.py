import numpy as np
import pytest

import topovote as tv


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def labels():
    """A picture of labels 0, 1, 2 and 4 that no flip or turn leaves as it is."""
    picture = np.zeros((40, 50), np.uint8)
    picture[2:22, 3:23], picture[25:35, 5:45], picture[4:12, 30:48] = 1, 2, 4
    return picture


@pytest.fixture
def volume(labels):
    return np.stack([np.roll(labels, z, axis=1) * (z < 5) for z in range(7)], axis=-1)


@pytest.fixture
def majority():
    """Writes the plurality of some files to `out`, and returns their ensemble."""

    def fuse(paths, out, **options):
        ensemble = tv.io.read_members(paths, **options)
        results = [tv.arithmetic_vote(masks, **ensemble.options) for masks in ensemble.layers()]
        ensemble.write(out, ensemble.combine(results), overwrite=True)
        return ensemble

    return fuse
