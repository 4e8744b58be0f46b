"""Classical spectral clustering: k eigenvectors, then a rounding."""

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Floats, Indices
from warmcut.core.base.blas import one_blas_thread
from warmcut.core.base.choices import ObjectiveName, Rounding
from warmcut.core.base.components import forced_partition, within_range
from warmcut.core.base.errors import InputError
from warmcut.core.base.groups import renumber
from warmcut.core.spectral.eigen import lowest_eigenpairs
from warmcut.core.spectral.kmeans import unit_rows
from warmcut.core.spectral.rounding import (
    SDP_NODES,
    best_kmeans,
    fiedler_sweep,
    projective_kmeans,
    sdp_denoise,
    spread_rows,
)


def exact(
    graph: Adjacency, k: int, objective: ObjectiveName, seed: int, rounding: Rounding = "kmeans"
) -> Indices:
    """Exactly k clusters of a graph in which every node has edges."""
    _check(rounding, graph.n, k)
    if (labels := forced_partition(graph, k)) is not None:
        return labels
    graph = within_range(graph)
    eigenpairs = lowest_eigenpairs(graph, k, objective, seed)
    eigenpairs.warn_if_rough()
    with one_blas_thread():
        return renumber(_round(graph, eigenpairs.vectors, objective, rounding, seed))


def _round(
    graph: Adjacency, vectors: Floats, objective: ObjectiveName, rounding: Rounding, seed: int
) -> Indices:
    k, points = vectors.shape[1], vectors.astype(np.float32, order="C")
    if rounding == "fiedler":
        mass = np.ones(graph.n) if objective == "ratio" else graph.degree
        return fiedler_sweep(graph, vectors[:, 1] / np.sqrt(mass), mass)
    if rounding == "projective":
        return projective_kmeans(points, spread_rows(points))
    if objective == "normalized":
        points = unit_rows(points)
    if rounding == "sdp":
        points = sdp_denoise(points.astype(np.float64), k).astype(np.float32)
    return best_kmeans(points, spread_rows(points), k, np.random.default_rng(seed))


def _check(rounding: str, n: int, k: int) -> None:
    if rounding == "fiedler" and k != 2:
        raise InputError(f"the Fiedler sweep makes two clusters, so it needs k=2, not k={k}")
    if rounding == "sdp" and n > SDP_NODES:
        raise InputError(
            f"the SDP rounding takes at most {SDP_NODES} nodes with edges, and this graph has "
            f"{n:,}; use the rounding 'kmeans'"
        )
