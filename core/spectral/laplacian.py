"""Graph Laplacians, and the one product in which filtering spends its time."""

from typing import Any, NamedTuple

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Floats, Indices, Signals
from warmcut.core.base.choices import ObjectiveName
from warmcut.core.base.compiled import inlined, kernel
from warmcut.core.base.simd import (
    Lanes,
    add_scaled,
    fill,
    lanes,
    load,
    per_cache_line,
    prefetch,
    store,
)
from warmcut.core.base.threads import over_blocks

Factors = tuple[float, float, float, float]

# Far enough ahead to cover a read from memory, near enough to stay in the first cache.
_EDGES_AHEAD = 40


class Laplacian(NamedTuple):
    """L = diag(`diagonal`) − diag(`inverse_mass`) W, with its spectrum inside [0, `bound`].

    With masses M, this is M^-½ S M^½ for a symmetric Laplacian S. Working on z = M^-½ x in
    place of x spares the kernel a second scaling of each edge; `scale` is that M^-½, up to a
    constant that keeps it near 1.
    """

    graph: Adjacency
    diagonal: Floats
    inverse_mass: Floats
    scale: Floats
    bound: float

    @classmethod
    def normalized(cls, graph: Adjacency, tau: float = 0.0, typical: float = 0.0) -> "Laplacian":
        """S = I − (D + τ)^-½ W (D + τ)^-½. With τ = 0, a node without edges has a zero row.

        Rows that are part of a larger graph take its mean D + τ as `typical`.
        """
        mass = graph.degree + tau
        has_mass = mass > 0
        typical = typical or mass.mean() or 1.0
        inverse = 1 / np.where(has_mass, mass, typical)
        return cls(graph, has_mass.astype(np.float64), inverse, np.sqrt(inverse * typical), 2.0)

    @classmethod
    def combinatorial(cls, graph: Adjacency) -> "Laplacian":
        """S = D − W."""
        ones = np.ones(graph.n)
        return cls(graph, graph.degree, ones, ones, 2 * float(graph.degree.max()) or 1.0)

    @classmethod
    def of(cls, graph: Adjacency, objective: ObjectiveName, tau: float = 0.0) -> "Laplacian":
        return cls.combinatorial(graph) if objective == "ratio" else cls.normalized(graph, tau)

    def step(self, out: Signals, x: Signals, extra: Signals, factors: Factors) -> None:
        """out ← a·Lx + b·x + c·extra + d·out, for `factors` (a, b, c, d).

        The arrays have one shape, are C-contiguous and hold float32 or `compact_type()`.
        Each width and type compiles a kernel of its own.
        """
        width = x.shape[1]
        work = len(self.graph.neighbours) + self.graph.n * width // 4
        over_blocks(_step, self.graph.n, work, self, out, x, extra, factors, lanes(width))


@kernel
def _step(
    first: int,
    last: int,
    laplacian: Laplacian,
    out: Signals,
    x: Signals,
    extra: Signals,
    factors: Factors,
    like: Lanes,
) -> None:
    start, end, neighbours, weights, _ = laplacian.graph
    for node in range(first, last):
        pull, edges = -factors[0] * laplacian.inverse_mass[node], (start[node], end[node])
        total = add_neighbours(fill(0.0, like), pull, edges, neighbours, weights, x, like)
        finish_row(total, node, laplacian.diagonal[node], out, x, extra, out, factors, like)


@inlined
def add_neighbours(
    total: Any,
    pull: float,
    edges: tuple[int, int],
    neighbours: Indices,
    weights: Floats,
    x: Signals,
    like: Lanes,
) -> Any:
    """`total` + `pull` · Σ weight · x[neighbour], over a run of `edges` in their order."""
    width, last_edge = len(like), len(neighbours) - 1
    for edge in range(np.uint64(edges[0]), np.uint64(edges[1])):
        ahead = neighbours[np.uint64(np.minimum(np.int64(edge) + _EDGES_AHEAD, last_edge))]
        for line in range(0, width, per_cache_line(x)):
            prefetch(x, ahead * width + line)
        # Folded into each weight in float64, so that no scale of weights overflows float32.
        total = add_scaled(total, pull * weights[edge], load(x, neighbours[edge] * width, like))
    return total


@inlined
def finish_row(
    total: Any,
    node: int,
    diagonal: float,
    out: Signals,
    x: Signals,
    extra: Signals,
    older: Signals,
    factors: Factors,
    like: Lanes,
) -> None:
    """Add the terms of a step that need no neighbour, and store the node's row."""
    a, b, c, d = factors
    row = node * len(like)
    total = add_scaled(total, a * diagonal + b, load(x, row, like))
    total = add_scaled(total, c, load(extra, row, like))
    store(out, row, add_scaled(total, d, load(older, row, like)))
