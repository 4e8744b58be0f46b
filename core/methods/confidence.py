"""How firmly each node belongs to its cluster."""

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Floats, Indices
from warmcut.core.base.compiled import kernel
from warmcut.core.base.groups import components_within, lift, renumber
from warmcut.core.community.level import Level
from warmcut.core.methods.options import MethodOptions
from warmcut.core.methods.solve import solve

# Seeds that nobody clusters with, so that these runs are independent of the one they judge.
_SEEDS = range(2**62, 2**62 + 4)
# A component with this share of its cluster's volume is the cluster, and no guest in it.
_HOST = 2 / 3


def confidence(graph: Adjacency, labels: Indices) -> Floats:
    """From 0 to 1 for each node; 0 without edges, or on an island that shares a cluster.

    Another seed moves whole groups more often than single nodes, and no local measure shows
    which. So this is how well a few more runs of the default method reproduce the node's
    cluster around it, reduced by up to half for the weight that the node has elsewhere.
    """
    result = np.zeros(graph.n)
    nodes = np.flatnonzero((graph.degree > 0) & (labels >= 0)).astype(np.int32)
    graph, labels = graph.subgraph(nodes), renumber(labels[nodes].astype(np.int32))
    if not len(nodes):
        return result

    piece = components_within(graph, labels)
    parts = Level.by_volume(graph).quotient(piece)
    island = (parts.graph.degree == 0)[piece]
    host = (parts.mass > _HOST * np.bincount(labels, graph.degree)[lift(labels, piece)])[piece]
    result[nodes] = island & host

    rest = np.flatnonzero(~island).astype(np.int32)
    if len(rest):
        graph, labels = graph.subgraph(rest), renumber(labels[rest])
        runs = (solve(graph, MethodOptions(int(labels.max()) + 1, seed=seed)) for seed in _SEEDS)
        overlap = sum(_overlap(labels, run) for run in runs) / len(_SEEDS)
        inside = np.empty(graph.n)
        _share_inside(graph, labels, inside)
        result[nodes[rest]] = overlap * (1 + inside.clip(max=1)) / 2
    return result


def _overlap(first: Indices, second: Indices) -> Floats:
    """For each node, the Dice overlap of the two clusters that it is in."""
    pairs = first.astype(np.int64) * len(first) + second
    _, pair, shared = np.unique(pairs, return_inverse=True, return_counts=True)
    return np.asarray(2 * shared[pair] / (np.bincount(first)[first] + np.bincount(second)[second]))


@kernel
def _share_inside(graph: Adjacency, labels: Indices, shares: Floats) -> None:
    for node, label in enumerate(labels):
        inside = 0.0
        for edge in range(graph.start[node], graph.end[node]):
            inside += graph.weights[edge] * (labels[graph.neighbours[edge]] == label)
        shares[node] = inside / graph.degree[node]
