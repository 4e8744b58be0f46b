"""Classical spectral clustering: k eigenvectors, then a rounding."""

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Floats, Indices
from warmcut.core.base.blas import one_blas_thread
from warmcut.core.base.choices import ObjectiveName, Rounding
from warmcut.core.base.components import forced_partition, within_range
from warmcut.core.base.errors import InputError
from warmcut.core.base.groups import renumber
from warmcut.core.community.level import Level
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
    if objective == "ratio":
        embeddings = [points]
    elif rounding == "sdp":
        embeddings = [unit_rows(points)]
    else:
        # Unit rows (Ng, Jordan and Weiss) lose a small cluster beside a large one, and the random
        # walk's eigenvectors (Shi and Malik) crowd about 0 where parts dangle.
        walk = vectors * np.sqrt(graph.degree.mean() / graph.degree)[:, None]
        embeddings = [unit_rows(points), walk.astype(np.float32, order="C")]
    if rounding == "sdp":
        embeddings = [sdp_denoise(embeddings[0].astype(np.float64), k).astype(np.float32)]
    rng = np.random.default_rng(seed)
    found = [best_kmeans(each, spread_rows(each), k, rng) for each in embeddings]
    return min(found, key=lambda labels: Level.by_volume(graph).quotient(labels).relative_cut())


def _check(rounding: str, n: int, k: int) -> None:
    if rounding == "fiedler" and k != 2:
        raise InputError(f"the Fiedler sweep makes two clusters, so it needs k=2, not k={k}")
    if rounding == "sdp" and n > SDP_NODES:
        raise InputError(
            f"the SDP rounding takes at most {SDP_NODES} nodes with edges, and this graph has "
            f"{n:,}; use the rounding 'kmeans'"
        )
