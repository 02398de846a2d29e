import numpy as np
import pytest
from scipy import ndimage
from texture.test_connectedness import assert_is_reference, grid_links, random_markers

from topovote._core import texture as core
from topovote.texture._connectedness import compete
from topovote.texture._grid import Grid
from topovote.texture._markers import read_markers


@pytest.mark.parametrize("shape", [(5, 6), (3, 3, 4)])
@pytest.mark.parametrize("level", [1, 4, 6])
def test_capping_the_links_never_changes_a_label(shape, level):
    rng = np.random.default_rng(level)
    for _ in range(30):
        affinity = rng.integers(1, 7, (2, *shape)).astype(np.uint16)
        markers = random_markers(shape, 2, rng)
        mask = (rng.random(shape) < 0.9) | (markers > 0)
        mask[0, :] = mask[:, 0] = True
        mask = ndimage.binary_propagation(markers > 0, mask=mask)
        arguments = affinity, read_markers(markers), 6, Grid.plain(shape, mask)
        quick = compete(*arguments, decisive=(level,))
        np.testing.assert_array_equal(quick.labels, compete(*arguments).labels)
        links = [
            grid_links(shape, lambda _, a, b, own=own, m=mask: (own[a] + own[b]) // 2 * m[a] * m[b])
            for own in affinity
        ]
        assert_is_reference(quick, links, markers, 6)


@pytest.mark.parametrize("shape", [(300, 400), (30, 50, 70)])
@pytest.mark.parametrize("objects", [2, 11])
@pytest.mark.parametrize("masked", [False, True])
def test_cores_on_many_threads_give_the_labels_of_one_queue(shape, objects, masked):
    rng = np.random.default_rng(objects)
    fields = np.array(
        [ndimage.gaussian_filter(rng.normal(size=shape), 5) for _ in range(objects + 1)]
    )
    odds = np.exp(fields[1:] / fields.std())
    affinity = (1 + 200 * odds / odds.sum(axis=0)).astype(np.uint16)
    mask = fields[0] < fields.std() if masked else None
    seeds = np.zeros(shape, np.uint8)
    weak = np.flatnonzero(affinity.max(axis=0) < 105)
    seeds.flat[rng.choice(weak, objects)] = np.arange(objects) + 1
    seeds.flat[affinity.reshape(objects, -1).argmax(axis=1)] = np.arange(objects) + 1
    expected, _, _ = core.propagate(affinity, seeds, 201, None, mask)
    for threads in (1, 7):
        labels = core.label_from_cores(affinity, seeds, mask, 160, threads)
        np.testing.assert_array_equal(labels, expected)
    assert core.label_from_cores(affinity, seeds, mask, 2, 7) is None
