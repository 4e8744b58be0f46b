"""Connected components, and the partitions that need no spectrum."""

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Indices
from warmcut.core.base.groups import components_within

# Filters hold x / √degree in float32, so degrees may differ by this factor and not much more.
WIDEST_RANGE = 1e60


def components(graph: Adjacency) -> Indices:
    """Each node's component, numbered from the largest down."""
    labels = components_within(graph, np.zeros(graph.n, np.int32))
    by_size = np.argsort(-np.bincount(labels), kind="stable")
    return np.argsort(by_size).astype(np.int32)[labels]


def forced_partition(graph: Adjacency, k: int) -> Indices | None:
    """The best k-way cut where it is plain: k = n, or k or more components. Otherwise None.

    Any grouping of components cuts nothing, and their eigenvectors favour none. Here the k − 1
    largest stand alone.
    """
    if k == graph.n:
        return np.arange(k, dtype=np.int32)
    labels = components(graph)
    return labels.clip(max=k - 1) if labels.max() >= k - 1 else None


def within_range(graph: Adjacency) -> Adjacency:
    """The graph with weights up to 1, of which none is too light for a filter."""
    packed = graph.subgraph(np.arange(graph.n, dtype=np.int32))
    weights = (packed.weights / packed.weights.max()).clip(1 / WIDEST_RANGE)
    return Adjacency.from_csr(np.append(0, packed.end), packed.neighbours, weights)
