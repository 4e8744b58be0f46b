"""How each node's weight divides between its own cluster and the others."""

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Floats, Indices
from warmcut.core.base.compiled import bare_kernel
from warmcut.core.base.threads import over_blocks


def weight_leaving(rows: Adjacency, labels: Indices, first: int = 0) -> Floats:
    """The weight to other clusters from each of the `rows`, which are the nodes from `first` on."""
    return _weigh(rows, labels, first, inside=False)


def weight_kept(graph: Adjacency, labels: Indices) -> Floats:
    """Each node's weight to its own cluster. Degree less leak would lose a small one."""
    return _weigh(graph, labels, 0, inside=True)


def _weigh(rows: Adjacency, labels: Indices, first: int, inside: bool) -> Floats:
    sums = np.empty(rows.n)
    over_blocks(_sum_side, rows.n, rows.entries, rows, labels, labels[first:], inside, sums)
    return sums


@bare_kernel
def _sum_side(
    first: int,
    last: int,
    rows: Adjacency,
    labels: Indices,
    own: Indices,
    inside: bool,
    sums: Floats,
) -> None:
    for node in range(first, last):
        total = 0.0
        for edge in range(rows.start[node], rows.end[node]):
            total += rows.weights[edge] * ((labels[rows.neighbours[edge]] == own[node]) == inside)
        sums[node] = total
