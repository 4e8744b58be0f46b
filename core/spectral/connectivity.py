"""The algebraic connectivity λ₂ of clusters: estimates, and proofs that it is large enough.

A solver's λ₂ is an upper bound at best, and can only refute. A proof takes a factorisation.
"""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Floats, Indices
from warmcut.core.base.groups import Groups
from warmcut.core.spectral.eigen import lowest_eigenpairs

_BATCHED_SIZE = 300
_BATCH_CELLS = 1 << 20
_WEIGHT_RANGE = 1e9
_EPSILON = float(np.finfo(float).eps)


class Batch(NamedTuple):
    """Clusters of one size, which LAPACK takes as one stack. `members` has a row for each."""

    clusters: Indices
    members: Indices

    @property
    def size(self) -> int:
        return int(self.members.shape[1])

    def work(self, graph: Adjacency) -> int:
        """The cost of `connectivity`, in cells of a dense matrix."""
        if self.size <= _BATCHED_SIZE:
            return self.members.size * self.size
        return 40 * int((graph.end[self.members] - graph.start[self.members]).sum())

    def connectivity(self, graph: Adjacency) -> Floats:
        """An estimate of λ₂ for each cluster, which must be connected."""
        inner, unit = self._inner_weights(graph)
        if self.size <= _BATCHED_SIZE:
            values = np.linalg.eigvalsh(self._laplacians(inner))[:, 1]
        else:
            offsets, neighbours = inner.indptr.astype(np.int64), inner.indices.astype(np.int32)
            alone = Adjacency.from_csr(offsets, neighbours, inner.data)
            values = lowest_eigenpairs(alone, 2, "ratio").values[1:]
        return np.asarray(values.clip(_EPSILON / _WEIGHT_RANGE) * unit)

    def proves_above(self, graph: Adjacency, threshold: float) -> bool:
        """True only if λ₂ > `threshold` in every cluster.

        A = L + c 11ᵀ/m has the eigenvalues c, λ₂, …, so it is enough that A − threshold·I is
        positive definite. A Cholesky factorisation that completes in floating point is exact for
        a matrix within m(m + 1)ε/2 · diag(A) of its input. The margin is eight times that, which
        also covers the rounding in forming A.
        """
        inner, unit = self._inner_weights(graph)
        matrices, m = self._laplacians(inner), self.size
        diagonals = np.einsum("ijj->ij", matrices)  # a view
        matrices += 4 * diagonals.min(axis=1)[:, None, None] / m
        diagonals *= 1 - 4 * m * (m + 1) * _EPSILON
        diagonals -= threshold / unit[:, None]
        try:
            return bool(np.isfinite(np.linalg.cholesky(matrices)).all())
        except np.linalg.LinAlgError:
            return False

    def _inner_weights(self, graph: Adjacency) -> tuple[sparse.csr_array, Floats]:
        """The clusters' own weights as diagonal blocks, each in its unit, and those units.

        Weights far above the lightest edge that a cluster cannot do without are capped, or their
        rounding would drown it. That can only lower λ₂, and hardly does.
        """
        inner = graph.subgraph(self.members.ravel()).to_scipy()
        inner.data *= self._block_of_entries(inner) == inner.indices // self.size
        inner.eliminate_zeros()
        block, firsts = self._block_of_entries(inner), inner.indptr[: -1 : self.size]
        if inner.data.max() / _WEIGHT_RANGE > inner.data.min():
            tree = minimum_spanning_tree(-inner)
            lightest = -tree.data.reshape(len(self.clusters), -1).max(axis=1)
            with np.errstate(over="ignore"):
                inner.data = np.minimum(inner.data, lightest[block] * _WEIGHT_RANGE)
        unit = np.maximum.reduceat(inner.data, firsts)
        inner.data /= unit[block]
        inner.eliminate_zeros()
        return inner, unit

    def _block_of_entries(self, matrix: sparse.csr_array) -> Indices:
        blocks = np.arange(len(self.clusters), dtype=np.int32)
        return np.repeat(blocks, np.diff(matrix.indptr[:: self.size]))

    def _laplacians(self, inner: sparse.csr_array) -> Floats:
        stacked = (-inner.data, inner.indices % self.size, inner.indptr)
        matrices = sparse.csr_array(stacked, shape=(self.members.size, self.size)).toarray()
        matrices = matrices.reshape(-1, self.size, self.size)
        np.einsum("ijj->ij", matrices)[:] = -matrices.sum(axis=2)
        return np.asarray(matrices)


def batches(labels: Indices) -> Iterator[Batch]:
    """All clusters of more than one node."""
    groups = Groups.of(labels)
    sizes = np.diff(groups.offsets)
    for size in np.unique(sizes[sizes > 1]).tolist():
        clusters = np.flatnonzero(sizes == size).astype(np.int32)
        step = _BATCH_CELLS // size**2 if size <= _BATCHED_SIZE else 1
        for first in range(0, len(clusters), step):
            some = clusters[first : first + step]
            yield Batch(some, groups.members[groups.offsets[some, None] + np.arange(size)])


def holds_exactly(graph: Adjacency, labels: Indices) -> bool:
    """Whether λ₂ ≥ 2 × the largest leak in every cluster, in rational arithmetic.

    No rounding margin can settle a tie, and small graphs with whole weights are full of them.
    """
    weights = np.frompyfunc(Fraction, 1, 1)(graph.to_scipy().toarray())
    threshold = 2 * np.where(labels[:, None] != labels, weights, 0).sum(axis=1).max()
    for cluster in np.unique(labels):
        inner = weights[np.ix_(labels == cluster, labels == cluster)]
        rest = np.diag(inner.sum(axis=1) - threshold) - inner + Fraction(threshold, len(inner))
        while len(rest):
            pivot, row, rest = rest[0, 0], rest[0, 1:], rest[1:, 1:]
            if pivot < 0 or (pivot == 0 and row.any()):
                return False
            if pivot > 0:
                rest = rest - np.outer(row / pivot, row)
    return True
