import pickle

import numpy as np
import pytest

from topovote.reference.mofs import mofs
from topovote.texture import fuzzy_connectedness


def random_markers(shape, objects, rng):
    markers = np.zeros(shape, int)
    count = min(markers.size, objects + 2)
    markers.flat[rng.choice(markers.size, count, replace=False)] = np.arange(count) % objects + 1
    return markers


def grid_links(shape, link):
    """Both directions of each link, by flat index. `link` takes the axis and the two places."""
    links = {}
    for place in np.ndindex(shape):
        for axis in range(len(shape)):
            after = tuple(p + (a == axis) for a, p in enumerate(place))
            if after[axis] < shape[axis]:
                one, other = (int(np.ravel_multi_index(p, shape)) for p in (place, after))
                links[one, other] = links[other, one] = link(axis, place, after)
    return links


def assert_is_reference(result, links, markers, full):
    seeds = [np.flatnonzero(markers == m + 1).tolist() for m in range(len(links))]
    strength, owners = mofs(links, seeds, full)
    found = result.owners.reshape(len(links), -1)
    for node, label in enumerate(result.labels.ravel().tolist()):
        assert result.strength.flat[node] == strength.get(node, 0) / full
        assert set(np.flatnonzero(found[:, node])) == owners.get(node, set())
        assert label - 1 in owners.get(node, {-1})
    assert np.array_equal(result.labels[markers > 0], markers[markers > 0])


def test_an_object_is_blocked_by_what_another_owns():
    links = [[[5, 9, 9, 0]], [[1, 7, 1, 0]]]
    result = fuzzy_connectedness(links, [4, 0, 9, 0], levels=10)
    assert result.labels.tolist() == [4, 9, 9, 9]
    assert result.strength.tolist() == [1, 0.7, 1, 0.1]
    np.testing.assert_allclose(result.memberships, [[1, 0, 0, 0], [0, 0.7, 1, 0.1]])
    assert pickle.loads(pickle.dumps(result)).markers.tolist() == [4, 0, 9, 0]


def test_a_tie_is_labelled_with_the_better_affinity_then_the_lower_label():
    result = fuzzy_connectedness([[6, 4, 0], [0, 6, 4]], [1, 0, 2], levels=10)
    assert (result.labels.tolist(), result.owners[:, 1].tolist()) == ([1, 2, 2], [True, True])
    assert fuzzy_connectedness(np.full((2, 3), 0.5), [2, 0, 1]).labels.tolist() == [2, 1, 1]


@pytest.mark.parametrize("shape", [(9,), (1, 7), (6, 1), (4, 7), (2, 3, 4)])
@pytest.mark.parametrize("form", ["pixels", "links"])
@pytest.mark.parametrize("levels", [1, 4, 4095, None])
def test_grids_match_the_reference(shape, form, levels):
    rng = np.random.default_rng([len(shape), shape[0], levels or 0])
    for objects in (1, 2, 2, 3, 3, 4, min(10, int(np.prod(shape)))):
        size = (objects, *shape) if form == "pixels" else (objects, len(shape), *shape)
        affinity = rng.integers(0, levels + 1, size) if levels else rng.random(size).round(1)
        links = []
        for own in affinity:

            def link(axis, one, other, own=own):
                if form == "links":
                    return own[axis][one]
                return (own[one] + own[other]) // 2 if levels else (own[one] + own[other]) / 2

            links.append(grid_links(shape, link))
        markers = random_markers(shape, objects, rng)
        result = fuzzy_connectedness(np.asfortranarray(affinity), markers, levels=levels)
        assert_is_reference(result, links, markers, levels or 1)


@pytest.mark.parametrize("levels", [3, None])
def test_random_directed_graphs_match_the_reference(levels):
    rng = np.random.default_rng(0)
    for _ in range(150):
        nodes, objects = rng.integers(5, 14), rng.integers(1, 5)
        edges = np.argwhere(rng.random((nodes, nodes)) < 0.25)
        size = (objects, len(edges))
        affinity = rng.integers(0, levels + 1, size) if levels else rng.random(size)
        markers = random_markers(nodes, objects, rng)
        links = [dict(zip(map(tuple, edges.tolist()), own, strict=True)) for own in affinity]
        result = fuzzy_connectedness(affinity, markers, edges=edges, levels=levels)
        assert_is_reference(result, links, markers, levels or 1)


def test_long_runs_agree_with_the_same_grid_given_as_edges():
    rng = np.random.default_rng(1)
    shape = (30, 60)
    affinity = rng.integers(1, 7, (3, 10, 10)).repeat(3, 1).repeat(6, 2)
    affinity -= rng.random(affinity.shape) < 0.1
    markers = random_markers(shape, 3, rng)
    edges = np.array(list(grid_links(shape, lambda *_: 0)))
    per_edge = affinity.reshape(3, -1)[:, edges].sum(axis=2) // 2
    on_grid = fuzzy_connectedness(affinity, markers, levels=6)
    on_edges = fuzzy_connectedness(per_edge, markers, edges=edges, levels=6)
    np.testing.assert_array_equal(on_grid.memberships, on_edges.memberships)


@pytest.mark.parametrize(
    ("affinity", "markers", "options", "message"),
    [
        (np.ones((1, 3)), [0, 0, 0], {}, "no seeds"),
        (np.ones((1, 3)), [1, 2, 0], {}, "must have shape"),
        (np.ones((1, 3)), [-1, 0, 0], {}, "positive"),
        (np.ones((1, 3)), [np.nan, 0, 0], {}, "whole numbers"),
        (np.ones((256, 256)), np.arange(1, 257), {}, "limit is 255"),
        ([[0.5, np.nan, 1]], [1, 0, 0], {}, "must lie in"),
        ([[1, 2, 3]], [1, 0, 0], {}, "need levels"),
        ([[1, 2, 3]], [1, 0, 0], {"levels": 2}, "must lie in"),
        (np.ones((1, 3)), [1, 0, 0], {"levels": 2}, "integer affinities"),
        (np.ones((1, 1)), [1, 0, 0], {"edges": [[0, 3]]}, "nodes 0 to 2"),
        (np.ones((1,) * 5), np.ones((1,) * 4), {}, "1 to 3 axes"),
    ],
)
def test_bad_input(affinity, markers, options, message):
    with pytest.raises(ValueError, match=message):
        fuzzy_connectedness(affinity, markers, **options)
