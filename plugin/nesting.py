"""`hierarchy`: from any graph to nested clusters under the user's ids."""

from typing import Any

import numpy as np

from warmcut.adapters.load import to_graph
from warmcut.adapters.results.clustering import Clustering
from warmcut.adapters.results.hierarchy import Hierarchy
from warmcut.core.base.checks import check_integer, checked_seed
from warmcut.core.base.groups import label_count
from warmcut.core.methods.hierarchy import nested_labels


def hierarchy(
    graph: Any, max_cluster_size: int | None = None, *, seed: int | None = 0, **reading: Any
) -> Hierarchy:
    """Find the communities of a graph, those inside them, and so on down to the smallest.

    Args:
        graph, reading: As for `to_graph`.
        max_cluster_size: No leaf has more nodes, even if that cuts a real community.
        seed: The same input and seed give the same hierarchy.

    Returns:
        A `Hierarchy` of connected clusters.

    Raises:
        InputError: For a bad graph or option.

    >>> triangles = [(0, 1), (1, 2), (2, 0), (2, 3), (3, 4), (4, 5), (5, 3)]
    >>> hierarchy(triangles, max_cluster_size=3).leaves.communities()
    [{0, 1, 2}, {3, 4, 5}]
    """
    if max_cluster_size is not None:
        check_integer("max_cluster_size", max_cluster_size, least=1)
    seed, built = checked_seed(seed), to_graph(graph, **reading)
    adjacency, position = built.canonical()
    levels, used = [], 0
    for labels in nested_labels(adjacency, max_cluster_size, seed):
        ids = np.where(labels < 0, -1, labels + np.int64(used))
        levels.append(Clustering(ids[position], built))
        used += label_count(labels)
    return Hierarchy(levels)
