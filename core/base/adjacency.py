"""The one graph structure that every kernel reads."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from warmcut.core.base.arrays import Floats, Indices, Offsets
from warmcut.core.base.compiled import inlined, kernel
from warmcut.core.base.simd import prefetch

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Reading this many edges takes about as long as a fetch from main memory.
AHEAD = 24
# What is kept for this many nodes stays in the cache, so that fetching ahead only costs time.
CACHED = 1 << 16


class Adjacency(NamedTuple):
    """A symmetric matrix W of positive weights, with an empty diagonal.

    Row i is `neighbours[start[i]:end[i]]`, in any order and without repeats. Rows may lie
    anywhere in the edge arrays, with gaps between them, so that a growing graph needs no copy.
    Kernels check no bounds: whoever builds one vouches for its indices.
    """

    start: Offsets
    end: Offsets
    neighbours: Indices
    weights: Floats
    degree: Floats  # the row sums

    @classmethod
    def from_csr(cls, offsets: Offsets, neighbours: Indices, weights: Floats) -> "Adjacency":
        start, end = offsets[:-1], offsets[1:]
        degree = np.zeros(len(start))
        _sum_rows(start, end, weights, degree)
        return cls(start, end, neighbours, weights, degree)

    @property
    def n(self) -> int:
        return len(self.start)

    @property
    def entries(self) -> int:
        """The stored entries: two for each pair."""
        return int(self.end.sum() - self.start.sum())

    def subgraph(self, nodes: Indices, labels: Indices | None = None) -> "Adjacency":
        """A packed copy of the graph that `nodes` induce, in which `nodes[i]` is node i.

        With `labels`, it keeps only the edges inside clusters.
        """
        position = np.full(self.n, -1, np.int32)
        position[nodes] = np.arange(len(nodes))
        room = int((self.end[nodes] - self.start[nodes]).sum())
        offsets = np.zeros(len(nodes) + 1, np.int64)
        neighbours, weights = np.empty(room, np.int32), np.empty(room)
        _induce(self, nodes.astype(np.int32), position, labels, offsets, neighbours, weights)
        return Adjacency.from_csr(offsets, neighbours[: offsets[-1]], weights[: offsets[-1]])

    def pairs(self) -> tuple[Indices, Indices, Floats]:
        """Each pair once: its smaller node, its larger node and its weight."""
        nodes = np.arange(self.n, dtype=np.int32)
        packed = self.subgraph(nodes)
        rows = np.repeat(nodes, packed.end - packed.start)
        upper = rows < packed.neighbours
        return rows[upper], packed.neighbours[upper], packed.weights[upper]

    def to_scipy(self) -> "csr_array":
        """A copy as a SciPy matrix."""
        from scipy.sparse import csr_array

        packed = self.subgraph(np.arange(self.n, dtype=np.int32))
        offsets = np.concatenate([[0], packed.end])
        matrix = csr_array((packed.weights, packed.neighbours, offsets), shape=(self.n, self.n))
        matrix.sort_indices()
        return matrix


@inlined
def neighbour_ahead(graph: Adjacency, edge: Any, places: int) -> Any:
    """The neighbour that many places on in the edge arrays; in a gap or past the end, any node."""
    ahead = min(edge + np.uint64(places), np.uint64(len(graph.neighbours) - 1))
    return min(np.uint32(graph.neighbours[ahead]), np.uint32(len(graph.start) - 1))


@inlined
def prefetch_row(graph: Adjacency, nodes: Indices, at: int) -> None:
    """While `nodes[at]` is read, fetch the rows of the nodes that follow it."""
    if at + 12 < len(nodes):
        prefetch(graph.start, nodes[at + 12])
        prefetch(graph.end, nodes[at + 12])
        edge = graph.start[np.uint32(nodes[at + 8])]
        prefetch(graph.neighbours, edge)
        prefetch(graph.neighbours, edge + 15)
        for line in range(0, 24, 8):
            prefetch(graph.weights, edge + line)


@kernel
def _sum_rows(start: Offsets, end: Offsets, weights: Floats, sums: Floats) -> None:
    for node in range(len(start)):
        total = 0.0
        for edge in range(start[node], end[node]):
            total += weights[edge]
        sums[node] = total


@kernel
def _induce(
    graph: Adjacency,
    nodes: Indices,
    position: Indices,
    labels: Indices | None,
    offsets: Offsets,
    neighbours: Indices,
    weights: Floats,
) -> None:
    filled = 0
    for row, node in enumerate(nodes):
        for edge in range(graph.start[node], graph.end[node]):
            neighbour = position[graph.neighbours[edge]]
            if neighbour >= 0 and (
                labels is None or labels[graph.neighbours[edge]] == labels[node]
            ):
                neighbours[filled] = neighbour
                weights[filled] = graph.weights[edge]
                filled += 1
        offsets[row + 1] = filled
