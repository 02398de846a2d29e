"""Division of the patches into classes: over-cluster, merge, polish, and keep the best try."""

import numpy as np
from numpy.typing import NDArray

from topovote.texture._embedding import Embedding
from topovote.texture._kmeans import indicators, kmeans, nearest
from topovote.texture._patches import neighbourhood_sum

Labels = NDArray[np.intp]

EXTRA_AXES = 8
_MERGE_AXES = 48


def _contacts(labels: Labels, count: int) -> NDArray[np.intp]:
    """How many patch sides each two classes share."""
    pairs = [labels[1:] * count + labels[:-1], labels[:, 1:] * count + labels[:, :-1]]
    table = np.bincount(np.concatenate(pairs, axis=None), minlength=count**2).reshape(count, count)
    np.fill_diagonal(table, 0)
    return table + table.T


def _split(axes: NDArray[np.float32], count: int, rng: np.random.Generator) -> Labels:
    """k-means of the patches, each pooled with its neighbours."""
    pooled = np.moveaxis(neighbourhood_sum(axes), 0, -1)
    # Pooling makes neighbours alike, so a quarter of the patches is enough to place the centres.
    sample = pooled[::2, ::2] if axes[0].size >= 40 * count else pooled
    points, sample = (np.ascontiguousarray(g).reshape(-1, len(axes)) for g in (pooled, sample))
    return nearest(points, kmeans(sample, min(count, len(sample)), rng)).reshape(axes.shape[1:])


def _merge(axes: NDArray[np.float32], labels: Labels, count: int) -> Labels:
    """Join the two clusters that are hardest to tell apart, until `count` are left.

    The gap between two clusters is measured in their own spread along the line between them. It
    stays small for two parts of one uneven texture, however far apart their means lie.
    """
    labels = (np.cumsum(np.bincount(labels.ravel()) > 0) - 1)[labels]
    clusters = int(labels.max()) + 1
    if clusters <= count:
        return labels
    points = axes.reshape(len(axes), -1).T.astype(np.float64)
    groups = [points[labels.ravel() == cluster] for cluster in range(clusters)]
    sizes = np.array([len(group) for group in groups], np.float64)
    sums = np.array([group.sum(axis=0) for group in groups])
    squares = np.array([group.T @ group for group in groups])
    contacts = _contacts(labels, clusters)
    owner = np.arange(clusters)
    costs = np.full((clusters, clusters), np.inf)

    def price(one: int, others: Labels) -> None:
        gaps = sums[others] / sizes[others, None] - sums[one] / sizes[one]
        spread = (
            ((gaps @ squares[one]) * gaps).sum(axis=1) / sizes[one]
            - (gaps @ sums[one] / sizes[one]) ** 2
            + ((gaps[:, None] @ squares[others])[:, 0] * gaps).sum(axis=1) / sizes[others]
            - ((gaps * sums[others]).sum(axis=1) / sizes[others]) ** 2
        )
        lengths = (gaps**2).sum(axis=1)
        separation = lengths**2 / (spread + 0.04 * lengths + 1e-12)
        bulk = np.sqrt(sizes[one] * sizes[others] / (sizes[one] + sizes[others]))
        cost = np.log1p(separation) * bulk / (1 + 0.5 * contacts[one, others] / bulk)
        costs[one, others] = costs[others, one] = cost

    for cluster in range(1, clusters):
        price(cluster, np.arange(cluster))
    for _ in range(clusters - count):
        kept, gone = divmod(int(costs.argmin()), clusters)
        for table in (sizes, sums, squares, contacts, contacts.T):
            table[kept] += table[gone]
        owner[owner == gone] = kept
        costs[gone] = costs[:, gone] = np.inf
        price(kept, np.unique(owner[owner != kept]))
    return np.unique(owner, return_inverse=True)[1][labels]


def predict_classes(embedding: Embedding, labels: Labels, count: int) -> NDArray[np.float32]:
    """Each class's indicator as far as the patches' textures explain it, by least squares."""
    axes, members = embedding.axes.reshape(-1, labels.size), indicators(labels, count)
    fit: NDArray[np.float32] = (members @ axes.T / labels.size) @ axes + members.mean(
        axis=1, keepdims=True
    )
    return fit.reshape(count, *labels.shape).clip(0, 1)


def _polish(embedding: Embedding, labels: Labels, count: int) -> Labels:
    """Move each patch to the class that it and its neighbours resemble most."""
    for _ in range(2):
        moved: Labels = neighbourhood_sum(predict_classes(embedding, labels, count), 2).argmax(0)
        if np.array_equal(moved, labels) or not np.bincount(moved.ravel(), minlength=count).all():
            break
        labels = moved
    return labels


def merit(embedding: Embedding, labels: Labels, count: int) -> float:
    """How good a division is. The weights were chosen on mosaics of photographed textures."""
    members = indicators(labels, count)
    shares = members.mean(axis=1)
    predicted = neighbourhood_sum(predict_classes(embedding, labels, count), 2).reshape(count, -1)
    predicted -= predicted.mean(axis=1, keepdims=True)
    # Texture predicts a true class everywhere, but a cut through a gradient only far from the cut.
    explained = (predicted * members).mean(axis=1) ** 2 / (shares * predicted.var(axis=1) + 1e-9)

    means = members @ embedding.points / (shares[:, None] * labels.size)
    lengths = (means**2).sum(axis=1)
    gaps = np.sqrt(np.maximum(lengths[:, None] - 2 * means @ means.T + lengths, 1e-4))
    np.fill_diagonal(gaps, np.inf)
    contacts = _contacts(labels, count) / (4 * labels.size)
    raggedness = contacts.sum(axis=1) / shares
    faint_borders = count * (contacts / gaps).sum(axis=1)
    distinctness, balance = np.log(gaps.min(axis=1)), -shares * np.log(shares)
    each = explained - 3 * raggedness - faint_borders + 0.08 * distinctness + 0.5 * balance
    return float(each.sum())


def cluster_patches(embedding: Embedding, count: int, rng: np.random.Generator) -> Labels | None:
    """A class for each patch, or None if there are not `count` different kinds of patch."""
    if count == 1:
        return np.zeros(embedding.axes.shape[1:], np.intp)
    axes = embedding.leading(count + EXTRA_AXES)
    if not len(axes):
        return None
    surplus = min(count, 24)
    starts = [
        (axes[:count], 0),
        (axes, 1),
        (axes, 2),
        (axes[: count + 3], 3),
        (axes, surplus),
        (axes, surplus + 2),
        (axes, 2 * surplus),
        (embedding.axes[: count + 2], surplus),
    ]
    tries = []
    for used, spare_clusters in starts:
        labels = _merge(axes[:_MERGE_AXES], _split(used, count + spare_clusters, rng), count)
        if labels.max() + 1 == count:
            tries.append(_polish(embedding, labels, count))
    return max(tries, key=lambda labels: merit(embedding, labels, count), default=None)
