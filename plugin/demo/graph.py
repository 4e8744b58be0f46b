"""The demo's graph, and how well labels agree with its planted communities."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from warmcut.adapters.arrow import from_numpy

NODES = 20_000
COMMUNITIES = 12
LATE_COMMUNITIES = 2
_EDGES_A_NODE = 10
_MIXING = 0.25


def growing_graph(seed: int = 0) -> tuple[pa.Table, NDArray[np.int64]]:
    """Edges in the order of their arrival, and the community of each node.

    Each new node links to earlier ones, mostly of its own community. The last communities have
    no members until half of the nodes are there.
    """
    rng = np.random.default_rng(seed)
    nodes = np.arange(NODES)
    truth = rng.integers(np.where(nodes < NODES // 2, COMMUNITIES - LATE_COMMUNITIES, COMMUNITIES))
    by_community = np.argsort(truth, kind="stable")
    first = np.searchsorted(truth[by_community], truth)
    elders = np.argsort(by_community) - first
    source = np.repeat(nodes, _EDGES_A_NODE)
    inside = by_community[first[source] + rng.integers(np.maximum(elders[source], 1))]
    anywhere = rng.integers(np.maximum(source, 1))
    target = np.where(rng.random(len(source)) < _MIXING, anywhere, inside)
    keep = source != target
    return pa.table({"source": from_numpy(source[keep]), "target": from_numpy(target[keep])}), truth


def adjusted_rand_index(first: NDArray[Any], second: NDArray[Any]) -> float:
    """1 if two labellings group the nodes alike, and about 0 if they are unrelated.

    >>> adjusted_rand_index(np.array([0, 0, 1, 1]), np.array([7, 7, 3, 3]))
    1.0
    """

    def pairs_together(*labellings: NDArray[Any]) -> float:
        _, sizes = np.unique(np.column_stack(labellings), axis=0, return_counts=True)
        return float(sizes @ (sizes - 1)) / 2

    in_first, in_second = pairs_together(first), pairs_together(second)
    expected = in_first * in_second / (len(first) * (len(first) - 1) / 2)
    return (pairs_together(first, second) - expected) / ((in_first + in_second) / 2 - expected)
