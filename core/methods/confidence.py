"""How firmly each node belongs to its cluster."""

from dataclasses import replace

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Floats, Indices
from warmcut.core.base.compiled import kernel
from warmcut.core.base.groups import Groups, components_within, group_sums, label_count, renumber
from warmcut.core.base.threads import over_blocks
from warmcut.core.methods.options import MethodOptions
from warmcut.core.methods.solve import solve

# Seeds that nobody clusters with, so that these runs are independent of the one they judge.
_SEEDS = range(2**62, 2**62 + 3)
# A component with this share of its cluster's volume is the cluster, and no guest in it.
_HOST = 2 / 3


def confidence(graph: Adjacency, labels: Indices, method: MethodOptions | None) -> Floats:
    """From 0 to 1 for each node; 0 without edges, or on an island that shares a cluster.

    Another seed moves whole groups more often than single nodes, and no local measure shows
    which. So this is how well a few more runs of the default method reproduce the node's
    cluster around it, reduced by up to half for the weight that the node has elsewhere.
    The runs choose k for themselves if the `method` that gave the labels did.
    """
    result = np.zeros(graph.n)
    nodes = np.flatnonzero((graph.degree > 0) & (labels >= 0)).astype(np.int32)
    if not len(nodes):
        return result
    graph, labels = _induced(graph, labels.astype(np.int32), nodes)

    piece = components_within(graph, labels)
    inside = np.empty(graph.n)
    over_blocks(_share_inside, graph.n, len(graph.neighbours), graph, labels, inside)
    island = (np.bincount(piece, inside < 1) == 0)[piece]
    host = group_sums(piece, graph.degree)[piece] > _HOST * group_sums(labels, graph.degree)[labels]
    result[nodes] = island & host

    rest = np.flatnonzero(~island).astype(np.int32)
    if len(rest):
        graph, labels = _induced(graph, labels, rest)
        if method is None or method.k is not None or not method.is_default_method:
            method = MethodOptions(label_count(labels))
        runs = (solve(graph, replace(method, seed=seed)) for seed in _SEEDS)
        overlap = sum(_overlap(labels, run) for run in runs) / len(_SEEDS)
        result[nodes[rest]] = overlap * (1 + inside[rest]) / 2
    return result


def _induced(graph: Adjacency, labels: Indices, nodes: Indices) -> tuple[Adjacency, Indices]:
    return graph if len(nodes) == graph.n else graph.subgraph(nodes), renumber(labels[nodes])


def _overlap(first: Indices, second: Indices) -> Floats:
    """For each node, the Dice overlap of the two clusters that it is in."""
    shared, tally = np.empty(len(first)), np.zeros(len(first), np.int32)
    _count_shared(Groups.of(first), second, tally, shared)
    return np.asarray(2 * shared / (np.bincount(first)[first] + np.bincount(second)[second]))


@kernel
def _count_shared(first: Groups, second: Indices, tally: Indices, shared: Floats) -> None:
    for group in range(len(first.offsets) - 1):
        members = first.members[first.offsets[group] : first.offsets[group + 1]]
        for node in members:
            tally[second[node]] += 1
        for node in members:
            shared[node] = tally[second[node]]
        for node in members:
            tally[second[node]] = 0


@kernel
def _share_inside(first: int, last: int, graph: Adjacency, labels: Indices, shares: Floats) -> None:
    """Exactly 1 if the node has no edge to another cluster, and less if it has."""
    for node in range(first, last):
        outside = 0.0
        for edge in range(graph.start[node], graph.end[node]):
            outside += graph.weights[edge] * (labels[graph.neighbours[edge]] != labels[node])
        share = min(1 - outside / graph.degree[node], np.nextafter(1.0, 0.0))
        shares[node] = max(share, 0.0) if outside else 1.0
