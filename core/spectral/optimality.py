"""A sufficient condition for a partition to have the least ratio cut of all with k clusters.

After Boedihardjo, Deng and Strohmer, "A Performance Guarantee for Spectral Clustering". A node's
leak is its weight to other clusters, and Lᵢ is D − W of the subgraph that cluster i induces. Then

    r = (the largest leak) / (the smallest λ₂(Lᵢ)) ≤ 1/2

is enough. A cluster of one node has no λ₂ and stays out of the minimum.
"""

from typing import Literal, NamedTuple

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Floats, Indices
from warmcut.core.base.blas import one_blas_thread
from warmcut.core.base.cuts import weight_kept, weight_leaving
from warmcut.core.base.groups import components_within, lift
from warmcut.core.spectral.connectivity import Batch, batches, holds_exactly
from warmcut.core.spectral.eigen import lowest_eigenpairs

PROVABLE_SIZE = 5_000  # nodes in one cluster

_RATIONAL_NODES = 64
_NEARLY_HALF = 0.5 + 1e-6
# Once no proof is possible, sharpening r is worth this much more `Batch.work`.
_SPARE_WORK = 2 * 10**7

Verdict = Literal["proven", "disconnected", "leaky", "too large", "unconfirmed"]


class Evidence(NamedTuple):
    verdict: Verdict
    leaks: Floats  # of each node
    weakest: int | None  # the cluster with the smallest λ₂, where that matters
    connectivity: float  # its λ₂
    complete: bool = True  # if not, `connectivity` is an upper bound, and r a lower one

    @property
    def r(self) -> float:
        return float(self.leaks.max()) / self.connectivity if self.connectivity else np.inf


def examine(graph: Adjacency, labels: Indices) -> Evidence:
    """Test the condition. Every node has edges, and every label in 0..k−1 is used."""
    leaks = weight_leaving(graph, labels)
    sizes, leak = np.bincount(labels), float(leaks.max())
    if leak == 0 or len(sizes) == graph.n:
        return Evidence("proven", leaks, None, np.inf)
    if (broken := _most_broken(graph, labels)) is not None:
        return Evidence("disconnected", leaks, broken, 0.0)

    # λ₂ ≤ m / (m − 1) × the least degree in a cluster of m nodes.
    connectivity = np.full(len(sizes), np.inf)
    np.minimum.at(connectivity, labels, weight_kept(graph, labels))
    connectivity = np.where(sizes > 1, connectivity / (1 - 1 / sizes.clip(2)), np.inf)
    provable = sizes.max() <= PROVABLE_SIZE
    queue = sorted(batches(labels), key=lambda batch: connectivity[batch.clusters].min())
    with one_blas_thread():
        complete = _sharpen(connectivity, graph, queue, leak / _NEARLY_HALF if provable else np.inf)

    verdict: Verdict
    if leak > _NEARLY_HALF * connectivity.min():
        verdict = "leaky"
    elif not provable:
        verdict = "too large"
    else:
        verdict = "proven" if _prove(graph, labels, queue, leak) else "unconfirmed"
    least = max(connectivity.min(), 2 * leak if verdict == "proven" else 0.0)
    return Evidence(verdict, leaks, int(connectivity.argmin()), float(least), complete)


def _most_broken(graph: Adjacency, labels: Indices) -> int | None:
    """The cluster with the most connected pieces, unless all are connected."""
    counts = np.bincount(lift(labels, components_within(graph, labels)))
    return int(counts.argmax()) if counts.max() > 1 else None


def _sharpen(connectivity: Floats, graph: Adjacency, queue: list[Batch], needed: float) -> bool:
    """Replace the upper bounds by estimates, and say whether all of them were."""
    spare, complete = _SPARE_WORK, True
    for batch in queue:
        if connectivity.min() < needed:
            if (work := batch.work(graph)) > spare:
                complete = False
                continue
            spare -= work
        connectivity[batch.clusters] = batch.connectivity(graph)
    return complete


def _prove(graph: Adjacency, labels: Indices, queue: list[Batch], leak: float) -> bool:
    # A leak is a rounded sum of fewer than n weights.
    threshold = 2 * leak * (1 + graph.n * float(np.finfo(float).eps))
    if all(batch.proves_above(graph, threshold) for batch in queue):
        return True
    return graph.n <= _RATIONAL_NODES and holds_exactly(graph, labels)


def lower_bound(graph: Adjacency, k: int) -> tuple[float, bool]:
    """λ₁ + … + λₖ of D − W, which no ratio cut of k clusters is below, and whether that is
    certain. An iterative solver approaches the sum from above, so it gives only an estimate."""
    values, _, error, _ = lowest_eigenpairs(graph, k, "ratio")
    if np.isnan(error):
        return float(values.sum()), False
    return float((values - error).clip(0).sum()), True


def eigenmap_error(graph: Adjacency, labels: Indices) -> float:
    """e: the longest row of U V − U_iso.

    U holds the first k eigenvectors of D − W, column i of U_iso is 1/√|Vᵢ| on cluster i, and V is
    the rotation that fits them best. If λₖ = λₖ₊₁, U is not defined, and e is infinite.
    """
    sizes = np.bincount(labels)
    k = len(sizes)
    values, vectors, _, converged = lowest_eigenpairs(graph, min(k + 1, graph.n), "ratio")
    if not converged or (k < graph.n and values[k] <= values[k - 1] * (1 + 1e-6)):
        return np.inf
    ideal = (labels[:, None] == np.arange(k)) / np.sqrt(sizes)
    left, _, right = np.linalg.svd(vectors[:, :k].T @ ideal)
    return float(np.linalg.norm(vectors[:, :k] @ (left @ right) - ideal, axis=1).max())
